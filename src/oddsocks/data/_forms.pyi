from collections.abc import Callable
from typing import Any, final

from oddsocks.core.entry import Entry
from oddsocks.core.model import Summary
from oddsocks.data.forms import Form

@final
class FunctionSummary(Summary):
    def __init__(
        self, function: Callable[[Any], object], given: Form, returned: Form, entry: Entry | None
    ) -> None: ...
