"""A distribution of one number, in the terms that its table is built from."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

Elementwise = Callable[[Any], Any]  # of a number or an array


@dataclass(frozen=True, eq=False, kw_only=True)
class Distribution:
    """The functions have SciPy's names. `log_density` is the log mass, if it is `discrete`."""

    low: float
    high: float
    cdf: Elementwise
    sf: Elementwise
    ppf: Elementwise
    isf: Elementwise
    log_density: Elementwise
    discrete: bool = False
    whole: bool = False  # it gives only whole numbers
    summed: bool = False  # `cdf` only adds up the masses, one by one
    atoms: tuple[np.ndarray, np.ndarray] | None = None  # values and masses, if it lists those
    family: str = ""  # the name of SciPy's class, or of a function below
    arguments: Mapping[str, Any] = field(default_factory=dict)


# The two families that the package itself needs. They spare the second that it takes to import
# scipy.stats, and the time that it takes to freeze one of its distributions.


def beta(a: float, b: float) -> Distribution:
    from scipy import special

    return Distribution(
        low=0.0,
        high=1.0,
        cdf=lambda x: special.betainc(a, b, np.clip(x, 0, 1)),
        sf=lambda x: special.betaincc(a, b, np.clip(x, 0, 1)),
        ppf=partial(special.betaincinv, a, b),
        isf=partial(special.betainccinv, a, b),
        log_density=lambda x: (
            special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        ),
        family="oddsocks.beta",
        arguments={"a": a, "b": b},
    )


def negative_binomial(n: float, p: float) -> Distribution:
    """The failures before the n-th success."""
    from scipy import special

    def log_mass(k: Any) -> Any:
        ways = special.gammaln(n + k) - special.gammaln(k + 1) - special.gammaln(n)
        return ways + n * math.log(p) + special.xlog1py(k, -p)

    def ppf(level: Any) -> Any:
        return np.ceil(special.nbdtrik(level, n, p))

    return Distribution(
        low=0.0,
        high=math.inf,
        cdf=lambda k: np.where(k < 0, 0, special.betainc(n, np.floor(k) + 1, p)),
        sf=lambda k: np.where(k < 0, 1, special.betaincc(n, np.floor(k) + 1, p)),
        ppf=ppf,
        isf=lambda level: ppf(1 - level),
        log_density=log_mass,
        discrete=True,
        whole=True,
        family="oddsocks.negative_binomial",
        arguments={"n": n, "p": p},
    )
