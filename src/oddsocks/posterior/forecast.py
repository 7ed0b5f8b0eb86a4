"""Forecasts: each draw's own accepted outbreak, replayed and continued."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from oddsocks.core.streams import Purpose, stream_key
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import Continues, require
from oddsocks.posterior.predictive import backdrop_of, model_parameters
from oddsocks.posterior.provenance import fitted_model
from oddsocks.posterior.record import About, Context, Matches
from oddsocks.posterior.replicates import Replicates
from oddsocks.posterior.sample import WeightedSample
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.validation import fits_in_memory


def forecast(
    sample: WeightedSample,
    about: About,
    matches: Matches | None,
    context: Context,
    times: ArrayLike,
    given: BaseModel | None,
) -> Replicates:
    if matches is None or (matches.indices < 0).any():
        raise ValueError(
            "forecast continues each draw's accepted outbreak, and these draws have none: use the "
            "posterior of rejection, smc or mcmc (with some warm-up), before adjust"
        )
    model = require(fitted_model(context, given), Continues)
    longer, future = model.extended(times)
    fits_in_memory("times", len(sample) * longer.form.size)

    # Each distinct outbreak is replayed once, however many draws share it.
    rows, places = np.unique(sample.for_draws(np.arange(sample.rows)), return_inverse=True)
    values = {name: column[rows] for name, column in sample.values.items()}
    columns, thetas = model_parameters(model, values)
    key = stream_key(about.seed, Purpose.FIT)
    outputs = simulate_rows(
        longer, columns, longer.form, thetas, key, matches.indices[rows], context.workers
    )

    outbreaks = longer.form.build_rows(outputs)[places]
    past, later = np.split(outbreaks, [model.form.shape[0]], axis=1)
    backdrop = backdrop_of(model, context.observation)._replace(times=future.coordinates, past=past)
    return Replicates.of(later.copy(), backdrop)
