"""What a worker needs to run any block of a fit, and the blocks themselves."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.core.chain import Chain, Count, Jumps, Screen
from oddsocks.core.kernel import Kernel
from oddsocks.core.mixture import Mixture
from oddsocks.core.moves import Move, RandomWalk, UserMove
from oddsocks.core.sweep import Sweep
from oddsocks.core.trial import Field, Trial
from oddsocks.data.forms import Observation
from oddsocks.data.metric import Metric
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.outputs import batch_size
from oddsocks.runtime.workers import Outcome

THETA = int(Field.THETA)


class Gaussians(NamedTuple):
    """A mixture over the `active` latent coordinates. What `shares` leave goes to the prior."""

    active: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # Cholesky factors


class Stage(NamedTuple):
    """The settings that all the blocks of one stage share."""

    kernel: Kernel
    weights: np.ndarray | None  # of the summaries
    proposal: Gaussians | None = None
    keep_latent: bool = True
    keep_summaries: bool = True
    # For chains only:
    epsilon: float = 0.0
    jump_share: float = 0.0
    axes: np.ndarray | None = None
    tuning: bool = False
    screen: tuple[float, float, float] | None = None


class Block(NamedTuple):
    """The result of part of a sweep."""

    rows: np.ndarray
    failed: np.ndarray  # tickets
    closest: float


class Walk(NamedTuple):
    """A chain within one stage."""

    current: np.ndarray  # a full row
    scales: np.ndarray
    counts: np.ndarray  # indexed by `Count`
    rows: tuple[np.ndarray, ...] = ()

    @classmethod
    def begin(cls, current: np.ndarray, scales: np.ndarray) -> Walk:
        return cls(current, scales, np.zeros(Count.COUNTS, np.int64))


def total_counts(walks: Iterable[Walk]) -> np.ndarray:
    """Over all the chains, indexed by `Count`."""
    return np.sum([walk.counts for walk in walks], axis=0)


class Job(NamedTuple):
    """It crosses to each worker once. Without a metric, candidates are scored by likelihood."""

    model: Any
    prior: BoundPrior
    observation: Observation
    metric: Metric | None
    key: int
    listed: np.ndarray | None = None  # a table's rows of parameters, in place of the prior
    proposal: Callable[..., Any] | None = None
    surrogate: Any = None

    @property
    def width(self) -> int:
        return self.prior.space.width if self.listed is None else self.listed.shape[1]

    @property
    def batch(self) -> int:
        return batch_size(self.observation.form) if self.model.batch and self.metric else 1

    @property
    def cycle(self) -> int:
        """Steps of a chain whose independence proposals are drawn together."""
        most = batch_size(self.observation.form) if self.model.batch else 256
        return max(min(256, 4096 // self.prior.space.dimensions, most), 20)

    def thetas(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, THETA : THETA + self.width]

    def latent(self, rows: np.ndarray) -> np.ndarray:
        start = THETA + self.width
        return np.ascontiguousarray(rows[:, start : start + self.prior.space.dimensions])

    def summaries(self, rows: np.ndarray) -> np.ndarray:
        assert self.metric is not None
        return rows[:, -self.metric.form.size :]

    def trial(self, stage: Stage, cancelled: np.ndarray) -> Trial:
        if self.metric is None:
            return Trial(self.model.likelihood(self.prior.columns, self.observation), cancelled)
        metric = copy.copy(self.metric)
        metric.weights = stage.weights
        simulator = self.model.simulator(self.prior.columns, self.observation.form)
        return Trial(simulator, cancelled, metric)

    def sweep(
        self,
        stage: Stage,
        origin: int,
        span: tuple[int, int],
        bound: float,
        closest: float,
        wanted: int,
        cancelled: np.ndarray,
    ) -> Outcome:
        loop = Sweep(
            self.trial(stage, cancelled),
            Mixture(self.prior.space, stage.proposal),
            self.listed,
            self.key,
            stage.kernel,
            self.batch if self.batch > 1 or self.model.batch else 256,
            stage.keep_latent,
            stage.keep_summaries,
        )
        start, stop = origin + span[0], origin + span[1]
        error = _caught(loop.run, origin, start, stop, bound, closest, wanted)
        rows, failed, work = loop.accepted.array(), loop.failed.array()[:, 0], loop.ticket - start
        if error is not None:  # a batch counts whole or not at all
            work = max(0, work - work % self.batch)
            rows, failed = rows[rows[:, Field.TICKET] < start + work], failed[failed < start + work]
        return Outcome(Block(rows, failed, loop.closest), work, error)

    def walk(
        self,
        stage: Stage,
        origin: int,
        walk: Walk,
        limits: tuple[int, int, int, int],
        last_ticket: float,
        cancelled: np.ndarray,
    ) -> Outcome:
        """`limits` are the steps to reach now and in all, the thinning and the budget."""
        current, scales, counts = walk.current.copy(), walk.scales.copy(), walk.counts.copy()
        space = self.prior.space
        move: Move
        count, (_, length, _, budget) = int(stage.jump_share * self.cycle), limits
        if self.proposal is not None:
            move = UserMove(space, self.prior.columns.select(self.prior.free), self.proposal)
            count = 0
        else:
            move = RandomWalk(space, stage.axes, scales, stage.tuning)
        # Simulating ahead could overdraw a budget that binds, and would bypass a screen.
        trial = self.trial(stage, cancelled)
        ahead = trial.batched and budget >= length and stage.screen is None
        jumps = Jumps(
            Mixture(space, stage.proposal), count, self.cycle, self.observation.form.size * ahead
        )
        screen = None
        if stage.screen is not None:
            surrogate = self.surrogate.likelihood(self.prior.columns, self.observation)
            screen = Screen(surrogate, *stage.screen)
        loop = Chain(
            trial,
            move,
            jumps,
            screen,
            self.key,
            stage.kernel,
            stage.epsilon,
            current,
            counts,
            stage.keep_latent,
            stage.keep_summaries,
        )
        error = _caught(loop.run, origin, *limits, last_ticket)
        work = int(counts[Count.STEPS] - walk.counts[Count.STEPS])
        return Outcome(Walk(current, scales, counts, (loop.recorded.array(),)), work, error)


def _caught(function: Callable[..., Any], *arguments: Any) -> BaseException | None:
    """An error travels with the work done before it, and is raised when its turn comes."""
    try:
        function(*arguments)
    except BaseException as error:
        return error
    return None
