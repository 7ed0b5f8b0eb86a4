"""A sampling method is a state, the steps that advance it, and the posterior that it holds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target
from oddsocks.loops.budget import Spent
from oddsocks.loops.run import Run
from oddsocks.posterior.record import About, Matches
from oddsocks.posterior.sample import WeightedSample


class MethodState(Protocol):
    """A frozen dataclass of plain data, which is all that a checkpoint holds."""

    @property
    def scaling(self) -> Scaling | None: ...

    @property
    def total_spent(self) -> Spent:
        """With the stage that is under way."""


State = TypeVar("State", bound=MethodState)
Steps = Generator[State, None, None]


class Result(NamedTuple):
    sample: WeightedSample
    about: About
    matches: Matches | None = None
    warning: str | None = None


class NoDraws(RuntimeError):
    """A state holds no posterior."""


@dataclass(frozen=True, eq=False)
class Method(ABC, Generic[State]):
    """The fields are the call's settings. A state and the run's seed decide all that follows it."""

    name: ClassVar[str]
    state_type: ClassVar[type]
    draws: int

    @property
    def abc_target(self) -> Target | None:
        """None for a method that has a likelihood."""
        return None

    @property
    def spends_a_budget(self) -> bool:
        """Whether the budget, and no tolerance or likelihood, decides how right it is."""
        return self.abc_target is not None and self.abc_target.tolerance is None

    def fixed_settings(self) -> dict[str, object]:
        """By name, those that a checkpoint cannot go on without."""
        return {}

    @abstractmethod
    def start(self, run: Run) -> State: ...

    @abstractmethod
    def steps(self, run: Run, state: State) -> Steps[State]:
        """Runs to the end. Started again from any state that it yields, it goes on alike."""

    @abstractmethod
    def result(self, run: Run, state: State) -> Result:
        """The best posterior so far. Raises `NoDraws` if there is none."""

    def reopened(self, run: Run, state: State) -> State | None:
        """`state`, ready for a call that asks for more. None if it has dropped what that needs."""
        return state


@dataclass(frozen=True, eq=False)
class AbcMethod(Method[State]):
    target: Target

    @property
    def abc_target(self) -> Target:
        return self.target
