"""A sample from a posterior."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsocks.data.forms import Observation
from oddsocks.models.base import BaseModel
from oddsocks.priors.base import BasePrior
from oddsocks.validation import did_you_mean, listing

if TYPE_CHECKING:
    from oddsocks.posterior.report import SummaryTable


class About(NamedTuple):
    """How a posterior was found. All of it is saved."""

    method: str
    seed: int
    simulations: int = 0
    failures: int = 0
    complete: bool = True
    adjusted: bool = False
    chains: int = 0
    summary: str | None = None
    distance: str | None = None
    kernel: str | None = None
    epsilon: Any = None
    acceptance_rate: float | None = None
    log_evidence: float | None = None
    history: Sequence[Mapping[str, Any]] = ()


class Matches(NamedTuple):
    """The accepted simulation behind each distinct particle."""

    tickets: np.ndarray  # which replay it
    offsets: np.ndarray  # its summaries less the observed ones; no columns after an exact match


class Context(NamedTuple):
    """The live objects of a fit. A loaded posterior has only those that it was given again."""

    model: BaseModel | None = None
    prior: BasePrior | None = None
    observation: Observation | None = None
    workers: Any = None
    saved: Mapping[str, Any] | None = None  # what a file recorded of the model and prior


class ByName(Mapping[str, np.ndarray]):
    """Arrays by name, each made when it is first asked for."""

    def __init__(self, source: Mapping[str, np.ndarray], make: Callable[..., np.ndarray]) -> None:
        self._source, self._make = source, make
        self._made: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._source:
            known = list(self._source)
            raise KeyError(f"no {name!r}{did_you_mean(name, known)} among {listing(known)}")
        if name not in self._made:
            self._made[name] = self._make(self._source[name])
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def __repr__(self) -> str:
        return repr(dict(self))


class Posterior:
    """`post[name]` gives equally weighted draws; the statistics use the weighted particles."""

    def __init__(
        self,
        values: dict[str, np.ndarray],
        about: About,
        weights: np.ndarray | None = None,
        picks: np.ndarray | None = None,
        repeats: np.ndarray | None = None,
        matches: Matches | None = None,
        context: Context = Context(),  # noqa: B008
    ) -> None:
        """Each row of `values` is `repeats` particles, and the draws are the particles `picks`."""
        self._values, self.about, self._matches, self._context = values, about, matches, context
        self._weights, self._picks, self._repeats = weights, picks, repeats
        self.particles = ByName(values, self._repeated)
        self._draws = ByName(self.particles, self._picked)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_context": self._context._replace(workers=None)}

    def _repeated(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._repeats is None else np.repeat(rows, self._repeats, axis=0)

    def _picked(self, particles: np.ndarray) -> np.ndarray:
        return particles if self._picks is None else particles[self._picks]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        """The number of draws."""
        if self._picks is not None:
            return len(self._picks)
        return (
            len(self._values[self.names[0]]) if self._repeats is None else int(self._repeats.sum())
        )

    def keys(self) -> tuple[str, ...]:
        return self.names

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._values)

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the particles. They sum to 1."""
        return np.full(len(self), 1 / len(self)) if self._weights is None else self._weights

    @property
    def chains(self) -> Mapping[str, np.ndarray]:
        """(chains, draws) for each name."""
        if not self.about.chains:
            raise AttributeError(f"{self.method} has no chains: mcmc and metropolis do")
        return ByName(self.particles, lambda x: x.reshape(self.about.chains, -1, *x.shape[1:]))

    method = property(lambda self: self.about.method)
    seed = property(lambda self: self.about.seed)
    simulations = property(lambda self: self.about.simulations, doc="With pilots and warm-up.")
    failures = property(lambda self: self.about.failures, doc="Simulations that gave NaN or inf.")
    complete = property(lambda self: self.about.complete, doc="False for `Sampler.partial`.")
    epsilon = property(lambda self: self.about.epsilon)
    acceptance_rate = property(lambda self: self.about.acceptance_rate)
    log_evidence = property(lambda self: self.about.log_evidence, doc="log E[K] under the prior.")
    history = property(lambda self: self.about.history, doc="A dict for each stage of `smc`.")

    def _marginal(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        return self.particles[name], self._weights

    def mean(self, name: str) -> Any:
        values, weights = self._marginal(name)
        return np.average(values, axis=0, weights=weights)

    def sd(self, name: str) -> Any:
        values, weights = self._marginal(name)
        return np.sqrt(np.average((values - self.mean(name)) ** 2, axis=0, weights=weights))

    def quantile(self, name: str, q: Any) -> Any:
        """The smallest value with at least a share `q` of the posterior at or below it."""
        if not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
            raise ValueError(f"q must lie from 0 to 1, not {q!r}")
        values, weights = self._marginal(name)
        return np.quantile(values, q, axis=0, weights=weights, method="inverted_cdf")

    def interval(self, name: str, level: float = 0.95) -> tuple[Any, Any]:
        """The central interval."""
        low, high = self.quantile(name, central(level))
        return (low, high) if low.ndim else (low.item(), high.item())

    def ess(self, name: str) -> Any:
        """Bulk effective sample size for chains, and (sum w)^2 / sum w^2 for particles."""
        if self.about.chains:
            return self._diagnostic("ess", name)
        size = len(self) if self._weights is None else 1 / (self._weights @ self._weights)
        return np.full(self.particles[name].shape[1:], float(size))[()]

    def rhat(self, name: str) -> Any:
        """Rank-normalised split R-hat. It is NaN for one chain, or for a fixed value."""
        return self._diagnostic("rhat", name)

    def _diagnostic(self, kind: str, name: str) -> Any:
        from oddsocks.posterior.diagnostics import diagnostic

        return diagnostic(kind, self.chains[name])

    def summary(self) -> SummaryTable:
        """The table that `print` shows. Index it by name, and then by column."""
        from oddsocks.posterior.report import SummaryTable

        return SummaryTable(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def predict(self, seed: Any = None) -> Any:
        """One fresh replicate of the data for each draw."""
        from oddsocks.posterior.predictive import predict

        return predict(self, seed)

    def forecast(self, times: Any, *, model: BaseModel | None = None) -> Any:
        """Continues each draw's own accepted outbreak to the later `times`."""
        from oddsocks.posterior.predictive import forecast

        return forecast(self, times, model)

    def adjust(self) -> Posterior:
        """A new posterior, corrected by regression for what the tolerance let through."""
        from oddsocks.posterior.adjust import adjust

        return adjust(self)

    def plot(self, kind: str = "marginals", names: Sequence[str] | None = None) -> Any:
        """A Matplotlib figure: "marginals", "trace", "tolerance" or "predictive"."""
        from oddsocks.plots.posterior import plot

        return plot(self, kind, names)

    def to_pandas(self) -> Any:
        """A data frame with one row a draw."""
        from oddsocks.posterior.export import to_pandas

        return to_pandas(self)

    def to_arviz(self) -> Any:
        """An `InferenceData` under ArviZ 0.x, and a `DataTree` under 1.x."""
        from oddsocks.posterior.export import to_arviz

        return to_arviz(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes exactly `path`, for `oddsocks.load`."""
        from oddsocks.posterior.storage import save

        save(self, path)


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling, shuffled so that any slice of the draws is a fair sample."""
    picks = np.searchsorted(weights.cumsum(), (np.arange(count) + rng.random()) / count)
    return rng.permutation(picks.clip(max=len(weights) - 1))


def central(level: float) -> list[float]:
    if not 0 < level <= 1:
        raise ValueError(f"level must be a share between 0 and 1, such as 0.95, not {level!r}")
    return [round((1 - level) / 2, 15), round((1 + level) / 2, 15)]


def entries(name: str, shape: tuple[int, ...]) -> list[tuple[str, Any]]:
    """A label for each number of a parameter, and an index that picks it from the last axes."""
    return [
        (name + (str(list(index)) if index else ""), (..., *index)) for index in np.ndindex(shape)
    ]
