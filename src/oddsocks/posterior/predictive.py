"""Fresh replicates of the data, from the posterior predictive distribution."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, Observation, as_series
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import OnTimeline, Simulates, require
from oddsocks.plots.series import Backdrop
from oddsocks.posterior.provenance import fitted_form, fitted_model
from oddsocks.posterior.record import Context
from oddsocks.posterior.replicates import Replicates
from oddsocks.posterior.sample import WeightedSample
from oddsocks.runtime.workers import still_open

MOST_PLOTTED = 2000  # replicates behind a plot's bands


def predict(sample: WeightedSample, context: Context, seed: int) -> Any:
    """One replicate for each draw, in the form of the user's data."""
    form, outputs = replicate(sample.draws, context, stream_key(seed, Purpose.PREDICT))
    rows = form.build_rows(outputs)
    if isinstance(rows, np.ndarray):
        return Replicates.of(rows, _backdrop_for(form, context))
    return rows


def replicates_by_channel(sample: WeightedSample, context: Context, seed: int) -> Replicates:
    """Replicates as (draws, time, channels), whatever form the data have, for a plot."""
    step = math.ceil(len(sample) / MOST_PLOTTED)
    draws = {name: values[::step] for name, values in sample.draws.items()}
    form, outputs = replicate(draws, context, stream_key(seed, Purpose.PREDICT))
    backdrop = _backdrop_for(form, context)
    if type(form) is Form:
        return Replicates.of(form.build_rows(outputs), backdrop)

    places = form.grid()
    observed = backdrop.observed
    if observed is not None:
        observed = as_series(observed.ravel(), places)
    backdrop = Backdrop(form.times, observed, form.times, form.channel_names)
    # A shorter channel is padded by repeating its last entry, with no observation there.
    return Replicates.of(outputs[:, np.maximum.accumulate(places)], backdrop)


def replicate(
    values: Mapping[str, np.ndarray], context: Context, key: int
) -> tuple[Form, np.ndarray]:
    """One flat row of fresh outputs for each row of `values`, and their form."""
    model = require(fitted_model(context), Simulates)
    columns, thetas = model_parameters(model, values)
    return model.outputs(columns, thetas, key, still_open(context.workers), fitted_form(context))


def model_parameters(
    model: BaseModel, values: Mapping[str, np.ndarray]
) -> tuple[Columns, np.ndarray]:
    """Those of `values` that the model takes, as rows."""
    signature = model.signature()
    taken = {name: values[name] for name in values if signature.takes(name)}
    columns = Columns([]).extend({name: rows[0] for name, rows in taken.items()})
    count = len(next(iter(values.values())))
    return columns, columns.join(taken, count)


def backdrop_of(model: BaseModel | None, observation: Observation | None) -> Backdrop:
    if observation is None:
        return Backdrop()
    observed = observation.flat.reshape(observation.form.shape)
    if not isinstance(model, OnTimeline):
        form = observation.form
        if type(form) is not Form or not any(axis.labelled for axis in form.axes):
            return Backdrop(observed=observed)
        return Backdrop(form.times, observed, form.times, form.channel_names)
    times = model.timeline.coordinates
    return Backdrop(times, observed, times, model.labels)


def _backdrop_for(form: Form, context: Context) -> Backdrop:
    if fitted_form(context) is None and type(form) is not Form:
        return Backdrop()  # the file's numbers may be in another order than these labels
    return backdrop_of(context.model, context.observation)
