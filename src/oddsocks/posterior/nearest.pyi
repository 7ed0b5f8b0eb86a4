from typing import final

import numpy as np

from oddsocks.core.model import Simulator, Summary
from oddsocks.core.scorer import Scorer
from oddsocks.core.summary import SeriesSummary

@final
class Outlook(Summary):
    def __init__(
        self, totals: SeriesSummary, windows: np.ndarray, projection: np.ndarray
    ) -> None: ...

@final
class Nearest(Simulator):
    def __init__(self, scorer: Scorer, key: int, slack: float, most_tries: int) -> None: ...
