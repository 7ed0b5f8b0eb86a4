from typing import final

import numpy as np

from oddsocks.core.independence import IndependenceProposals
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Likelihood, Watch
from oddsocks.core.moves import Move
from oddsocks.core.rows import Rows
from oddsocks.core.scorer import Scorer

@final
class Screen:
    def __init__(self, surrogate: Likelihood, knee: float, slope: float, floor: float) -> None: ...

@final
class ChainLoop:
    @property
    def recorded(self) -> Rows: ...
    @property
    def failed(self) -> Rows: ...
    @property
    def counts(self) -> dict[str, int]: ...
    def __init__(
        self,
        scorer: Scorer,
        move: Move,
        independence: IndependenceProposals,
        screen: Screen | None,
        watch: Watch,
        *,
        kernel: Kernel,
        tolerance: float,
        current: np.ndarray,
        counts: dict[str, int],
        simulation_key: int,
        acceptance_key: int,
        screen_key: int,
        walk_key: int,
        keep_latent: bool,
        keep_summaries: bool,
    ) -> None: ...
    def run(
        self, origin: int, stop: int, length: int, thin: int, budget: int, last_recorded: float
    ) -> None: ...
