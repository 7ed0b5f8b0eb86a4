"""One entry of a prior as plain data: the name of its family in SciPy, and its arguments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import Space
from oddsocks.priors.base import SURVEY_KEY
from oddsocks.priors.distribution import Distribution, beta, negative_binomial
from oddsocks.priors.from_scipy import arguments_of, is_frozen, is_scipy
from oddsocks.priors.marginals import Marginal, compile_marginal

Description = Mapping[str, Any]

OWN_FAMILIES: Mapping[str, Any] = {
    "fixed": lambda value: value,
    "oddsocks.beta": beta,
    "oddsocks.negative_binomial": negative_binomial,
}
# Those of SciPy's that are no `rv_continuous` or `rv_discrete`, and their arguments.
OTHER_FAMILIES = {
    "multivariate_normal": ("mean", "cov"),
    "dirichlet": ("alpha",),
    "Normal": ("mu", "sigma"),
    "Uniform": ("a", "b"),
    "rv_discrete": ("values",),
}
COMPARED_DRAWS = 200


def describe(marginal: Marginal) -> Description | None:
    """None unless the description gives the very same draws, as no user's own family does."""
    try:
        family, arguments = _family_and_arguments(marginal.source)
        plain = {name: np.asarray(value).tolist() for name, value in arguments.items()}
        description = {"family": family, "arguments": plain}
        again = compile_marginal(family, described(description))
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return description if np.array_equal(_draws(marginal), _draws(again)) else None


def described(description: Description) -> Any:
    """The entry. Only a family of distributions is ever called."""
    name, arguments = description["family"], description["arguments"]
    if name in OWN_FAMILIES:
        return OWN_FAMILIES[name](**arguments)
    from scipy import stats

    family = getattr(stats, name)
    if name not in OTHER_FAMILIES and not isinstance(
        family, stats.rv_continuous | stats.rv_discrete
    ):
        raise ValueError(f"{name} is no family of distributions")
    return family(**arguments)


def _family_and_arguments(entry: Any) -> tuple[str, Mapping[str, Any]]:
    if isinstance(entry, Distribution):
        return entry.family, entry.arguments
    if not is_scipy(entry):
        return "fixed", {"value": entry}
    if is_frozen(entry):
        return entry.dist.name, arguments_of(entry)
    if hasattr(entry, "xk"):
        return "rv_discrete", {"values": (entry.xk, entry.pk)}
    name = type(entry).__name__.removesuffix("_frozen").removeprefix("Standard")
    if name in OTHER_FAMILIES:
        return name, {argument: getattr(entry, argument) for argument in OTHER_FAMILIES[name]}
    return entry.name, {}


def _draws(marginal: Marginal) -> np.ndarray:
    return Mixture(Space(marginal.factors)).sample(SURVEY_KEY, COMPARED_DRAWS)[0]
