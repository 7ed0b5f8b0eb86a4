from enum import IntEnum
from typing import final

import numpy as np

class Event(IntEnum):
    INCIDENCE = 0
    ONSETS = 1
    PREVALENCE = 2
    REMOVALS = 3

@final
class Recorder:
    def __init__(
        self,
        times: np.ndarray,
        start: float,
        events: np.ndarray,
        group_starts: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        group_count: int = 1,
    ) -> None: ...
