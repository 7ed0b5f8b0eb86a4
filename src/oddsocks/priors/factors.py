"""The core's factor for a distribution of one number: a formula, or a table that is checked."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.core.prior import Factor, LocationScale, Space
from oddsocks.priors.distribution import Distribution
from oddsocks.priors.quantiles import tabulate_continuous
from oddsocks.priors.steps import MASS_ERROR, tabulate_discrete

CHECKED_Z = np.linspace(-3.7, 3.7, 60)  # none is a knot
TABLE_ERROR = 1e-4  # in probability: far more than a table's own, as SciPy's functions have theirs
FLOATS = np.finfo(float)


def factor_of(distribution: Distribution) -> Factor:
    formula = _formula(distribution)
    if formula is not None:
        return formula
    table = (tabulate_discrete if distribution.discrete else tabulate_continuous)(distribution)
    if not distribution.summed and distribution.atoms is None:  # else it has no other answer
        _check(table, distribution)
    return table


def _formula(distribution: Distribution) -> Factor | None:
    """For the uniform and normal families."""
    low, high, arguments = distribution.low, distribution.high, distribution.arguments
    shift, scale = arguments.get("loc", 0), arguments.get("scale", 1)
    match distribution.family:
        case "uniform_gen" | "Uniform":
            if not high - low < math.inf:
                raise ValueError("a uniform prior needs finite bounds")
            return LocationScale(low, high - low, flat=True)
        case "randint_gen" if distribution.whole and high - low < math.inf:
            return LocationScale(low, high - low + 1, flat=True, whole=True)
        case "reciprocal_gen" if not shift:
            if high == math.inf:
                raise ValueError("a log-uniform prior needs finite bounds")
            width = np.log(high) - np.log(low)
            return LocationScale(np.log(low), width, flat=True, logarithmic=True)
        case "norm_gen" | "Normal" | "StandardNormal":
            return LocationScale(shift, scale, flat=False)
        case "lognorm_gen" if not shift:
            return LocationScale(np.log(scale), arguments["s"], flat=False, logarithmic=True)
    return None


def _check(table: Factor, distribution: Distribution) -> None:
    """The table came from the quantiles or the masses. The distribution function must agree."""
    from scipy.special import ndtr

    levels = ndtr(CHECKED_Z)
    values = Space([table]).values(CHECKED_Z[:, None])[:, 0]
    # Where a table gives no value, the true one must lie beyond the doubles.
    lost = ~np.isfinite(values)
    values[lost] = np.where(np.cumsum(~lost) > 0, np.inf, -np.inf)[lost]
    if distribution.discrete:
        before, after, allowed = values - 1, values, MASS_ERROR
    else:  # a value stands for all that round to it
        slack = np.nan_to_num(4 * np.spacing(abs(values))) + FLOATS.tiny
        before, after, allowed = values - slack, values + slack, TABLE_ERROR
    least = distribution.cdf(np.minimum(before, math.sqrt(FLOATS.max)))
    most = distribution.cdf(np.maximum(after, -math.sqrt(FLOATS.max)))
    misses = np.nan_to_num(np.maximum(least - levels, levels - most))
    worst = misses.argmax()
    if misses[worst] > allowed:
        raise ValueError(
            f"its functions disagree: its {levels[worst]:.4g} quantile is {values[worst]:.6g}, "
            f"but the probability up to there is {most[worst]:.4g}"
        )
