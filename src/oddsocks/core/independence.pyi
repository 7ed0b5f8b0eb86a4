from typing import final

from oddsocks.core.mixture import Mixture

@final
class IndependenceProposals:
    def __init__(
        self,
        mixture: Mixture,
        *,
        count: int,
        cycle: int,
        ahead: bool,
        summaries: int,
        key: int,
        batch_key: int,
    ) -> None: ...
