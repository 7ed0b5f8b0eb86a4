"""Trains the plain network of a learned summary, by least squares and without PyTorch."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing

import numpy as np

from oddsocks.core.streams import Purpose, generator
from oddsocks.neural import features
from oddsocks.neural.density.perceptron import Perceptron
from oddsocks.neural.density.training import Examples, Plan, holding_out, initial_weights, train
from oddsocks.neural.features import PER_ENTRY
from oddsocks.neural.gaps import with_gaps
from oddsocks.neural.squared_loss import SquaredLoss
from oddsocks.runtime.progress import Progress

WIDTH = 64
BATCH = 256
RATE = 0.01
PRECISION = 10  # of the standardised parameters' errors. It weighs them against the L2 penalty

# The length of training: 40 passes over up to 20,000 simulations, and at least 3 over more.
USUAL_STEPS = 3000
FEWEST_STEPS = 500
FEWEST_PASSES = 3
MOST_PASSES = 40

MOST_COPIES = 4  # of each simulation, with other gaps in each
COPIED_NUMBERS = 10**7  # copies stop at this many outputs
BLOCK = 1000  # simulations whose features are found at once


def train_mlp(
    fixed: Mapping[str, np.ndarray], thetas: np.ndarray, series: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """The layers of a `LearnedSummary` whose scales are `fixed`."""
    rng = generator(seed, Purpose.TRAINING)
    loss = SquaredLoss(thetas.shape[1], PRECISION)
    inputs = series.shape[2] * PER_ENTRY
    perceptron = Perceptron(inputs, loss, width=WIDTH, depth=2, skip=False, smoothness=0)
    examples = _examples(fixed, thetas, series, rng)
    one_pass = len(series) // BATCH
    steps = max(min(MOST_PASSES * one_pass, USUAL_STEPS), FEWEST_PASSES * one_pass, FEWEST_STEPS)

    with closing(Progress(None)) as progress:

        def pace(done: float) -> float:
            progress.update("training", done)
            return done

        start = initial_weights(perceptron, rng)
        weights = train(perceptron, start, examples, Plan(steps, BATCH, RATE), rng, pace=pace)

    first, second, last = perceptron.matrices(weights)
    arrays: dict[str, np.ndarray] = {}
    # A hidden layer's first unit is the constant, which makes column 0 of the next its bias.
    for name, matrix in ("first", first[1:]), ("second", second[1:]), ("last", last):
        arrays |= {f"{name}.weight": matrix[:, 1:].copy(), f"{name}.bias": matrix[:, 0].copy()}
    return arrays


def _examples(
    fixed: Mapping[str, np.ndarray],
    thetas: np.ndarray,
    series: np.ndarray,
    rng: np.random.Generator,
) -> Examples:
    """All the copies of a simulation are held out, or none."""
    copies = max(min(COPIED_NUMBERS // series.size, MOST_COPIES), 1)
    sources = np.tile(np.arange(len(series)), copies)
    inputs = series.shape[2] * PER_ENTRY
    rows = np.empty((len(sources), inputs + thetas.shape[1]), np.float32)
    rows[:, inputs:] = features.of_values(thetas, fixed["parameter_scales"])[sources, :, 0]
    for first in range(0, len(rows), BLOCK):
        block = slice(first, first + BLOCK)
        seen = features.of_series(with_gaps(rng, series[sources[block]]), fixed["scales"])
        rows[block, :inputs] = seen.reshape(-1, inputs)
    return Examples(rows, np.ones(len(rows)), holding_out(len(series))[sources])
