"""Trains the networks on the rounds so far, and finds their shares."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.methods.base import NoDraws
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.methods.neural.rivals import Rivals
from oddsocks.methods.neural.rounds import TrainingDensity
from oddsocks.neural.density.blend import Blend, Job, Simulations
from oddsocks.neural.density.encodings import Points, Standard
from oddsocks.neural.density.series import Layout
from oddsocks.neural.density.training import Plan, holding_out
from oddsocks.posterior.weights import resample

FEWEST_USABLE = 50  # simulations
FIRST_RATE, LATER_RATE = 0.015, 0.01
# Steps for a budget of USUAL_BUDGET. They grow as this power of it, and never fall below a share.
EARLY_STEPS, LAST_STEPS, ONLY_STEPS = 250, 600, 1000
USUAL_BUDGET, STEPS_POWER, LEAST_STEPS_SHARE = 10_000, 0.6, 0.7
BATCHES = ((4000, 128), (40_000, 256), (np.inf, 512))  # for a budget below each of these
EARLY_TRUTHS, LAST_TRUTHS = 200, 1000  # that the shares are found from
# Once the points have narrowed so much along a coordinate, the networks' scales no longer suit.
RESTART_NARROWING = 3
REPORT_SECONDS = 0.1


@dataclass(frozen=True, eq=False)
class Learned:
    blend: Blend
    # Of held-out simulations: see `Rivals`.
    levels: np.ndarray
    log_evidences: np.ndarray

    def check(self, dimensions: int, width: int, outputs: int) -> None:
        """Refuses what a file gave, unless it suits latent points, thetas and outputs so long.

        A perceptron checks the sizes of what it is given, so one trial shows that they all agree.
        """
        blend = self.blend
        series = None if blend.series is None else blend.series.density
        densities = [x for x in (*blend.members, series, blend.success) if x is not None]
        is_sound = (
            all(0 < x.components <= x.weights.size for x in densities)  # which sizes its buffers
            and self.levels.ndim == self.log_evidences.ndim == 1
            and min(len(self.levels), len(self.log_evidences)) > 0
            and blend.shares.shape == (len(blend),)
            and math.isclose(blend.shares.sum(), 1)
            and blend.posteriors(np.zeros((1, outputs))).means.shape[2:] == (dimensions,)
        )
        if not is_sound:
            raise ValueError("the parts of the networks do not agree")
        points = Points(np.zeros((1, dimensions)), np.zeros((1, width)))
        blend.log_likelihoods(points, np.zeros((1, outputs)), np.zeros(1), range(len(blend)))


@dataclass(frozen=True, eq=False)
class Trainer:
    layout: Layout
    budget: int  # simulations, in all the rounds
    threads: int
    seconds: float = np.inf  # for the training
    report: Callable[[float], object] = lambda done: None  # is told the share that is done

    def learn(
        self,
        earlier: Learned | None,
        training: TrainingDensity,
        points: Points,
        outputs: np.ndarray,
        rng: np.random.Generator,
        *,
        last: bool,
    ) -> Learned | None:
        """None while too few simulations can be used, if more are to come."""
        weights = np.exp(training.log_weights(points.latent))
        simulations = Simulations(points, outputs, weights, holding_out(len(outputs)))
        simulations = simulations.take(weights > 0)
        usable = simulations.take(simulations.succeeded)
        if not _can_teach(usable):
            if last:
                raise _too_few(usable, len(outputs))
            return None

        if earlier is not None and _still_suits(earlier.blend, usable):
            blend, steps, rate = earlier.blend, LAST_STEPS, LATER_RATE
        else:
            blend = Blend.start(simulations, self.layout, training.prior.whole, rng)
            steps, rate = ONLY_STEPS, FIRST_RATE
        blend = self._trained(blend, simulations, steps if last else EARLY_STEPS, rate, rng)

        judged = usable.take(usable.held_out)
        count = min(LAST_TRUTHS if last else EARLY_TRUTHS, len(judged.weights))
        judged = judged.take(resample(judged.weights / judged.weights.sum(), count, rng))
        rivals = Rivals.of(Estimate(blend, training), judged.outputs, judged.points.latent, rng)
        shares = rivals.best_shares()
        return Learned(
            replace(blend, shares=shares), rivals.levels(shares, rng), rivals.log_evidences()
        )

    def _trained(
        self,
        blend: Blend,
        simulations: Simulations,
        steps: int,
        rate: float,
        rng: np.random.Generator,
    ) -> Blend:
        effort = max((self.budget / USUAL_BUDGET) ** STEPS_POWER, LEAST_STEPS_SHARE)
        batch = next(size for budget, size in BATCHES if self.budget < budget)
        crew = Crew(self.threads, self.seconds, self.report)
        plan = Plan(int(effort * steps), batch, rate)
        return blend.trained(simulations, plan, rng, crew.run_all)


def _can_teach(usable: Simulations) -> bool:
    enough = len(usable.weights) >= FEWEST_USABLE and len(np.unique(usable.held_out)) == 2
    return enough and bool(np.ptp(usable.outputs, axis=0).any())


def _too_few(usable: Simulations, count: int) -> NoDraws:
    return NoDraws(
        f"the networks need {FEWEST_USABLE} varied simulations to learn from, and "
        f"{len(usable.weights):,} of {count:,} could be used. Raise the budget, and check that the "
        "model does not give NaN, infinity, numbers beyond 1e150 or always the same result"
    )


def _still_suits(blend: Blend, usable: Simulations) -> bool:
    """Whether its scales do, which are those of the round that it began in."""
    now = Standard.of(usable.points.latent, usable.weights)
    has_narrowed = (blend.parameter_scale.standard.sd > RESTART_NARROWING * now.sd).any()
    return not has_narrowed and blend.output_scale.can_read(usable.outputs)


class Crew:
    """Runs the jobs of training on threads, so that this one can report and hear Ctrl-C."""

    def __init__(self, threads: int, seconds: float, report: Callable[[float], object]) -> None:
        self.threads = threads
        self.seconds = seconds
        self.report = report
        self.shares_done: dict[Hashable, float] = {}
        self.abandoned = False

    def run_all(self, jobs: Mapping[Hashable, Job]) -> dict[Hashable, object]:
        seconds = self.seconds / math.ceil(len(jobs) / self.threads)
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                futures = {
                    name: pool.submit(copy_context().run, self._run, name, job, seconds)
                    for name, job in jobs.items()
                }
                while wait(futures.values(), REPORT_SECONDS).not_done:
                    self.report(sum(self.shares_done.copy().values()) / len(jobs))
                return {name: future.result() for name, future in futures.items()}
            finally:
                self.abandoned = True

    def _run(self, name: Hashable, job: Job, seconds: float) -> object:
        started = time.monotonic()

        def pace(done: float) -> float:
            done = max(done, (time.monotonic() - started) / seconds, self.abandoned)
            self.shares_done[name] = done
            return done

        return job(pace)
