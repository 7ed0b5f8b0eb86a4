from typing import final

import numpy as np

@final
class Streams: ...

def sample(kind: str, key: int, first: int, lanes: int, count: int) -> np.ndarray: ...
