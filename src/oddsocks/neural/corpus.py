"""The simulations that a network is trained on."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, as_series
from oddsocks.models.protocols import GivesOutputs
from oddsocks.neural.domain import Domain, flat_places
from oddsocks.neural.layout import Layout, grid
from oddsocks.runtime.workers import check_workers
from oddsocks.validation import SamplingWarning, optional, whole_number

FEWEST_SIMULATIONS = 100
MOST_NUMBERS = 10**8  # simulations x steps x channels: 800 MB
MOST_PARAMETERS = 100
MOST_STEPS, MOST_CHANNELS = 2000, 64  # for a GRU
MOST_INPUTS = 2000  # for a plain network


class Corpus(NamedTuple):
    domain: Domain
    layout: Layout
    free: tuple[str, ...]
    columns: Columns
    thetas: np.ndarray
    series: np.ndarray  # (simulations, steps, channels)

    def values(self, names: tuple[str, ...]) -> np.ndarray:
        return np.ascontiguousarray(self.thetas[:, flat_places(self.columns, names)])


def gather(
    model: GivesOutputs, prior: Any, simulations: Any, seed: int, workers: Any, recurrent: bool
) -> Corpus:
    """Checks everything that it can before it simulates in bulk."""
    bound, key = model.bind(prior), stream_key(seed, Purpose.TRAINING_DATA)
    if simulations is None:
        if bound.size == math.inf:
            raise TypeError("training needs simulations: start with 20,000")
        simulations = bound.size
    count = whole_number("simulations", simulations, FEWEST_SIMULATIONS, MOST_NUMBERS)
    count = int(min(count, bound.size))
    workers = check_workers(workers)
    columns, free = bound.columns, bound.free
    domain = Domain.of(bound, [n for n in columns.places if model.signature().takes(n)])
    if not domain.varying:
        raise ValueError("prior fixes every parameter, which leaves a network nothing to learn")
    width = sum(place.size for place in columns.places.values())
    if width > MOST_PARAMETERS:
        raise ValueError(f"a network takes {MOST_PARAMETERS} parameters at most: {width}")
    optional("torch", '".[learn]"')

    form = getattr(model, "form", None) or model.outputs(columns, bound.sample(key, 20), key, 1)[0]
    places = _checked_grid(form, count, recurrent)
    thetas = bound.sample(stream_key(seed, Purpose.TRAINING_PARAMETERS), count)
    outputs = model.outputs(columns, thetas, key, workers, form)[1]

    usable = np.isfinite(outputs).all(axis=1)
    failed = f"{(~usable).sum():,} of {len(usable):,} simulations gave NaN or infinity"
    if usable.sum() < FEWEST_SIMULATIONS:
        raise ValueError(f"training needs {FEWEST_SIMULATIONS} usable simulations, and {failed}")
    if not usable.all():
        warnings.warn(f"{failed}, and were left out of training", SamplingWarning, stacklevel=3)
    series = as_series(outputs[usable], places)
    return Corpus(domain, Layout.of(model, form), free, columns, thetas[usable], series)


def _checked_grid(form: Form, count: int, recurrent: bool) -> np.ndarray:
    places = grid(form, recurrent)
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
    return places
