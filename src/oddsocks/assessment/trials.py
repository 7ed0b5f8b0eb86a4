"""Known truths, and the data that they give, to try a fit on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oddsocks.core.streams import Purpose, child_seed, stream_key
from oddsocks.data.forms import Form
from oddsocks.models.protocols import Simulates
from oddsocks.priors.base import BasePrior

FEWEST_REDRAWN = 100  # simulations at a time
# After so many simulations, fewer successes than this share end the search.
PATIENCE = 2000
LEAST_SUCCESS = 0.005


class Simulated(NamedTuple):
    """One row a trial."""

    thetas: np.ndarray
    outputs: np.ndarray
    form: Form
    failures: int = 0  # that were drawn again


def simulate_trials(model: Simulates, prior: BasePrior, trials: int, seed: int) -> Simulated:
    """Truth and data are redrawn together, because a fit too is conditional on not failing."""
    batch = _batch(model, prior, trials, seed)
    if np.isfinite(batch.outputs).all():
        return batch

    batches = [batch]
    tried = trials
    while True:
        batch_seed = child_seed(seed, Purpose.CALIBRATION_TRUTHS, tried)
        batches.append(_batch(model, prior, max(tried, FEWEST_REDRAWN), batch_seed))
        drawn = _joined(batches)
        worked = np.flatnonzero(_worked(drawn.outputs))
        if len(worked) >= trials:
            kept = worked[:trials]
            failures = int(kept[-1]) + 1 - trials
            return Simulated(drawn.thetas[kept], drawn.outputs[kept], drawn.form, failures)
        tried = len(drawn.thetas)
        if tried >= PATIENCE and len(worked) < LEAST_SUCCESS * tried:
            raise RuntimeError(
                f"{tried - len(worked):,} of {tried:,} simulations from the prior gave NaN or "
                "infinity: mend the simulator, or narrow the prior"
            )


def _batch(model: Simulates, prior: BasePrior, count: int, seed: int) -> Simulated:
    thetas = prior.sample(stream_key(seed, Purpose.CALIBRATION_TRUTHS), count)
    key = stream_key(seed, Purpose.CALIBRATION_DATA)
    form, outputs = model.outputs(prior.columns, thetas, key, None)
    return Simulated(thetas, outputs, form)


def _joined(batches: list[Simulated]) -> Simulated:
    """A batch of nothing but bare NaNs has one column, and does not show the data's form."""
    form = max(batches, key=lambda batch: (batch.form.size, np.isfinite(batch.outputs).sum())).form
    outputs = [np.broadcast_to(batch.outputs, (len(batch.thetas), form.size)) for batch in batches]
    return Simulated(np.vstack([batch.thetas for batch in batches]), np.vstack(outputs), form)


def _worked(outputs: np.ndarray) -> np.ndarray:
    """An output that is always NaN is a gap in the data, and no failure."""
    finite = np.isfinite(outputs)
    gaps = np.isnan(outputs).all(axis=0)
    return (finite | gaps).all(axis=1) & finite.any(axis=1)
