"""Small stages of importance sampling that walk the tolerance down and fit a proposal.

Their particles are pooled to fit the next proposal, and never enter a posterior: particles that a
proposal was fitted to would make it look better, and the posterior narrower, than it is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.trial import Field
from oddsocks.methods.proposal import cover_tails, effective_size, fit_proposal, kurtosis, moments
from oddsocks.methods.target import Target
from oddsocks.runtime.job import Gaussians
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import SLACK, Selection, Tally

# Simulations for each effective draw are fewest when the proposal is the square root of
# prior x posterior, which under a flat prior doubles a Gaussian's covariance.
INFLATION, WIDE_SHARES = 2.0, (0.03, 0.04, 0.08, 0.05)
MOST_STAGES = 500


class Pool:
    """The pilots' particles within `tolerance`, and the proposal that was fitted to them."""

    def __init__(self, run: Run, target: Target, proposal: Gaussians | None = None) -> None:
        self.run, self.target, self.proposal = run, target, proposal
        self.rows = np.empty((0, Field.THETA))  # by rising reach
        self.log_exposure = np.empty(0)  # log of sum over stages of draws x proposal / prior
        self.sources: list[tuple[Mixture, float]] = []  # each stage's proposal and log draws
        self.spreads: list[tuple[np.ndarray, np.ndarray]] = []  # each stage's mean and covariance
        self.history: list[dict[str, Any]] = []
        self.tolerance = self.closest = math.inf
        self.goal = math.inf if target.epsilon is None else target.epsilon
        self.heaviness = 0.0
        self.efficiency = 1.0  # the proposal's effective draws for each hit

    def _count(self, tolerance: float) -> int:
        return int(np.searchsorted(self.rows[:, Field.REACH], tolerance * SLACK, "right"))

    def within(self, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and their weights as draws from all the stages' proposals mixed (Veach 1997)."""
        exposure = self.log_exposure[: self._count(tolerance)]
        return self.rows[: len(exposure)], np.exp(exposure.min(initial=math.inf) - exposure)

    @property
    def hits(self) -> int:
        return self._count(self.goal)

    def _absorb(self, tally: Tally) -> None:
        job, rows = self.run.job, tally.merged()
        mixture = Mixture(job.prior.space, self.proposal)
        # Candidates outside the prior were drawn again, at no cost in simulations.
        log_draws = math.log(tally.done / mixture.sample(job.key, 256)[1])
        self.sources.append((mixture, log_draws))
        latent = job.latent(rows)
        exposure = np.logaddexp.reduce([n - q.log_weights(latent) for q, n in self.sources])
        if len(self.rows):
            earlier = log_draws - mixture.log_weights(job.latent(self.rows))
            exposure = np.append(np.logaddexp(self.log_exposure, earlier), exposure)
            rows = np.vstack([self.rows, rows])
        order = np.argsort(rows[:, Field.REACH], kind="stable")
        self.rows, self.log_exposure = rows[order], exposure[order]
        self.closest = min(self.closest, tally.closest)

    def _lower_tolerance(self, particles: int) -> None:
        """As far toward the goal as leaves `particles` to fit to."""
        reach, count = self.rows[:, Field.REACH], particles
        while count <= len(reach):
            level = reach[count - 1]
            below = int(np.searchsorted(reach, level))
            if self._count(level) > 3 * count and below > particles // 6:
                level = reach[below - 1]  # step off a plateau, such as outbreaks that die at once
            elif effective_size(self.within(level)[1]) < particles / 2:
                count = int(1.3 * count)
                continue
            self.tolerance = min(self.tolerance, max(level, self.goal))
            break
        kept = self._count(self.tolerance)
        self.rows, self.log_exposure = self.rows[:kept], self.log_exposure[:kept]

    def _refit(self) -> None:
        rows, weights = self.within(self.tolerance)
        if self.tolerance == math.inf or not len(rows):
            return
        z, space = self.run.job.latent(rows), self.run.job.prior.space
        # The tails that a few hundred particles show are lighter than the true ones, so any sign
        # of heavy tails is remembered for some stages.
        excess = min((kurtosis(z, weights) - 3.8) / 1.5, 1)
        self.heaviness = max(excess, 0.8 * self.heaviness)
        self.proposal = fit_proposal(
            z,
            weights,
            rows[:, Field.TICKET] % 3 == 0,
            space.is_flat,
            inflation=INFLATION,
            wide_shares=WIDE_SHARES,
            effective=effective_size(weights),
            earlier=self.spreads,
            heaviness=self.heaviness,
        )
        self.spreads.append(moments(z, weights))
        if self.proposal is not None:
            self.proposal = cover_tails(self.proposal, space, z, weights, len(WIDE_SHARES))
        log_weights = Mixture(space, self.proposal).log_weights(z)
        ratios = np.exp((log_weights - np.median(log_weights)).clip(-50, 50))
        self.efficiency = weights.sum() ** 2 / ((weights @ ratios) * (weights @ (1 / ratios)))

    def explore(self, plan: Plan) -> None:
        run, target = self.run, self.target
        start, size, fruitless, mark = run.simulations, 5 * plan.particles, 0, math.inf
        tally, settled = target.pilot, 0
        while len(self.history) < MOST_STAGES:
            if tally is None:
                spent = run.simulations - start
                # Whatever it costs, a chain needs a start.
                size = min(
                    size, run.left if plan.need_hit and not self.hits else plan.allowance - spent
                )
                if size < 1 or (size < plan.particles and self.history and not plan.need_hit):
                    break
                keep = max(4 * plan.particles, math.ceil(plan.hit_rate(self) * size) + 1)
                selection = Selection(size, target.epsilon or 0.0, spare=keep)
                label, stage = f"pilot {len(self.history) + 1}", target.stage(self.proposal)
                tally = run.sweep(label, stage, selection, Tally(cutoff=self.tolerance))
            rows, before = tally.merged(), self.tolerance
            self._absorb(tally)
            goal_before = self.goal
            if target.epsilon is None and len(rows):
                rank = math.ceil(plan.hit_rate(self) * tally.done)
                reach = np.sort(rows[:, Field.REACH])
                self.goal = reach[rank - 1] if rank <= len(rows) else min(reach[-1], self.tolerance)
                if rank > len(rows) and self.tolerance < math.inf:
                    self.goal = self.tolerance
            self._lower_tolerance(plan.particles)
            self._refit()
            self.history.append(
                describe(target, self.tolerance, tally.done, self.within(self.tolerance)[1])
            )

            if target.epsilon is None:
                # A better proposal lowers the tolerance that the budget can afford.
                settled += self.tolerance <= self.goal and not self.goal < 0.97 * goal_before
                if settled >= 2 or self.tolerance == 0:
                    break
            elif self.hits >= plan.hits:
                break
            fruitless += tally.done
            if self.tolerance < 0.9 * mark:
                fruitless, mark = 0, self.tolerance
            if not self.hits and run.out_of_patience(fruitless):
                break
            if not self.tolerance < 0.85 * before:
                size = min(int(1.6 * size), max(size, run.simulations // 2))
            tally = None


class Plan(NamedTuple):
    particles: int  # to fit each proposal to
    hits: int  # the pilots end once they hold this many at a given tolerance
    allowance: int  # simulations
    hit_rate: Callable[[Pool], float]  # with no tolerance given, the one with this rate is the goal
    need_hit: bool = False


def plan_particles(run: Run) -> int:
    wanted = max(200, 25 * run.job.prior.space.dimensions)
    return min(wanted, max(run.left // 100, 20))


def describe(
    target: Target, tolerance: float, simulations: int, weights: np.ndarray
) -> dict[str, Any]:
    """An entry of `Posterior.history`."""
    return {
        "epsilon": target.report(tolerance),
        "simulations": simulations,
        "particles": len(weights),
        "ess": effective_size(weights) if len(weights) else 0.0,
    }
