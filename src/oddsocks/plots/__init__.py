"""Matplotlib figures. Each function returns its figure, and shows nothing by itself."""

from __future__ import annotations

from typing import Any

from oddsocks.validation import optional

INK, LIGHT, FAINT, ACCENT = "#1f5f9e", "#7aa9d6", "#8c8c8c", "#c8442c"
MOST_PANELS = 64


def grid(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Any, Any]:
    """A figure and its two-dimensional array of axes, each about `width` by `height` inches."""
    pyplot = optional("matplotlib.pyplot", '".[plot]"')
    if rows * columns > MOST_PANELS:
        raise ValueError(
            f"a figure holds {MOST_PANELS} panels, and this one needs {rows * columns}: "
            "choose fewer with names=[...]"
        )
    size = columns * width + 0.6, rows * height + 0.6
    figure, axes = pyplot.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **options
    )
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def wrapped(
    count: int, across: int, width: float, height: float, **options: Any
) -> tuple[Any, Any]:
    """A figure with `count` axes, in rows of at most `across`."""
    figure, axes = grid(-(-count // across), min(count, across), width, height, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, axes.flat[:count]


def legend(figure: Any, panel: Any) -> None:
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=min(len(labels), 6),
        frameon=False,
        columnspacing=1,
        handlelength=1.4,
    )


def literal(name: Any) -> str:
    """Users' names stay text: Matplotlib would read what lies between dollar signs as TeX."""
    return str(name).replace("$", r"\$")
