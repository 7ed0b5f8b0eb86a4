from typing import final

import numpy as np
from typing_extensions import disjoint_base

LARGEST_LOG_PRECISION: int

@disjoint_base
class Loss:
    @property
    def outputs(self) -> int: ...
    @property
    def targets(self) -> int: ...

@final
class MixtureLoss(Loss):
    def __init__(self, components: int, band: int, whole: np.ndarray) -> None: ...
    @property
    def per_component(self) -> int: ...
