"""Simulations that were made elsewhere."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.axes import Labels
from oddsocks.data.forms import Form, Keyed, labelled_form
from oddsocks.data.labelled import as_labelled, frame_columns, is_xarray
from oddsocks.data.reading import forward
from oddsocks.data.values import (
    Index,
    check_outputs,
    has_labels,
    is_named_tuple,
    is_pandas,
    is_whole,
    numbers,
    size_of,
)
from oddsocks.models._function import Lookup
from oddsocks.models.protocols import GivesOutputs, HasLikelihood, Simulates
from oddsocks.priors.empirical import EmpiricalPrior
from oddsocks.priors.prior import PriorLike
from oddsocks.validation import Signature, fits_in_memory

ONLY_ROWS = "a Table cannot simulate anew: it serves fit, neural, rejection, compare and training"


class Table(GivesOutputs):
    """`parameters` and `outputs` with one row a simulation, as data frames, dicts or arrays.

    The rows are both the prior and the budget. The columns of a plain array of parameters are
    named theta0, theta1 and so on. Rows that have labels are matched by them.
    """

    refusals = MappingProxyType({Simulates: ONLY_ROWS, HasLikelihood: ONLY_ROWS})

    def __init__(self, parameters: object, outputs: object) -> None:
        fits_in_memory("a Table", size_of(parameters) + size_of(outputs))
        parameters, outputs = _without_empty_rows(parameters, outputs)
        rows = _row_labels(parameters)
        self.values = _read_parameters(_in_order_of(rows, parameters, "parameters"))
        self.prior = EmpiricalPrior(self.values)
        self.rows = self.prior.size
        self.form, self.flat = _read_outputs(_in_order_of(rows, outputs, "outputs"), self.rows)

    def __repr__(self) -> str:
        return f"Table({self.rows:,} simulations of {', '.join(self.values)})"

    def identity(self) -> object:
        return tuple(self.values.items()), self.flat

    def bind(self, prior: PriorLike) -> EmpiricalPrior:
        if prior is not None:
            raise ValueError("a Table's rows are its prior: leave out prior")
        return self.prior

    def signature(self) -> Signature:
        return Signature(tuple(self.values))

    def simulator(self, columns: Columns, form: Form) -> Lookup:
        return Lookup(self.flat, self.prior.columns.width - 1)

    def simulate(self, *parameters: object, **more: object) -> NoReturn:
        raise TypeError(ONLY_ROWS)


def _row_labels(table: Any) -> Index | None:
    """Those of a pandas or xarray object, or of the first such column of a dict."""
    if is_pandas(table):
        return table.index
    if isinstance(table, Mapping):
        return next((rows for rows in map(_row_labels, table.values()) if rows is not None), None)
    return table.indexes.get(table.dims[0]) if is_xarray(table) and table.dims else None


def _in_order_of(rows: Index | None, table: Any, who: str) -> Any:
    """`table`, with its labelled rows matched to `rows`, or else its columns to each other."""
    if isinstance(table, Mapping):
        if rows is None and (first := _row_labels(table)) is not None:
            owns = [own for own in map(_row_labels, table.values()) if own is not None]
            rows = first if all(first.isin(own).any() for own in owns) else None
        return {key: _in_order_of(rows, part, f"{who}[{key!r}]") for key, part in table.items()}
    own = _row_labels(table)
    if rows is None or own is None or rows.equals(own) or len(rows) != len(own):
        return table
    if not rows.is_unique:
        if rows.dtype.kind == "i" or not has_labels(own):  # row numbers, after pandas.concat
            return table
        raise ValueError(
            f"{who} has other row labels than the first column, where some repeat: to match rows "
            "by position, use .reset_index(drop=True)"
        )
    if not (has_labels(rows) and has_labels(own)) and set(rows) != set(own):
        return table
    try:
        sources = Labels(rows).match(own, who, observed=False)
    except ValueError as error:
        raise ValueError(f"parameters and outputs have different row labels: {error}") from None
    return table.take(sources) if is_pandas(table) else table[sources]


def _without_empty_rows(parameters: Any, outputs: Any) -> tuple[Any, Any]:
    """Two frames from one spreadsheet share its empty rows."""
    if not (is_pandas(parameters) and is_pandas(outputs)) or len(parameters) != len(outputs):
        return parameters, outputs
    blank = np.column_stack([parameters.isna(), outputs.isna()]).all(axis=1)
    return (parameters[~blank], outputs[~blank]) if blank.any() else (parameters, outputs)


def _read_parameters(parameters: Any) -> dict[str, np.ndarray]:
    columns = _named_columns("parameters", parameters)
    if is_xarray(parameters) and parameters.ndim == 2 and parameters.dims[1] in parameters.indexes:
        columns = dict(parameters.to_pandas().items())
    if columns is None:
        array = np.atleast_1d(numbers(parameters, "parameters"))
        if np.asarray(parameters).dtype.kind in "iu":
            array = array.astype(np.int64)
        values = {f"theta{i}": column for i, column in enumerate(np.atleast_2d(array.T))}
    else:
        values = {str(name): column for name, column in _as_arrays("parameters", columns).items()}
    if not values or not all(len(v) and np.isfinite(v).all() for v in values.values()):
        raise ValueError("parameters must have at least one row, and no NaN or infinity")
    return values


def _read_outputs(outputs: object, rows: int) -> tuple[Form, np.ndarray]:
    """Their form, and one flat row for each simulation."""
    check_outputs(size_of(outputs) // rows, "a row of outputs")
    columns = _named_columns("outputs", outputs)
    lengths = {len(np.atleast_1d(part)) for part in (columns or {"": outputs}).values()}
    if len(lengths) > 1:
        raise ValueError("the columns of outputs must all have one row for each simulation")
    if lengths != {rows}:
        raise ValueError(f"parameters has {rows:,} rows, but outputs has {lengths.pop():,}")
    if columns is None:
        form = _form_of_row(outputs, "outputs")
        data = outputs if is_xarray(outputs) else np.atleast_1d(numbers(outputs, "outputs"))
        return form, form.flatten_rows(data, rows, "outputs")
    keys = forward(list(columns), "outputs")
    form = Keyed({key: _form_of_row(columns[key], f"outputs[{key!r}]") for key in keys})
    columns = {
        key: list(part) if isinstance(part, tuple) else part for key, part in columns.items()
    }
    return form, form.flatten_rows(columns, rows, "outputs")


def _form_of_row(column: Any, who: str) -> Form:
    table = as_labelled(column, who)
    if table is None or not all(getattr(i, "is_unique", True) for i in table.indexes[1:]):
        return Form(numbers(column, who).shape[1:], is_whole(column))
    table.indexes[0] = None  # the rows keep their order
    return labelled_form(table.forward(who), is_whole(column), first=1)


def _named_columns(who: str, table: Any) -> dict[Any, Any] | None:
    """None for a plain array."""
    if isinstance(table, Mapping):
        return dict(table)
    if is_named_tuple(table):
        return table._asdict()
    if is_pandas(table, "Series"):
        return None if table.name is None else {table.name: table}
    if is_pandas(table, "DataFrame"):
        if table.columns.has_duplicates:
            raise ValueError(f"{who} has two columns of one name")
        return dict(table.items()) if has_labels(table.columns) else None
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    return frame_columns(table)


def _as_arrays(who: str, columns: Mapping[Hashable, object]) -> dict[Hashable, np.ndarray]:
    arrays = {}
    for name, column in columns.items():
        array = numbers(column, f"{who}[{name!r}]")
        arrays[name] = array.astype(np.int64) if is_whole(column) else array
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise ValueError(f"the columns of {who} must all have one row for each simulation")
    return arrays
