"""Forecasts: an outbreak for each draw that is like the observed one, continued."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from oddsocks.core.scorer import checksums
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Observation
from oddsocks.distances.metric import SERIES_SUMMARIES, WASSERSTEIN, Metric
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import Continues, require
from oddsocks.posterior.conditioning import PILOTS, conditioned_outbreaks
from oddsocks.posterior.predictive import backdrop_of, model_parameters
from oddsocks.posterior.provenance import as_fitted, can_replay, check_model, fitted_model
from oddsocks.posterior.record import About, Context, Matches
from oddsocks.posterior.replicates import Replicates
from oddsocks.posterior.sample import WeightedSample
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.runtime.workers import WorkerChoice, still_open
from oddsocks.validation import fits_in_memory

SAME = 1e-9  # relative difference


def forecast(
    sample: WeightedSample,
    about: About,
    matches: Matches | None,
    context: Context,
    times: ArrayLike,
    given: BaseModel | None,
    seed: int,
) -> Replicates:
    if about.method != "neural" and (matches is None or (matches.indices < 0).any()):
        raise ValueError(
            "forecast continues each draw's accepted outbreak, and these draws have none: use the "
            "posterior of neural, rejection, smc or mcmc (with some warm-up), before adjust"
        )
    model = _fitted_outbreak(sample, context, given)
    longer, future = model.extended(times)
    assert context.observation is not None
    observation = Observation(model.form, context.observation.flat)
    workers = still_open(context.workers)

    if matches is None:
        fits_in_memory("times", max(len(sample), PILOTS) * longer.form.size)
        outputs = conditioned_outbreaks(
            model, longer, sample.draws, observation.flat, seed, workers
        )
    else:
        fits_in_memory("times", len(sample) * longer.form.size)
        outputs = _replayed_outbreaks(longer, sample, about, matches, observation, workers)

    past, later = np.split(longer.form.build_rows(outputs), [model.form.shape[0]], axis=1)
    backdrop = backdrop_of(model, context.observation)._replace(times=future.coordinates, past=past)
    return Replicates.of(later.copy(), backdrop)


def _fitted_outbreak(
    sample: WeightedSample, context: Context, given: BaseModel | None
) -> Continues:
    model = require(fitted_model(context) if given is None else given, Continues)
    if model is not context.model:
        model = as_fitted(context, model)
        check_model(context, model, sample.values)
    if not can_replay(context):
        raise ValueError(
            f"forecast continues the outbreaks of a fit, and {model!r} did not simulate "
            "these: fit with that model itself, and not with a table or a function"
        )
    return model


def _replayed_outbreaks(
    longer: Continues,
    sample: WeightedSample,
    about: About,
    matches: Matches,
    observation: Observation,
    workers: WorkerChoice,
) -> np.ndarray:
    """One flat row for each draw. An outbreak is replayed once, however many draws share it."""
    rows, places = np.unique(sample.for_draws(np.arange(sample.rows)), return_inverse=True)
    values = {name: column[rows] for name, column in sample.values.items()}
    columns, thetas = model_parameters(longer, values)
    key = stream_key(about.seed, Purpose.FIT)
    indices = matches.indices[rows]
    outputs = simulate_rows(longer, columns, longer.form, thetas, key, indices, workers)

    replays = np.ascontiguousarray(outputs[:, : observation.form.size])  # time is the first axis
    if not _are_as_saved(replays, rows, about, matches, observation):
        raise ValueError(
            "the outbreaks that this posterior accepted do not come out the same when they are run "
            "again, so they cannot be continued: the file or the model has changed. Fit again"
        )
    return outputs[places]


def _are_as_saved(
    replays: np.ndarray, rows: np.ndarray, about: About, matches: Matches, observation: Observation
) -> bool:
    """By their checksums or else, since a built-in summary loses nothing, by their offsets."""
    if matches.checksums is not None:
        saved, again = matches.checksums[rows], checksums(replays)
        known = ~np.isnan(saved)
        return np.allclose(again[known], saved[known], rtol=SAME, atol=0)
    if about.summary not in SERIES_SUMMARIES:  # format 1 kept nothing to tell such replays by
        return True
    distance = WASSERSTEIN if about.distance == WASSERSTEIN else "euclidean"
    metric = Metric(observation, about.summary, distance)
    again = metric.offsets(metric.summarise(replays))
    if not matches.offsets.shape[1]:  # the match was exact
        return not again.any()
    saved = matches.offsets[rows]
    return saved.shape == again.shape and np.allclose(again, saved, rtol=SAME, atol=SAME)
