"""Rank histograms and coverage curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.plots.layout import FAINT, INK, Figure, Names, Panel, chosen, legend, literal, wrapped

EXPECTED = {"color": FAINT, "alpha": 0.3, "lw": 0, "label": "95% range if calibrated"}
TRIALS_A_BIN = 20
FEWEST_BINS = 5
MOST_BINS = 20
MOST_DOWN = 4  # parameters in one column


class Trials(NamedTuple):
    """How the fits did on one number."""

    label: str
    ranks: np.ndarray  # one a trial
    coverage: np.ndarray  # one a level


def plot_calibration(
    results: Sequence[Trials], levels: np.ndarray, draws: int, names: Names
) -> Figure:
    """Ranks run from 0 to `draws`."""
    results = [results[i] for i in chosen([result.label for result in results], names, 2)]
    across = 2 if len(results) <= MOST_DOWN else 6
    figure, panels = wrapped(2 * len(results), across, width=3, height=2.1)
    for result, left, right in zip(results, panels[::2], panels[1::2], strict=True):
        _draw_ranks(left, result, draws)
        _draw_coverage(right, result, levels)
    legend(figure, panels[0])
    return figure


def _draw_ranks(panel: Panel, result: Trials, draws: int) -> None:
    trials = len(result.ranks)
    possible = draws + 1
    bins = min(possible, max(trials // TRIALS_A_BIN, FEWEST_BINS), MOST_BINS)
    edges = np.arange(bins + 1) * possible // bins
    # Bins may differ by one rank in width, so each is shown against its own expectation.
    shares = np.diff(edges) / possible
    low, high = _chance_range(trials, shares) / shares
    panel.stairs(high, edges, baseline=low, fill=True, **EXPECTED)
    heights = np.histogram(result.ranks, edges)[0] / (trials * shares)
    panel.stairs(heights, edges, baseline=None, color=INK, lw=1.8, label="fit")
    panel.set_xlabel(f"rank of the true {literal(result.label)}")
    panel.set(ylabel="trials / expected", ylim=(0, None))


def _draw_coverage(panel: Panel, result: Trials, levels: np.ndarray) -> None:
    panel.fill_between(levels, *_chance_range(len(result.ranks), levels), **EXPECTED)
    panel.plot(levels, result.coverage, color=INK, lw=1.8)
    panel.set_xlabel(f"level of the interval for {literal(result.label)}")
    panel.set(ylabel="coverage", xlim=(0, 1), ylim=(0, 1))


def _chance_range(trials: int, chances: np.ndarray) -> np.ndarray:
    """The central 95% of the share of trials that succeed, for each chance."""
    from scipy import stats

    return np.array(stats.binom.interval(0.95, trials, chances)) / trials
