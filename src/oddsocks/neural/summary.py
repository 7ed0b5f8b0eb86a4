"""Learned summaries: a network's estimate of each parameter (Fearnhead and Prangle 2012)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oddsocks.data.forms import Form, Observation
from oddsocks.data.values import numbers
from oddsocks.float_errors import lenient
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import GivesOutputs, Learned, require
from oddsocks.neural.estimator import Estimator
from oddsocks.neural.mlp import train_mlp
from oddsocks.neural.scales import channel_ranges, channel_scales, parameter_scales
from oddsocks.neural.support import TrainingSupport
from oddsocks.neural.trained import TrainedNetwork
from oddsocks.neural.training_set import simulate_training_set
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import PriorLike
from oddsocks.validation import Seed, one_of, resolve_seed


class LearnedSummary(TrainedNetwork, Learned):
    """Called on data, it estimates each parameter of `names`, with one entry for each value."""

    role = "summary"

    def __init__(
        self,
        arrays: dict[str, np.ndarray],
        form: Form,
        support: TrainingSupport,
        about: dict[str, Any],
    ) -> None:
        super().__init__(arrays, form, support, about)
        self.cell = self._cell() if self.recurrent else None
        self.first, self.second, self.last = map(self._dense, ("first", "second", "last"))
        self.names = tuple(about["names"])
        self.__name__ = "learned GRU" if self.recurrent else "learned MLP"

    def __repr__(self) -> str:
        return f"LearnedSummary({self.__name__} for {', '.join(self.names)})"

    def evaluator(self, form: Form) -> Estimator:
        return Estimator(
            cell=self.cell,
            first=self.first,
            second=self.second,
            last=self.last,
            clock=self.arrays.get("clock"),
            scales=self.arrays["scales"],
            parameter_scales=self.arrays["parameter_scales"],
            places=self._places_in(form),
        )

    def check_fit(self, model: BaseModel, prior: BasePrior, observation: Observation) -> None:
        self.support.check(prior)
        self._check_beside(model, observation)

    def __call__(self, data: object) -> np.ndarray:
        """The estimates for what one simulation returns, or a row of them for each of many."""
        try:
            flat = self._read(data, "data")
        except ValueError:
            count = self._rows(data)
            if count is None:
                raise
            flat = self.form.flatten_rows(data, count, "data")
        if np.isinf(flat).any():
            raise ValueError("data holds an infinity: mark a missing value with NaN")
        self._check_familiar(flat, self.places)
        estimates = self.evaluator(self.form).run(np.atleast_2d(flat))
        estimates[np.isnan(np.atleast_2d(flat)).all(axis=1)] = np.nan
        return estimates if flat.ndim == 2 else estimates[0]

    def _rows(self, data: object) -> int | None:
        """How many simulations `data` holds along its first axis, if it can be read that way."""
        parts = data.values() if isinstance(data, Mapping) else [data]
        arrays = [numbers(part, "data") for part in parts]
        count = len(arrays[0]) if arrays and arrays[0].ndim else None
        return count if count and sum(a.size for a in arrays) == count * self.form.size else None


@lenient
def learn_summary(
    model: BaseModel | Callable[..., object],
    prior: PriorLike = None,
    *,
    simulations: int | None = None,
    network: str = "gru",
    seed: Seed = None,
    workers: Any = None,
) -> LearnedSummary:
    """Trains a summary that estimates each free parameter, in the prior's order.

    Args:
        model: a model, a function, or a `Table`, which needs no `prior` or `simulations`.
        prior: the widest that the summary will be used with.
        simulations: how many to train on.
        network: "gru" for a series, whose first axis is time, or "mlp" for other data. Only
            the GRU needs PyTorch.
        seed: with one, training repeats on the same machine.
        workers: for the simulations, as for `Sampler`.
    """
    model = require(as_model(model), GivesOutputs)
    recurrent = one_of("network", network, ("gru", "mlp")) == "gru"
    seed = resolve_seed(seed)
    examples = simulate_training_set(model, prior, simulations, seed, workers, recurrent)

    thetas, series = examples.values(examples.free), examples.series
    fixed = {"scales": channel_scales(series), "parameter_scales": parameter_scales(thetas)}
    if recurrent:
        from oddsocks.neural import modules, training

        weights, about = training.train(
            lambda: modules.SummaryModule(fixed, series.shape[1]), thetas, series, seed
        )
    else:
        weights = train_mlp(fixed, thetas, series, seed)
        about = {"simulations": len(thetas), "seed": seed, "range": channel_ranges(series)}
    about["names"] = list(examples.free)
    return LearnedSummary(weights | fixed, examples.form, examples.support, about)
