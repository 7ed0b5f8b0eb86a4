"""Learned summaries: a network's estimate of each parameter (Fearnhead and Prangle 2012)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.data.forms import Form, Observation, numbers
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import GivesOutputs, Learned, require
from oddsocks.neural.corpus import gather
from oddsocks.neural.estimator import Estimator
from oddsocks.neural.network import Network
from oddsocks.neural.scales import channel_scales, parameter_scales
from oddsocks.priors.base import BasePrior
from oddsocks.validation import one_of, resolve_seed


class LearnedSummary(Network, Learned):
    """Called on data, it estimates each parameter of `names`, with one entry for each value."""

    role = "summary"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.head = [self._dense(name) for name in ("first", "second", "last")]
        self.names = tuple(self.about["names"])
        self.__name__ = f"learned {'MLP' if self.cell is None else 'GRU'}"

    def __repr__(self) -> str:
        return f"LearnedSummary({self.__name__} for {', '.join(self.names)})"

    def evaluator(self, form: Form) -> Estimator:
        return Estimator(self, self.layout.relocate(self.places, form))

    def check_fit(self, model: BaseModel, prior: BasePrior, observation: Observation) -> None:
        self.domain.check(prior)
        self.check_beside(model, observation)

    def __call__(self, data: Any) -> np.ndarray:
        """The estimates for what one simulation returns, or a row of them for each of many."""
        try:
            flat = self.layout.flatten(data, "data")
        except ValueError:
            if (count := self._rows(data)) is None:
                raise
            flat = self.form.flatten_rows(data, count, "data")
        if np.isinf(flat).any():
            raise ValueError("data holds an infinity: mark a missing value with NaN")
        if flat.ndim == 1:
            self.check_data(flat, self.places)
        estimates = self.evaluator(self.form).run(np.atleast_2d(flat))
        estimates[np.isnan(np.atleast_2d(flat)).all(axis=1)] = np.nan
        return estimates if flat.ndim == 2 else estimates[0]

    def _rows(self, data: Any) -> int | None:
        """How many simulations `data` holds along its first axis, if it can be read that way."""
        parts = data.values() if isinstance(data, Mapping) else [data]
        arrays = [numbers(part, "data") for part in parts]
        count = len(arrays[0]) if arrays and arrays[0].ndim else None
        return count if count and sum(a.size for a in arrays) == count * self.form.size else None


def learn_summary(
    model: Any,
    prior: Any = None,
    *,
    simulations: int | None = None,
    network: str = "gru",
    seed: Any = None,
    workers: Any = None,
) -> LearnedSummary:
    """Trains a summary that estimates each free parameter, in the prior's order.

    Args:
        model: a model, a function, or a `Table`, which needs no `prior` or `simulations`.
        prior: the widest that the summary will be used with.
        simulations: how many to train on.
        network: "gru" for a series, whose first axis is time, or "mlp" for other data.
        seed: with one, training repeats on the same machine.
        workers: for the simulations, as for `Sampler`.
    """
    model = require(as_model(model), GivesOutputs)
    recurrent, seed = one_of("network", network, ("gru", "mlp")) == "gru", resolve_seed(seed)
    corpus = gather(model, prior, simulations, seed, workers, recurrent)

    from oddsocks.neural import modules, training

    thetas, series = corpus.values(corpus.free), corpus.series
    fixed = {"scales": channel_scales(series), "parameter_scales": parameter_scales(thetas)}
    weights, about = training.train(
        lambda: modules.Estimator(fixed, series.shape[1], recurrent), thetas, series, seed
    )
    about |= {"names": list(corpus.free)}
    return LearnedSummary(weights | fixed, corpus.layout, corpus.domain, about)
