"""Whole simulations at given parameters, for `simulate`, `predict`, forecasts and training."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple, Protocol

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import NEVER, Simulator, Watch
from oddsocks.data.forms import Form
from oddsocks.float_errors import as_caller
from oddsocks.runtime.blocks import in_order
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.remote import Block, Outcome
from oddsocks.runtime.workers import WorkerChoice, Workers

LARGEST_BATCH = 2048
LARGEST_BATCH_OUTPUTS = 2**21


class Simulable(Protocol):
    compiled: bool
    batch: bool

    def simulator(self, columns: Columns, form: Form) -> Simulator: ...


def batch_size(form: Form) -> int:
    """Rows in one call of a batched simulator. It shares a stream, so timing must not set this."""
    return max(1, min(LARGEST_BATCH, LARGEST_BATCH_OUTPUTS // form.size))


class _Simulations(NamedTuple):
    model: Simulable
    columns: Columns
    form: Form
    key: int


def _simulate(
    shared: _Simulations, watch: Watch, thetas: np.ndarray, indices: np.ndarray
) -> Outcome:
    """A batched model does one batch, and leaves the rest for another block."""
    count = batch_size(shared.form) if shared.model.batch else len(thetas)
    simulator = shared.model.simulator(shared.columns, shared.form)
    try:
        outputs = simulator.run(thetas[:count], shared.key, indices[:count], watch)
    except Exception as error:
        return Outcome(None, 0, error)
    return Outcome(outputs, len(outputs))


def simulate_rows(
    model: Simulable,
    columns: Columns,
    form: Form,
    thetas: np.ndarray,
    key: int,
    indices: np.ndarray,
    workers: WorkerChoice,
) -> np.ndarray:
    """One row of flat outputs for each row of `thetas`, from the stream of its index."""
    count = len(thetas)
    if not thetas.shape[1]:  # the core takes the address of each row
        thetas = np.zeros((count, 1))
    if count == 1 and workers in (None, 1):  # to arrange workers would cost more than most models
        return as_caller(model.simulator(columns, form).run)(thetas, key, indices, Watch(NEVER))

    def block_of(first: int, end: int) -> Block:
        return Block(first, end - first, _simulate, (thetas[first:end], indices[first:end]))

    outputs = np.empty((count, form.size))
    done = 0
    unit = batch_size(form) if model.batch else 1
    shared = _Simulations(model, columns, form, key)
    with Workers(shared, workers, model.compiled) as pool, closing(Progress(None)) as progress:
        for outcome in in_order(pool, block_of, 0, count, unit=unit):
            if outcome is None:
                continue
            if outcome.error is not None:
                raise outcome.error
            outputs[done : done + outcome.work] = outcome.value
            done += outcome.work
            progress.update("simulating", done / count)
    return outputs
