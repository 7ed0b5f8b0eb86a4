"""The prior as users write it, and as it is bound to a model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import Space
from oddsocks.priors.base import BasePrior
from oddsocks.priors.marginals import compile_marginal
from oddsocks.validation import Range, Signature

MOST_DIMENSIONS = 1000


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
        self.distributions, self.where, self.derive = dict(distributions), where, derive
        for name, function in (("where", where), ("derive", derive)):
            if function is not None:
                Signature.of(name, function)
        for name, entry in self.distributions.items():
            compile_marginal(name, entry)

    def __repr__(self) -> str:
        return f"Prior({', '.join(self.distributions)})"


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
        self.source, self.defaults, self.ranges = prior, dict(defaults), dict(ranges)
        self.where, self.derive = prior.where, prior.derive
        unset = {name: d for name, d in defaults.items() if name not in prior.distributions}
        self._lay_out(prior.distributions | unset)
        example = self._probe_derived()
        if replaced := [name for name in example if name in unset]:
            self._lay_out({n: d for n, d in self.distributions.items() if n not in replaced})
        if twice := [name for name in example if name in self.distributions]:
            raise ValueError(f"{twice[0]!r} has a prior and is also returned by derive: drop one")

        self.columns = self.drawn.extend(example)
        self.derived = tuple(example)
        rules: list[Any] = []
        if self.derive is not None:
            given = _taken("derive", self.derive, self.drawn)
            rules.append((self.derive, given, self.columns.select(self.derived)))
        if self.where is not None:
            # It comes first if it can, so that `derive` meets only what the prior holds.
            given = _taken("where", self.where, self.columns)
            rules.insert(bool(given.places.keys() & self.derived), (self.where, given, None))
        if unproven := self._check_ranges():
            rules.append((partial(_in_range, unproven), self.columns.select(unproven), None))
        self.space, self.compiled = Space(self._factors, rules, self.columns.width), not rules
        self.independent = not rules
        self.fills_supports = self.where is None
        if self.derive is not None:
            self.auxiliary = tuple(name for name in self.columns.places if name not in self.ranges)
        if rules:
            self.sample(0, 20)  # meets a faulty `where` or `derive` before any simulation

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundPrior, (self.source, self.defaults, self.ranges)

    def identity(self) -> Any:
        """Draws tell distributions apart, whatever kind of object they came from."""
        draws = np.arcsinh(self.sample(0, 1024)).astype(np.float32)
        return tuple(self.columns.places), draws, self.where, self.derive

    def _lay_out(self, distributions: dict[str, Any]) -> None:
        self.distributions = distributions
        self.marginals = {name: compile_marginal(name, d) for name, d in distributions.items()}
        self._factors = [f for marginal in self.marginals.values() for f in marginal.factors]
        if sum(factor.dimensions for factor in self._factors) > MOST_DIMENSIONS:
            raise ValueError(f"prior has more than {MOST_DIMENSIONS:,} free values, the limit")
        self.drawn = Columns([]).extend(
            {
                name: np.zeros(marginal.shape, int if marginal.support.whole else float)
                for name, marginal in self.marginals.items()
            }
        )
        self.free = tuple(name for name, marginal in self.marginals.items() if marginal.free)
        self.supports = {name: marginal.support for name, marginal in self.marginals.items()}
        self.simplexes = tuple(name for name in self.free if self.marginals[name].simplex)

    def _probe_derived(self) -> Mapping[str, Any]:
        """What `derive` returns, at a point that `where` allows."""
        if self.derive is None:
            return {}
        derive, answers = self.derive, []
        rules: list[Any] = []
        if self.where is not None:
            asked = Signature.of("where", self.where)
            if not asked.open and set(asked.required) <= set(self.marginals):
                rules.append((self.where, _taken("where", self.where, self.drawn), None))

        def record(**values: Any) -> bool:
            answers.append(derive(**values))
            return True

        rules.append((record, _taken("derive", derive, self.drawn), None))
        Mixture(Space(self._factors, rules)).sample(0, 1)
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
            if name not in self.marginals:
                continue
            low, high, whole, above = self.marginals[name].support
            inside = (
                allowed.holds(low)
                if low == high
                else (
                    (allowed.low < low or (allowed.low == low and (above or not allowed.above)))
                    and (high <= allowed.high or (whole and high == np.inf))
                    and (whole or not allowed.whole)
                )
            )
            if not inside and self.where is not None:
                unproven[name] = allowed
            elif not inside:
                kind = "whole" if whole else "real"
                gives = f"{low:g}" if low == high else f"{kind} numbers from {low:g} to {high:g}"
                raise ValueError(f"{name} must be {allowed}, but its prior gives {gives}")
        return unproven

    def sample(self, key: int, count: int) -> np.ndarray:
        """Rows of parameters from the prior."""
        return Mixture(self.space).sample(key, count)[0]

    def bounds(self, name: str) -> Range:
        if name in self.supports:
            return self.supports[name]._replace(above=False)
        return self.ranges.get(name, super().bounds(name))

    def locate(self, theta: np.ndarray) -> np.ndarray:
        """A latent point that gives these parameters, or comes as near as the tables allow."""
        from scipy.optimize import brentq

        point, start = [], 0
        for factor in self._factors:
            alone, goal = Space([factor]), theta[start : start + factor.width]
            start += factor.width
            z = np.zeros((1, factor.dimensions))

            def miss(x: float, j: int, alone: Space = alone, z: Any = z, goal: Any = goal) -> float:
                z[0, j] = x
                return float(np.nan_to_num(alone.values(z)[0, j] - goal[j], nan=x, posinf=x))

            # Each factor is triangular: value j rises with coordinate j, given those before it.
            for j in range(factor.dimensions):
                low, high = (1e-300, 1 - 1e-16) if factor.flat else (-8.0, 8.0)
                while not factor.flat and miss(low, j) * miss(high, j) > 0 and high < 1e9:
                    low, high = 2 * low, 2 * high
                ends = miss(low, j), miss(high, j)
                if ends[0] * ends[1] < 0:
                    z[0, j] = brentq(miss, low, high, (j,), xtol=1e-300, maxiter=500, disp=False)
                else:
                    z[0, j] = low if abs(ends[0]) < abs(ends[1]) else high
            point.extend(z[0])
        return np.array(point)


def _taken(who: str, function: Callable[..., Any], columns: Columns) -> Columns:
    signature = Signature.of(who, function)
    signature.check(who, columns.places, "the prior", spare=True)
    return columns.select([name for name in columns.places if signature.takes(name)])


def _in_range(ranges: Mapping[str, Range], /, **values: Any) -> bool:
    for name, value in values.items():
        if not ranges[name].holds(value):
            raise ValueError(f"{name} must be {ranges[name]}, but the prior gave {value}")
    return True
