"""Simulations that were made elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.forms import Form, Keyed, Observation, has_labels, is_pandas, numbers
from oddsocks.models._function import Lookup
from oddsocks.models.protocols import GivesOutputs, HasLikelihood, Simulates
from oddsocks.priors.empirical import EmpiricalPrior
from oddsocks.priors.prior import PriorLike
from oddsocks.validation import Signature

ONLY_ROWS = "a Table cannot simulate anew: it serves rejection, adjust, compare and learn_summary"


def _named_columns(who: str, table: Any) -> dict[Any, np.ndarray] | None:
    """None for a plain array."""
    if is_pandas(table, "Series"):
        table = None if table.name is None else table.to_frame()
    if getattr(getattr(table, "dtype", None), "names", None):
        table = {name: table[name] for name in table.dtype.names}
    if is_pandas(table) and table.columns.has_duplicates:
        raise ValueError(f"{who} has two columns of one name")
    if not isinstance(table, Mapping) and not (is_pandas(table) and has_labels(table.columns)):
        return None
    columns = {}
    for name in table:
        column = numbers(table[name], f"{who}[{name!r}]")
        whole = np.asarray(table[name]).dtype.kind in "iub"
        columns[name] = column.astype(np.int64) if whole else column
    if len({column.shape[:1] for column in columns.values()}) != 1:
        raise ValueError(f"the columns of {who} must all have one row for each simulation")
    return columns


class Table(GivesOutputs):
    """`parameters` and `outputs` with one row a simulation, as data frames, dicts or arrays.

    The rows are both the prior and the budget. The columns of a plain array of parameters are
    named theta0, theta1 and so on. Two pandas objects are matched by their index.
    """

    refusals = MappingProxyType({Simulates: ONLY_ROWS, HasLikelihood: ONLY_ROWS})

    def __init__(self, parameters: Any, outputs: Any) -> None:
        if is_pandas(parameters) and is_pandas(outputs):
            left, right = parameters.index, outputs.index
            if not left.equals(right) and left.is_unique and len(left) == len(right):
                if left.isin(right).all():
                    outputs = outputs.loc[left]
                elif has_labels(left) and has_labels(right):
                    raise ValueError("parameters and outputs have different row labels")
        named = _named_columns("parameters", parameters)
        if named is None:
            array = np.atleast_1d(numbers(parameters, "parameters"))
            array = array.astype(np.int64) if np.asarray(parameters).dtype.kind in "iu" else array
            named = {f"theta{i}": column for i, column in enumerate(np.atleast_2d(array.T))}
        self.values = {str(name): column for name, column in named.items()}
        self.rows = len(next(iter(self.values.values()), ()))
        if not self.rows or not all(np.isfinite(v).all() for v in self.values.values()):
            raise ValueError("parameters must have at least one row, and no NaN or infinity")

        if (columns := _named_columns("outputs", outputs)) is not None:
            parts = {key: Form(c.shape[1:], c.dtype.kind == "i") for key, c in columns.items()}
            self.form, outputs, count = Keyed(parts), columns, len(next(iter(columns.values())))
        else:
            whole = np.asarray(outputs).dtype.kind in "iub"
            outputs = np.atleast_1d(numbers(outputs, "outputs"))
            self.form, count = Form(outputs.shape[1:], whole), len(outputs)
        if count != self.rows:
            raise ValueError(f"parameters has {self.rows:,} rows, but outputs has {count:,}")
        self.flat = self.form.flatten_rows(outputs, self.rows, "outputs")
        self.prior = EmpiricalPrior(self.values)

    def __repr__(self) -> str:
        return f"Table({self.rows:,} simulations of {', '.join(self.values)})"

    def identity(self) -> Any:
        return tuple(self.values.items()), self.flat

    def bind(self, prior: PriorLike) -> EmpiricalPrior:
        if prior is not None:
            raise ValueError("a Table's rows are its prior: leave out prior")
        return self.prior

    def observe(self, observed: Any) -> Observation:
        if is_pandas(observed, "DataFrame") and len(observed) == 1:
            observed = observed.iloc[0]
        return super().observe(observed)

    def signature(self) -> Signature:
        return Signature(tuple(self.values))

    def simulator(self, columns: Columns, form: Form) -> Lookup:
        return Lookup(self.flat, self.prior.columns.width - 1)

    def simulate(self, *parameters: object, **more: object) -> NoReturn:
        raise TypeError(ONLY_ROWS)
