import numpy as np

from oddsocks.core.model import Summary
from oddsocks.neural.summary import LearnedSummary

class Estimator(Summary):
    def __init__(self, summary: LearnedSummary, places: np.ndarray) -> None: ...
