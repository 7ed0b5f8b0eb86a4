"""What both kinds of trained network hold."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.learn.domain import Domain
from oddsocks.learn.layers import Cell, Dense
from oddsocks.learn.layout import Layout, grid


class Network:
    """`arrays` are the weights, named as in PyTorch, and the scales. `about` is plain data."""

    role: str

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        layout: Layout,
        domain: Domain,
        about: dict[str, Any],
    ) -> None:
        self.arrays, self.layout, self.domain, self.about = dict(arrays), layout, domain, about
        self.form, self.cell = layout.form, None
        if "clock" in arrays:
            feed, hold = (
                Dense(arrays[f"gru.weight_{side}_l0"], arrays[f"gru.bias_{side}_l0"])
                for side in ("ih", "hh")
            )
            self.cell = Cell(feed, hold)
        self.places = grid(self.form, self.cell is not None)

    def _dense(self, name: str) -> Dense:
        return Dense(self.arrays[f"{name}.weight"], self.arrays[f"{name}.bias"])

    def identity(self) -> Any:
        return self.role, sorted(self.arrays.items()), self.places

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `oddsocks.load`, which needs no PyTorch to open it."""
        from oddsocks.learn.files import write_network

        write_network(self, path)
