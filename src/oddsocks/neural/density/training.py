"""Trains a perceptron on weighted examples, and keeps the weights that do best on held-out ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from oddsocks.neural.dense import aligned
from oddsocks.neural.density.adam import Adam
from oddsocks.neural.density.perceptron import Perceptron
from oddsocks.posterior.weights import effective_size, resample

HELD_OUT_EVERY = 10
JUDGED_BATCHES = 6  # of held-out examples, at most
JUDGEMENTS = 20
PATIENCE = 8  # judgements without a better one
FIRST_GAIN = 1.5  # the variance of a hidden weight, times the inputs of its unit
WARM_UP_STEPS = 30
DECAYING_SHARE = 0.8  # of the steps, over which the rate falls to 0
OUTLIER = 30  # in loss above the median, beyond which a held-out example counts no worse

# Precisions of Gaussian priors on the weights. They matter most where examples are few.
HIDDEN_PENALTY = 40
BIAS_PENALTY = 4
OUTPUT_PENALTY = 400
DIFFERENCE_PENALTY = 300  # between the output weights of a mixture's components
PENALTY_STEPS = 200  # over which they are brought in


# Is told the share of the steps that is done. It returns the share to count as done, which is more
# if time is running out.
Pace = Callable[[float], float]


class Examples(NamedTuple):
    rows: np.ndarray  # each one's inputs and then its targets, in single precision
    weights: np.ndarray
    held_out: np.ndarray


class Plan(NamedTuple):
    steps: int
    batch: int
    rate: float


def holding_out(count: int) -> np.ndarray:
    """By position, so that an example stays held out when more are added."""
    return np.arange(count) % HELD_OUT_EVERY == 0


def initial_weights(perceptron: Perceptron, rng: np.random.Generator) -> np.ndarray:
    """The last layer is 0, so its biases alone give the first answer."""
    weights = aligned(perceptron.size)
    for matrix in perceptron.matrices(weights)[:-1]:
        matrix[1:] = rng.normal(0, np.sqrt(FIRST_GAIN / matrix.shape[1]), matrix[1:].shape)
    return weights


def train(
    perceptron: Perceptron,
    start: np.ndarray,
    examples: Examples,
    plan: Plan,
    rng: np.random.Generator,
    components: int = 1,
    pace: Pace = lambda done: done,
) -> np.ndarray:
    """New weights, or `start` if none did better. The outputs are `components` equal parts."""
    chances = np.where(examples.held_out, 0, examples.weights)
    penalty = Penalty(perceptron, components, effective_size(chances))
    judge = Judge(perceptron, examples, JUDGED_BATCHES * plan.batch, start, rng)
    weights, gradient = aligned(perceptron.size), aligned(perceptron.size)
    weights[:] = start
    adam = Adam(weights)
    judged = 0
    for step, batch in enumerate(_batches(chances, plan.batch, rng), start=1):
        done = min(pace(step / plan.steps), 1)
        rate = plan.rate * min(step / WARM_UP_STEPS, (1 - done) / DECAYING_SHARE, 1)
        perceptron.gradient(weights, examples.rows, batch, gradient)
        pull = penalty.gradient(weights, strength=min(step / PENALTY_STEPS, 1))
        adam.step(gradient, 1 / plan.batch, pull, rate)
        if int(done * JUDGEMENTS) > judged:
            judged = int(done * JUDGEMENTS)
            judge.consider(adam.averaged)
            if done == 1 or judge.waited >= PATIENCE:
                break
    return judge.best


def _batches(chances: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Without end. Each pass takes the examples in proportion to their chances."""
    count = max(int(effective_size(chances)) // size, 1)
    while True:
        yield from resample(chances / chances.sum(), count * size, rng).reshape(count, size)


class Penalty:
    """The gradient of an L2 penalty, for each effective example."""

    def __init__(self, perceptron: Perceptron, components: int, effective: float) -> None:
        self.components = components
        self.matrices = perceptron.matrices
        self.own, self.pull = aligned(perceptron.size), aligned(perceptron.size)
        *hidden, last = self.matrices(self.own)
        for matrix in hidden:
            matrix[:] = HIDDEN_PENALTY
            matrix[:, 0] = BIAS_PENALTY
        last[:, 1:] = HIDDEN_PENALTY  # as the skipped inputs keep
        last[:, 1 : len(hidden[-1])] = OUTPUT_PENALTY
        # The components' mean is penalised once for them all, and their differences much more.
        on_mean = last[0] / components
        if components > 1:
            last[:, 1:] += DIFFERENCE_PENALTY
        self.refund = (last[0] - on_mean) / np.float32(effective)
        self.own /= effective
        self.last_pull = self._by_component(self.pull)

    def _by_component(self, weights: np.ndarray) -> np.ndarray:
        last = self.matrices(weights)[-1]
        return last.reshape(self.components, -1, last.shape[1])

    def gradient(self, weights: np.ndarray, strength: float) -> np.ndarray:
        np.multiply(self.own, weights, out=self.pull)
        if self.components > 1:
            self.last_pull -= self._by_component(weights).sum(axis=0) * (
                self.refund / self.components
            )
        if strength < 1:
            self.pull *= strength
        return self.pull


class Judge:
    """Keeps the `best` weights that it has seen."""

    def __init__(
        self,
        perceptron: Perceptron,
        examples: Examples,
        most: int,
        start: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        shares = np.where(examples.held_out, examples.weights, 0)
        if np.count_nonzero(shares) > most:
            shares = np.bincount(resample(shares / shares.sum(), most, rng))
        places = np.flatnonzero(shares)
        self.perceptron = perceptron
        self.rows, self.shares = examples.rows[places], shares[places]
        losses = perceptron.evaluate(start, self.rows)
        self.ceiling = np.nanmedian(losses) + OUTLIER + self.rows.shape[1]
        self.best, self.least = start, self._total(losses)
        # Training first upsets a good start, so patience is measured by its own record.
        self.record, self.waited = np.inf, 0

    def _total(self, losses: np.ndarray) -> float:
        return float(np.sum(self.shares * np.fmin(losses, self.ceiling)))

    def consider(self, weights: np.ndarray) -> None:
        loss = self._total(self.perceptron.evaluate(weights, self.rows))
        self.waited = 0 if loss < self.record else self.waited + 1
        self.record = min(self.record, loss)
        if loss < self.least:
            self.best, self.least = weights.copy(), loss
