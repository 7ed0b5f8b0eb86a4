"""Each chain's draws, in order."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from oddsocks.plots.layout import Figure, legend, literal, wrapped

MOST_CHAINS = 10
MOST_POINTS = 1000  # a chain
PANELS_DOWN = 9  # so many start another column


def plot_trace(traces: Mapping[str, np.ndarray]) -> Figure:
    """`traces` has (chains, draws) for each label."""
    across = 1 + len(traces) // PANELS_DOWN
    figure, panels = wrapped(len(traces), across, width=7 / across**0.5, height=1.4, sharex=True)
    for panel, (label, chains) in zip(panels, traces.items(), strict=True):
        length = chains.shape[1]
        shown = np.arange(0, length, math.ceil(length / MOST_POINTS))
        for number, chain in enumerate(chains[:MOST_CHAINS]):
            panel.plot(shown, chain[shown], lw=0.6, alpha=0.7, label=f"chain {number}")
        panel.set(ylabel=literal(label), xlim=(0, max(length - 1, 1)))
    panels[-1].set_xlabel("draw")
    legend(figure, panels[0])
    return figure
