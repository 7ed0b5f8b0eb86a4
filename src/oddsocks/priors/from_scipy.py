"""Reads SciPy's two styles of distribution, and supplies what they leave to slow general code."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oddsocks.priors.distribution import Distribution
from oddsocks.priors.numerical import Integral, invert

TOTAL_ERROR = 1e-3  # a density this near to a total of 1 has only a rounded constant
MADE_CLASS = "CustomDistribution"  # what stats.make_distribution returns
LANDMARK_LEVELS = 0.5 ** np.arange(1, 40)
PROBES = np.outer([-1, 1], 2.0 ** np.arange(-1000, 1001, 10)).ravel()


def is_scipy(entry: object) -> bool:
    """Whether it is a distribution from scipy.stats, or of a subclass of one."""
    inherits = any(kind.__module__.startswith("scipy.stats") for kind in type(entry).__mro__)
    return inherits and (hasattr(entry, "rvs") or hasattr(entry, "icdf"))


def is_built_in(family: object) -> bool:
    return type(family).__module__.startswith("scipy.stats")


def is_frozen(entry: object) -> bool:
    """Whether it is a family of the older style with its arguments, as `stats.norm(0, 1)` is."""
    return is_scipy(entry) and hasattr(entry, "dist")


def arguments_of(frozen: Any) -> dict[str, Any]:
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return dict(zip(names, frozen.args, strict=False)) | frozen.kwds


def as_distribution(entry: Any) -> Distribution:
    """Of one number. A fixed number becomes a distribution with all its mass there."""
    if isinstance(entry, Distribution):
        return entry
    from scipy import stats

    if not is_scipy(entry):
        entry = stats.rv_discrete(values=([entry], [1.0]))
    if is_frozen(entry):
        return of_family(entry.dist, arguments_of(entry), entry)
    if isinstance(entry, stats.rv_continuous | stats.rv_discrete):
        if entry.numargs:
            raise TypeError(f"give {entry.name} its parameters ({entry.shapes})")
        return of_family(entry, {})
    if not hasattr(entry, "support"):
        raise TypeError("the multivariate priors are multivariate_normal and dirichlet")
    return _of_newer_style(_mended(entry))


def of_family(family: Any, arguments: Mapping[str, Any], frozen: Any = None) -> Distribution:
    """In the older style. Freezing would build the family anew, without a subclass's own state."""
    from scipy import stats

    def bound(method: str) -> Any:
        return getattr(frozen, method) if frozen else partial(getattr(family, method), **arguments)

    def defines(method: str) -> bool:
        base = stats.rv_discrete if discrete else stats.rv_continuous
        return getattr(getattr(family, method), "__func__", None) is not getattr(base, method)

    discrete = isinstance(family, stats.rv_discrete)
    shift = arguments.get("loc", 0)
    low, high = _valid(*bound("support")())
    distribution = Distribution(
        low=low,
        high=high,
        cdf=bound("cdf"),
        sf=bound("sf"),
        ppf=bound("ppf"),
        isf=bound("isf"),
        log_density=bound("logpmf" if discrete else "logpdf"),
        discrete=discrete,
        whole=discrete and shift % 1 == 0,
        summed=discrete and not defines("_cdf"),
        family=type(family).__name__ if is_built_in(family) else "",
        arguments=arguments,
    )
    if distribution.family == "rv_sample":
        values, masses = family.xk[family.pk > 0] + shift, family.pk[family.pk > 0]
        return replace(distribution, atoms=(values, masses), whole=not (values % 1).any())
    if discrete:
        return distribution
    formulas = {name for name in ("pdf", "logpdf", "cdf", "ppf") if defines(f"_{name}")}
    return _completed(distribution, formulas)


def _of_newer_style(source: Any) -> Distribution:
    low, high = source.support()
    if np.ndim(low):
        raise TypeError("for independent entries use a frozen form, such as stats.norm([0, 1], 1)")
    low, high = _valid(low, high)
    family = type(source).__name__
    discrete = "DiscreteDistribution" in [kind.__name__ for kind in type(source).__mro__]
    normal = family in ("Normal", "StandardNormal")
    distribution = Distribution(
        low=low,
        high=high,
        cdf=source.cdf,
        sf=source.ccdf,
        ppf=source.icdf,
        isf=source.iccdf,
        log_density=source.logpmf if discrete else source.logpdf,
        discrete=discrete,
        whole=discrete,
        summed=discrete and not _has_formula(source.cdf),
        family=family,
        arguments={"loc": source.mu, "scale": source.sigma} if normal else {},
    )
    made = [part for part in _parts(source) if type(part).__name__ == MADE_CLASS]
    if discrete or not made:
        return distribution
    if family == MADE_CLASS:
        methods = {
            "pdf": source.pdf,
            "logpdf": source.logpdf,
            "cdf": source.cdf,
            "ppf": source.icdf,
        }
        formulas = {name for name, method in methods.items() if _has_formula(method)}
    elif all(_has_formula(part.cdf) for part in made):
        return distribution
    else:  # it was mixed or transformed from a density alone
        formulas = {"pdf"}
    return _completed(replace(distribution, family=""), formulas)


def _has_formula(method: Any) -> bool:
    try:
        method(0.5, method="formula")
    except NotImplementedError:
        return False
    return True


def _valid(low: float, high: float) -> tuple[float, float]:
    if not low <= high:
        raise ValueError("its parameters are not valid, such as a scale that is not positive")
    return float(low), float(high)


def _mended(source: Any) -> Any:
    """A pickled or copied `Normal` comes back as a `StandardNormal` that ignores its parameters."""
    from scipy import stats

    normals = {
        id(part): stats.Normal(**part._original_parameters)
        for part in _parts(source)
        if type(part).__name__ == "StandardNormal" and getattr(part, "_original_parameters", None)
    }
    return copy.deepcopy(source, normals) if normals else source  # it takes these for their copies


def _parts(source: Any) -> Iterator[Any]:
    """It, and all that it was mixed or transformed from."""
    yield source
    for part in [source._dist] if hasattr(source, "_dist") else getattr(source, "components", ()):
        yield from _parts(part)


def _completed(distribution: Distribution, formulas: set[str]) -> Distribution:
    """A continuous distribution, with numerical functions in place of those not in `formulas`."""
    if not formulas - {"ppf"}:
        raise TypeError("it defines neither a density nor a distribution function")
    low, high = distribution.low, distribution.high
    if not distribution.family:
        _check_takes_arrays(distribution)
    if "cdf" not in formulas:
        landmarks = [distribution.arguments.get("loc", 0)]
        if "ppf" in formulas:
            landmarks.extend(distribution.ppf(np.append(LANDMARK_LEVELS, 1 - LANDMARK_LEVELS)))
        integral = Integral(distribution.log_density, low, high, landmarks)
        distribution = replace(distribution, cdf=integral.cdf, sf=integral.sf)
    if "ppf" in formulas:
        return distribution

    cdf, sf = distribution.cdf, distribution.sf
    if "cdf" not in formulas:
        _check_total(integral.total)
    elif not distribution.family:
        # SciPy says 0 and 1 on the bounds themselves, whatever the formula says.
        reached = cdf(np.clip(PROBES, np.nextafter(low, high), np.nextafter(high, low)))
        _check_total(np.nanmax(reached) - np.nanmin(reached))
    return replace(
        distribution,
        ppf=partial(invert, cdf, low, high),
        isf=lambda levels: invert(lambda x: -sf(x), low, high, -levels),
    )


def _check_takes_arrays(distribution: Distribution) -> None:
    low, high = distribution.low, distribution.high
    middle = (low + high) / 2 if high - low < np.inf else np.clip(0, low + 1, high - 1)
    try:
        distribution.log_density(np.full(2, middle))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"its density failed on an array ({error}): write it with NumPy's functions, such as "
            "np.exp and np.where"
        ) from error


def _check_total(total: float) -> None:
    if not abs(total - 1) < TOTAL_ERROR:
        raise ValueError(
            f"its density integrates to {total:.6g}, and not to 1. Divide it by its integral, and "
            "give the class the bounds within which its mass lies, as in Density(a=0, b=1)"
        )
