"""Two ways in which a surrogate saves simulations in ABC-MCMC. Neither can change the target.

It stands in for the model in a rehearsal of the pilots. Then its likelihood screens the chain's
candidates, by delayed acceptance (Christen and Fox 2005).
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace

import numpy as np

from oddsocks.core.streams import Purpose, child_seed
from oddsocks.loops.budget import Budget
from oddsocks.loops.chains import ScreenShape
from oddsocks.loops.particles import Particles
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import blend
from oddsocks.loops.run import Run, open_run
from oddsocks.methods.pilots.loop import explore
from oddsocks.methods.pilots.state import Goal, Pilots
from oddsocks.models.protocols import Simulates
from oddsocks.neural.trained import TrainedNetwork
from oddsocks.warning import warn

REHEARSAL = 40_000  # simulations of the surrogate, at most
REHEARSED_SHARE = 0.9  # of the first true batch. The rest would show a surrogate to be wrong
FLOOR = math.log(0.05)  # however sure the surrogate is, this share of candidates passes
KNEE = 0.02  # the share of the pilots' particles that the screen holds back at all


def with_usable_screen(problem: Problem) -> Problem:
    """A screen only saves time, so a fit goes on without one that was trained for another."""
    screen = problem.surrogate
    if screen is None:
        return problem
    try:
        screen.check_screen(problem.model, problem.bound_prior, problem.observation)
    except ValueError as error:
        if not isinstance(screen, TrainedNetwork):
            raise
        warn(f"the fit goes on without its screen, because {error}")
        return replace(problem, surrogate=None)
    return problem


def rehearsed(run: Run, goal: Goal, pilots: Pilots) -> Pilots:
    """`pilots`, starting from the proposal that they would end with on the surrogate."""
    surrogate = run.problem.surrogate
    if not isinstance(surrogate, Simulates) or not surrogate.compiled:
        return pilots
    seed = child_seed(run.problem.seed, Purpose.REHEARSAL)
    problem = replace(run.problem, model=surrogate, seed=seed)
    # It aims at the share of draws that the true budget must give.
    draws = goal.ess * REHEARSAL / run.budget.simulations
    aim = Goal(goal.target, draws, share=0.75, reserve=0)
    with open_run(problem, 1, False, Budget(REHEARSAL)) as rehearsal:
        [last] = deque(explore(rehearsal, aim, pilots), maxlen=1)
    proposal = blend([(REHEARSED_SHARE, last.proposal), (1 - REHEARSED_SHARE, pilots.proposal)])
    if goal.target.tolerance is None or not last.population:
        return replace(pilots, proposal=proposal)
    # The true pilots also skip the wide rungs, which would pull the proposal back to the prior.
    rungs = [stage.tolerance for stage in last.history if stage.tolerance > goal.floor]
    return replace(pilots, proposal=proposal, tolerance=min(rungs, default=math.inf))


def screen_shape(run: Run, particles: Particles, weights: np.ndarray) -> ScreenShape | None:
    """Fits the screen to the ABC target, which is wider than the surrogate's likelihood.

    It is flat over nearly all of the pilots' particles, and falls slowly beyond them. A screen
    that cuts into the target's tails makes the chain stick there, which costs more than it saves.
    """
    problem = run.problem
    if problem.surrogate is None:
        return None
    likelihood = problem.surrogate.likelihood(problem.prior.columns, problem.observation)
    scores = likelihood.run(np.ascontiguousarray(particles.theta))
    scores = np.nan_to_num(scores, nan=-1e300, neginf=-1e300)
    knee, middle = np.quantile(scores, [KNEE, 0.5], weights=weights, method="inverted_cdf")
    return ScreenShape(float(knee), float(1 / max(middle - knee, 1)), FLOOR)
