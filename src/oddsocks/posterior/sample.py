"""A weighted sample of named parameters, and its statistics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from oddsocks.posterior.diagnostics import bulk_ess
from oddsocks.posterior.weights import effective_sizes
from oddsocks.validation import did_you_mean, listing

Statistic = float | np.ndarray  # a number, or an array of a vector parameter's shape

SHARE_DIGITS = 15


class ByName(Mapping[str, np.ndarray]):
    """Arrays by name, each made from its source when it is first asked for."""

    def __init__(
        self,
        source: Mapping[str, np.ndarray],
        make: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self._source = source
        self._make = make
        self._made: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._source:
            known = list(self._source)
            raise KeyError(f"no {name!r}{did_you_mean(name, known)} among {listing(known)}")
        if name not in self._made:
            self._made[name] = self._make(self._source[name])
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def __repr__(self) -> str:
        return repr(dict(self))


class WeightedSample:
    """Distinct *rows*, the weighted *particles* that they stand for, and equally weighted *draws*.

    Args:
        values: for each name, one entry a row.
        weights: of the rows, which sum to 1. None if they are equal.
        picks: with `weights`, the rows that were resampled to make the draws.
        repeats: in place of `weights`, how many consecutive particles each row is.
        chains: how many chains of equal length lie end to end in the particles, if any.
    """

    def __init__(
        self,
        values: Mapping[str, np.ndarray],
        weights: np.ndarray | None = None,
        picks: np.ndarray | None = None,
        repeats: np.ndarray | None = None,
        chains: int = 0,
    ) -> None:
        self.values = dict(values)
        self.weights = weights
        self.picks = picks
        self.repeats = repeats
        self.chains = chains
        self.particles = ByName(self.values, self._repeated)
        self.draws = ByName(self.particles, self._picked)

    def with_values(self, values: Mapping[str, np.ndarray]) -> WeightedSample:
        """The same weights and order, on other rows."""
        return WeightedSample(values, self.weights, self.picks, self.repeats, self.chains)

    def __len__(self) -> int:
        """The number of draws."""
        if self.picks is not None:
            return len(self.picks)
        if self.repeats is not None:
            return int(self.repeats.sum())
        return self.rows

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.values)

    @property
    def rows(self) -> int:
        """The number of rows."""
        return len(self.values[self.names[0]])

    @property
    def row_weights(self) -> np.ndarray:
        """Each row's share of the sample."""
        if self.weights is not None:
            return self.weights
        if self.repeats is not None:
            return self.repeats / len(self)
        return np.full(self.rows, 1 / self.rows)

    @cached_property
    def particle_weights(self) -> np.ndarray:
        """Each particle's share of the sample."""
        return np.full(len(self), 1 / len(self)) if self.weights is None else self.weights

    @property
    def by_chain(self) -> Mapping[str, np.ndarray]:
        """(chains, draws, ...) for each name."""
        return ByName(self.particles, lambda x: x.reshape(self.chains, -1, *x.shape[1:]))

    def for_draws(self, rows: np.ndarray) -> np.ndarray:
        """From one entry a row to one entry a draw."""
        return self._picked(self._repeated(rows))

    def _repeated(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.repeats is None else np.repeat(rows, self.repeats, axis=0)

    def _picked(self, particles: np.ndarray) -> np.ndarray:
        return particles if self.picks is None else particles[self.picks]

    def marginal(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The values and weights that the statistics of `name` come from."""
        return self.particles[name], self.weights

    def mean(self, name: str) -> Statistic:
        values, weights = self.marginal(name)
        return np.average(values, axis=0, weights=weights)

    def sd(self, name: str) -> Statistic:
        values, weights = self.marginal(name)
        return np.sqrt(np.average((values - self.mean(name)) ** 2, axis=0, weights=weights))

    def quantile(self, name: str, q: ArrayLike) -> np.ndarray:
        shares = np.asarray(q)
        if not np.all((shares >= 0) & (shares <= 1)):
            raise ValueError(f"q must lie from 0 to 1, not {q!r}")
        values, weights = self.marginal(name)
        return np.quantile(values, shares, axis=0, weights=weights, method="inverted_cdf")

    def ess(self, name: str) -> Statistic:
        if self.chains:
            return bulk_ess(self.by_chain[name])
        values = self.particles[name]
        if self.weights is None:
            return np.full(values.shape[1:], float(len(values)))[()]
        sizes = effective_sizes(values.reshape(len(values), -1), self.weights)
        return sizes.reshape(values.shape[1:])[()]


class ExactSample(WeightedSample):
    """Every point of a discrete posterior, with its probability.

    `marginals` has evenly spaced quantiles of each continuous parameter.
    """

    def __init__(
        self,
        values: Mapping[str, np.ndarray],
        weights: np.ndarray | None,
        picks: np.ndarray | None,
        marginals: Mapping[str, np.ndarray],
    ) -> None:
        super().__init__(values, weights, picks)
        self.marginals = marginals

    def marginal(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        if name in self.marginals:
            return self.marginals[name], None
        return super().marginal(name)

    def ess(self, name: str) -> Statistic:
        return np.inf


def side_by_side(values: Iterable[np.ndarray]) -> np.ndarray:
    """Parameters of any shapes as one table, with a column for each number."""
    return np.hstack([rows.reshape(len(rows), -1) for rows in values])


def central(level: float) -> tuple[float, float]:
    """The shares below the two ends of a central interval."""
    if not 0 < level <= 1:
        raise ValueError(f"level must be a share between 0 and 1, such as 0.95, not {level!r}")
    # Rounded, so that 0.95 gives the very numbers 0.025 and 0.975.
    return round((1 - level) / 2, SHARE_DIGITS), round((1 + level) / 2, SHARE_DIGITS)
