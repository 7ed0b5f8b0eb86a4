import numpy as np

from oddsocks.core.kernel import Kernel
from oddsocks.core.mixture import Mixture
from oddsocks.core.rows import Rows
from oddsocks.core.trial import Trial

class Sweep:
    accepted: Rows
    failed: Rows
    ticket: int
    closest: float
    def __init__(
        self,
        trial: Trial,
        proposal: Mixture,
        listed: np.ndarray | None,
        key: int,
        kernel: Kernel,
        batch: int,
        keep_latent: bool,
        keep_summaries: bool,
    ) -> None: ...
    def run(
        self, origin: int, start: int, stop: int, epsilon: float, closest: float, wanted: int
    ) -> None: ...
