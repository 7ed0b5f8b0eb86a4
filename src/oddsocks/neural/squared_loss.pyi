from typing import final

from oddsocks.neural.density.loss import Loss

@final
class SquaredLoss(Loss):
    def __init__(self, size: int, precision: float) -> None: ...
