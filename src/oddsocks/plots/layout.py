"""Panels, colours and legends that all figures share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsocks.validation import did_you_mean, listing, optional

# Matplotlib is optional, so its types cannot be named.
Figure = Any
Panel = Any
Names = Sequence[str] | None  # of what to plot

INK = "#1f5f9e"
LIGHT = "#7aa9d6"
FAINT = "#8c8c8c"
ACCENT = "#c8442c"
MARGIN = 0.6  # inches
MOST_PANELS = 64
MOST_LEGEND_COLUMNS = 6


def chosen(labels: Sequence[str], names: Names, panels_each: int = 1) -> list[int]:
    """The places of the labels to plot. The name "x" also stands for "x[0]", "x[1]" and so on."""
    if names is None:
        places = list(range(len(labels)))
    else:
        names = [names] if isinstance(names, str) else names
        places = [place for name in names for place in _places_of(str(name), labels)]
    if not places:
        raise ValueError(f"names must hold some of {listing(labels)}")
    if len(places) * panels_each > MOST_PANELS:
        raise ValueError(
            f"a figure holds {MOST_PANELS} panels, and this one needs {len(places) * panels_each}: "
            f"choose fewer, as with names={[labels[place] for place in places[:2]]}"
        )
    return places


def _places_of(name: str, labels: Sequence[str]) -> list[int]:
    places = [i for i, label in enumerate(labels) if name in (label, label.rpartition("[")[0])]
    if not places:
        hint = did_you_mean(name, labels)
        raise ValueError(f"names has {name!r}{hint}, but the plot has {listing(labels)}")
    return places


def grid(
    rows: int, columns: int, width: float, height: float, sharex: bool | str = False
) -> tuple[Figure, np.ndarray]:
    """A figure and its two-dimensional array of panels, each about `width` by `height` inches."""
    pyplot = optional("matplotlib.pyplot", '".[plot]"')
    size = (columns * width + MARGIN, rows * height + MARGIN)
    figure, panels = pyplot.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", sharex=sharex
    )
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def wrapped(
    count: int, across: int, width: float, height: float, sharex: bool = False
) -> tuple[Figure, np.ndarray]:
    """A figure with `count` panels, in rows of at most `across`."""
    figure, panels = grid(math.ceil(count / across), min(count, across), width, height, sharex)
    for spare in panels.flat[count:]:
        spare.remove()
    return figure, panels.flat[:count]


def legend(figure: Figure, panel: Panel) -> None:
    """The legend of one panel, above them all."""
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=min(len(labels), MOST_LEGEND_COLUMNS),
        frameon=False,
        columnspacing=1,
        handlelength=1.4,
    )


def literal(name: object) -> str:
    """Users' names stay text: Matplotlib would read what lies between dollar signs as TeX."""
    return str(name).replace("$", r"\$")
