"""Predictive and forecast bands over an observed series."""

from __future__ import annotations

from typing import Any

import numpy as np

from oddsocks.plots import ACCENT, INK, legend, literal, wrapped
from oddsocks.posterior.predictive import Replicates

# By the spacing of the ticks: years, months, days, hours, minutes, seconds.
DATES = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S"]
YEARS = ["", "%Y", "%Y", *["%d %b %Y"] * 3]


def plot_bands(replicates: Replicates) -> Any:
    times, observed, observed_times, labels, past = replicates.backdrop
    rows = np.asarray(replicates)
    rows = rows.reshape(len(rows), rows.shape[1] if rows.ndim > 1 else 1, -1)
    length, channels = rows.shape[1:]
    timed = times is not None and np.isfinite(times).all()
    times = times if timed else np.arange(length)
    observed_times = observed_times if timed else times
    assert times is not None
    figure, axes = wrapped(
        channels,
        1 + channels // 5,
        6.4 if channels < 5 else 3.6,
        3 if channels == 1 else 1.9,
        sharex=True,
    )
    for channel, panel in enumerate(axes):
        series = rows[:, :, channel].view(Replicates)
        colour = INK if past is None else ACCENT
        for level, alpha in ((0.9, 0.2), (0.5, 0.35)):
            low, median, high = series.bands(level)
            style = {"color": colour, "alpha": alpha, "label": f"{level:.0%} band"}
            if length > 2:
                panel.fill_between(times, low, high, lw=0, **style)
            else:
                panel.vlines(times, low, high, lw=14, **style)
        name = "median" if past is None else "forecast"
        panel.plot(times, median, "-" if length > 2 else "_", ms=14, color=colour, label=name)
        if past is not None and timed:
            low, _, high = (
                past.reshape(len(past), -1, channels)[:, :, channel].view(Replicates).bands(0.9)
            )
            panel.fill_between(
                observed_times,
                low,
                high,
                lw=0,
                color=INK,
                alpha=0.3,
                label="90% of accepted outbreaks",
            )
        if observed is not None:
            points = observed.reshape(-1, channels)[:, channel]
            panel.plot(
                observed_times, points, "o", ms=3.5, color="black", label="observed", clip_on=False
            )
        panel.set_ylabel(
            literal(labels[channel]) if labels else "output" + f" {channel}" * (channels > 1)
        )
        if np.nanmin(rows) >= 0 and rows.dtype.kind == "i":
            panel.set_ylim(bottom=0)
            panel.locator_params(axis="y", integer=True)
    if times.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ticks = AutoDateLocator(minticks=3, maxticks=7, interval_multiples=False)
        axes[-1].xaxis.set_major_locator(ticks)
        axes[-1].xaxis.set_major_formatter(
            ConciseDateFormatter(ticks, formats=DATES, zero_formats=DATES, offset_formats=YEARS)
        )
    else:
        axes[-1].locator_params(axis="x", integer=not (times % 1).any(), min_n_ticks=1)
        axes[-1].set(xlabel="time" if timed else "entry", xmargin=0.02 if length > 2 else 0.4)
    legend(figure, axes[0])
    return figure
