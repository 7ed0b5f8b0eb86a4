"""The public entry point: checks a call once, then hands it to a method.

A method is imported when it is first called, so that a program pays only for those that it uses.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsocks.core.particle import Field
from oddsocks.distances.metric import DistanceChoice, Metric, PerSummary, SummaryChoice
from oddsocks.distances.target import Target, choose_target
from oddsocks.fitting import Fit
from oddsocks.float_errors import lenient_methods
from oddsocks.loops.problem import Problem
from oddsocks.methods.base import Method
from oddsocks.methods.call import Call
from oddsocks.methods.chain_settings import Start, check_settings
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import (
    Enumerable,
    GivesOutputs,
    HasLikelihood,
    Learned,
    Screens,
    Simulates,
    require,
)
from oddsocks.posterior.exact import ExactPosterior
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.record import Context
from oddsocks.priors.prior import PriorLike
from oddsocks.runtime.workers import WorkerChoice, check_workers
from oddsocks.validation import (
    Seed,
    duration,
    fits_in_memory,
    resolve_seed,
    whole_number,
)
from oddsocks.warning import warn

if TYPE_CHECKING:
    from oddsocks.checkpoints.checkpoint import Path

UserMove = Callable[..., object]

DEFAULT_BUDGET = 20_000  # simulations
LARGEST_ABC_SHARE = 0.1  # of a budget, that `fit` takes as draws. More would only be wider


@lenient_methods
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
        model: BaseModel | Callable[..., object],
        observed: object,
        prior: PriorLike = None,
        *,
        summary: SummaryChoice | None = None,
        distance: DistanceChoice = "euclidean",
        scale: PerSummary | None = None,
        seed: Seed = None,
        workers: WorkerChoice = None,
        progress: bool | None = None,
    ) -> None:
        self.model = as_model(model)
        self.observation = self.model.observe(observed)
        self.prior = self.model.bind(prior)
        self.model.check_observation(self.observation, self.prior)
        self.seed = None if seed is None else resolve_seed(seed)
        self.workers = check_workers(workers)
        self.progress = progress
        self.partial: Posterior | None = None
        self.metric: Metric | None = None
        self.scale: np.ndarray | None = None
        if isinstance(self.model, GivesOutputs):
            summary = self.model.default_summary if summary is None else summary
            self.metric = Metric(self.observation, summary, distance)
            if isinstance(summary, Learned):
                summary.check_fit(self.model, self.prior, self.observation)
            if scale is not None:
                self.scale = self.metric.check_scale(scale)

    def __repr__(self) -> str:
        return f"Sampler({self.model!r})"

    def fit(
        self,
        draws: int = 1000,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """The posterior, by the most accurate method that the model and the budget allow.

        That is `metropolis` if the model has a likelihood, and otherwise `neural`, or ABC for sizes
        that the networks cannot take. With no budget, those two spend 20,000 simulations, or all of
        a table. `post.method` says which it was.
        """
        from oddsocks.methods.neural.limits import refusal

        draws = whole_number("draws", draws)
        simulations = self._budget(simulations)
        if isinstance(self.model, HasLikelihood):
            return self.metropolis(draws, seconds=seconds, checkpoint=checkpoint)
        if simulations is None and seconds is None:
            simulations = DEFAULT_BUDGET
        if refusal(self._neural_problem(), simulations) is None:
            method = self.neural
        else:
            method = self.smc if isinstance(self.model, Simulates) else self.rejection
            most = draws if simulations is None else math.ceil(LARGEST_ABC_SHARE * simulations)
            if most < draws:
                warn(f"the budget allows only {most:,} of the {draws:,} draws: raise simulations")
                draws = most
        return method(draws, simulations=simulations, seconds=seconds, checkpoint=checkpoint)

    def rejection(
        self,
        draws: int,
        *,
        epsilon: PerSummary | None = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        seconds: float | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """Simulates from the prior until `draws` are accepted.

        `epsilon` is the tolerance. `simulations` and `seconds` are budgets. With none of them the
        match is exact; with a budget alone the tolerance is the smallest that gives `draws`.
        """
        from oddsocks.methods.rejection import Rejection

        require(self.model, GivesOutputs)
        draws = whole_number("draws", draws)
        simulations = self._budget(simulations)
        target = self._target(draws, epsilon, kernel, simulations, seconds)
        return self._fit(
            Rejection(draws, target), self._problem(), simulations, seconds, checkpoint
        )

    def smc(
        self,
        draws: int,
        *,
        epsilon: PerSummary | None = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        seconds: float | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """Sequential ABC, until every parameter's effective sample size is `draws`.

        The arguments are those of `rejection`.
        """
        from oddsocks.methods.smc import Smc

        require(self.model, Simulates)
        draws = whole_number("draws", draws)
        simulations = self._budget(simulations)
        target = self._target(draws, epsilon, kernel, simulations, seconds)
        return self._fit(Smc(draws, target), self._problem(), simulations, seconds, checkpoint)

    def mcmc(
        self,
        draws: int,
        *,
        epsilon: PerSummary | None = None,
        kernel: str = "uniform",
        simulations: int | None = None,
        seconds: float | None = None,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        proposal: UserMove | None = None,
        start: Start | None = None,
        screen: BaseModel | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """ABC-MCMC, with `draws` a chain.

        With a budget alone, warm-up picks the tolerance and `thin` rises to use the budget.
        `proposal(rng, current)` returns a candidate and log q(current | candidate) -
        log q(candidate | current). `screen` is a surrogate that decides where to simulate.
        """
        from oddsocks.methods.mcmc import Mcmc
        from oddsocks.methods.screen import with_usable_screen

        require(self.model, Simulates)
        draws = whole_number("draws", draws)
        simulations = self._budget(simulations)
        problem = self._problem(proposal, None if screen is None else require(screen, Screens))
        settings = check_settings(problem.bound_prior, draws, chains, warmup, thin, start)
        target = self._target(draws, epsilon, kernel, simulations, seconds, settings.chains)
        problem = with_usable_screen(problem)
        return self._fit(Mcmc(draws, target, settings), problem, simulations, seconds, checkpoint)

    def metropolis(
        self,
        draws: int,
        *,
        seconds: float | None = None,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        proposal: UserMove | None = None,
        start: Start | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """The loop of `mcmc`, on the model's log-likelihood."""
        from oddsocks.methods.metropolis import Metropolis

        require(self.model, HasLikelihood).check_likelihood(self.prior.columns, self.observation)
        draws = whole_number("draws", draws)
        problem = self._problem(proposal, likelihood=True)
        settings = check_settings(problem.bound_prior, draws, chains, warmup, thin, start)
        fits_in_memory("draws", draws * settings.chains * (Field.THETA + self.prior.columns.width))
        return self._fit(Metropolis(draws, settings), problem, None, seconds, checkpoint)

    def neural(
        self,
        draws: int,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        checkpoint: Path | None = None,
    ) -> Posterior:
        """Trains networks on the simulations, in rounds that close in on the observation.

        It needs a budget: `simulations`, `seconds` or both. There is no distance or tolerance.
        """
        from oddsocks.methods.neural.latent import latent_prior
        from oddsocks.methods.neural.limits import check_sizes, training_threads
        from oddsocks.methods.neural.method import Neural

        require(self.model, GivesOutputs)
        draws = whole_number("draws", draws)
        simulations = self._budget(simulations)
        if simulations is None and seconds is None:
            raise TypeError("neural needs a budget: start with simulations=20_000")
        problem = self._neural_problem()
        check_sizes(problem, draws, simulations)
        method = Neural(draws, latent_prior(self.prior), training_threads(self.workers))
        return self._fit(method, problem, simulations, seconds, checkpoint)

    def exact(self) -> ExactPosterior:
        """The posterior by summation, for a model that offers it."""
        model, problem = require(self.model, Enumerable), self._problem()
        enumeration = model.enumerate(problem.bound_prior, self.observation)
        return ExactPosterior.from_enumeration(enumeration, self._context(), problem.seed)

    def _budget(self, simulations: int | None) -> int | None:
        """A prior with only so many draws is a budget in itself."""
        given = math.inf if simulations is None else whole_number("simulations", simulations)
        budget = min(given, self.prior.size)
        return None if budget == math.inf else int(budget)

    def _target(
        self,
        draws: int,
        epsilon: PerSummary | None,
        kernel: str,
        simulations: int | None,
        seconds: float | None,
        chains: int = 1,
    ) -> Target:
        assert self.metric is not None
        if epsilon is None and simulations is not None and simulations < draws:
            raise ValueError(
                f"draws is {draws:,}, more than the {simulations:,} simulations there are"
            )
        target = choose_target(
            self.metric,
            epsilon=epsilon,
            kernel=kernel,
            scale=self.scale,
            budgeted=simulations is not None or seconds is not None,
            counts=self.model.counts,
        )
        summaries = 0 if target.tolerance == 0 else self.metric.form.size
        rows = int(min(draws * chains, simulations or math.inf))
        fits_in_memory("draws", rows * (Field.THETA + self.prior.columns.width + summaries))
        return target

    def _problem(
        self,
        proposal: UserMove | None = None,
        surrogate: Screens | None = None,
        likelihood: bool = False,
    ) -> Problem:
        if proposal is not None and not callable(proposal):
            raise TypeError(f"proposal must be a function of (rng, current), not {proposal!r}")
        metric = None if likelihood else self.metric
        seed = resolve_seed(self.seed)
        return Problem(self.model, self.prior, self.observation, metric, seed, proposal, surrogate)

    def _neural_problem(self) -> Problem:
        """A built-in summary only reshapes the data for a distance, so the networks skip it."""
        assert self.metric is not None
        summary = "identity" if self.metric.built_in_summary else self.metric.summary
        return replace(self._problem(), metric=Metric(self.observation, summary, "euclidean"))

    def _context(self) -> Context:
        return Context(self.model, self.prior, self.observation, self.workers, metric=self.metric)

    def _fit(
        self,
        method: Method[Any],
        problem: Problem,
        simulations: int | None,
        seconds: float | None,
        checkpoint: Path | None,
    ) -> Posterior:
        seconds = None if seconds is None else duration("seconds", seconds)
        call = Call(method, problem, simulations, seconds, seeded=self.seed is not None)
        self.partial = None
        fit = Fit.of(call, self._context(), self.progress, checkpoint)
        try:
            posterior = fit.run()
        finally:
            self.partial = fit.partial
        for message in posterior.about.warnings:
            warn(message)
        return posterior
