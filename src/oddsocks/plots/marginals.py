"""Marginal histograms against the prior, with a scatter plot for each pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.plots.layout import INK, LIGHT, Figure, Panel, grid, legend, literal, wrapped

MOST_PAIRED = 6  # parameters
MOST_POINTS = 3000  # in a scatter plot
JITTER = 0.35  # whole numbers are spread over their cell, or they would hide each other

BULK = (0.001, 0.999)  # the quantiles that a histogram spans
MOST_QUARTILE_RANGES = 8  # beyond the quartiles, so that a heavy tail cannot squeeze the rest
FEWEST_BINS = 12
MOST_BINS = 40
MOST_BARS = 50
# A log axis suits draws that span this ratio, with a median so many times below the top.
LOG_SPAN = 300
LOG_SKEW = 30


class Marginal(NamedTuple):
    """One number of a posterior."""

    label: str
    draws: np.ndarray  # equally weighted, and in the same order for every marginal
    values: np.ndarray  # for the histogram
    weights: np.ndarray | None
    prior: np.ndarray | None  # draws from it


class Bins(NamedTuple):
    edges: np.ndarray
    logarithmic: bool = False
    whole: bool = False

    @classmethod
    def over(cls, draws: np.ndarray) -> Bins:
        """Over the bulk of the draws: on whole numbers, or in the log if they span decades."""
        low, high = np.quantile(draws, BULK, method="inverted_cdf")
        if draws.dtype.kind == "i":
            step = max(1, round((high - low + 1) / MOST_BARS))
            return cls(np.arange(low, high + step + 1, step) - 0.5, whole=True)
        # The cube-root rule, on distinct values. This many are enough to reach MOST_BINS.
        distinct = len(np.unique(draws[:20_000]))
        count = int(np.clip(1.5 * distinct ** (1 / 3), FEWEST_BINS, MOST_BINS))
        if low > 0 and high / low > LOG_SPAN and np.median(draws) < high / LOG_SKEW:
            return cls(np.geomspace(low, high, count + 1), logarithmic=True)
        lower, upper = np.quantile(draws, [0.25, 0.75])
        if upper > lower:
            low = max(low, lower - MOST_QUARTILE_RANGES * (upper - lower))
            high = min(high, upper + MOST_QUARTILE_RANGES * (upper - lower))
        return cls(np.histogram_bin_edges([low, high], count))

    def shares(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        totals = np.histogram(values, self.edges, weights=weights)[0]
        return totals / len(values) if weights is None else totals


def plot_marginals(marginals: Sequence[Marginal]) -> Figure:
    count = len(marginals)
    bins = [Bins.over(marginal.draws) for marginal in marginals]
    if count > MOST_PAIRED:
        figure, diagonal = wrapped(count, across=5, width=2.2, height=1.7)
        for panel, marginal in zip(diagonal, marginals, strict=True):
            panel.set_xlabel(literal(marginal.label))
    else:
        side = {1: 3.6, 2: 2.4, 3: 2.4}.get(count, 1.9)  # inches
        figure, panels = grid(count, count, width=side, height=0.85 * side, sharex="col")
        _draw_pairs(panels, marginals, bins)
        diagonal = panels.diagonal()
    for panel, marginal, its_bins in zip(diagonal, marginals, bins, strict=True):
        _draw_histogram(panel, marginal, its_bins)
    legend(figure, diagonal[0])
    return figure


def _draw_histogram(panel: Panel, marginal: Marginal, bins: Bins) -> None:
    edges = bins.edges
    shares = bins.shares(marginal.values, marginal.weights)
    if bins.whole:
        middles = (edges[1:] + edges[:-1]) / 2
        panel.bar(middles, shares, width=0.8 * np.diff(edges), color=LIGHT, label="posterior")
        panel.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    else:
        panel.stairs(shares, edges, fill=True, color=LIGHT, label="posterior")
        if bins.logarithmic:
            panel.set_xscale("log")
        else:
            panel.locator_params(axis="x", nbins=4)
    if marginal.prior is not None:
        shares = bins.shares(marginal.prior)
        panel.stairs(shares, edges, baseline=None, color="black", lw=1.2, label="prior", zorder=3)
    panel.set(yticks=[], xlim=edges[[0, -1]])
    panel.spines["left"].set_visible(False)


def _draw_pairs(panels: np.ndarray, marginals: Sequence[Marginal], bins: Sequence[Bins]) -> None:
    rng = np.random.default_rng(0)
    step = math.ceil(len(marginals[0].draws) / MOST_POINTS)
    points = []
    for marginal, its_bins in zip(marginals, bins, strict=True):
        shown = marginal.draws[::step]
        if its_bins.whole:
            shown = shown + rng.uniform(-JITTER, JITTER, len(shown))
        points.append(shown)
    size = 2.5 if len(points[0]) > 1000 else 5
    dots = {"ms": size, "mew": 0, "alpha": 0.4, "color": INK, "rasterized": True}

    for (row, column), panel in np.ndenumerate(panels):
        if row == len(marginals) - 1:
            panel.set_xlabel(literal(marginals[column].label))
        if column > row:
            panel.remove()
        if column >= row:
            continue
        panel.plot(points[column], points[row], ".", **dots)
        if bins[row].logarithmic:
            panel.set_yscale("log")
        else:
            panel.locator_params(axis="y", nbins=4, integer=bins[row].whole)
        panel.set_ylim(bins[row].edges[[0, -1]])
        panel.tick_params(labelleft=column == 0)
        if column == 0:
            panel.set_ylabel(literal(marginals[row].label))
