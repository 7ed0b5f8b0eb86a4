"""Numbers and labels, in the containers that people hold them in."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

# Labels along one axis: a pandas index, or a list such as the keys of a dict.
Index = Any


def is_pandas(data: object, *kinds: str) -> bool:
    """Whether it is of one of these classes, or by default a Series or DataFrame."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return False
    if not kinds:
        return isinstance(data, pandas.Series) or isinstance(data, pandas.DataFrame)  # noqa: SIM101
    return any(isinstance(data, getattr(pandas, kind)) for kind in kinds)


def is_named_tuple(data: object) -> bool:
    return isinstance(data, tuple) and hasattr(data, "_asdict")


def has_labels(index: Index) -> bool:
    """False for pandas' default 0, 1, 2, ..., which only counts the rows."""
    if isinstance(index, list):
        return True
    return index.dtype.kind != "i" or not np.array_equal(index, np.arange(len(index)))


def is_whole(data: object) -> bool:
    """Whether its type is one of whole numbers."""
    return np.asarray(data).dtype.kind in "iub"


def numbers(data: Any, who: str) -> np.ndarray:
    """A copy as floats, with NaN for None, pandas' NA and masked entries."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data.astype(float, order="C")
    try:
        if is_pandas(data):
            dtypes = data.dtypes if data.ndim == 2 else [data.dtype]
            if any(dtype.kind in "mMc" for dtype in dtypes):
                raise TypeError("dates belong in the index")
            return np.array(data.to_numpy(float, na_value=np.nan), order="C")
        if hasattr(data, "mask") and hasattr(data, "filled"):
            return data.astype(float).filled(np.nan)
        if data is None or np.asarray(data).dtype.kind in "USmMc":
            raise TypeError("it is not numeric")
        return np.array(data, float, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{who} must hold numbers, not {data!r:.200} ({error})") from None
