"""The public entry point: checks a call once, then hands it to a method."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.metric import Metric
from oddsocks.methods.chains import check_schedule
from oddsocks.methods.mcmc import mcmc
from oddsocks.methods.metropolis import metropolis
from oddsocks.methods.rejection import rejection
from oddsocks.methods.results import Result
from oddsocks.methods.smc import smc
from oddsocks.methods.target import Target, choose_target
from oddsocks.models.function import as_model
from oddsocks.models.protocols import (
    Enumerable,
    GivesOutputs,
    HasLikelihood,
    Screens,
    Simulates,
    require,
)
from oddsocks.models.reference_table import Table
from oddsocks.posterior.exact import ExactPosterior
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import WeightedSample
from oddsocks.priors.prior import BoundPrior, Prior
from oddsocks.runtime.checkpoint import Checkpoint
from oddsocks.runtime.job import Job
from oddsocks.runtime.progress import Progress
from oddsocks.runtime.run import Run
from oddsocks.runtime.workers import Workers, check_workers
from oddsocks.validation import (
    SamplingWarning,
    fits_in_memory,
    resolve_seed,
    whole_number,
)

Path = str | os.PathLike[str]
Start = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class Sampler:
    """Finds the posterior of `model` given `observed`.

    Args:
        model: a built-in model, a `Model`, a `Table`, or a function `simulate(rng, **parameters)`.
        observed: what one simulation returns. NaN is a gap.
        prior: a `Prior` or its dict, laid over the model's default prior.
        summary: a function, a learned summary, "identity", "cumulative" or "sqrt".
        distance: "euclidean", "manhattan", "chebyshev", "wasserstein" or `f(a, b)`.
        scale: the units of `epsilon`: a number, or one for each summary.
        seed: with one, repeating a call repeats its draws, on any workers.
        workers: a count, an `Executor` or a Dask `Client`.
        progress: whether to show a bar. By default, in a terminal or notebook after a second.

    After Ctrl-C or a simulator's exception, `partial` holds what was sampled, if anything.
    """

    def __init__(
        self,
        model: Any,
        observed: Any,
        prior: Prior | Mapping[str, Any] | None = None,
        *,
        summary: Any = None,
        distance: str | Callable[[Any, Any], float] = "euclidean",
        scale: Any = None,
        seed: Any = None,
        workers: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.model = as_model(model)
        self.observation = self.model.observe(observed)
        self.prior: Any = self.model.bind(prior)
        self.model.check_observation(self.observation, self.prior)
        self.seed = None if seed is None else resolve_seed(seed)
        self.workers, self.progress = check_workers(workers), progress
        self.partial: Posterior | None = None
        self.metric, self.scale = None, None
        if isinstance(self.model, GivesOutputs):
            summary = self.model.default_summary if summary is None else summary
            self.metric = Metric(self.observation, summary, distance)
            if self.metric.learned:
                summary.check_fit(self.model, self.prior, self.observation)
            if scale is not None:
                self.scale = self.metric.per_summary("scale", scale)
                if not ((self.scale > 0) & (self.scale < np.inf) | ~self.metric.present).all():
                    raise ValueError(f"scale must be positive and finite, not {scale!r}")

    def __repr__(self) -> str:
        return f"Sampler({self.model!r})"

    def rejection(
        self,
        draws: int,
        *,
        epsilon: Any = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """Simulates from the prior until `draws` are accepted.

        `epsilon` is the tolerance, and `simulations` the budget. With neither the match is exact;
        with a budget alone the tolerance is the smallest that gives `draws`.
        """
        listed = self.model.rows if isinstance(self.model, Table) else None
        if listed is not None:
            simulations = listed if simulations is None else min(_budget(simulations), listed)
        else:
            require(self.model, GivesOutputs)
        draws, budget, target = self._check(draws, epsilon, kernel, simulations)
        return self._fit(rejection, (target, draws), budget, checkpoint)

    def smc(
        self,
        draws: int,
        *,
        epsilon: Any = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """Sequential ABC, until the effective sample size is `draws`. See `rejection`."""
        require(self.model, Simulates)
        draws, budget, target = self._check(draws, epsilon, kernel, simulations)
        return self._fit(smc, (target, draws), budget, checkpoint)

    def mcmc(
        self,
        draws: int,
        *,
        epsilon: Any = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        proposal: Callable[..., Any] | None = None,
        start: Start | None = None,
        screen: Any = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """ABC-MCMC, with `draws` a chain.

        With a budget alone, warm-up picks the tolerance and `thin` rises to use the budget.
        `proposal(rng, current)` returns a candidate and log q(current | candidate) -
        log q(candidate | current). `screen` is a surrogate that decides where to simulate.
        """
        require(self.model, Simulates)
        draws, budget, target = self._check(draws, epsilon, kernel, simulations, chains)
        schedule = check_schedule(self.prior, draws, chains, warmup, thin, start)
        if screen is not None:
            require(screen, Screens).check_screen(self.model, self.prior, self.observation)
        extras = {"proposal": _proposal(proposal), "surrogate": screen}
        return self._fit(mcmc, (target, schedule), budget, checkpoint, **extras)

    def metropolis(
        self,
        draws: int,
        *,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        proposal: Callable[..., Any] | None = None,
        start: Start | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """The loop of `mcmc`, on the model's log-likelihood."""
        require(self.model, HasLikelihood).likelihood(self.prior.columns, self.observation)
        draws = whole_number("draws", draws)
        schedule = check_schedule(self.prior, draws, chains, warmup, thin, start)
        fits_in_memory("draws", draws * schedule.chains * (self.prior.space.width + 4))
        return self._fit(metropolis, (schedule,), None, checkpoint, proposal=_proposal(proposal))

    def exact(self) -> ExactPosterior:
        """The posterior by summation, for a model that offers it."""
        seed = resolve_seed(self.seed)
        enumeration = require(self.model, Enumerable).enumerate(self.prior, self.observation)
        return ExactPosterior.from_enumeration(enumeration, self._context(), seed)

    def _check(
        self, draws: Any, epsilon: Any, kernel: str, simulations: Any, chains: Any = 1
    ) -> tuple[int, int | None, Target]:
        assert self.metric is not None
        draws = whole_number("draws", draws)
        budget = None if simulations is None else _budget(simulations)
        if epsilon is None and budget is not None and budget < draws:
            raise ValueError(f"draws is {draws:,}, more than the {budget:,} simulations there are")
        target = choose_target(self.metric, self.scale, epsilon, kernel, budget)
        width = 4 + self.prior.columns.width + self.metric.form.size * (target.epsilon != 0)
        rows = min(draws * whole_number("chains", chains), budget or np.inf)
        fits_in_memory("draws", int(rows) * width)
        return draws, budget, target

    def _context(self) -> Context:
        return Context(self.model, self.prior, self.observation, self.workers)

    @contextmanager
    def _run(
        self,
        key: int,
        budget: int | None,
        checkpoint: Checkpoint | None = None,
        likelihood: bool = False,
        **extras: Any,
    ) -> Iterator[Run]:
        metric, listed = None if likelihood else self.metric, None
        if isinstance(self.model, Table):
            listed, budget = (
                self.prior.sample(key, self.prior.size),
                min(budget or self.model.rows, self.model.rows),
            )
        prior = self.prior if listed is None else BoundPrior(None, {}, {})
        job = Job(self.model, prior, self.observation, metric, key, listed, **extras)
        # Threads would only queue for the interpreter behind a user's summary, prior or proposal.
        compiled = self.prior.compiled and job.proposal is None and (not metric or metric.compiled)
        workers = 1 if self.workers is None and not compiled else self.workers
        progress = Progress(self.progress)
        with Workers(job, workers, self.model.compiled) as pool:
            try:
                yield Run(job, pool, progress, budget, checkpoint)
            finally:
                progress.close()
                if checkpoint is not None:
                    checkpoint.save()

    def _fit(
        self,
        method: Callable[..., Result],
        settings: tuple[Any, ...],
        budget: int | None,
        path: Path | None,
        **extras: Any,
    ) -> Posterior:
        self.partial, seed, checkpoint = None, resolve_seed(self.seed), None
        if path is not None:
            call = self._identity(method, settings) | {"simulations": budget} | extras
            checkpoint = Checkpoint(path, call, seed, seeded=self.seed is not None)
            seed = checkpoint.seed
        finish = partial(self._posterior, method.__name__, seed)
        key = stream_key(seed, Purpose.FIT)
        with self._run(key, budget, checkpoint, method is metropolis, **extras) as run:
            try:
                result = method(run, *settings)
            except BaseException:
                run.workers.abandon()
                trusted = checkpoint is None or checkpoint.trusted
                if trusted and (found := run.snapshot()) is not None:
                    self.partial = finish(found, complete=False)
                raise
        if result.warning is not None:
            warnings.warn(result.warning, SamplingWarning, stacklevel=3)
        if failures := result.about["failures"]:
            message = f"{failures:,} of {run.simulations:,} simulations gave NaN or infinity"
            warnings.warn(f"{message}, and were rejected", SamplingWarning, stacklevel=3)
        return finish(result, complete=True)

    def _identity(self, method: Callable[..., Any], settings: tuple[Any, ...]) -> dict[str, Any]:
        call: dict[str, Any] = {
            "method": method.__name__,
            "model": self.model,
            "observed": (self.observation.flat, self.observation.given),
            "prior": self.prior,
            "draws, chains, warmup, thin or start": settings[-1],
        }
        if isinstance(target := settings[0], Target):
            call |= {
                "summary": target.metric.summary,
                "distance": target.metric.distance,
                "kernel": target.kernel.name,
                "epsilon or scale": (target.epsilon, target.scaled, target.metric.weights),
            }
        return call

    def _posterior(self, method: str, seed: int, result: Result, complete: bool) -> Posterior:
        values = result.values | self.model.derived(result.values)
        about = About(method, seed=seed, complete=complete, **result.about)
        sample = WeightedSample(values, result.weights, result.picks, result.repeats, about.chains)
        return Posterior(sample, about, result.matches, self._context())


def _budget(simulations: Any) -> int:
    return whole_number("simulations", simulations)


def _proposal(proposal: Any) -> Any:
    if proposal is not None and not callable(proposal):
        raise TypeError(f"proposal must be a function of (rng, current), not {proposal!r}")
    return proposal
