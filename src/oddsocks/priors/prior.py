"""The prior as users write it, and as it is bound to a model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.frozen import frozen_draws
from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import Factor, Space
from oddsocks.core.rules import Derive, InRange, Rule, Where
from oddsocks.jit import is_jitted
from oddsocks.priors.base import SURVEY_KEY, BasePrior
from oddsocks.priors.marginals import Marginal, compile_marginal, dimensions_of
from oddsocks.validation import Range, Signature

MOST_DIMENSIONS = 1000
TRIAL_DRAWS = 20  # to meet a faulty `where` or `derive` before any simulation
IDENTITY_DRAWS = 1024  # saved checkpoints depend on this

# The search for a latent coordinate.
FLAT_BRACKET = 1e-300, 1 - 1e-16
NORMAL_BRACKET = -8.0, 8.0  # at first
WIDEST_BRACKET = 1e9
SEARCH_STEPS = 500
SEARCH_TOLERANCE = 1e-300  # so that only the relative one counts


class Prior:
    """Independent distributions by name, optionally restricted and extended.

    `where(**parameters) -> bool` restricts the prior, which is renormalised.
    `derive(**parameters) -> dict` adds values that the model may take and the posterior shows.
    Each is passed the parameters that it names; `where` may name derived values too.
    """

    def __init__(
        self,
        distributions: Mapping[str, Any],
        *,
        where: Callable[..., bool] | None = None,
        derive: Callable[..., Mapping[str, Any]] | None = None,
    ) -> None:
        if not isinstance(distributions, Mapping) or not all(
            isinstance(name, str) for name in distributions
        ):
            raise TypeError(
                f"prior must be a dict from names to SciPy distributions, not {distributions!r}"
            )
        self.where = where
        self.derive = derive
        for name, function in (("where", where), ("derive", derive)):
            if function is not None:
                Signature.of(name, function)
        self.marginals = _compiled(distributions)

    @property
    def distributions(self) -> dict[str, Any]:
        return {name: marginal.source for name, marginal in self.marginals.items()}

    def __repr__(self) -> str:
        return f"Prior({', '.join(self.marginals)})"


def _compiled(entries: Mapping[str, Any]) -> dict[str, Marginal]:
    if sum(map(dimensions_of, entries.values())) > MOST_DIMENSIONS:
        raise ValueError(f"prior has more than {MOST_DIMENSIONS:,} free values, the limit")
    return {name: compile_marginal(name, entry) for name, entry in entries.items()}


PriorLike = Prior | Mapping[str, Any] | None


class BoundPrior(BasePrior):
    """A prior laid over a model's defaults, checked against its parameters, and compiled."""

    size = math.inf

    def __init__(
        self,
        prior: PriorLike,
        defaults: Mapping[str, Any],
        ranges: Mapping[str, Range],
    ) -> None:
        if not isinstance(prior, Prior):
            prior = Prior({} if prior is None else prior)
        self.ranges = dict(ranges)
        self.where = prior.where
        self.derive = prior.derive

        unset = {name: d for name, d in defaults.items() if name not in prior.marginals}
        self._lay_out(prior.marginals | unset)
        example = self._probe_derived()
        if example.keys() & unset.keys():  # a derived value takes the place of a default
            kept = {name: d for name, d in unset.items() if name not in example}
            self._lay_out(prior.marginals | kept)
        for name in example:
            if name in self.marginals:
                raise ValueError(f"{name!r} has a prior and is also returned by derive: drop one")
        self.columns = self.drawn.extend(example)
        self.derived = tuple(example)
        if self.derive is not None:
            self.auxiliary = tuple(name for name in self.columns.places if name not in self.ranges)

        rules = self._rules()
        self.space = Space(self._factors, rules, self.columns.width)
        self.has_rules = bool(rules)
        self.independent = not rules
        self.compiled = all(rule.compiled for rule in rules)
        self.fills_supports = self.where is None
        if rules:
            self.sample(SURVEY_KEY, TRIAL_DRAWS)

    def __reduce__(self) -> tuple[object, ...]:
        return BoundPrior, (self.unbound(), {}, self.ranges)

    def unbound(self) -> Prior:
        """The same prior, with the model's defaults written in."""
        return Prior(self.marginals, where=self.where, derive=self.derive)

    def identity(self) -> object:
        """Draws tell distributions apart, whatever kind of object they came from."""
        draws = np.arcsinh(frozen_draws(self.space, SURVEY_KEY, IDENTITY_DRAWS)).astype(np.float32)
        return tuple(self.columns.places), draws, self.where, self.derive

    def _lay_out(self, entries: Mapping[str, Any]) -> None:
        self.marginals = _compiled(entries)
        self._factors = [f for marginal in self.marginals.values() for f in marginal.factors]
        self.drawn = Columns([]).extend(
            {
                name: np.zeros(marginal.shape, int if marginal.support.whole else float)
                for name, marginal in self.marginals.items()
            }
        )
        self.free = tuple(name for name, marginal in self.marginals.items() if marginal.free)
        self.supports = {name: marginal.support for name, marginal in self.marginals.items()}
        self.simplexes = tuple(name for name in self.free if self.marginals[name].simplex)

    def _rules(self) -> list[Rule]:
        rules: list[Rule] = []
        if self.derive is not None:
            rules.append(_derive(self.derive, self.drawn, self.columns.select(self.derived)))
        if self.where is not None:
            where = _where(self.where, self.columns)
            if any(map(Signature.of("where", self.where).takes, self.derived)):
                rules.append(where)
            else:
                rules.insert(0, where)  # so that `derive` meets only what the prior holds
        for name, allowed in self._check_ranges().items():
            rules.append(InRange(self.columns.select([name]), allowed))
        return rules

    def _probe_derived(self) -> Mapping[str, Any]:
        """What `derive` returns, at a point that `where` allows."""
        derive = self.derive
        if derive is None:
            return {}
        rules = []
        if self.where is not None:
            asked = Signature.of("where", self.where)
            if not asked.open and set(asked.required) <= set(self.marginals):
                rules.append(_where(self.where, self.drawn))
        answers = []

        def record(**values: Any) -> bool:
            answers.append(_in_python(derive)(**values))
            return True

        rules.append(Where(record, _taken("derive", derive, self.drawn)))
        Mixture(Space(self._factors, rules)).sample(SURVEY_KEY, 1)
        example = answers[0]
        if not isinstance(example, Mapping) or not all(
            isinstance(name, str) and np.asarray(value).dtype.kind in "iufb"
            for name, value in example.items()
        ):
            raise TypeError(f"derive must return a dict of names and numbers, not {example!r}")
        return example

    def _check_ranges(self) -> dict[str, Range]:
        """Refuses a support beyond the model's range. Returns what only a draw can settle."""
        unproven = {}
        for name, allowed in self.ranges.items():
            if name in self.columns.places and self.columns.places[name].shape:
                raise ValueError(f"{name} must be one number, but its prior gives several")
            if name in self.derived:
                unproven[name] = allowed
            if name not in self.supports or _lies_within(self.supports[name], allowed):
                continue
            if self.where is None:
                gives = _values_text(self.supports[name])
                raise ValueError(f"{name} must be {allowed}, but its prior gives {gives}")
            unproven[name] = allowed
        return unproven

    def sample(self, key: int, count: int) -> np.ndarray:
        return Mixture(self.space).sample(key, count)[0]

    def bounds(self, name: str) -> Range:
        if name in self.supports:
            return self.supports[name]._replace(above=False)
        return self.ranges.get(name, super().bounds(name))

    def locate(self, theta: np.ndarray) -> np.ndarray:
        """A latent point that gives these parameters, or comes as near as the tables allow."""
        point: list[float] = []
        start = 0
        for factor in self._factors:
            point.extend(_invert(factor, theta[start : start + factor.width]))
            start += factor.width
        return np.array(point)


def _invert(factor: Factor, goal: np.ndarray) -> np.ndarray:
    """Each factor is triangular: value j rises with coordinate j, given those before it."""
    space = Space([factor])
    z = np.zeros((1, factor.dimensions))

    def miss(j: int, x: float) -> float:
        z[0, j] = x
        return float(np.nan_to_num(space.values(z)[0, j] - goal[j], nan=x, posinf=x))

    for j in range(factor.dimensions):
        z[0, j] = _root(partial(miss, j), factor.flat)
    return z[0]


def _root(miss: Callable[[float], float], flat: bool) -> float:
    """Where `miss` crosses 0, or else the end at which it comes nearest."""
    from scipy.optimize import brentq

    low, high = FLAT_BRACKET if flat else NORMAL_BRACKET
    while not flat and miss(low) * miss(high) > 0 and high < WIDEST_BRACKET:
        low, high = 2 * low, 2 * high
    if miss(low) * miss(high) < 0:
        return brentq(miss, low, high, xtol=SEARCH_TOLERANCE, maxiter=SEARCH_STEPS, disp=False)
    return low if abs(miss(low)) < abs(miss(high)) else high


def _lies_within(support: Range, allowed: Range) -> bool:
    if support.low == support.high:
        return bool(allowed.holds(support.low))
    if allowed.whole and not support.whole:
        return False
    if support.low == allowed.low and allowed.above and not support.above:
        return False
    # The table of an unbounded discrete distribution ends by 2^53.
    fits_above = support.high <= allowed.high or (support.whole and support.high == math.inf)
    return allowed.low <= support.low and fits_above


def _values_text(support: Range) -> str:
    if support.low == support.high:
        return f"{support.low:g}"
    kind = "whole" if support.whole else "real"
    return f"{kind} numbers from {support.low:g} to {support.high:g}"


def _taken(who: str, function: Callable[..., object], columns: Columns) -> Columns:
    signature = Signature.of(who, function)
    signature.check(who, columns.places, "the prior", spare=True)
    return columns.select([name for name in columns.places if signature.takes(name)])


def _where(function: Any, columns: Columns) -> Where:
    given = _taken("where", function, columns)
    if not is_jitted(function):
        return Where(function, given)
    from oddsocks.jit.callbacks import rule_entry
    from oddsocks.jit.calls import from_python

    return Where(from_python(function, 0), given, rule_entry(function, given, None))


def _derive(function: Any, drawn: Columns, derived: Columns) -> Derive:
    given = _taken("derive", function, drawn)
    if not is_jitted(function):
        return Derive(function, given, derived)
    from oddsocks.jit.callbacks import rule_entry

    return Derive(_in_python(function), given, derived, rule_entry(function, given, derived))


def _in_python(derive: Any) -> Callable[..., Any]:
    """Numba cannot return a dict of mixed types, or else turns its whole numbers into reals."""
    return derive.py_func if is_jitted(derive) else derive
