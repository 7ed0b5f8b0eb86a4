"""Simulations that were made elsewhere."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.axes import Labels
from oddsocks.data.forms import Form, Keyed
from oddsocks.data.values import has_labels, is_pandas, is_whole, numbers
from oddsocks.models._function import Lookup
from oddsocks.models.protocols import GivesOutputs, HasLikelihood, Simulates
from oddsocks.priors.empirical import EmpiricalPrior
from oddsocks.priors.prior import PriorLike
from oddsocks.validation import Signature

ONLY_ROWS = "a Table cannot simulate anew: it serves rejection, adjust, compare and learn_summary"


class Table(GivesOutputs):
    """`parameters` and `outputs` with one row a simulation, as data frames, dicts or arrays.

    The rows are both the prior and the budget. The columns of a plain array of parameters are
    named theta0, theta1 and so on. Two pandas objects are matched by their index.
    """

    refusals = MappingProxyType({Simulates: ONLY_ROWS, HasLikelihood: ONLY_ROWS})

    def __init__(self, parameters: object, outputs: object) -> None:
        self.values = _read_parameters(parameters)
        self.prior = EmpiricalPrior(self.values)
        self.rows = self.prior.size
        self.form, self.flat = _read_outputs(_in_order_of(parameters, outputs), self.rows)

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


def _in_order_of(parameters: Any, outputs: Any) -> Any:
    """`outputs`, with its rows matched to those of `parameters` if both have an index."""
    if not (is_pandas(parameters) and is_pandas(outputs)):
        return outputs
    left, right = parameters.index, outputs.index
    if left.equals(right) or not left.is_unique or len(left) != len(right):
        return outputs
    try:
        sources = Labels(left).match(right, "outputs", observed=False)
    except ValueError as error:
        raise ValueError(f"parameters and outputs have different row labels: {error}") from None
    return outputs if sources is None else outputs.take(sources)


def _read_parameters(parameters: object) -> dict[str, np.ndarray]:
    columns = _named_columns("parameters", parameters)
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
    form: Form
    data: np.ndarray | dict[Hashable, np.ndarray]
    columns = _named_columns("outputs", outputs)
    if columns is None:
        data = np.atleast_1d(numbers(outputs, "outputs"))
        form = Form(data.shape[1:], is_whole(outputs))
        count = len(data)
    else:
        data = _as_arrays("outputs", columns)
        form = Keyed({key: _form_of_row(columns[key], array) for key, array in data.items()})
        count = len(next(iter(data.values())))
    if count != rows:
        raise ValueError(f"parameters has {rows:,} rows, but outputs has {count:,}")
    return form, form.flatten_rows(data, rows, "outputs")


def _form_of_row(column: Any, array: np.ndarray) -> Form:
    if is_pandas(column, "DataFrame") and column.columns.is_unique:
        return Form([Labels(column.columns)], is_whole(array))
    return Form(array.shape[1:], is_whole(array))


def _named_columns(who: str, table: Any) -> dict[Hashable, object] | None:
    """None for a plain array."""
    if isinstance(table, Mapping):
        return dict(table)
    if is_pandas(table, "Series"):
        return None if table.name is None else {table.name: table}
    if is_pandas(table, "DataFrame"):
        if table.columns.has_duplicates:
            raise ValueError(f"{who} has two columns of one name")
        return dict(table.items()) if has_labels(table.columns) else None
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    return None


def _as_arrays(who: str, columns: Mapping[Hashable, object]) -> dict[Hashable, np.ndarray]:
    arrays = {}
    for name, column in columns.items():
        array = numbers(column, f"{who}[{name!r}]")
        arrays[name] = array.astype(np.int64) if is_whole(column) else array
    if len({array.shape[:1] for array in arrays.values()}) != 1:
        raise ValueError(f"the columns of {who} must all have one row for each simulation")
    return arrays
