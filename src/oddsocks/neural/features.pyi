import numpy as np

PER_VALUE: int
PER_ENTRY: int
SCALE_FIELDS: int

def of_values(values: np.ndarray, scales: np.ndarray) -> np.ndarray: ...
def of_series(series: np.ndarray, scales: np.ndarray) -> np.ndarray: ...
