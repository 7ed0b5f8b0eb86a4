"""Whole simulations at given parameters, for `simulate`, `predict`, forecasts and training."""

from __future__ import annotations

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import Watch
from oddsocks.data.forms import Form
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.workers import Outcome, Workers


def batch_size(form: Form) -> int:
    """Rows in one call of a batched simulator. It shares a stream, so timing must not set this."""
    return max(1, min(2048, 2**21 // form.size))


class _Job(NamedTuple):
    model: Any
    columns: Columns
    form: Form
    key: int

    def run(self, thetas: np.ndarray, tickets: np.ndarray, cancelled: np.ndarray) -> Outcome:
        simulator = self.model.simulator(self.columns, self.form)
        try:
            return Outcome(simulator.run(thetas, self.key, tickets, Watch(cancelled)), len(thetas))
        except Exception as error:
            return Outcome(None, 0, error)


def simulate_rows(
    model: Any,
    columns: Columns,
    form: Form,
    thetas: np.ndarray,
    key: int,
    tickets: np.ndarray,
    workers: Any,
) -> np.ndarray:
    """One row of flat outputs for each row of `thetas`, from the stream of its ticket."""
    count, start = len(thetas), 0
    outputs = np.empty((count, form.size))
    thetas = thetas if thetas.shape[1] else np.zeros((count, 1))
    job, done = _Job(model, columns, form, key), 0
    with Workers(job, workers, model.compiled) as pool, closing(Progress(None)) as progress:
        while start < count or pool.running:
            pool.spread(count - start)
            while start < count and pool.hungry:
                size = batch_size(form) if model.batch else pool.block_size(count - start)
                rows = slice(start, min(start + size, count))
                pool.submit(start, rows.stop - start, "run", thetas[rows], tickets[rows])
                start = rows.stop
            if finished := pool.collect():
                first, outcome = finished
                if outcome.error is not None:
                    raise outcome.error
                outputs[first : first + outcome.work] = outcome.value
                progress.update("simulating", (done := done + outcome.work) / count)
    return outputs
