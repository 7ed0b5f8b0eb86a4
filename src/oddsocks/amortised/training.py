"""Simulations from the prior, and what the networks learn from the outputs that were observed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsocks.amortised.saved_priors import SavedTablePrior, TableMap
from oddsocks.core.streams import Purpose, generator
from oddsocks.data.forms import Form
from oddsocks.methods.neural.latent import GivenPrior
from oddsocks.methods.neural.learning import Learned, Trainer
from oddsocks.methods.neural.piles import find_piles, without_piles
from oddsocks.methods.neural.rounds import Round, TrainingDensity
from oddsocks.neural.density.encodings import Points
from oddsocks.neural.density.series import Layout
from oddsocks.neural.extent import Extent
from oddsocks.priors.prior import BoundPrior


@dataclass(frozen=True, eq=False)
class Trained:
    """For one pattern of gaps."""

    places: np.ndarray  # of the outputs that are there
    piles: np.ndarray  # the posterior of each is simply the parameters that gave it
    learned: Learned


@dataclass(frozen=True, eq=False)
class Simulated:
    source: BoundPrior | TableMap
    form: Form
    points: Points
    outputs: np.ndarray
    seed: int

    def __reduce__(self) -> tuple[object, ...]:
        return Simulated, (self.source, self.form, self.points, self.outputs, self.seed)

    @cached_property
    def density(self) -> TrainingDensity:
        source = self.source
        prior = GivenPrior(source) if isinstance(source, BoundPrior) else SavedTablePrior(source)
        return TrainingDensity(prior, [Round(prior.density, 1.0, len(self.outputs))])

    def extent(self) -> Extent:
        """NaN for an output that never had a value."""
        finite = np.where(np.isfinite(self.outputs), self.outputs, np.nan)
        low, high = np.fmin.reduce(finite), np.fmax.reduce(finite)
        return Extent(low, high).pooled(self.form)

    def failed(self, places: np.ndarray) -> np.ndarray:
        return ~np.isfinite(self.outputs[:, places]).all(axis=1)

    def matching(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (self.outputs[:, places] == values).all(axis=1)

    def train(self, places: np.ndarray, threads: int) -> Trained:
        outputs = self.outputs.take(places, axis=1)
        piles = find_piles(outputs)
        outputs = without_piles(outputs, piles)

        layout = Layout.of(self.form.series(), np.isin(np.arange(self.form.size), places))
        rng = generator(self.seed, Purpose.TRAINING)
        trainer = Trainer(layout, len(outputs), threads)
        learned = trainer.learn(None, self.density, self.points, outputs, rng, last=True)
        assert learned is not None
        return Trained(places, piles, learned)
