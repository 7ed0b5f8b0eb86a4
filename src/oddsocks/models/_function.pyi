from collections.abc import Callable
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import Likelihood, Simulator
from oddsocks.data.forms import Form

def blame(error: BaseException, parameters: Any) -> None: ...

class Function(Simulator):
    def __init__(
        self, function: Any, columns: Columns, form: Form, observed: Any = None
    ) -> None: ...

class FunctionLikelihood(Likelihood):
    def __init__(self, function: Function) -> None: ...

class Batched(Function): ...

class Compiled(Function):
    def attach(self, entry: int, bind: Callable[[np.random.Generator], Any]) -> Compiled: ...

class Lookup(Simulator):
    def __init__(self, outputs: np.ndarray, place: int) -> None: ...
