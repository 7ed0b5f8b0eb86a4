from typing import final

from oddsocks.core.distance import ScaledNorm
from oddsocks.core.model import Watch
from oddsocks.core.summary import SeriesSummary

@final
class EarlyStop(Watch):
    def __init__(self, summary: SeriesSummary | None, distance: ScaledNorm) -> None: ...
