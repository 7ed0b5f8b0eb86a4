"""Surrogates: a network that stands in for a simulator, and has a likelihood."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.forms import Form, Observation, as_series
from oddsocks.float_errors import lenient
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import OnTimeline, Screens, Simulates, require
from oddsocks.neural import features
from oddsocks.neural.dense import Dense
from oddsocks.neural.emulator import Emulator, EmulatorLikelihood, Kind
from oddsocks.neural.extent import Extent
from oddsocks.neural.scales import channel_scales, parameter_scales
from oddsocks.neural.support import CURE, TrainingSupport
from oddsocks.neural.trained import TrainedNetwork
from oddsocks.neural.training_set import simulate_training_set
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior, PriorLike
from oddsocks.validation import Seed, Signature, resolve_seed

PERSISTENCE_ROWS = 1000  # enough for a starting value


class Surrogate(TrainedNetwork, Simulates, Screens, OnTimeline):
    """A model whose simulations and likelihood come from a network. See `learn_surrogate`."""

    role = "surrogate"

    def __init__(
        self,
        arrays: dict[str, np.ndarray],
        form: Form,
        support: TrainingSupport,
        about: dict[str, Any],
    ) -> None:
        super().__init__(arrays, form, support, about)
        self.cell = self._cell()
        self.first, self.second = map(self._dense, ("first", "second"))
        self.heads = tuple(map(Dense, arrays["heads"], arrays["biases"]))
        self.links = tuple(map(Dense, arrays["links"]))
        self.counts = about["counts"]
        self.default_summary = about["default_summary"]
        self.ranges = {n: support.bounds[n] for n in support.varying if not support.shapes[n]}
        if form.timeline is None or form.titles is None:
            self.refusals = {OnTimeline: "the network was trained on a model without times"}
        else:
            self.timeline = form.timeline
            self.labels = form.titles

    def __repr__(self) -> str:
        return f"Surrogate({self.about['model']})"

    def signature(self) -> Signature:
        return Signature(self.support.varying, tuple(self.support.fixed))

    def default_prior(self) -> Mapping[str, object]:
        return self.support.fixed

    def rank(self, name: str) -> int:
        return len(self.support.shapes[name])

    def bind(self, prior: PriorLike) -> BasePrior:
        self.support.check(BoundPrior(prior, self.default_prior(), {}))
        return super().bind(prior)

    def tabulate(
        self,
        parameters: Mapping[str, object] | None,
        more: Mapping[str, object],
        size: int | tuple[int, ...] | None = None,
    ) -> tuple[Columns, np.ndarray, tuple[int, ...]]:
        columns, thetas, shape = super().tabulate(parameters, more, size)
        self.support.check_values(columns, thetas)
        self._check_tails(columns, thetas)
        return columns, thetas, shape

    def _check_tails(self, columns: Columns, thetas: np.ndarray) -> None:
        """Each parameter is judged on the scale that the network reads it on: see features.pxd."""
        names = self.support.varying
        values = thetas[:, columns.indices(names)]
        centre, unit, _, _, low, high, _ = self.arrays["parameter_scales"].T
        far = np.argwhere(Extent(low, high).is_far(np.arcsinh((values - centre) / unit)))
        if len(far):
            row, column = far[0]
            name = np.repeat(names, [columns.places[name].size for name in names])[column]
            least, greatest = (centre + unit * np.sinh([low, high]))[:, column]
            raise ValueError(
                f"{name} = {values[row, column]:g} is far outside the {least:.4g} to "
                f"{greatest:.4g} that the network was trained on: {CURE}"
            )

    def observe(self, observed: object) -> Observation:
        observation = Observation(self.form, self._read(observed, "observed"))
        self._check_kinds(observation.flat, self.places)
        return observation

    def check_observation(self, observation: Observation, prior: BasePrior) -> None:
        self._check_familiar(observation.flat, self.places)

    def check_screen(self, model: BaseModel, prior: BoundPrior, observation: Observation) -> None:
        super().check_screen(model, prior, observation)
        self._check_beside(model, observation)

    def _check_kinds(self, flat: np.ndarray, places: np.ndarray) -> None:
        seen = as_series(flat, places)
        kinds = self.arrays["kinds"]
        fractional = (kinds != Kind.REAL) & (np.floor(seen) < seen)
        negative = (kinds == Kind.COUNT) & (seen < 0)
        wrong = fractional | negative
        if wrong.any():
            least = " of at least 0" if kinds[wrong.any(axis=0)][0] == Kind.COUNT else ""
            raise ValueError(
                f"observed must hold whole numbers{least}, as the simulations that the network "
                f"was trained on did, not {seen[wrong][0]}"
            )

    def simulator(self, columns: Columns, form: Form) -> Emulator:
        return self._emulator(columns, self._places_in(form))

    def likelihood(self, columns: Columns, observation: Observation) -> EmulatorLikelihood:
        places = self._places_in(observation.form)
        self._check_kinds(observation.flat, places)
        return EmulatorLikelihood(self._emulator(columns, places), observation.flat)

    def _emulator(self, columns: Columns, places: np.ndarray) -> Emulator:
        self.support.check_shapes(columns)
        return Emulator(
            cell=self.cell,
            first=self.first,
            second=self.second,
            heads=self.heads,
            links=self.links,
            clock=self.arrays["clock"],
            carry=self.arrays["carry"],
            kinds=self.arrays["kinds"],
            scales=self.arrays["scales"],
            parameter_scales=self.arrays["parameter_scales"],
            places=places,
            parameters=columns.indices(self.support.varying),
            size=self.form.size,
        )

    def log_likelihood(
        self, observed: object, parameters: Mapping[str, object] | None = None, /, **more: Any
    ) -> Any:
        """Of one observation, at parameters that broadcast as in `simulate`."""
        columns, thetas, shape = self.tabulate(parameters, more)
        observation = self.observe(observed)
        self._check_familiar(observation.flat, self.places)
        return self.likelihood(columns, observation).run(thetas).reshape(shape)[()]


@lenient
def learn_surrogate(
    model: BaseModel | Callable[..., object],
    prior: PriorLike = None,
    *,
    simulations: int,
    seed: Seed = None,
    workers: Any = None,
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
    model = require(as_model(model), Simulates)
    seed = resolve_seed(seed)
    examples = simulate_training_set(model, prior, simulations, seed, workers, recurrent=True)

    from oddsocks.neural import modules, training

    thetas, series = examples.values(examples.support.varying), examples.series
    scales = channel_scales(series)
    fixed = {
        "scales": scales,
        "parameter_scales": parameter_scales(thetas),
        "kinds": _kinds(series),
    }
    carry = _persistence(series[:PERSISTENCE_ROWS], scales)
    weights, about = training.train(
        lambda: modules.SurrogateModule(fixed, series.shape[1], carry), thetas, series, seed
    )
    about |= {
        "model": repr(model),
        "counts": model.counts,
        "default_summary": model.default_summary,
    }
    return Surrogate(weights | fixed, examples.form, examples.support, about)


def _kinds(series: np.ndarray) -> np.ndarray:
    real = (np.floor(series) < series).any(axis=(0, 1))
    signed = (series < 0).any(axis=(0, 1))
    return np.select([real, signed], [Kind.REAL, Kind.INTEGER], Kind.COUNT).astype(np.uint8)


def _persistence(series: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each channel's regression on its last value, from which the network's prediction starts."""
    x = features.of_series(series, scales)[..., 0]
    return (x[1:] * x[:-1]).sum(axis=(0, 1)) / ((x[:-1] ** 2).sum(axis=(0, 1)) + 1)
