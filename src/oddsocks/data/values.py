"""Numbers, in the containers that people hold them in."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# Labels along one axis: a pandas index, or a list such as the keys of a dict.
Index = Any

MOST_OUTPUTS = 10**7
ROUNDING = 1e-12  # relative: what arithmetic can leave on a whole number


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


def is_missing(value: Any) -> bool:
    """For one value: None, NaN, NaT, pandas' NA or blank text."""
    if isinstance(value, str):
        return not value.strip()
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and value is pandas.NA) or bool(value != value)


def as_index(column: Any) -> Index:
    """A column of any library as a pandas index, a NumPy array or a list."""
    if is_pandas(column, "Series", "Categorical"):
        return sys.modules["pandas"].Index(column)
    if hasattr(column, "to_index"):  # xarray
        return column.to_index()
    if is_pandas(column, "Index") or isinstance(column, np.ndarray):
        return column
    if isinstance(column, range):
        return np.asarray(column)
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def blanks(labels: Index) -> np.ndarray:
    """Whether each label is missing."""
    if isinstance(labels, list) or np.asarray(labels[:1]).dtype.kind in "OU":
        return np.array([is_missing(label) for label in labels], bool)
    return np.isnan(np.asarray(labels))


def has_labels(index: Index) -> bool:
    """False for pandas' default 0, 1, 2, ..., which only counts the rows."""
    if isinstance(index, list):
        return True
    return index.dtype.kind != "i" or not np.array_equal(index, np.arange(len(index)))


def is_whole(data: object) -> bool:
    """Whether its type is one of whole numbers."""
    return np.asarray(data).dtype.kind in "iub"


def size_of(data: Any) -> int:
    """How many numbers it holds, without making an array of them. Its rows are taken as alike."""
    if isinstance(getattr(data, "shape", None), tuple):
        return math.prod(data.shape)
    if isinstance(data, Mapping):
        return sum(map(size_of, data.values()))
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return len(data) and len(data) * size_of(data[0])
    return 1


def check_outputs(size: int, who: str, least: int = 0) -> None:
    if not least <= size <= MOST_OUTPUTS:
        raise ValueError(f"{who} must hold from 1 to {MOST_OUTPUTS:,} numbers, not {size:,}")


def numbers(data: Any, who: str) -> np.ndarray:
    """A copy as floats, with NaN for None, pandas' NA and masked entries."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data.astype(float, order="C")
    try:
        if is_pandas(data):
            dtypes = data.dtypes if data.ndim == 2 else [data.dtype]
            if any(dtype.kind in "mMc" for dtype in dtypes):
                raise TypeError("it holds dates")
            if all(dtype.kind != "O" for dtype in dtypes):
                return np.array(data.to_numpy(float, na_value=np.nan), order="C")
        elif hasattr(data, "mask") and hasattr(data, "filled"):
            return data.astype(float).filled(np.nan)
        array = np.asarray(data)
        if data is None or isinstance(data, str) or array.dtype.kind in "SmMc":
            raise TypeError("it is not numeric")
        if array.dtype.kind in "OU":
            entries = [np.nan if is_missing(entry) else float(entry) for entry in array.flat]
            return np.reshape(entries, array.shape)
        return np.array(array, float, order="C")
    except (TypeError, ValueError) as error:
        if is_pandas(data, "DataFrame"):
            raise TypeError(
                f"{who} must hold numbers ({error}): labels belong in the index, so use .set_index"
            ) from None
        shown = "this Series" if is_pandas(data) else repr(data)
        raise TypeError(f"{who} must hold numbers, not {shown:.200} ({error})") from None


def without_rounding_error(values: np.ndarray) -> np.ndarray:
    """Counts such as 3.0000000000000004 as whole numbers, if all of them are counts."""
    whole = values.round()
    return whole if np.allclose(values, whole, ROUNDING, 0, equal_nan=True) else values
