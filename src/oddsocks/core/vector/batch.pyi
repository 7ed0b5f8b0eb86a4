from typing import final

@final
class Batch:
    def __init__(self, width: int, points: int) -> None: ...
