from enum import IntEnum
from typing import final

class Status(IntEnum):
    FAILED = 0
    DONE = 1
    UNFIT = 2

@final
class Entry:
    @property
    def parallel(self) -> bool: ...
    def __init__(
        self, address: int, slot: int, kept: object, parallel: bool, otherwise: Entry | None
    ) -> None: ...
