"""Metropolis-Hastings on the model's own likelihood, after a warm-up.

1. Search: draws from the prior give starts for many short chains, the *explorers*.
2. Axes: windows of growing length, each of which tunes a step along every axis and then turns the
   axes to the draws' covariance (Haario et al. 2001, in the windows of Stan).
3. Mixture: rounds that fit an independence proposal to the draws, which its jumps then improve.

With many parameters, the first windows and the last end with a trial of Laplace's approximation. If
the chains can jump by it, it is the proposal, and the warm-up is over. If not, it still gives the
next window its axes. With very many parameters there are no rounds, so a poorer trial passes.

With a proposal of the user's own, a plain burn-in takes the place of 2 and 3.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from oddsocks.adaptation import laplace, warmup
from oddsocks.core.streams import Purpose, generator
from oddsocks.loops.accepted import Accepted, StoppingRule
from oddsocks.loops.budget import Spent
from oddsocks.loops.chains import ChainTarget, Moves, all_draws, total_counts
from oddsocks.loops.importance import ImportanceStage, accept_reject
from oddsocks.loops.particles import Particles, unscored
from oddsocks.loops.proposal import log_prior
from oddsocks.loops.run import Run
from oddsocks.methods.base import Method, NoDraws, Result, Steps
from oddsocks.methods.chain_results import chain_result
from oddsocks.methods.chain_settings import ChainSettings
from oddsocks.methods.chains import Chains, Phase, sample, warm_up, warm_up_is_late
from oddsocks.methods.laplace_trial import Trial, laplace_trial

SEARCH = 200  # draws from the prior
SEARCH_FOR_A_CHAIN = 20
SEARCH_SECONDS_SHARE = 0.1

# Many short chains find more modes than a few long ones, for the same steps in all.
MOST_EXPLORERS = 32
EXPLORED_DIMENSIONS = 96  # explorers x dimensions, at most
FEWEST_EXPLORER_SWEEPS = 150  # a sweep is one step along each axis

FIRST_SCALE = 1.0  # of a step, in the prior's sds
FIRST_SWEEPS = 40
WINDOW_GROWTH = 1.3
FEWEST_WINDOWS = 3
MOST_WINDOWS = 16
TRANSIENT = 0.3  # the share of a window's or round's draws that nothing is fitted to
SETTLED_CHANGE = 2.5  # the most that the last window may have changed a variance, as a factor
# Amounts of log density, which varies more in more dimensions: (a constant, and so much for each).
STILL_CLIMBING = (1, 0.1)  # from one window to the next
STRANDED = (20, 2)  # below the best chain

MANY_DIMENSIONS = 10  # with fewer, rounds cost little, and find a better proposal than Laplace's
LAPLACE_WINDOWS = 3  # the first so many end with a trial

MOST_ROUNDS = 6
ROUND_GROWTH = 1.4
FAST_ROUND_GROWTH = 1.9  # in many dimensions, where a proposal needs far more draws than axes do
ROUND_THIN = 10  # steps, unless a sweep has fewer
ROUND_DRAWS = 40_000  # beyond which a round is thinned more
MOST_ROUND_DIMENSIONS = 100  # a proposal takes d^2 draws to fit, and each costs d^2
FIXED_ROUNDS = 2  # in a warm-up whose length the user gave
FIXED_ROUND_SHARE = 0.2
FEWEST_ROUND_SWEEPS = 4
ROUND_INDEPENDENCE_SHARE = 0.5  # of the steps, so that both kinds of move can be judged
GOOD_ACCEPTANCE = (0.75, 0.6)  # of the independence proposals: in the first round, and later
LEAST_PROGRESS = 0.04  # in that acceptance, for each round after the first, or more are in vain

LARGEST_DISTANCE = 1e300  # finite, so that log-likelihoods can be averaged

BURN_IN = 1000
BURN_IN_SHARE = 0.1  # of the steps, if that is more


@dataclass(frozen=True, eq=False)
class MetropolisState:
    search: Accepted | None  # for starts, until there are chains
    chains: Chains | None = None
    windows_done: int = 0
    rounds_done: int = 0
    log_density: float = -math.inf  # typical of the latest window
    scaling: None = None

    @property
    def total_spent(self) -> Spent:
        if self.chains is not None:
            return self.chains.total_spent
        return Spent() if self.search is None else self.search.added_to(Spent())


@dataclass(frozen=True, eq=False)
class Metropolis(Method[MetropolisState]):
    name = "metropolis"
    state_type = MetropolisState
    settings: ChainSettings

    def fixed_settings(self) -> dict[str, object]:
        return self.settings.by_name()

    def start(self, run: Run) -> MetropolisState:
        if self.settings.starts is None:
            return MetropolisState(Accepted(0))
        return self.started_at(run, Spent(), _scored(run, self.settings.starts))

    def started_at(self, run: Run, spent: Spent, starts: Particles) -> MetropolisState:
        phase = Phase.AXES if run.problem.user_move is None else Phase.BURN_IN
        moves = Moves(warmup.prior_axes(run.problem.space))
        return MetropolisState(
            None, Chains.at(spent, ChainTarget(), moves, starts, FIRST_SCALE, phase)
        )

    def steps(self, run: Run, state: MetropolisState) -> Steps[MetropolisState]:
        if state.search is not None:
            for search in _search(run, state.search, self._explorers(run)):
                yield (state := MetropolisState(search))
            yield (state := self._start_from_search(run, state))

        while (chains := state.chains) and chains.phase != Phase.SAMPLING:
            steps = self._length(state, chains)
            tuning = chains.phase == Phase.AXES
            thin = _thinning(chains, steps)
            for chains in warm_up(run, chains, steps, thin=thin, tuning=tuning):
                yield replace(state, chains=chains)
            if chains.phase == Phase.BURN_IN or warm_up_is_late(run) or not steps:
                state = replace(state, chains=self._begin_sampling(chains))
            elif chains.phase == Phase.AXES:
                state = yield from self._end_window(run, replace(state, chains=chains), thin)
            else:
                state = self._after_round(run, state, chains, _trace(run, chains, thin))
            yield state

        assert chains is not None
        for chains in sample(run, chains, self.draws * chains.thin):
            yield replace(state, chains=chains)

    def result(self, run: Run, state: MetropolisState) -> Result:
        return chain_result(run, self.name, state.chains, self.draws)

    # The schedule

    def _explorers(self, run: Run) -> int:
        """How many chains warm up."""
        chains = self.settings.chains
        if run.problem.user_move is not None:
            return chains
        dimensions = run.problem.space.dimensions
        count = min(MOST_EXPLORERS, EXPLORED_DIMENSIONS // dimensions)
        if self.settings.warmup is not None:
            sweeps = self.settings.warmup * chains // dimensions
            count = min(count, sweeps // FEWEST_EXPLORER_SWEEPS)
        return max(count, chains)

    def _given_steps(self, chains: Chains) -> int | None:
        """The user's warm-up, shared among the explorers."""
        if self.settings.warmup is None:
            return None
        return self.settings.warmup * self.settings.chains // len(chains.states)

    def _window_lengths(self, chains: Chains) -> list[int]:
        """The steps of each. A warm-up of given length ends with one that takes what is left."""
        dimensions = len(chains.moves.axes)
        steps = self._given_steps(chains)
        lengths = [int(FIRST_SWEEPS * WINDOW_GROWTH**n) * dimensions for n in range(MOST_WINDOWS)]
        if steps is None:
            return lengths
        left = steps - FIXED_ROUNDS * int(FIXED_ROUND_SHARE * steps)
        taken: list[int] = []
        for length in lengths[:-1]:
            if left - sum(taken) < 2 * length:
                break
            taken.append(length)
        return [*taken, left - sum(taken)]

    def _length(self, state: MetropolisState, chains: Chains) -> int:
        """The steps of the stage that `chains` are in."""
        steps = self._given_steps(chains)
        if chains.phase == Phase.BURN_IN:
            usual = max(BURN_IN, int(BURN_IN_SHARE * self.draws * self.settings.thin))
            return usual if steps is None else steps
        windows = self._window_lengths(chains)
        if chains.phase == Phase.AXES:
            return windows[state.windows_done]
        if steps is not None:
            return int(FIXED_ROUND_SHARE * steps)
        last_window = windows[state.windows_done - 1]
        many = len(chains.moves.axes) >= MANY_DIMENSIONS
        return int(last_window * (FAST_ROUND_GROWTH if many else ROUND_GROWTH) ** state.rounds_done)

    # The updates

    def _start_from_search(self, run: Run, state: MetropolisState) -> MetropolisState:
        """Half from the best of the draws, and half from the others as they came."""
        if state.search is None or not state.search.hits:
            raise NoDraws(
                f"the log-likelihood was -inf or NaN at all of {state.total_spent.simulations:,} "
                "draws from the prior: check that the model can produce observed, or give a start"
            )
        found = state.search.particles
        count = self._explorers(run)
        best = np.argsort(found.distance, kind="stable")[: math.ceil(count / 2)]
        order = np.concatenate([best, np.delete(np.arange(len(found)), best)])
        return self.started_at(run, state.total_spent, found[np.resize(order, count)])

    def _end_window(
        self, run: Run, before: MetropolisState, thin: int
    ) -> Generator[MetropolisState, None, MetropolisState]:
        """Returns the next state.

        No state holds a trial that is under way. So during one it yields `before`, and a checkpoint
        runs the trial again from there.
        """
        assert before.chains is not None
        trace = _trace(run, before.chains, thin)
        state, latent, settled = self._after_window(before, before.chains, trace)
        chains = state.chains
        assert chains is not None
        last = settled or state.windows_done >= len(self._window_lengths(chains))
        if (trial := self._plan_trial(state, trace, last)) is not None:
            tried = chains
            for tried in laplace_trial(run, chains, trial):  # noqa: B007
                yield before
            if trial.is_passed_by(tried):
                return replace(state, chains=self._begin_sampling(tried.with_tuned_share()))
            # Settled draws give better axes than an approximation that has failed.
            moves = chains.moves if last else Moves(tried.moves.axes)
            chains = replace(tried.next_stage(Phase.AXES), moves=moves)
            state = replace(state, chains=chains)
        return self._next_round(run, state, chains, latent) if last else state

    def _plan_trial(self, state: MetropolisState, trace: Trace, last: bool) -> Trial | None:
        late = _after_transient(trace.latent)
        dimensions = late.shape[2]
        given = math.inf if self.settings.warmup is None else self.settings.warmup
        too_dear = laplace.stencil_size(dimensions) > given * self.settings.chains
        if dimensions < MANY_DIMENSIONS or too_dear:
            return None
        if last:
            return Trial.at_mean(late.mean(axis=(0, 1)), final=dimensions > MOST_ROUND_DIMENSIONS)
        if state.windows_done <= LAPLACE_WINDOWS:
            return Trial.toward_mode(late[trace.log_densities.argmax()].mean(axis=0))
        return None

    def _after_window(
        self, state: MetropolisState, chains: Chains, trace: Trace
    ) -> tuple[MetropolisState, np.ndarray, bool]:
        """With new axes. Also the draws of the chains that go on, and whether they have settled."""
        windows = state.windows_done + 1
        dimensions = len(chains.moves.axes)
        sources = np.arange(len(chains.states))
        if self.settings.starts is None and windows >= FEWEST_WINDOWS:
            sources = _regrouped(trace.log_densities, chains.scales)
        latent = trace.latent[sources]
        late = _after_transient(latent)
        axes = warmup.reshaped_axes(chains.moves.axes, chains.scales[sources], late)
        log_density = float(np.median(trace.log_densities[sources]))
        settled = (
            self.settings.warmup is None
            and windows >= FEWEST_WINDOWS
            and warmup.largest_change(chains.moves.axes, axes) < SETTLED_CHANGE
            and log_density < state.log_density + _amount(STILL_CLIMBING, dimensions)
        )
        chains = chains.next_stage(Phase.AXES, list(sources), np.full(dimensions, warmup.STRIDE))
        chains = replace(chains, moves=Moves(axes))
        state = replace(state, chains=chains, windows_done=windows, log_density=log_density)
        return state, latent, settled

    def _after_round(
        self, run: Run, state: MetropolisState, chains: Chains, trace: Trace
    ) -> MetropolisState:
        counts = total_counts(chains.states)
        chains = chains.with_tuned_share()
        if self.settings.warmup is None:
            acceptance = counts.independence_accepted / max(counts.independence_proposed, 1)
            good = acceptance > GOOD_ACCEPTANCE[min(state.rounds_done, 1)]
            in_vain = acceptance < LEAST_PROGRESS * state.rounds_done
            over = good or in_vain or state.rounds_done + 1 >= MOST_ROUNDS
        else:
            over = state.rounds_done + 1 >= FIXED_ROUNDS
        if over:
            return replace(state, chains=self._begin_sampling(chains))
        return self._next_round(
            run, replace(state, rounds_done=state.rounds_done + 1), chains, trace.latent
        )

    def _next_round(
        self, run: Run, state: MetropolisState, chains: Chains, latent: np.ndarray
    ) -> MetropolisState:
        following = chains.next_stage(Phase.MIXTURE)
        dimensions = latent.shape[2]
        too_short = self._length(state, following) < FEWEST_ROUND_SWEEPS * dimensions
        if too_short or dimensions > MOST_ROUND_DIMENSIONS:
            return replace(state, chains=self._begin_sampling(chains))
        rng = generator(run.problem.seed, Purpose.CLUSTERING, state.rounds_done)
        late = _after_transient(latent)
        proposal = warmup.independence_proposal(run.problem.space, chains.moves.axes, late, rng)
        moves = Moves(chains.moves.axes, proposal, ROUND_INDEPENDENCE_SHARE)
        return replace(state, chains=replace(following, moves=moves))

    def _begin_sampling(self, chains: Chains) -> Chains:
        typical_scales = np.exp(np.log(chains.scales).mean(axis=0))
        chains = chains.next_stage(Phase.SAMPLING, range(self.settings.chains), typical_scales)
        return replace(chains, thin=self.settings.thin)


def _search(run: Run, search: Accepted, explorers: int) -> Iterator[Accepted]:
    """Draws from the prior. If a first few hundred are all impossible, until enough are not."""
    stage = ImportanceStage("starts", None)
    first = StoppingRule(
        SEARCH + SEARCH_FOR_A_CHAIN * explorers,
        math.inf,
        deadline=run.budget.deadline(SEARCH_SECONDS_SHARE),
    )
    for search in accept_reject(run, stage, first, search):
        yield search
    if search.hits and search.done <= first.simulations:
        return
    longer = StoppingRule(run.budget.simulations, math.inf, hits=explorers)
    for search in accept_reject(run, stage, longer, search):
        yield search
        if not search.hits and run.budget.out_of_patience(search.done, search.done):
            return


def _thinning(chains: Chains, steps: int) -> int:
    """The steps between the draws that a stage keeps: a sweep, or fewer where the chains jump."""
    sweep = min(len(chains.moves.axes), max(steps, 1))
    if chains.phase != Phase.MIXTURE:
        return sweep
    return min(sweep, max(ROUND_THIN, steps * len(chains.states) // ROUND_DRAWS))


def _scored(run: Run, thetas: np.ndarray) -> Particles:
    """The user's starts."""
    problem = run.problem
    log_likelihoods = problem.likelihood().run(thetas, problem.key(Purpose.STARTS))
    if (impossible := ~np.isfinite(log_likelihoods)).any():
        point = problem.prior.columns.split(thetas[impossible][:1])
        shown = {name: value[0].tolist() for name, value in point.items()}
        raise ValueError(f"start {shown} cannot produce observed: choose another, or leave it out")
    latent = np.array([problem.bound_prior.locate(theta) for theta in thetas])
    return unscored(thetas, latent, 0, -log_likelihoods)


@dataclass(frozen=True)
class Trace:
    latent: np.ndarray  # (chains, draws, dimensions)
    log_densities: np.ndarray  # of the posterior: each chain's mean over its second half


def _trace(run: Run, chains: Chains, thin: int) -> Trace:
    length = chains.states[0].counts.steps // thin
    draws = all_draws(chains.states, thin, length)
    log_likelihoods = -draws.distance.clip(max=LARGEST_DISTANCE)
    log_densities = log_prior(run.problem.space, draws.latent) + log_likelihoods
    log_densities = log_densities.reshape(-1, length)
    latent = draws.latent.reshape(len(chains.states), length, -1)
    return Trace(latent, log_densities[:, length // 2 :].mean(axis=1))


def _after_transient(latent: np.ndarray) -> np.ndarray:
    return latent[:, int(TRANSIENT * latent.shape[1]) :]


def _amount(terms: tuple[float, float], dimensions: int) -> float:
    constant, for_each = terms
    return constant + for_each * dimensions


def _regrouped(log_densities: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """For each chain, the one to go on from: itself, unless it is stranded far below the others."""
    # Log mass, so that a narrow mode does not look better than a wide one for its height alone.
    masses = log_densities + np.log(scales).sum(axis=1)
    good = np.flatnonzero(masses >= masses.max() - _amount(STRANDED, scales.shape[1]))
    sources = np.resize(good, len(masses))
    sources[good] = good
    return sources
