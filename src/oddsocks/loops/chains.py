"""A stage of the Metropolis-Hastings loop, with each chain advanced a block at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from oddsocks.core.chain import ChainLoop, Screen
from oddsocks.core.independence import IndependenceProposals
from oddsocks.core.kernel import Kernel
from oddsocks.core.model import Watch
from oddsocks.core.moves import AdaptiveAxes, Move, RandomWalk, UserMove
from oddsocks.core.streams import Purpose
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.budget import Failures, Spent
from oddsocks.loops.particles import Particles, appended, joined
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import PRIOR, Proposal
from oddsocks.loops.run import Run, caught
from oddsocks.loops.witnesses import MOST_WITNESSES, add_witnesses, lone_witnesses, takes_witnesses
from oddsocks.runtime.blocks import as_completed
from oddsocks.runtime.remote import Block, Outcome

MOST_STEPS = 10**9  # of a chain in one stage, which is given as many indices
# A cycle's independence proposals are drawn together: as many as stay in the cache.
LONGEST_CYCLE = 256
SHORTEST_CYCLE = 20
CYCLE_NUMBERS = 4096


@dataclass(frozen=True)
class Counts:
    steps: int = 0
    simulations: int = 0
    accepted: int = 0
    independence_proposed: int = 0
    independence_accepted: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.steps + other.steps,
            self.simulations + other.simulations,
            self.accepted + other.accepted,
            self.independence_proposed + other.independence_proposed,
            self.independence_accepted + other.independence_accepted,
        )


@dataclass(frozen=True, eq=False)
class ChainState:
    """One chain within one stage."""

    origin: int  # the index of its first step
    current: Particles  # one, with its latent point and summaries
    scales: np.ndarray  # of its steps along each axis
    counts: Counts = Counts()
    recorded: tuple[Particles, ...] = ()  # the kept draws that differ from the one before
    failures: Failures = field(default_factory=Failures)

    def with_recorded(self, recorded: tuple[Particles, ...]) -> ChainState:
        return ChainState(
            self.origin, self.current, self.scales, self.counts, recorded, self.failures
        )


@dataclass(frozen=True)
class ScreenShape:
    """See `Screen` in the core."""

    knee: float
    slope: float
    floor: float


@dataclass(frozen=True, eq=False)
class Moves:
    """How the chains propose. A user's own proposal replaces all but the screen."""

    axes: np.ndarray  # of the random walk, one a row
    proposal: Proposal = PRIOR
    independence_share: float = 0.0  # of the steps, which draw from `proposal`
    screen: ScreenShape | None = None


@dataclass(frozen=True, eq=False)
class ChainTarget:
    kernel: Kernel = Kernel.LIKELIHOOD
    scaling: Scaling | None = None
    tolerance: float = 0.0


@dataclass(frozen=True, eq=False)
class ChainStage:
    """The settings that all the blocks of one stage share."""

    label: str
    target: ChainTarget
    moves: Moves
    steps: int
    thin: int = 1
    simulations: int = MOST_STEPS  # that each chain may spend
    tuning: bool = False  # of the step sizes, one axis at a time
    keep_latent: bool = False
    keep_summaries: bool = False

    def is_over(self, chain: ChainState) -> bool:
        return chain.counts.steps >= self.steps or chain.counts.simulations >= self.simulations


def begin(spent: Spent, starts: Particles, scales: Sequence[np.ndarray]) -> tuple[ChainState, ...]:
    """A chain at each start, with indices that no earlier stage has used."""
    return tuple(
        ChainState(spent.next_index + i * MOST_STEPS, starts[i : i + 1], scales[i])
        for i in range(len(starts))
    )


def total_counts(chains: Sequence[ChainState]) -> Counts:
    return sum((chain.counts for chain in chains), Counts())


def account(spent: Spent, chains: Sequence[ChainState]) -> Spent:
    """`spent`, and what these chains have spent since."""
    return spent.plus(
        sum(chain.counts.simulations for chain in chains),
        sum((chain.failures for chain in chains), Failures()),
        max((chain.origin + MOST_STEPS for chain in chains), default=0),
    )


def first_draws(particles: Particles, origin: int | np.ndarray, thin: int) -> np.ndarray:
    """For each recorded particle, the first kept draw at which its chain stood there."""
    draws = (particles.index - origin).astype(np.int64)
    if thin > 1:
        draws //= thin
    return draws.clip(min=0, out=draws)  # its start is from an earlier stage


def all_draws(chains: Sequence[ChainState], thin: int, length: int) -> Particles:
    """The first `length` kept draws of each chain in turn, with their repeats."""
    recorded = joined([block for chain in chains for block in chain.recorded])
    sizes = [sum(map(len, chain.recorded)) for chain in chains]
    origins = np.repeat([chain.origin for chain in chains], sizes)
    firsts = first_draws(recorded, origins, thin).clip(max=length)
    firsts += np.repeat(range(len(chains)), sizes) * length
    return recorded[np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(chains) * length))]


def advance(
    run: Run, stage: ChainStage, chains: tuple[ChainState, ...]
) -> Iterator[tuple[ChainState, ...]]:
    """Runs each chain until its stage is over, and yields them whenever there may be news."""
    waiting = deque(i for i, chain in enumerate(chains) if not stage.is_over(chain))
    steps = sum(chain.counts.steps for chain in chains)
    moves = sum(chain.counts.accepted for chain in chains)

    def steps_left() -> int:
        return stage.steps * len(chains) - steps

    def next_block() -> Block | None:
        if not waiting:
            return None
        number = waiting.popleft()
        chain = chains[number]
        stop = chain.counts.steps + run.workers.block_size(2 * steps_left())
        if run.problem.batch > 1:  # a cycle's batch must not be simulated twice
            stop += -stop % _cycle(run.problem)
        stop = min(stop, stage.steps)
        last = chain.recorded[-1].index[-1] if chain.recorded else math.nan
        arguments = stage, chain.with_recorded(()), stop, last
        return Block(number, stop - chain.counts.steps, _run_block, arguments)

    with closing(as_completed(run.workers, next_block, steps_left)) as completions:
        for finished in completions:
            if finished is None:
                yield chains
                continue
            block, outcome = finished
            before, (chain, recorded) = chains[block.label], outcome.value
            blocks = appended(before.recorded, recorded) if len(recorded) else before.recorded
            chain = chain.with_recorded(blocks)
            chains = (*chains[: block.label], chain, *chains[block.label + 1 :])
            steps += outcome.work
            moves += chain.counts.accepted - before.counts.accepted
            if chain.counts.accepted > before.counts.accepted:
                _note_witnesses(run, stage, chain, recorded)
            _report(run, stage, steps / (stage.steps * len(chains)), moves / max(steps, 1))
            yield chains
            if outcome.error is not None:
                raise outcome.error
            if not stage.is_over(chain):
                waiting.append(block.label)


def _note_witnesses(run: Run, stage: ChainStage, chain: ChainState, recorded: Particles) -> None:
    problem = run.problem
    if run.witnesses is None or not takes_witnesses(problem):
        return
    if problem.batch > 1 and problem.user_move is None:  # a point may have come in a batch
        return
    if stage.keep_latent and len(run.witnesses) == MOST_WITNESSES:  # sampling would replace these
        return
    points = recorded if len(recorded) else chain.current
    points = points[points.index >= chain.origin]  # its start is from an earlier stage
    add_witnesses(run.witnesses, lone_witnesses(points, stage.target.scaling))


def _report(run: Run, stage: ChainStage, fraction: float, acceptance: float) -> None:
    tolerance = math.inf if stage.target.scaling is None else stage.target.tolerance
    timed = run.budget.elapsed / run.budget.seconds
    run.progress.update(stage.label, max(fraction, timed), acceptance, tolerance)


def _cycle(problem: Problem) -> int:
    longest = min(LONGEST_CYCLE, CYCLE_NUMBERS // problem.space.dimensions)
    if problem.batch > 1:
        longest = min(longest, problem.batch)
    return max(longest, SHORTEST_CYCLE)


def _run_block(
    problem: Problem, watch: Watch, stage: ChainStage, chain: ChainState, stop: int, last: float
) -> Outcome:
    """Its value is the chain's new state, and what it recorded on the way."""
    current = chain.current[np.zeros(1, int)]  # a copy, for the loop to change
    scales = chain.scales.copy()
    scorer = problem.scorer(stage.target.scaling)
    cycle = _cycle(problem)
    independence = IndependenceProposals(
        stage.moves.proposal.compile(problem.space),
        count=int(stage.moves.independence_share * cycle) if problem.user_move is None else 0,
        cycle=cycle,
        # Simulating ahead could overdraw a budget that binds, and would bypass a screen.
        ahead=scorer.batched and stage.simulations >= stage.steps and stage.moves.screen is None,
        summaries=scorer.size,
        key=problem.key(Purpose.INDEPENDENCE),
        batch_key=problem.key(Purpose.INDEPENDENCE_BATCH),
    )
    loop = ChainLoop(
        scorer,
        _move(problem, stage, scales),
        independence,
        _screen(problem, stage.moves.screen),
        watch,
        kernel=stage.target.kernel,
        tolerance=stage.target.tolerance,
        current=current.rows[0],
        counts=vars(chain.counts),
        simulation_key=problem.key(Purpose.FIT),
        acceptance_key=problem.key(Purpose.ACCEPTANCE),
        screen_key=problem.key(Purpose.SCREENING),
        walk_key=problem.key(Purpose.RANDOM_WALK),
        keep_latent=stage.keep_latent,
        keep_summaries=stage.keep_summaries,
    )
    error = caught(loop.run, chain.origin, stop, stage.steps, stage.thin, stage.simulations, last)
    counts, failed = Counts(**loop.counts), loop.failed.take()
    failures = chain.failures + Failures(len(failed), failed[:, 1:])
    dimensions = current.dimensions if stage.keep_latent else 0
    recorded = Particles(loop.recorded.take(), current.width, dimensions)
    after = ChainState(chain.origin, current, scales, counts, (), failures)
    return Outcome((after, recorded), counts.steps - chain.counts.steps, error)


def _move(problem: Problem, stage: ChainStage, scales: np.ndarray) -> Move:
    prior = problem.bound_prior
    if problem.user_move is not None:
        return UserMove(prior.space, prior.columns.select(prior.free), problem.user_move)
    kind = AdaptiveAxes if stage.tuning else RandomWalk
    return kind(prior.space, stage.moves.axes, scales)


def _screen(problem: Problem, shape: ScreenShape | None) -> Screen | None:
    if shape is None or problem.surrogate is None:
        return None
    likelihood = problem.surrogate.likelihood(problem.prior.columns, problem.observation)
    return Screen(likelihood, shape.knee, shape.slope, shape.floor)
