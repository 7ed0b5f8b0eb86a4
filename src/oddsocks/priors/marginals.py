"""One entry of a prior: a SciPy distribution or a fixed value, as factors for the core."""

from __future__ import annotations

import math
import pickle
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from oddsocks.core.prior import Affine, Dirichlet, Factor
from oddsocks.priors.distribution import Distribution, beta
from oddsocks.priors.factors import factor_of
from oddsocks.priors.from_scipy import (
    arguments_of,
    as_distribution,
    is_built_in,
    is_frozen,
    is_scipy,
    of_family,
)
from oddsocks.validation import Range

CACHED_TABLES = 64


@dataclass(frozen=True, eq=False)
class Marginal:
    """It goes to workers as it is: they neither rebuild its tables nor unpickle its `source`."""

    factors: tuple[Factor, ...]
    support: Range  # of every entry, for a vector
    shape: tuple[int, ...] = ()
    simplex: bool = False
    entry: object = None  # what it was compiled from, or a pickle of that

    @property
    def free(self) -> bool:
        return any(factor.dimensions for factor in self.factors)

    @property
    def source(self) -> Any:
        if self.entry is None:
            raise TypeError("this prior was pickled without a distribution: build the Sampler anew")
        return pickle.loads(self.entry) if isinstance(self.entry, bytes) else self.entry

    def __getstate__(self) -> dict[str, object]:
        import cloudpickle

        sealed = None
        with suppress(TypeError, pickle.PicklingError):  # a fit needs only the factors
            sealed = (
                self.entry
                if isinstance(self.entry, bytes | None)
                else cloudpickle.dumps(self.entry)
            )
        return vars(self) | {"entry": sealed}


@dataclass(frozen=True)
class _CacheEntry:
    key: Hashable
    source: Any = field(compare=False)


def dimensions_of(entry: Any) -> int:
    """How many free values it has, found without building anything."""
    if isinstance(entry, Marginal):
        return sum(factor.dimensions for factor in entry.factors)
    if is_frozen(entry):
        return math.prod(_shape_of(entry))
    match type(entry).__name__:
        case "multivariate_normal_frozen":
            return len(entry.mean)
        case "dirichlet_frozen":
            return len(entry.alpha) - 1
    return int(_is_distribution(entry))


def compile_marginal(name: str, entry: Any) -> Marginal:
    if isinstance(entry, Marginal):
        return entry
    try:
        with np.errstate(all="ignore"):  # tables reach to where doubles overflow
            if _is_distribution(entry):
                return replace(_compile(_CacheEntry(_cache_key(entry), entry)), entry=entry)
            return _fixed(entry)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"the prior of {name!r} cannot be used: {error}") from error


def _shape_of(frozen: Any) -> tuple[int, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arguments_of(frozen).values()))
    return shape[:-1] if frozen.dist.name == "poisson_binom" else shape  # its argument is a vector


def _is_distribution(entry: object) -> bool:
    return isinstance(entry, Distribution) or is_scipy(entry)


def _cache_key(source: Any) -> Hashable:
    """Equal distributions of SciPy's own families share a table."""
    if is_frozen(source) and is_built_in(source.dist):
        family: type = type(source.dist)
        arguments = (*source.args, *source.kwds.values())
        if family.__name__.endswith("_gen") and all(isinstance(a, int | float) for a in arguments):
            return family, source.dist.a, source.dist.b, arguments, tuple(source.kwds)
    # The cache keeps the object alive, and with it the id. Its numbers may be set again.
    state = vars(source.dist if is_frozen(source) else source)
    values = *state.values(), *state.get("_original_parameters", {}).values()
    numbers = (np.asarray(v) for v in values if isinstance(v, int | float | np.number | np.ndarray))
    return id(source), tuple(hash(array.tobytes()) for array in numbers)


def _fixed(entry: Any) -> Marginal:
    value = np.asarray(entry)
    if value.dtype.kind not in "iufb" or isinstance(entry, tuple):
        raise TypeError(
            f"give a SciPy distribution, such as stats.uniform(low, high - low), or a fixed "
            f"number or array, not {entry!r}"
        )
    if not value.size or not np.isfinite(value).all():
        raise ValueError(f"a fixed value must be finite, not {entry!r}")
    support = Range(float(value.min()), float(value.max()), value.dtype.kind != "f")
    factor = Affine(value.astype(float).ravel(), np.empty((value.size, 0)))
    return Marginal((factor,), support, value.shape, entry=entry)


@lru_cache(maxsize=CACHED_TABLES)
def _compile(entry: _CacheEntry) -> Marginal:
    source = entry.source
    if type(source).__name__ == "multivariate_normal_frozen":
        root = np.linalg.cholesky(source.cov)
        return Marginal((Affine(source.mean.astype(float), root),), Range(), (len(root),))
    if type(source).__name__ == "dirichlet_frozen":
        return _dirichlet(source.alpha.astype(float))
    if is_frozen(source) and _shape_of(source):
        return _independent_entries(source)
    return _single(as_distribution(source))


def _dirichlet(alpha: np.ndarray) -> Marginal:
    shares = [factor_of(beta(a, alpha[i + 1 :].sum())) for i, a in enumerate(alpha[:-1])]
    return Marginal((Dirichlet(shares, alpha),), Range(0, 1), alpha.shape, simplex=True)


def _independent_entries(frozen: Any) -> Marginal:
    """A distribution with arrays for arguments. Entries that are alike share a table."""
    arguments = arguments_of(frozen)
    grid = np.broadcast(*arguments.values())
    rows = list(grid)
    entries = {
        row: _single(of_family(frozen.dist, dict(zip(arguments, row, strict=True))))
        for row in dict.fromkeys(rows)
    }
    lows, highs, wholes, _ = zip(*(entry.support for entry in entries.values()), strict=True)
    factors = tuple(entries[row].factors[0] for row in rows)
    return Marginal(factors, Range(min(lows), max(highs), all(wholes)), grid.shape)


def _single(distribution: Distribution) -> Marginal:
    low, high = distribution.low, distribution.high
    support = Range(low, high, distribution.whole, above=not distribution.discrete)
    return Marginal((factor_of(distribution),), support)
