"""Surrogates: a network that stands in for a simulator, and has a likelihood."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.forms import Form, Observation, as_series
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import OnTimeline, Screens, Simulates, require
from oddsocks.neural import features
from oddsocks.neural.corpus import gather
from oddsocks.neural.domain import flat_places
from oddsocks.neural.emulator import Emulator, EmulatorLikelihood, Kind
from oddsocks.neural.layers import Dense
from oddsocks.neural.network import Network
from oddsocks.neural.scales import channel_scales, parameter_scales
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Signature, resolve_seed


class Surrogate(Network, Simulates, Screens, OnTimeline):
    """A model whose simulations and likelihood come from a network. See `learn_surrogate`."""

    role = "surrogate"

    def __post_init__(self) -> None:
        super().__post_init__()
        arrays, layout, domain, about = self.arrays, self.layout, self.domain, self.about
        self.first, self.second = self._dense("first"), self._dense("second")
        self.heads = tuple(map(Dense, arrays["heads"], arrays["biases"]))
        self.links = tuple(map(Dense, arrays["links"]))
        self.counts, self.default_summary = about["counts"], about["default_summary"]
        self.ranges = {n: domain.supports[n] for n in domain.varying if not domain.shapes[n]}
        if layout.timeline is None or layout.labels is None:
            self.refusals = {OnTimeline: "the network was trained on a model without times"}
        else:
            self.timeline, self.labels = layout.timeline, layout.labels

    def __repr__(self) -> str:
        return f"Surrogate({self.about['model']})"

    def signature(self) -> Signature:
        return Signature(self.domain.varying, tuple(self.domain.fixed))

    def default_prior(self) -> Mapping[str, Any]:
        return self.domain.fixed

    def rank(self, name: str) -> int:
        return len(self.domain.shapes[name])

    def bind(self, prior: Any) -> BasePrior:
        self.domain.check(BoundPrior(prior, self.default_prior(), {}))
        return super().bind(prior)

    def tabulate(
        self, parameters: Mapping[str, Any] | None, more: Mapping[str, Any], size: Any = None
    ) -> tuple[Columns, np.ndarray, tuple[int, ...]]:
        columns, thetas, shape = super().tabulate(parameters, more, size)
        self.domain.check_values(columns.split(thetas))
        return columns, thetas, shape

    def observe(self, observed: Any) -> Observation:
        observation = Observation(self.form, self.layout.flatten(observed, "observed"))
        self._check_kinds(observation.flat, self.places)
        return observation

    def check_observation(self, observation: Observation, prior: BasePrior) -> None:
        self.check_data(observation.flat, self.places)

    def check_screen(self, model: BaseModel, prior: BoundPrior, observation: Observation) -> None:
        super().check_screen(model, prior, observation)
        self.check_beside(model, observation)

    def _check_kinds(self, flat: np.ndarray, places: np.ndarray) -> None:
        seen, kinds = as_series(flat, places), self.arrays["kinds"]
        wrong = (kinds != Kind.REAL) & (np.floor(seen) < seen) | (kinds == Kind.COUNT) & (seen < 0)
        if wrong.any():
            least = " of at least 0" * bool(kinds[wrong.any(axis=0)][0] == Kind.COUNT)
            raise ValueError(
                f"observed must hold whole numbers{least}, as the simulations that the network "
                f"was trained on did, not {seen[wrong][0]}"
            )

    def simulator(self, columns: Columns, form: Form) -> Emulator:
        places = self.layout.relocate(self.places, form)
        return Emulator(self, places, flat_places(columns, self.domain.varying))

    def likelihood(self, columns: Columns, observation: Observation) -> EmulatorLikelihood:
        places = self.layout.relocate(self.places, observation.form)
        self._check_kinds(observation.flat, places)
        varying = flat_places(columns, self.domain.varying)
        return EmulatorLikelihood(Emulator(self, places, varying, observation.flat))

    def log_likelihood(
        self, observed: Any, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Any:
        """Of one observation, at parameters that broadcast as in `simulate`."""
        columns, thetas, shape = self.tabulate(parameters, more)
        scorer = self.likelihood(columns, self.observe(observed))
        return scorer.run(thetas).reshape(shape)[()]


def learn_surrogate(
    model: Any, prior: Any = None, *, simulations: int, seed: Any = None, workers: Any = None
) -> Surrogate:
    """Trains a model that simulates like `model` and has a log-likelihood.

    Every method runs on it, and gives the posterior of the network. As `screen=` in `mcmc` it only
    saves simulations, and the posterior stays that of the true model.

    Args:
        model: a model or a function, whose output is a series with time as its first axis.
        prior: the widest that the surrogate will be used with.
        simulations: how many to train on.
        seed: with one, training repeats on the same machine.
        workers: for the simulations, as for `Sampler`.
    """
    model, seed = require(as_model(model), Simulates), resolve_seed(seed)
    corpus = gather(model, prior, simulations, seed, workers, recurrent=True)

    from oddsocks.neural import modules, training

    thetas, series = corpus.values(corpus.domain.varying), corpus.series
    scales = channel_scales(series)
    fixed = {
        "scales": scales,
        "parameter_scales": parameter_scales(thetas),
        "kinds": _kinds(series),
    }
    carry = _persistence(series[:1000], scales)
    weights, about = training.train(
        lambda: modules.Emulator(fixed, series.shape[1], carry), thetas, series, seed
    )
    about |= {
        "model": repr(model),
        "counts": model.counts,
        "default_summary": model.default_summary,
    }
    return Surrogate(weights | fixed, corpus.layout, corpus.domain, about)


def _kinds(series: np.ndarray) -> np.ndarray:
    real, signed = (np.floor(series) < series).any(axis=(0, 1)), (series < 0).any(axis=(0, 1))
    return np.select([real, signed], [Kind.REAL, Kind.INTEGER], Kind.COUNT).astype(np.uint8)


def _persistence(series: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each channel's regression on its last value, from which the network's prediction starts."""
    x = features.of_series(series, scales)[..., 0]
    return (x[1:] * x[:-1]).sum(axis=(0, 1)) / ((x[:-1] ** 2).sum(axis=(0, 1)) + 1)
