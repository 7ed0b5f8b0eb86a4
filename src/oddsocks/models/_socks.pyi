import numpy as np

from oddsocks.core.model import Simulator

class Urn(Simulator):
    def __init__(
        self,
        picked: int,
        nearest: bool,
        n_socks: int,
        prop_pairs: int,
        singles: int = 0,
        pairs: int = 0,
    ) -> None: ...

def log_chances(
    singles: np.ndarray, pairs: np.ndarray, n_pairs: np.ndarray, n_odd: np.ndarray
) -> np.ndarray: ...
def pairs_in_wash(n_socks: np.ndarray, prop_pairs: np.ndarray, nearest: bool) -> np.ndarray: ...
