from collections.abc import Callable
from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.columns import Columns
from oddsocks.core.entry import Entry
from oddsocks.core.model import Likelihood, Simulator
from oddsocks.core.random import NumpyStream
from oddsocks.data.forms import Form

def blame(error: BaseException, parameters: object) -> None: ...

@disjoint_base
class Function(Simulator):
    def __init__(
        self,
        function: Callable[..., object],
        columns: Columns,
        form: Form,
        observed: object = None,
        source: NumpyStream | None = None,
    ) -> None: ...

@final
class FunctionLikelihood(Likelihood):
    def __init__(self, function: Function) -> None: ...

@final
class Batched(Function): ...

@final
class Compiled(Function):
    def __init__(
        self,
        function: Callable[..., object],
        columns: Columns,
        form: Form,
        observed: object,
        source: NumpyStream,
        entry: Entry,
    ) -> None: ...

@final
class OneAtATime(Function):
    def __init__(self, inner: Function) -> None: ...

@final
class Lookup(Simulator):
    def __init__(self, outputs: np.ndarray, place: int) -> None: ...
