"""Checks of users' arguments, with errors that name the argument and the cure."""

from __future__ import annotations

import importlib
import inspect
import math
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

MOST_SIMULATIONS = 10**12
MOST_VALUES = 2 * 10**9  # numbers in one result: 16 GB
ROUNDING = 1e-9  # relative
ALMOST_WHOLE = 1e-9

# As text, so that importing this does not import numpy.random.
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"


class SamplingWarning(UserWarning):
    """A fit finished, but its result needs a second look."""


def whole_number(name: str, value: object, least: int = 1, most: float = MOST_SIMULATIONS) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= float(value) <= most or float(value) % 1:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,.0f}, not {value}")
    return int(value)  # type: ignore[call-overload]


def duration(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return float(value)


def counts(name: str, values: np.ndarray) -> np.ndarray:
    """Refuses anything but gaps and whole numbers of at least 0, give or take rounding."""
    whole = values.round() + 0.0  # the sum turns -0 into 0
    bad = (whole < 0) | ~np.isclose(values, whole, rtol=0, atol=ALMOST_WHOLE, equal_nan=True)
    if bad.any():
        raise ValueError(f"{name} must hold whole numbers of at least 0, not {values[bad][0]}")
    return whole


def fits_in_memory(name: str, values: int) -> None:
    if values > MOST_VALUES:
        raise ValueError(
            f"{name} asks for {values:,} numbers, and the limit is {MOST_VALUES:,}: ask for fewer"
        )


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}")
    return value


def optional(module: str, install: str) -> Any:
    """Imports a dependency that only some calls need."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        where = " in the oddsocks folder" if install.startswith('".') else ""
        raise ImportError(f"this needs {module}: run `pip install {install}`{where}") from error


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name.item() if isinstance(name, np.generic) else name) for name in names]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        text += f" and {len(shown) - most:,} more"
    return text


def did_you_mean(name: object, known: Iterable[object]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(str(name), [str(other) for other in known], 1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def resolve_seed(seed: object) -> int:
    """A whole number to derive every stream from; a fresh one for None."""
    if seed is None:
        return int.from_bytes(os.urandom(8)) >> 1
    if isinstance(seed, numbers.Integral):
        if int(seed) < 0:
            raise ValueError(f"seed must be at least 0, not {seed}")
        return int(seed)
    if isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**63))
    raise TypeError(f"seed must be a whole number, a NumPy Generator or None, not {seed!r}")


class Signature(NamedTuple):
    """The parameters that a function takes by name."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    open: bool = False  # it has **kwargs
    # The name of the argument that precedes the parameters, and the error if it is one of them.
    first: tuple[str, str] | None = None

    @classmethod
    def of(cls, name: str, function: object, first: str | None = None) -> Signature:
        """`first` names the one argument that precedes the parameters."""
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
        arguments = list(inspect.signature(function).parameters.values())
        leading = None
        if first is not None:
            advice = f"{name} must take `{first}` first, and then the parameters"
            if not arguments or arguments[0].kind > inspect.Parameter.VAR_POSITIONAL:
                raise TypeError(advice)
            leading = arguments.pop(0).name, advice
        named = [a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
        return cls(
            tuple(a.name for a in named if a.default is a.empty),
            tuple(a.name for a in named if a.default is not a.empty),
            any(a.kind is a.VAR_KEYWORD for a in arguments),
            leading,
        )

    def takes(self, name: str) -> bool:
        return self.open or name in self.required or name in self.optional

    def check_first(self, given: Collection[str]) -> None:
        """Refuses a function that has a parameter where its `rng` or its data belong."""
        if self.first is not None:
            name, advice = self.first
            if name in given:
                raise TypeError(f"{advice}, but its first argument is the parameter {name!r}")

    def check(self, who: str, given: Collection[str], source: str, spare: bool = False) -> None:
        """With `spare`, names that are not taken are allowed."""
        self.check_first(given)
        known = self.required + self.optional
        missing = [name for name in self.required if name not in given]
        taken = set(known)
        for name in () if spare or self.open else given:
            if name not in taken:
                raise ValueError(
                    f"{source} has {name!r}{did_you_mean(name, known)}, "
                    f"but {who} takes {listing(known) or 'no parameters'}"
                )
        if missing:
            raise ValueError(f"{who} needs {listing(missing)}: add that to {source}")


class Range(NamedTuple):
    """The values that a parameter may take."""

    low: float = -np.inf
    high: float = np.inf
    whole: bool = False
    above: bool = False  # `low` itself is excluded

    def __str__(self) -> str:
        text = "a whole number" if self.whole else "a finite number"
        if self.low > -math.inf:
            text += f" above {self.low:g}" if self.above else f" from {self.low:g}"
        if self.high < math.inf:
            text += f" up to {self.high:g}"
        return text

    def holds(self, value: Any) -> Any:
        """For a number, or for each entry of an array."""
        over_low = value > self.low if self.above else value >= self.low
        inside = over_low & (value <= self.high) & (abs(value) < math.inf)
        return inside & (np.floor(value) == value) if self.whole else inside

    def with_rounding(self) -> Range:
        """With room for what rounding can do to a draw that lies within this."""
        ends = [abs(end) for end in (self.low, self.high) if math.isfinite(end) and not self.whole]
        slack = ROUNDING * max(ends, default=0)
        return Range(self.low - slack, self.high + slack, self.whole)

    def check(self, name: str, values: np.ndarray) -> None:
        if values.size == 1 and self.holds(values.item()):
            return
        inside = self.holds(values)
        if not inside.all():
            raise ValueError(f"{name} must be {self}, not {values[~inside][0]}")
