"""Small stages of importance sampling that walk the tolerance down and fit a proposal.

Their particles are pooled to fit the next proposal, and never enter a posterior: particles that a
proposal was fitted to would make it look better, and the posterior narrower, than it is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.trial import Field
from oddsocks.methods.proposal import effective_size, fit_proposal
from oddsocks.methods.target import Target
from oddsocks.runtime.job import Gaussians
from oddsocks.runtime.run import Run
from oddsocks.runtime.selection import SLACK, Selection, Tally

# Simulations for each effective draw are fewest when the proposal is the square root of
# prior x posterior, which under a flat prior doubles a Gaussian's covariance.
INFLATION, WIDE_SHARE = 2.0, 0.2
MOST_STAGES = 500


class Pool:
    """The pilots' particles within `tolerance`, and the proposal that was fitted to them."""

    def __init__(self, run: Run, target: Target, proposal: Gaussians | None = None) -> None:
        self.run, self.target, self.proposal = run, target, proposal
        self.stages: list[np.ndarray] = []
        self.history: list[dict[str, float]] = []
        self.tolerance = self.closest = math.inf
        self.goal = math.inf if target.epsilon is None else target.epsilon
        self.efficiency = 1.0  # the proposal's effective draws for each hit

    def within(self, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Rows and weights. Each stage is a sample by itself, and counts by its effective size."""
        stages = [rows[rows[:, Field.REACH] <= tolerance * SLACK] for rows in self.stages]
        weights = [np.empty(0)]
        for rows in filter(len, stages):
            w = np.exp(rows[:, Field.LOG_WEIGHT] - rows[:, Field.LOG_WEIGHT].max())
            weights.append(w * w.sum() / (w @ w))
        return np.concatenate(stages) if stages else np.empty((0, 0)), np.concatenate(weights)

    @property
    def hits(self) -> int:
        return sum(int((rows[:, Field.REACH] <= self.goal * SLACK).sum()) for rows in self.stages)

    def _lower_tolerance(self, particles: int) -> None:
        """As far toward the goal as leaves `particles` to fit to."""
        reach = np.sort(np.concatenate([rows[:, Field.REACH] for rows in self.stages]))
        count = particles
        while count <= len(reach):
            level = reach[count - 1]
            below, through = np.searchsorted(reach, level), np.searchsorted(reach, level, "right")
            if through > 3 * count and below > particles // 6:
                level = reach[below - 1]  # step off a plateau, such as outbreaks that die at once
            elif effective_size(self.within(level)[1]) < particles / 2:
                count = int(1.3 * count)
                continue
            self.tolerance = min(self.tolerance, max(level, self.goal))
            break
        self.stages = [rows[rows[:, Field.REACH] <= self.tolerance * SLACK] for rows in self.stages]

    def _refit(self) -> None:
        rows, weights = self.within(self.tolerance)
        if self.tolerance == math.inf or not len(rows):
            return
        z, space = self.run.job.latent(rows), self.run.job.prior.space
        self.proposal = fit_proposal(
            z,
            weights,
            rows[:, Field.TICKET] % 3 == 0,
            space.is_flat,
            inflation=INFLATION,
            wide_share=WIDE_SHARE,
            effective=effective_size(weights),
            previous=self.proposal,
        )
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
                if size < 1 or (size < plan.particles and self.stages and not plan.need_hit):
                    break
                keep = max(4 * plan.particles, math.ceil(plan.hit_rate(self) * size) + 1)
                selection = Selection(size, target.epsilon or 0.0, spare=keep)
                label, stage = f"pilot {len(self.history) + 1}", target.stage(self.proposal)
                tally = run.sweep(label, stage, selection, Tally(cutoff=self.tolerance))
            rows, before = tally.merged(), self.tolerance
            self.stages.append(rows)
            self.closest = min(self.closest, tally.closest)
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
            if self.tolerance < 0.9 * mark and run.simulations < 10**7:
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
) -> dict[str, float]:
    """An entry of `Posterior.history`."""
    return {
        "epsilon": target.report(tolerance),
        "simulations": simulations,
        "particles": len(weights),
        "ess": effective_size(weights) if len(weights) else 0.0,
    }
