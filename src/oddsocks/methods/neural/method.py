"""Sequential neural inference: each round simulates nearer the posterior, and trains again."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oddsocks.core.streams import Purpose, generator
from oddsocks.loops.accepted import Accepted, StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.importance import ImportanceStage, accept_reject
from oddsocks.loops.particles import Particles, joined
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run
from oddsocks.methods.base import Method, NoDraws, Result, Steps
from oddsocks.methods.neural.doubts import Doubts, impossible, stuck
from oddsocks.methods.neural.estimate import Estimate
from oddsocks.methods.neural.latent import LatentPrior, fitted_proposal
from oddsocks.methods.neural.learning import Learned, Trainer
from oddsocks.methods.neural.limits import most_simulations
from oddsocks.methods.neural.piles import find_piles, without_piles
from oddsocks.methods.neural.rounds import Round, TrainingDensity
from oddsocks.methods.results import about_run
from oddsocks.neural.density.series import Layout
from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.weights import resample

ROUNDS = 4
# A proposal is fitted to prior x likelihood^(1/2). The networks need the posterior's edges too.
PROPOSAL_POWER = 0.5
PROPOSAL_WIDENING = 1.1
PROPOSAL_DRAWS = 1000
JUDGED_DRAWS = 1000
LARGEST_LAST_ROUND = 1.5  # times the usual one

# Under `seconds`, each round keeps this share for the networks, or so many seconds if that is less.
# The rest is for its simulations.
NETWORKS_SHARE, NETWORKS_SECONDS = 0.14, 15.0
TRAINING_SHARE = 0.6  # of the networks' time. The rest is for the proposals and the draws
TIMED_BUDGET = 200_000  # simulations, at most, when there is only a time


@dataclass(frozen=True, eq=False)
class NeuralState:
    spent: Spent = Spent()  # noqa: RUF009
    rounds: tuple[Round, ...] = ()
    simulations: tuple[Particles, ...] = ()  # of those rounds. One that failed is infinitely far
    learned: Learned | None = None
    # The next round, once it has begun.
    proposal: Proposal = PRIOR
    under_way: Accepted | None = None
    scaling: None = None

    @property
    def total_spent(self) -> Spent:
        return self.spent if self.under_way is None else self.under_way.added_to(self.spent)


@dataclass(frozen=True, eq=False)
class Neural(Method[NeuralState]):
    name = "neural"
    state_type = NeuralState
    prior: LatentPrior
    threads: int  # for the training

    @property
    def spends_a_budget(self) -> bool:
        return True

    def start(self, run: Run) -> NeuralState:
        return NeuralState()

    def steps(self, run: Run, state: NeuralState) -> Steps[NeuralState]:
        while (size := self._round_size(run, state)) > 0:
            if state.under_way is None:
                under_way = Accepted(state.spent.next_index)
                state = replace(state, proposal=self._proposal(run, state), under_way=under_way)
            assert state.under_way is not None
            rule = StoppingRule(size, bound=math.inf, deadline=_deadline(run))
            for under_way in accept_reject(run, self._stage(run, state), rule, state.under_way):
                yield (state := replace(state, under_way=under_way))
            is_late = not _has_time_for_another_round(run)
            state = self._with_round(run, state, is_late)
            yield state
            if is_late:
                return

    def result(self, run: Run, state: NeuralState) -> Result:
        if state.learned is None:
            raise NoDraws("the budget ended before the networks were trained: raise it")
        problem, observed = run.problem, _observed(run)
        estimate = self._estimate(state)
        rng = generator(problem.seed, Purpose.NEURAL_DRAWS, len(state.rounds))
        draws = estimate.sampler(observed, rng).draws(max(self.draws, JUDGED_DRAWS))
        particles = joined(state.simulations)
        outputs = _outputs(run, particles)
        usable = ~np.isnan(outputs[:, 0])
        points = self.prior.points_of(particles)
        judged = draws.take(slice(JUDGED_DRAWS))
        doubts = Doubts.of(state.learned, estimate, observed, judged, points.latent[usable], rng)
        warning = impossible(observed, outputs[usable]) or doubts.warning() or stuck(judged)

        thetas, weights, picks = draws.thetas[: self.draws], None, None
        is_table = problem.prior.size < math.inf
        if is_table and (rows := estimate.among_rows(points, observed)):
            thetas, weights = rows[0].thetas, rows[1]
            picks = resample(weights, self.draws, rng)
        values = problem.prior.columns.split(thetas)
        sample = WeightedSample(values | problem.model.derived(values), weights, picks)
        about = about_run(problem, self.name, state.total_spent)
        about = about._replace(summary=problem.abc_metric.summary_name)
        return Result(sample, about, warning=warning)

    def _budget(self, run: Run) -> int:
        if run.budget.only_timed:
            return min(TIMED_BUDGET, most_simulations(run.problem))
        return run.budget.simulations

    def _round_size(self, run: Run, state: NeuralState) -> int:
        """A table's rows are one round. No round is left with only a few."""
        budget = self._budget(run)
        left, usual = budget - state.spent.simulations, math.ceil(budget / ROUNDS)
        is_table = run.problem.prior.size < math.inf
        return left if is_table or left < LARGEST_LAST_ROUND * usual else usual

    def _stage(self, run: Run, state: NeuralState) -> ImportanceStage:
        label = f"round {len(state.rounds) + 1}, simulating"
        scaling = run.problem.abc_metric.scaling()
        return ImportanceStage(label, scaling, state.proposal, keep_failures=True)

    def _estimate(self, state: NeuralState) -> Estimate:
        assert state.learned is not None
        return Estimate(state.learned.blend, TrainingDensity(self.prior, state.rounds))

    def _proposal(self, run: Run, state: NeuralState) -> Proposal:
        if state.learned is None or run.problem.prior.size < math.inf:
            return self.prior.density
        rng = generator(run.problem.seed, Purpose.CLUSTERING, len(state.rounds))
        sampler = self._estimate(state).sampler(_observed(run), rng, PROPOSAL_POWER)
        draws = sampler.draws(PROPOSAL_DRAWS).latent
        return fitted_proposal(draws, np.ones(len(draws)), rng, PROPOSAL_WIDENING)

    def _with_round(self, run: Run, state: NeuralState, is_late: bool) -> NeuralState:
        """The round under way is over, and the networks have learned from it."""
        problem, accepted, number = run.problem, state.under_way, len(state.rounds)
        assert accepted is not None
        mass = 1.0
        if problem.prior.size == math.inf:
            mass = problem.mass_inside(state.proposal, accepted.done, number)
        rounds = (*state.rounds, Round(state.proposal, mass, accepted.done))
        simulations = (*state.simulations, accepted.particles)
        spent = state.total_spent

        particles = joined(simulations)
        metric = problem.abc_metric
        budget = self._budget(run)
        trainer = Trainer(
            Layout.of(metric.form.series(), metric.present),
            min(budget, ROUNDS * spent.simulations // len(rounds)),
            self.threads,
            TRAINING_SHARE * _networks_seconds(run),
            partial(run.progress.update, f"round {number + 1}, training"),
        )
        learned = trainer.learn(
            state.learned,
            TrainingDensity(self.prior, rounds),
            self.prior.points_of(particles),
            _outputs(run, particles),
            generator(problem.seed, Purpose.TRAINING, number),
            last=is_late or spent.simulations >= budget,
        )
        return NeuralState(spent, rounds, simulations, learned)


def _networks_seconds(run: Run) -> float:
    seconds = run.budget.seconds
    return min(NETWORKS_SHARE * seconds, NETWORKS_SECONDS) if seconds < math.inf else math.inf


def _deadline(run: Run) -> float:
    """For the simulations of a round that begins now."""
    if run.budget.seconds == math.inf:
        return math.inf
    return run.budget.deadline(1 / ROUNDS) - _networks_seconds(run)


def _has_time_for_another_round(run: Run) -> bool:
    """After this one's networks."""
    seconds = run.budget.seconds
    needed = _networks_seconds(run) + seconds / ROUNDS
    return seconds == math.inf or run.budget.elapsed + needed < seconds


def _observed(run: Run) -> np.ndarray:
    metric = run.problem.abc_metric
    return metric.observed[metric.present]


def _outputs(run: Run, particles: Particles) -> np.ndarray:
    """Without the gaps. Failures are NaN, and so are piles unless the observation is one."""
    outputs = particles.summaries[:, run.problem.abc_metric.present]
    outputs[particles.distance == math.inf] = np.nan
    piles = find_piles(outputs)
    is_observed = (piles == _observed(run)).all(axis=1)
    return outputs if is_observed.any() else without_piles(outputs, piles)
