"""One call of a sampling method, checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from oddsocks.loops.problem import Problem
from oddsocks.methods.base import Method


@dataclass(frozen=True, eq=False)
class Call:
    method: Method[Any]
    problem: Problem
    simulations: int | None = None
    seconds: float | None = None
    seeded: bool = True  # otherwise the problem's seed is a fresh one, and a checkpoint's own wins
