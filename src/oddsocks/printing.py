"""Tables of results, as text and as HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType

import numpy as np

Index = tuple[EllipsisType | int, ...]


@dataclass(frozen=True)
class PrintedTable:
    """Lines of heading over a grid of cells. The first cell of each row is its label."""

    heading: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        grid = [self.header, *self.rows]
        label_width, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
        lines = list(self.heading)
        for label, *cells in grid:
            padded = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
            lines.append("  ".join([label.ljust(label_width), *padded]))
        return "\n".join(lines)

    def html(self) -> str:
        heading = "<br>".join(html.escape(line) for line in self.heading)
        body = "".join(
            f"<tr>{_tagged('th', row[:1])}{_tagged('td', row[1:])}</tr>" for row in self.rows
        )
        # The classes keep a notebook from reading users' dollar signs as TeX.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p><table>'
            f"<thead><tr>{_tagged('th', self.header)}</tr></thead>"
            f"<tbody>{body}</tbody></table></div>"
        )


def _tagged(tag: str, cells: Sequence[str]) -> str:
    return "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)


class Printable:
    """A result that shows as its table, in a terminal and in a notebook."""

    def table(self) -> PrintedTable:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


def entries(name: str, shape: tuple[int, ...]) -> list[tuple[str, Index]]:
    """A label for each number of a parameter, and an index that picks it from the last axes."""
    if not shape:
        return [(name, (...,))]
    return [(f"{name}{list(index)}", (..., *index)) for index in np.ndindex(shape)]
