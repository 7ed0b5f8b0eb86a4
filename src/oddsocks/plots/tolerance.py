"""How the tolerance fell as simulations were spent."""

from __future__ import annotations

import numpy as np

from oddsocks.plots.layout import FAINT, INK, Figure, grid

LOG_SPAN = 20  # a ratio of tolerances that needs a log axis


def plot_tolerance(spent: np.ndarray, tolerances: np.ndarray, label: str) -> Figure:
    """`spent` counts the simulations up to the end of each stage."""
    figure, panels = grid(1, 1, width=5, height=3)
    panel = panels[0, 0]
    panel.plot(
        spent, tolerances, "o-", color=FAINT, mfc="white", label="pilot stages", clip_on=False
    )
    panel.plot(spent[-1], tolerances[-1], "o", color=INK, label="final stage", clip_on=False)
    if 0 < LOG_SPAN * tolerances.min() < tolerances.max():
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=0)
    panel.set(xlabel="simulations so far", ylabel=label, xlim=(0, None))
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=5)
    panel.legend(frameon=False)
    return figure
