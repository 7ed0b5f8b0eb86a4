"""Predictive and forecast bands over an observed series."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.plots.layout import (
    ACCENT,
    INK,
    Figure,
    Names,
    Panel,
    chosen,
    legend,
    literal,
    wrapped,
)

BANDS = {"90% band": (0.05, 0.95, 0.2), "50% band": (0.25, 0.75, 0.35)}  # quantiles, and opacity
PANELS_DOWN = 5  # so many start another column
SHORTEST_CURVE = 3  # fewer times are drawn as bars

# By the spacing of the ticks: years, months, days, hours, minutes, seconds.
DATES = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S"]
YEARS = ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"]


class Backdrop(NamedTuple):
    """What a plot of replicates shows around them."""

    times: np.ndarray | None = None
    observed: np.ndarray | None = None
    observed_times: np.ndarray | None = None
    labels: Sequence[object] | None = None  # of the channels
    past: np.ndarray | None = None  # before a forecast, at the observed times


def quantile_band(rows: np.ndarray, low: float, high: float) -> np.ndarray:
    """The `low` quantile, the median and the `high` quantile of each output."""
    return np.nanquantile(rows, [low, 0.5, high], axis=0, method="inverted_cdf")


def plot_bands(rows: np.ndarray, backdrop: Backdrop, names: Names = None) -> Figure:
    """`rows` is (draws, times, channels), or has fewer axes."""
    length = rows.shape[1] if rows.ndim > 1 else 1
    rows = rows.reshape(len(rows), length, -1)
    channels = rows.shape[2]
    if backdrop.labels:
        labels = [str(label) for label in backdrop.labels]
    else:
        labels = (
            [f"output {channel}" for channel in range(channels)] if channels > 1 else ["output"]
        )
    shown = chosen(labels, names)
    times, observed_times = backdrop.times, backdrop.observed_times
    timed = times is not None and np.isfinite(times).all()
    if times is None or not timed:
        times = observed_times = np.arange(length)

    across = 1 + len(shown) // PANELS_DOWN
    width = 6.4 if across == 1 else 3.6
    height = 3 if len(shown) == 1 else 1.9
    figure, panels = wrapped(len(shown), across, width, height, sharex=True)
    for channel, panel in zip(shown, panels, strict=True):
        _draw_bands(panel, times, rows[:, :, channel], is_forecast=backdrop.past is not None)
        if backdrop.past is not None and timed:
            past = backdrop.past.reshape(len(backdrop.past), -1, channels)[:, :, channel]
            low, _, high = quantile_band(past, 0.05, 0.95)
            label = "90% of accepted outbreaks"
            panel.fill_between(observed_times, low, high, lw=0, color=INK, alpha=0.3, label=label)
        if backdrop.observed is not None:
            points = backdrop.observed.reshape(-1, channels)[:, channel]
            panel.plot(
                observed_times, points, "o", ms=3.5, color="black", label="observed", clip_on=False
            )
        panel.set_ylabel(literal(labels[channel]))
        if rows.dtype.kind == "i" and rows.min() >= 0:
            panel.set_ylim(bottom=0)
            panel.locator_params(axis="y", integer=True)

    if times.dtype.kind == "M":
        _date_axis(panels[-1])
    else:
        margin = 0.02 if length >= SHORTEST_CURVE else 0.4
        panels[-1].locator_params(axis="x", integer=not (times % 1).any(), min_n_ticks=1)
        panels[-1].set(xlabel="time" if timed else "entry", xmargin=margin)
    legend(figure, panels[0])
    return figure


def _draw_bands(panel: Panel, times: np.ndarray, rows: np.ndarray, is_forecast: bool) -> None:
    colour = ACCENT if is_forecast else INK
    curve = len(times) >= SHORTEST_CURVE
    for label, (lower, upper, opacity) in BANDS.items():
        low, median, high = quantile_band(rows, lower, upper)
        if curve:
            panel.fill_between(times, low, high, lw=0, color=colour, alpha=opacity, label=label)
        else:
            panel.vlines(times, low, high, lw=14, color=colour, alpha=opacity, label=label)
    label = "forecast" if is_forecast else "median"
    panel.plot(times, median, "-" if curve else "_", ms=14, color=colour, label=label)


def _date_axis(panel: Panel) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    ticks = AutoDateLocator(minticks=3, maxticks=7, interval_multiples=False)
    panel.xaxis.set_major_locator(ticks)
    panel.xaxis.set_major_formatter(
        ConciseDateFormatter(ticks, formats=DATES, zero_formats=DATES, offset_formats=YEARS)
    )
