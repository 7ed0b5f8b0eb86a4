"""One entry of a prior: a SciPy distribution or a fixed value, as factors for the core."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.prior import Affine, Factor, Line, Sticks
from oddsocks.priors.quantiles import Law, steps, tabulate_continuous, tabulate_discrete
from oddsocks.validation import Range


class Marginal(NamedTuple):
    factors: tuple[Factor, ...]
    support: Range  # of every entry, for a vector
    shape: tuple[int, ...] = ()
    simplex: bool = False

    @property
    def free(self) -> bool:
        return any(factor.dimensions for factor in self.factors)


@dataclass(frozen=True)
class _Keyed:
    key: Any
    distribution: Any = field(compare=False)


def compile_marginal(name: str, entry: Any) -> Marginal:
    try:
        if not any(hasattr(entry, method) for method in ("rvs", "icdf")):
            return _fixed(entry)
        return _cached(_Keyed(_identity(entry), entry))
    except (TypeError, ValueError) as error:
        raise type(error)(f"the prior of {name!r} cannot be used: {error}") from error


def _identity(distribution: Any) -> Any:
    """Equal distributions of SciPy's own families share a table."""
    family = getattr(distribution, "dist", None)
    if type(family).__module__.endswith("_distns") and type(family).__name__.endswith("_gen"):
        arguments = (*distribution.args, *distribution.kwds.values())
        if all(isinstance(argument, int | float) for argument in arguments):
            return type(family), arguments, tuple(distribution.kwds)
    return id(distribution)  # the cache keeps the object alive, and with it the id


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
    return Marginal((factor,), support, value.shape)


@lru_cache(maxsize=64)
def _cached(keyed: _Keyed) -> Marginal:
    from scipy import stats

    distribution = keyed.distribution
    kind = type(distribution).__name__
    if kind == "multivariate_normal_frozen":
        root = np.linalg.cholesky(distribution.cov)
        return Marginal((Affine(distribution.mean.astype(float), root),), Range(), (len(root),))
    if kind == "dirichlet_frozen":
        alpha = distribution.alpha.astype(float)
        shares = [_single(stats.beta(a, alpha[i + 1 :].sum())) for i, a in enumerate(alpha[:-1])]
        sticks = Sticks([share.factors[0] for share in shares], alpha)
        return Marginal((sticks,), Range(0, 1), alpha.shape, simplex=True)
    if isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        if distribution.numargs:
            raise TypeError(f"give {distribution.name} its parameters ({distribution.shapes})")
        distribution = distribution()
    if not hasattr(distribution, "support"):
        raise TypeError("the multivariate priors are multivariate_normal and dirichlet")
    if not np.ndim(distribution.support()[0]):
        return _single(distribution)
    if not hasattr(distribution, "dist"):
        raise TypeError("for independent entries use a frozen form, such as stats.norm([0, 1], 1)")
    given = _arguments(distribution)
    grid = np.broadcast(*given.values())
    entries = [_single(distribution.dist(**dict(zip(given, at, strict=True)))) for at in grid]
    low, high = min(e.support.low for e in entries), max(e.support.high for e in entries)
    support = Range(low, high, entries[0].support.whole)
    return Marginal(tuple(entry.factors[0] for entry in entries), support, grid.shape)


def _arguments(frozen: Any) -> dict[str, Any]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


def _single(distribution: Any) -> Marginal:
    with np.errstate(all="ignore"):
        low, high = map(float, distribution.support())
    if not low <= high:
        raise ValueError("its parameters are not valid, such as a scale that is not positive")
    if hasattr(distribution, "dist"):
        family, given = type(distribution.dist).__name__, _arguments(distribution)
        discrete = hasattr(distribution.dist, "pmf")
        inverses = distribution.ppf, distribution.isf
    else:
        family, given = type(distribution).__name__, {}
        discrete = "DiscreteDistribution" in [base.__name__ for base in type(distribution).__mro__]
        inverses = distribution.icdf, distribution.iccdf
    shift, scale = given.get("loc", 0), given.get("scale", 1)
    whole = discrete and shift % 1 == 0
    law = Law((low, high), *inverses, distribution.logpmf if discrete else distribution.logpdf)

    factor: Factor
    if family in ("uniform_gen", "Uniform"):
        factor = Line(low, high - low, flat=True)
    elif family == "randint_gen" and whole:
        factor = Line(low, high - low + 1, flat=True, whole=True)
    elif family == "reciprocal_gen" and not shift:
        factor = Line(np.log(low), np.log(high) - np.log(low), flat=True, logarithmic=True)
    elif family == "norm_gen":
        factor = Line(shift, scale, flat=False)
    elif family in ("Normal", "StandardNormal"):
        factor = Line(distribution.mean(), distribution.standard_deviation(), flat=False)
    elif family == "lognorm_gen" and not shift:
        factor = Line(np.log(scale), given["s"], flat=False, logarithmic=True)
    elif family == "rv_sample":
        values, masses = distribution.dist.xk + shift, distribution.dist.pk
        factor = steps(values[masses > 0], np.log(masses[masses > 0]))
        whole = not (values % 1).any()
    else:
        factor = tabulate_discrete(law) if discrete else tabulate_continuous(law)
    if factor.flat and not high - low < np.inf:
        raise ValueError("a uniform prior needs finite bounds")
    return Marginal((factor,), Range(low, high, bool(whole), above=not discrete))
