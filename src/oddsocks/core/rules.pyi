from collections.abc import Callable
from typing import final

from typing_extensions import disjoint_base

from oddsocks.core.columns import Columns
from oddsocks.core.entry import Entry

@disjoint_base
class Rule:
    @property
    def compiled(self) -> bool: ...

@disjoint_base
class FunctionRule(Rule):
    def __init__(
        self, function: Callable[..., object], given: Columns, entry: Entry | None = None
    ) -> None: ...

@final
class Where(FunctionRule): ...

@final
class Derive(FunctionRule):
    def __init__(
        self,
        function: Callable[..., object],
        given: Columns,
        derived: Columns,
        entry: Entry | None = None,
    ) -> None: ...

@final
class InRange(Rule):
    def __init__(self, given: Columns, allowed: tuple[float, float, bool, bool]) -> None: ...
