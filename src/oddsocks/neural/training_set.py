"""The simulations that a network is trained on."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, as_series
from oddsocks.models.protocols import GivesOutputs
from oddsocks.neural.support import TrainingSupport
from oddsocks.priors.prior import PriorLike
from oddsocks.runtime.workers import check_workers
from oddsocks.validation import optional, whole_number
from oddsocks.warning import warn

FEWEST_SIMULATIONS = 100
MOST_NUMBERS = 10**8  # simulations x steps x channels: 800 MB
MOST_PARAMETERS = 100
MOST_STEPS = 2000  # for a GRU
MOST_CHANNELS = 64  # for a GRU
MOST_INPUTS = 2000  # for a plain network
PROBES = 20  # simulations, of which one must show the form of a user's outputs


class TrainingSet(NamedTuple):
    support: TrainingSupport
    form: Form
    free: tuple[str, ...]
    columns: Columns
    thetas: np.ndarray
    series: np.ndarray  # (simulations, steps, channels)

    def values(self, names: Iterable[str]) -> np.ndarray:
        return np.ascontiguousarray(self.thetas[:, self.columns.indices(names)])


def input_places(form: Form, recurrent: bool) -> np.ndarray:
    """The outputs' places as (steps, channels). A plain network reads them all in one step."""
    if recurrent:
        return form.grid()
    return np.arange(form.size, dtype=np.intp)[None]


def simulate_training_set(
    model: GivesOutputs,
    prior: PriorLike,
    simulations: int | None,
    seed: int,
    workers: Any,
    recurrent: bool,
) -> TrainingSet:
    """Checks everything that it can before it simulates in bulk."""
    bound = model.bind(prior)
    count = _checked_count(simulations, bound.size)
    workers = check_workers(workers)
    columns = bound.columns
    support = TrainingSupport.of(bound, [n for n in columns.places if model.signature().takes(n)])
    if not support.varying:
        raise ValueError("prior fixes every parameter, which leaves a network nothing to learn")
    values = len(columns.indices(columns.places))
    if values > MOST_PARAMETERS:
        raise ValueError(f"a network takes {MOST_PARAMETERS} parameters at most: {values}")
    if recurrent:
        optional("torch", '".[learn]"')

    parameter_key = stream_key(seed, Purpose.TRAINING_PARAMETERS)
    noise_key = stream_key(seed, Purpose.TRAINING_DATA)
    form = model.find_form(columns, bound.sample(parameter_key, PROBES), noise_key)
    places = input_places(form, recurrent)
    _check_size(places, count, recurrent)
    thetas = bound.sample(parameter_key, count)
    _, outputs = model.outputs(columns, thetas, noise_key, workers, form)

    usable = _usable(outputs)
    series = as_series(outputs[usable], places)
    return TrainingSet(support, form, bound.free, columns, thetas[usable], series)


def _checked_count(simulations: int | None, available: float) -> int:
    if simulations is None and available == math.inf:
        raise TypeError("training needs simulations: start with 20,000")
    asked = available if simulations is None else simulations
    return int(min(whole_number("simulations", asked, FEWEST_SIMULATIONS, MOST_NUMBERS), available))


def _check_size(places: np.ndarray, count: int, recurrent: bool) -> None:
    steps, channels = places.shape
    if recurrent and (steps > MOST_STEPS or channels > MOST_CHANNELS):
        raise ValueError(
            f"a GRU reads up to {MOST_STEPS:,} steps of {MOST_CHANNELS} channels, but the output "
            f"has {steps:,} of {channels:,}. Time is its first axis"
        )
    if channels > MOST_INPUTS:
        raise ValueError(f"network='mlp' reads up to {MOST_INPUTS:,} numbers, not {channels:,}")
    if count * places.size > MOST_NUMBERS:
        raise ValueError(
            f"simulations must be at most {MOST_NUMBERS // places.size:,} for an output this large"
        )


def _usable(outputs: np.ndarray) -> np.ndarray:
    usable = np.isfinite(outputs).all(axis=1)
    failed = f"{(~usable).sum():,} of {len(usable):,} simulations gave NaN or infinity"
    if usable.sum() < FEWEST_SIMULATIONS:
        raise ValueError(f"training needs {FEWEST_SIMULATIONS} usable simulations, and {failed}")
    if not usable.all():
        warn(f"{failed}, and were left out of training")
    return usable
