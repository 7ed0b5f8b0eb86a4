from typing import final

import numpy as np

from oddsocks.core.model import Summary

@final
class SeriesSummary(Summary):
    def __init__(self, present: np.ndarray, previous: np.ndarray, root: bool) -> None: ...

@final
class WithGaps(Summary):
    def __init__(self, summary: Summary, gaps: np.ndarray, outputs: int) -> None: ...
