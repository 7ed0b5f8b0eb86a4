from typing import final

import numpy as np

from oddsocks.core.model import Likelihood, Simulator

@final
class Urn(Simulator):
    def __init__(
        self,
        picked: int,
        nearest: bool,
        n_socks: int,
        prop_pairs: int,
    ) -> None: ...

@final
class UrnLikelihood(Likelihood):
    def __init__(self, urn: Urn, singles: int, pairs: int) -> None: ...

def log_chances(
    singles: np.ndarray, pairs: np.ndarray, n_pairs: np.ndarray, n_odd: np.ndarray
) -> np.ndarray: ...
def pairs_in_wash(n_socks: np.ndarray, prop_pairs: np.ndarray, nearest: bool) -> np.ndarray: ...
