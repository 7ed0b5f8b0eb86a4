"""Random gaps in training data, so that a network learns to use only what it sees."""

from __future__ import annotations

import numpy as np

# The share of rows that get each kind of gap. Together they touch about a third.
SCATTERED_STEPS = 0.15
STRETCH = 0.2
SCATTERED_ENTRIES = 0.1
WHOLE_CHANNELS = 0.1

IN_ALL_CHANNELS = 0.5  # the chance that a hidden step is so in every channel
IN_THIS_CHANNEL = 0.5  # and otherwise, that it is so in a given one
CHANNEL_HIDDEN = 0.3  # the chance for each, in a row that loses whole channels
MOST_HIDDEN = 0.9  # of a row, by one kind of gap


def with_gaps(rng: np.random.Generator, series: np.ndarray) -> np.ndarray:
    """The gaps never depend on the values, so the best prediction is the true conditional one."""
    rows, steps, channels = series.shape

    def some_rows(chance: float) -> np.ndarray:
        return rng.random((rows, 1, 1)) < chance

    def some_channels(chance: float) -> np.ndarray:
        return rng.random((rows, 1, channels)) < chance

    start, length, rate = rng.random((3, rows, 1, 1))
    length = MOST_HIDDEN * length
    rate = MOST_HIDDEN * rate**2
    # A stretch of gaps is as often at the start, or at the end, as in between.
    start = (3 * start - 1).clip(0, 1) * (1 - length)
    time = (np.arange(steps)[:, None] + 0.5) / steps
    scattered = rng.random((rows, steps, 1)) < rate
    stretch = (start < time) & (time < start + length)

    gaps = (some_rows(SCATTERED_STEPS) & scattered) | (some_rows(STRETCH) & stretch)
    if channels > 1:
        gaps = gaps & (some_rows(IN_ALL_CHANNELS) | some_channels(IN_THIS_CHANNEL))
        gaps |= some_rows(SCATTERED_ENTRIES) & (rng.random(series.shape) < rate)
        gaps |= some_rows(WHOLE_CHANNELS) & some_channels(CHANNEL_HIDDEN)
    return np.where(gaps, np.nan, series)
