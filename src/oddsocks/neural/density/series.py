"""The likelihood of a series or a sample, as a product of one network's density for each entry.

Sharing the network among the entries lets every one of them teach it. So it learns a long series
from far fewer simulations than a network with outputs of its own for each.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from oddsocks.neural.density.encodings import OutputScale, Standard
from oddsocks.neural.density.network import Density, Values
from oddsocks.neural.density.training import Pace, Plan

FEWEST_ENTRIES, MOST_ENTRIES = 6, 500
MOST_CHANNELS = 4
LAGS = 4
COMPONENTS = 4
MOST_EXAMPLES = 300_000  # entries that it is trained on at a time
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
            points = self._scaled(outputs[:, own])
            padded = np.pad(points, ((0, 0), (LAGS, 0)))
            features += [padded[:, seen + lag] for lag in range(LAGS)]
            features.append(_totals(points)[:, seen] / np.maximum(seen, 1))
            features.append(self._scaled(_totals(outputs[:, own]))[:, seen])
            if channel:
                features.append(channels == channel)
        return np.stack([np.broadcast_to(x, outputs.shape) for x in features], axis=2)

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        return self.scale.points(x.reshape(-1, 1)).reshape(x.shape)


def _totals(x: np.ndarray) -> np.ndarray:
    """Entry i is that of the first i columns."""
    return np.pad(x.cumsum(axis=1), ((0, 0), (1, 0)))


@dataclass(frozen=True, eq=False)
class SeriesDensity:
    history: History
    standard: Standard  # of its features
    density: Density

    @classmethod
    def start(
        cls,
        layout: Layout,
        inputs: np.ndarray,
        outputs: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> SeriesDensity:
        chosen = _some(len(outputs), MOST_EXAMPLES // 10 // outputs.shape[1], rng)
        inputs, outputs = inputs[chosen], outputs[chosen]
        weights = np.repeat(weights[chosen], outputs.shape[1])
        history = History(layout, OutputScale.of(outputs.reshape(-1, 1), weights))
        features = history(outputs)
        standard = Standard.of(features.reshape(len(weights), -1), weights)
        rows = _side_by_side(inputs, standard(features))
        values, whole = history.values(outputs), history.scale.whole
        density = Density.start(rows, values, weights, whole, rng, components=COMPONENTS)
        return cls(history, standard, density)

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
        history = replace(self.history, scale=self.history.scale.covering(outputs.reshape(-1, 1)))
        chosen = _some(len(outputs), MOST_EXAMPLES // entries, rng)
        outputs = outputs[chosen]
        rows = _side_by_side(inputs[chosen], self.standard(history(outputs)))
        weights, held_out = (np.repeat(x[chosen], entries) for x in (weights, held_out))
        values = history.values(outputs)
        density = self.density.trained(rows, values, weights, held_out, plan, rng, pace)
        return replace(self, history=history, density=density)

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
                _side_by_side(inputs[rows], features[owners[rows]]),
                values.take(places[owners[rows]].ravel()),
            )
            found[rows] = logs.reshape(-1, entries).sum(axis=1)
        return found


def _some(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(count)[:most]


def _side_by_side(inputs: np.ndarray, features: np.ndarray) -> np.ndarray:
    """A row for each entry: its simulation's inputs, and then its own features."""
    count, entries, width = features.shape
    return np.hstack([np.repeat(inputs, entries, axis=0), features.reshape(count * entries, width)])
