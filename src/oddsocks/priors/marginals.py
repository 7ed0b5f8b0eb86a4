"""One entry of a prior: a SciPy distribution or a fixed value, as factors for the core."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.prior import Affine, Dirichlet, Factor, LocationScale
from oddsocks.priors.distribution import (
    Distribution,
    arguments_of,
    freeze,
    is_distribution,
    is_frozen,
)
from oddsocks.priors.quantiles import tabulate_continuous, tabulate_discrete, tabulate_steps
from oddsocks.validation import Range

CACHED_TABLES = 64


class CompiledMarginal(NamedTuple):
    factors: tuple[Factor, ...]
    support: Range  # of every entry, for a vector
    shape: tuple[int, ...] = ()
    simplex: bool = False

    @property
    def free(self) -> bool:
        return any(factor.dimensions for factor in self.factors)


@dataclass(frozen=True)
class _CacheEntry:
    key: Hashable
    source: Any = field(compare=False)


def compile_marginal(name: str, entry: Any) -> CompiledMarginal:
    try:
        if not is_distribution(entry):
            return _fixed(entry)
        return _compile(_CacheEntry(_cache_key(entry), entry))
    except (TypeError, ValueError) as error:
        raise type(error)(f"the prior of {name!r} cannot be used: {error}") from error


def _cache_key(source: Any) -> Hashable:
    """Equal distributions of SciPy's own families share a table."""
    if is_frozen(source):
        family: type = type(source.dist)
        arguments = (*source.args, *source.kwds.values())
        built_in = family.__module__.endswith("_distns") and family.__name__.endswith("_gen")
        if built_in and all(isinstance(argument, int | float) for argument in arguments):
            return family, arguments, tuple(source.kwds)
    return id(source)  # the cache keeps the object alive, and with it the id


def _fixed(entry: Any) -> CompiledMarginal:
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
    return CompiledMarginal((factor,), support, value.shape)


@lru_cache(maxsize=CACHED_TABLES)
def _compile(entry: _CacheEntry) -> CompiledMarginal:
    source = freeze(entry.source)
    if type(source).__name__ == "multivariate_normal_frozen":
        root = np.linalg.cholesky(source.cov)
        return CompiledMarginal((Affine(source.mean.astype(float), root),), Range(), (len(root),))
    if type(source).__name__ == "dirichlet_frozen":
        return _dirichlet(source.alpha.astype(float))
    if not hasattr(source, "support"):
        raise TypeError("the multivariate priors are multivariate_normal and dirichlet")
    if np.ndim(source.support()[0]):
        return _independent_entries(source)
    return _single(Distribution(source))


def _dirichlet(alpha: np.ndarray) -> CompiledMarginal:
    from scipy import stats

    shares = [stats.beta(a, alpha[i + 1 :].sum()) for i, a in enumerate(alpha[:-1])]
    factor = Dirichlet([_factor(Distribution(share)) for share in shares], alpha)
    return CompiledMarginal((factor,), Range(0, 1), alpha.shape, simplex=True)


def _independent_entries(source: Any) -> CompiledMarginal:
    """A distribution with arrays for arguments."""
    if not is_frozen(source):
        raise TypeError("for independent entries use a frozen form, such as stats.norm([0, 1], 1)")
    arguments = arguments_of(source)
    grid = np.broadcast(*arguments.values())
    entries = [
        _single(Distribution(source.dist(**dict(zip(arguments, values, strict=True)))))
        for values in grid
    ]
    low = min(entry.support.low for entry in entries)
    high = max(entry.support.high for entry in entries)
    support = Range(low, high, entries[0].support.whole)
    return CompiledMarginal(tuple(entry.factors[0] for entry in entries), support, grid.shape)


def _single(distribution: Distribution) -> CompiledMarginal:
    low, high = distribution.low, distribution.high
    factor = _factor(distribution)
    if factor.flat and not high - low < np.inf:
        raise ValueError("a uniform prior needs finite bounds")
    support = Range(low, high, distribution.is_whole(), above=not distribution.discrete)
    return CompiledMarginal((factor,), support)


def _factor(distribution: Distribution) -> Factor:
    """A formula for the uniform and normal families, and a table for the rest."""
    low, high = distribution.low, distribution.high
    shift, scale = distribution.shift, distribution.scale
    match distribution.family:
        case "uniform_gen" | "Uniform":
            return LocationScale(low, high - low, flat=True)
        case "randint_gen" if distribution.is_whole():
            return LocationScale(low, high - low + 1, flat=True, whole=True)
        case "reciprocal_gen" if not shift:
            width = np.log(high) - np.log(low)
            return LocationScale(np.log(low), width, flat=True, logarithmic=True)
        case "norm_gen":
            return LocationScale(shift, scale, flat=False)
        case "Normal" | "StandardNormal":
            source = distribution.source
            return LocationScale(source.mean(), source.standard_deviation(), flat=False)
        case "lognorm_gen" if not shift:
            sd = distribution.arguments["s"]
            return LocationScale(np.log(scale), sd, flat=False, logarithmic=True)
    atoms = distribution.atoms()
    if atoms is not None:
        values, masses = atoms
        return tabulate_steps(values, np.log(masses), np.ones(len(values)))
    if distribution.discrete:
        return tabulate_discrete(distribution)
    return tabulate_continuous(distribution)
