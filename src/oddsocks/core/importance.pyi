from typing import final

from oddsocks.core.candidates import Candidates
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Watch
from oddsocks.core.rows import Rows
from oddsocks.core.scorer import Scorer

@final
class ImportanceLoop:
    @property
    def accepted(self) -> Rows: ...
    @property
    def failed(self) -> Rows: ...
    @property
    def index(self) -> int: ...
    @property
    def closest(self) -> float: ...
    def __init__(
        self,
        candidates: Candidates,
        scorer: Scorer,
        watch: Watch,
        *,
        kernel: Kernel,
        bound: float,
        tolerance: float,
        closest: float,
        simulation_key: int,
        acceptance_key: int,
        keep_latent: bool,
        keep_summaries: bool,
        keep_failures: bool = ...,
    ) -> None: ...
    def run(self, origin: int, start: int, stop: int, hits_wanted: int) -> None: ...
