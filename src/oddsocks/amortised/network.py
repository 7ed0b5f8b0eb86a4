"""The trained network, which turns an observation into a posterior."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from oddsocks.amortised.contents import Origin, write_network
from oddsocks.amortised.draws import Weighted, weighted_draws
from oddsocks.amortised.training import Simulated, Trained
from oddsocks.core.streams import Purpose, generator
from oddsocks.data.forms import Observation
from oddsocks.float_errors import lenient_methods
from oddsocks.loops.budget import FAILURES_KEPT
from oddsocks.methods.neural.doubts import Doubts
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.methods.neural.limits import NUMBERS_FOR_A_DRAW, training_threads
from oddsocks.models.function import Model
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.weights import resample
from oddsocks.validation import Seed, fits_in_memory, resolve_seed, whole_number
from oddsocks.warning import warn

JUDGED_DRAWS = 250


@lenient_methods
class PosteriorNetwork:
    """Called on an observation, it gives that one's posterior. See `learn_posterior`."""

    def __init__(
        self, simulated: Simulated, trained: Trained, origin: Origin, context: Context
    ) -> None:
        assert context.prior is not None
        self.simulated = simulated
        self.trained = trained
        self.origin = origin
        self.context = context
        self.prior = context.prior
        self.extent = simulated.extent()
        self._always_gaps = ~np.isin(np.arange(simulated.form.size), trained.places)
        self._by_gaps = {trained.places.tobytes(): (trained, self._about(trained))}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"context": self.context._replace(workers=None)}

    def __repr__(self) -> str:
        count = len(self.simulated.outputs)
        return f"PosteriorNetwork({', '.join(self.prior.free)}, from {count:,} simulations)"

    def __call__(self, observed: object, draws: int = 1000, seed: Seed = None) -> Posterior:
        """NaN is a gap. The first call with a new pattern of gaps trains for it, in seconds."""
        draws, seed = whole_number("draws", draws), resolve_seed(seed)
        fits_in_memory("draws", draws * NUMBERS_FOR_A_DRAW * self.prior.columns.width)
        observation = self._observe(observed)
        trained, about = self._trained_for(np.flatnonzero(~np.isnan(observation.flat)))
        values, rng = observation.flat[trained.places], generator(seed, Purpose.NEURAL_DRAWS)

        if (trained.piles == values).all(axis=1).any():
            found, doubt = self._from_pile(trained, values), None
        else:
            found, doubt = self._from_networks(trained, values, draws, rng)
        named = self.prior.columns.split(found.points.thetas)
        if self.context.model is not None:
            named |= self.context.model.derived(named)
        sample = WeightedSample(named, found.weights, resample(found.weights, draws, rng))
        if doubt is not None:
            warn(doubt)
        about = about._replace(seed=seed, warnings=() if doubt is None else (doubt,))
        return Posterior(sample, about, None, self.context._replace(observation=observation))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `oddsocks.load`."""
        write_network(path, self.simulated, self.trained, self.origin, self.prior.columns)

    def _observe(self, observed: object) -> Observation:
        model, form = self.context.model, self.simulated.form
        if model is None or isinstance(model, Model):
            observation = Observation(form, form.read(observed))
        else:
            observation = model.observe(observed)
            model.check_observation(observation, self.prior)
        never_given = np.flatnonzero(self._always_gaps & ~np.isnan(observation.flat))
        if len(never_given):
            raise ValueError(
                f"{form.name_of(never_given[0])} was NaN or infinite in every simulation that the "
                "network was trained on: make it NaN in observed"
            )
        self.extent.check(observation.flat)
        return observation

    def _trained_for(self, places: np.ndarray) -> tuple[Trained, About]:
        key = places.tobytes()
        if key not in self._by_gaps:
            trained = self.simulated.train(places, training_threads(self.context.workers))
            self._by_gaps[key] = trained, self._about(trained)
        return self._by_gaps[key]

    def _about(self, trained: Trained) -> About:
        failed = self.simulated.points.thetas[self.simulated.failed(trained.places)]
        shown = self.prior.columns.split(failed[:FAILURES_KEPT])
        count = len(self.simulated.outputs)
        return About("neural", 0, count, len(failed), summary="identity", failed=shown)

    def _from_pile(self, trained: Trained, values: np.ndarray) -> Weighted:
        """By exact rejection, from the training set."""
        rows = np.flatnonzero(self.simulated.matching(trained.places, values))
        return Weighted(self.simulated.points.take(rows), np.full(len(rows), 1 / len(rows)))

    def _from_networks(
        self, trained: Trained, values: np.ndarray, draws: int, rng: np.random.Generator
    ) -> tuple[Weighted, str | None]:
        """With any doubt about them."""
        estimate = Estimate(trained.learned.blend, self.simulated.density)
        is_table = self.prior.size < math.inf
        if is_table and (rows := estimate.among_rows(self.simulated.points, values)):
            found = Weighted(*rows)
        else:
            found = weighted_draws(estimate, values, max(draws, JUDGED_DRAWS), rng)
        judged = found.points.take(resample(found.weights, JUDGED_DRAWS, rng))
        return found, Doubts.of(trained.learned, estimate, values, judged, None, rng).warning()
