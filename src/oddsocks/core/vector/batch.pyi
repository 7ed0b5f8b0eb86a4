from typing import final

@final
class Batch:
    def __new__(cls, width: int, points: int) -> Batch: ...
