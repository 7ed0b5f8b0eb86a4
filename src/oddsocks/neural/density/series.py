"""The likelihood of a series or a sample, as a product of one network's density for each entry.

Sharing the network among the entries lets every one of them teach it. So it learns a long series
from far fewer simulations than a network with outputs of its own for each.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from oddsocks.neural.density.encodings import OutputScale, Standard
from oddsocks.neural.density.network import Density, Values
from oddsocks.neural.density.training import Pace, Plan

FEWEST_ENTRIES, MOST_ENTRIES = 6, 500
MOST_CHANNELS = 4
LAGS = 4
COMPONENTS = 4
BATCH_FACTOR = 4  # an entry is cheap, and its error is repeated all along the series
MOST_EXAMPLES = 600_000  # entries that it is trained on at a time
STARTING_EXAMPLES = 30_000
ENTRIES_AT_ONCE = 2**13  # so that the temporaries stay in the cache


@dataclass(frozen=True, eq=False)
class Layout:
    """The step and the channel of each output."""

    steps: np.ndarray
    channels: np.ndarray

    @classmethod
    def of(cls, series: list[np.ndarray], present: np.ndarray) -> Layout:
        """From each channel's places among all the outputs, for those that are `present`."""
        steps, channels = np.zeros((2, len(present)), np.intp)
        for channel, places in enumerate(series):
            steps[places], channels[places] = np.arange(len(places)), channel
        return cls(steps[present], np.unique(channels[present], return_inverse=True)[1])

    @property
    def is_series(self) -> bool:
        entries = len(self.steps)
        return FEWEST_ENTRIES <= entries <= MOST_ENTRIES and self.channels.max() < MOST_CHANNELS


@dataclass(frozen=True, eq=False)
class History:
    """What the network is told of the entries before each one."""

    layout: Layout
    scale: OutputScale  # of one column, for every entry

    def values(self, outputs: np.ndarray) -> Values:
        return self.scale.values(outputs.reshape(-1, 1))

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        """(simulations, entries, features)

        For each channel they are the last few values, the mean so far and the running total.
        """
        steps, channels = self.layout.steps, self.layout.channels
        order = steps * MOST_CHANNELS + channels
        features = [steps / (steps.max() + 1), 1 / (1 + steps)]
        for channel in range(channels.max() + 1):
            own = np.flatnonzero(channels == channel)
            seen = np.searchsorted(order[own], order)  # of this channel, before each entry
            points = self.scaled(outputs[:, own])
            padded = np.pad(points, ((0, 0), (LAGS, 0)))
            features += [padded[:, seen + lag] for lag in range(LAGS)]
            features.append(_totals(points)[:, seen] / np.maximum(seen, 1))
            features.append(self.scaled(_totals(outputs[:, own]))[:, seen])
            if channel:
                features.append(channels == channel)
        return np.stack([np.broadcast_to(x, outputs.shape) for x in features], axis=2)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        return self.scale.points(x.reshape(-1, 1)).reshape(x.shape)


def _totals(x: np.ndarray) -> np.ndarray:
    """Entry i is that of the first i columns."""
    return np.pad(x.cumsum(axis=1), ((0, 0), (1, 0)))


@dataclass(frozen=True, eq=False)
class SeriesDensity:
    """Of the steps among its inputs, an entry reads only those that matter most to it.

    So whether a change point has passed is one input, which means the same for every entry.
    """

    history: History
    standard: Standard  # of its features
    wiring: np.ndarray  # for each entry, the inputs that it reads
    density: Density

    @classmethod
    def start(
        cls,
        layout: Layout,
        inputs: np.ndarray,
        step_counts: list[int],
        outputs: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> SeriesDensity:
        chosen = _some(len(outputs), STARTING_EXAMPLES // outputs.shape[1], rng)
        inputs, outputs = inputs[chosen], outputs[chosen]
        each = np.repeat(weights[chosen], outputs.shape[1])
        history = History(layout, OutputScale.of(outputs.reshape(-1, 1), each))
        features = history(outputs)
        standard = Standard.of(features.reshape(len(each), -1), each)
        wiring = _wiring(inputs, step_counts, history.scaled(outputs), weights[chosen])
        rows = _rows(inputs[:, wiring], standard(features))
        values, whole = history.values(outputs), history.scale.whole
        density = Density.start(rows, values, each, whole, rng, components=COMPONENTS)
        return cls(history, standard, wiring, density)

    def rewired(
        self, inputs: np.ndarray, step_counts: list[int], outputs: np.ndarray, weights: np.ndarray
    ) -> SeriesDensity:
        """For simulations that have grown in number and in range."""
        history = replace(self.history, scale=self.history.scale.covering(outputs.reshape(-1, 1)))
        wiring = _wiring(inputs, step_counts, history.scaled(outputs), weights)
        return replace(self, history=history, wiring=wiring)

    def trained(
        self,
        inputs: np.ndarray,
        outputs: np.ndarray,
        weights: np.ndarray,
        held_out: np.ndarray,
        plan: Plan,
        rng: np.random.Generator,
        pace: Pace,
    ) -> SeriesDensity:
        entries = outputs.shape[1]
        chosen = _some(len(outputs), MOST_EXAMPLES // entries, rng)
        outputs = outputs[chosen]
        rows = _rows(inputs[chosen][:, self.wiring], self.standard(self.history(outputs)))
        weights, held_out = (np.repeat(x[chosen], entries) for x in (weights, held_out))
        values = self.history.values(outputs)
        plan = plan._replace(batch=BATCH_FACTOR * plan.batch)
        density = self.density.trained(rows, values, weights, held_out, plan, rng, pace)
        return replace(self, density=density)

    def log_density(
        self, inputs: np.ndarray, outputs: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        """Of row `owners[i]` of the outputs, given row i of the inputs."""
        entries = outputs.shape[1]
        features, values = self.standard(self.history(outputs)), self.history.values(outputs)
        places = np.arange(outputs.size).reshape(outputs.shape)
        found = np.empty(len(inputs))
        step = max(ENTRIES_AT_ONCE // entries, 1)
        for start in range(0, len(inputs), step):
            rows = slice(start, start + step)
            logs = self.density.log_density(
                _rows(inputs[rows][:, self.wiring], features[owners[rows]]),
                values.take(places[owners[rows]].ravel()),
            )
            found[rows] = logs.reshape(-1, entries).sum(axis=1)
        return found


def _wiring(
    inputs: np.ndarray, step_counts: list[int], scaled: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The smooth inputs, which come first, and then one step of each whole-number parameter.

    That is the step that explains most of what a line in the smooth inputs leaves of the entry.
    """
    smooth = inputs.shape[1] - sum(step_counts)
    wiring = [np.full(scaled.shape[1], column) for column in range(smooth)]
    if step_counts:
        roots = np.sqrt(weights)[:, None]
        basis, _ = np.linalg.qr(roots * np.c_[np.ones(len(inputs)), inputs[:, :smooth]])
        steps = roots * inputs[:, smooth:]
        steps -= basis @ (basis.T @ steps)
        gains = (steps.T @ (roots * scaled)) ** 2 / ((steps**2).sum(axis=0)[:, None] + 1e-9)
        for first, end in pairwise(np.cumsum([0, *step_counts])):
            wiring.append(smooth + first + gains[first:end].argmax(axis=0))
    return np.column_stack(wiring)


def _some(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(count)[:most]


def _rows(inputs: np.ndarray, features: np.ndarray) -> np.ndarray:
    """One for each entry of each simulation."""
    return np.concatenate([inputs, features], axis=2).reshape(
        -1, inputs.shape[2] + features.shape[2]
    )
