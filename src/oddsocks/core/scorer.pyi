from typing import final

import numpy as np
from typing_extensions import disjoint_base

from oddsocks.core.distance import Distance
from oddsocks.core.early_stop import EarlyStop
from oddsocks.core.model import Likelihood, Simulator, Summary

@disjoint_base
class Scorer:
    @property
    def size(self) -> int: ...
    @property
    def batched(self) -> bool: ...

@final
class LikelihoodScorer(Scorer):
    def __init__(self, likelihood: Likelihood) -> None: ...

@final
class DistanceScorer(Scorer):
    def __init__(
        self,
        simulator: Simulator,
        summary: Summary | None,
        distance: Distance,
        early_stop: EarlyStop | None,
        *,
        checksums: bool,
    ) -> None: ...

def checksums(outputs: np.ndarray) -> np.ndarray: ...
