from collections.abc import Callable
from typing import Any

from oddsocks.core.model import Summary
from oddsocks.data.forms import Form

class FunctionSummary(Summary):
    def __init__(self, function: Callable[[Any], Any], given: Form, returned: Form) -> None: ...
