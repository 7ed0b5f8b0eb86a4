"""Rank histograms and coverage curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from oddsocks.plots import FAINT, INK, legend, literal, wrapped
from oddsocks.posterior.posterior import entries

if TYPE_CHECKING:
    from oddsocks.assessment.calibrate import Calibration


def plot_calibration(calibration: Calibration) -> Any:
    variables = [
        (label, name, index)
        for name, ranks in calibration.ranks.items()
        for label, index in entries(name, ranks.shape[1:])
    ]
    figure, axes = wrapped(2 * len(variables), 2 if len(variables) < 5 else 6, 3, 2.1)
    expected = {"color": FAINT, "alpha": 0.3, "lw": 0, "label": "95% range if calibrated"}
    levels, values = np.linspace(0.02, 1, 50), calibration.draws + 1
    for (label, name, index), left, right in zip(variables, axes[::2], axes[1::2], strict=True):
        ranks = calibration.ranks[name][index]
        trials = len(ranks)
        bins = min(values, max(trials // 20, 5), 20)
        edges = np.arange(bins + 1) * values // bins
        # Bins may differ by one rank in width, so each is shown against its own expectation.
        shares = np.diff(edges) / values
        low, high = np.array(stats.binom.interval(0.95, trials, shares)) / (trials * shares)
        left.stairs(high, edges, baseline=low, fill=True, **expected)
        heights = np.histogram(ranks, edges)[0] / (trials * shares)
        left.stairs(heights, edges, baseline=None, color=INK, lw=1.8, label="fit")
        left.set(
            xlabel=f"rank of the true {literal(label)}", ylabel="trials / expected", ylim=(0, None)
        )

        right.fill_between(
            levels, *np.array(stats.binom.interval(0.95, trials, levels)) / trials, **expected
        )
        right.plot(
            levels, [calibration.coverage(name, x)[index] for x in levels], color=INK, lw=1.8
        )
        right.set(xlabel=f"level of the interval for {literal(label)}", ylabel="coverage")
        right.set(xlim=(0, 1), ylim=(0, 1))
    legend(figure, axes[0])
    return figure
