"""Rejection ABC (Tavare et al. 1997; Pritchard et al. 1999)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from oddsocks.adaptation.distance import learn_from_prior, most_rows
from oddsocks.core.kernel import INCLUSIVE
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.accepted import Accepted, StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, accept_reject
from oddsocks.loops.run import Run
from oddsocks.methods.base import AbcMethod, Result, Steps
from oddsocks.methods.exact_match import refuse_real_values
from oddsocks.methods.results import (
    about_run,
    about_target,
    budget_gave,
    matches_of,
    nothing_accepted,
    values_of,
)
from oddsocks.posterior.sample import WeightedSample, side_by_side

LEARNING_SHARE = 0.2  # of the budget. Those simulations are then measured again, and count too
FEWEST_TO_LEARN = 2000
RESERVE = 4  # times the draws, which a checkpoint keeps so that a later call may ask for more


@dataclass(frozen=True, eq=False)
class RejectionState:
    spent: Spent  # before the one stage
    scaling: Scaling
    accepted: Accepted
    learning: bool = False  # every simulation is kept, to learn the distance from

    @property
    def total_spent(self) -> Spent:
        return self.accepted.added_to(self.spent)


@dataclass(frozen=True, eq=False)
class Rejection(AbcMethod[RejectionState]):
    name = "rejection"
    state_type = RejectionState

    def start(self, run: Run) -> RejectionState:
        spent = refuse_real_values(run, self.target)
        accepted = Accepted(spent.next_index)
        return RejectionState(spent, self.target.scaling, accepted, self.target.learns_distance)

    def steps(self, run: Run, state: RejectionState) -> Steps[RejectionState]:
        if state.learning:
            rule = self._learning_rule(run)
            for accepted in accept_reject(run, self._stage(state), rule, state.accepted):
                yield (state := replace(state, accepted=accepted))
            yield (state := self._with_learned_distance(run, state))

        rule = self._rule(run, state)
        for accepted in accept_reject(run, self._stage(state), rule, state.accepted):
            yield replace(state, accepted=accepted)
            if not accepted.hits and run.budget.out_of_patience(accepted.done, accepted.done):
                return

    def _stage(self, state: RejectionState) -> ImportanceStage:
        return ImportanceStage(
            "rejection",
            state.scaling,
            kernel=self.target.kernel,
            keep_latent=False,
            # A state that was reopened goes on with the columns that it has.
            keep_summaries=self.target.tolerance != 0
            or any(block.summaries.shape[1] for block in state.accepted.blocks),
        )

    def _learning_rule(self, run: Run) -> StoppingRule:
        total = run.budget.simulations
        size = max(int(LEARNING_SHARE * total), min(total, FEWEST_TO_LEARN))
        size = min(size, most_rows(run.problem.abc_metric))
        return StoppingRule(size, bound=math.inf, deadline=run.budget.deadline(LEARNING_SHARE))

    def _with_learned_distance(self, run: Run, state: RejectionState) -> RejectionState:
        accepted, metric = state.accepted, run.problem.abc_metric
        if not accepted.held:
            return replace(state, learning=False)
        particles = accepted.particles
        share = self.draws / run.budget.total(accepted.done)
        parameters = side_by_side(values_of(run.problem, [particles]).values())
        scaling = learn_from_prior(metric, particles.summaries, parameters, share)
        particles = particles.with_distances(metric.distances(particles.summaries, scaling))
        closest = particles.distance.min(initial=math.inf)
        accepted = replace(accepted, blocks=(particles,), held=len(particles), closest=closest)
        return RejectionState(state.spent, scaling, accepted)

    def _rule(self, run: Run, state: RejectionState) -> StoppingRule:
        left = run.budget.simulations - state.spent.simulations
        if self.target.tolerance is not None:
            return StoppingRule(left, self.target.tolerance, hits=self.draws)
        nearest = self.draws * (RESERVE if run.checkpointed else 1)
        if run.budget.only_timed:  # time is not spent on improving an exact match
            return StoppingRule(left, 0.0, hits=self.draws, bound=math.inf, nearest=nearest)
        return StoppingRule(left, bound=math.inf, nearest=nearest)

    def reopened(self, run: Run, state: RejectionState) -> RejectionState | None:
        accepted, tolerance = state.accepted, self.target.tolerance
        if not accepted.held:
            return state
        if tolerance is not None and (state.learning or tolerance > accepted.cutoff):
            return None
        rule, least = self._rule(run, state), accepted.particles.least_tolerance
        kept = accepted.particles[least <= rule.current_bound(accepted) * INCLUSIVE]
        hits = int((least <= rule.tolerance * INCLUSIVE).sum())
        accepted = replace(accepted, blocks=(kept,), held=len(kept), hits=hits)
        if rule.current_bound(accepted) < accepted.cutoff:
            accepted = replace(accepted, ties_dropped=0)
        return replace(state, accepted=accepted)

    def result(self, run: Run, state: RejectionState) -> Result:
        problem, spent = run.problem, state.total_spent
        if state.learning:
            state = self._with_learned_distance(run, state)
        accepted, tolerance = state.accepted, self.target.tolerance
        if not accepted.held:
            raise nothing_accepted(spent.simulations, state.scaling, accepted.closest)
        if tolerance is None:
            wanted = int(run.budget.draws_in_time(self.draws, accepted.done, exact=accepted.hits))
            accepted = StoppingRule(accepted.done, nearest=wanted).pruned(accepted)
            tolerance = float(accepted.particles.least_tolerance.max())
        blocks = accepted.blocks
        if accepted.held > self.draws:
            blocks = (accepted.particles[: self.draws],)

        rate = (accepted.held + accepted.ties_dropped) / accepted.done
        about = about_run(problem, self.name, spent)
        about = about_target(about, problem, self.target, state.scaling, tolerance)
        about = about._replace(acceptance_rate=rate, log_evidence=math.log(rate))
        warning = None
        if accepted.held < self.draws:
            warning = budget_gave(run, spent, f"gave {accepted.held:,} of {self.draws:,} draws")
        sample = WeightedSample(values_of(problem, blocks))
        return Result(sample, about, matches_of(problem, blocks, tolerance), warning)
