"""`learn_posterior`: checks its call, simulates from the prior and trains."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from oddsocks.amortised.contents import Origin
from oddsocks.amortised.network import PosteriorNetwork
from oddsocks.amortised.saved_priors import TableMap
from oddsocks.amortised.training import Simulated
from oddsocks.core.streams import Purpose, generator, stream_key
from oddsocks.float_errors import lenient
from oddsocks.methods.neural.latent import LatentPrior, TablePrior, latent_prior
from oddsocks.methods.neural.limits import (
    FEWEST_SIMULATIONS,
    MOST_NUMBERS,
    MOST_OUTPUTS,
    MOST_PARAMETERS,
    training_threads,
)
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import GivesOutputs, require
from oddsocks.neural.density.encodings import Points
from oddsocks.neural.training_set import PROBES
from oddsocks.posterior.provenance import provenance
from oddsocks.posterior.record import Context
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior, PriorLike
from oddsocks.runtime.workers import WorkerChoice, check_workers
from oddsocks.validation import Seed, resolve_seed, whole_number
from oddsocks.warning import warn


@lenient
def learn_posterior(
    model: BaseModel | Callable[..., object],
    prior: PriorLike = None,
    *,
    simulations: int | None = None,
    seed: Seed = None,
    workers: WorkerChoice = None,
) -> PosteriorNetwork:
    """Trains once, so that `network(observed)` gives the posterior of any data set at once.

    Args:
        model: a model, a function, or a `Table`, which needs no `prior` or `simulations`.
        prior: that of every posterior.
        simulations: how many to train on.
        seed: with one, training repeats on the same machine, for any workers.
        workers: as for `Sampler`.
    """
    model = require(as_model(model), GivesOutputs)
    bound = model.bind(prior)
    seed, workers = resolve_seed(seed), check_workers(workers)
    simulated = _simulate(model, bound, _checked_count(bound, simulations), seed, workers)

    given = np.flatnonzero(np.isfinite(simulated.outputs).any(axis=0))  # the rest are always gaps
    places = given if len(given) else np.arange(simulated.form.size)
    trained = simulated.train(places, training_threads(workers))
    if failures := simulated.failed(places).sum():
        warn(
            f"{failures:,} of {len(simulated.outputs):,} simulations gave NaN or infinity, and "
            "were rejected: post.failed has the parameters of some"
        )
    context = Context(model, bound, workers=workers)
    derived = model.derived(bound.columns.split(simulated.points.thetas[:1]))
    origin = Origin(provenance(context, ()).model, tuple(derived))
    return PosteriorNetwork(simulated, trained, origin, context)


def _checked_count(prior: BasePrior, simulations: int | None) -> int:
    parameters = len(prior.columns.indices(prior.free))
    if not parameters:
        raise ValueError("prior fixes every parameter, which leaves a network nothing to learn")
    if parameters > MOST_PARAMETERS:
        raise ValueError(f"a network takes {MOST_PARAMETERS} parameters at most: {parameters:,}")
    if prior.size < FEWEST_SIMULATIONS:
        raise ValueError(f"training needs {FEWEST_SIMULATIONS} rows: the table has {prior.size}")
    if simulations is None and prior.size == math.inf:
        raise TypeError("training needs simulations: start with 20,000")
    asked = prior.size if simulations is None else simulations
    return int(min(whole_number("simulations", asked, FEWEST_SIMULATIONS), prior.size))


def _simulate(
    model: GivesOutputs, prior: BasePrior, count: int, seed: int, workers: WorkerChoice
) -> Simulated:
    latent, key = latent_prior(prior), stream_key(seed, Purpose.TRAINING_DATA)
    form = model.find_form(prior.columns, _drawn(prior, latent, PROBES, seed).thetas, key)
    if form.size > MOST_OUTPUTS:
        raise ValueError(
            f"a network reads up to {MOST_OUTPUTS:,} numbers, not {form.size:,}: let the simulator "
            "return summaries"
        )
    if count > (most := MOST_NUMBERS // (form.size + prior.columns.width)):
        raise ValueError(f"simulations must be at most {most:,} for an output this large")
    points = _drawn(prior, latent, count, seed)
    _, outputs = model.outputs(prior.columns, points.thetas, key, workers, form)
    source = TableMap.of(latent, points.thetas) if isinstance(latent, TablePrior) else prior
    assert isinstance(source, TableMap | BoundPrior)
    return Simulated(source, form, points, outputs, seed)


def _drawn(prior: BasePrior, latent: LatentPrior, count: int, seed: int) -> Points:
    if isinstance(latent, TablePrior):
        rows = prior.sample(stream_key(seed, Purpose.TRAINING_PARAMETERS), count)
        return Points(latent.latent_of(rows), rows)
    return latent.draw(latent.density, count, generator(seed, Purpose.TRAINING_PARAMETERS))
