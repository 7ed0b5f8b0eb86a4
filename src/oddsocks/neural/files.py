"""Saved networks. docs/networks.md describes the format."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from oddsocks.files.archive import write_archive
from oddsocks.neural.domain import Domain, flat_places
from oddsocks.neural.emulator import COMPONENTS
from oddsocks.neural.features import PER_ENTRY, PER_VALUE, SCALE_FIELDS
from oddsocks.neural.layout import Layout, grid
from oddsocks.neural.network import Network
from oddsocks.neural.summary import LearnedSummary
from oddsocks.neural.surrogate import Surrogate
from oddsocks.validation import Range

ROLES = {kind.role: kind for kind in (LearnedSummary, Surrogate)}
TYPES = {"scales": np.float64, "parameter_scales": np.float64, "kinds": np.uint8}


def write_network(network: Network, path: str | os.PathLike[str]) -> None:
    domain = network.domain
    header = {
        "role": network.role,
        "about": network.about,
        "layout": network.layout.write(),
        "parameters": [[n, shape, domain.supports[n]] for n, shape in domain.shapes.items()],
        "joint": domain.joint,
    }
    write_archive(path, "network", header, network.arrays | {"points": domain.points})


def read_network(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Network:
    shapes = {name: tuple(shape) for name, shape, _ in header["parameters"]}
    supports = {name: Range(*support) for name, _, support in header["parameters"]}
    points = arrays.pop("points")
    if points.shape[1] != sum(map(math.prod, shapes.values())) or not np.isfinite(points).all():
        raise ValueError("the training prior is damaged")
    domain = Domain(shapes, supports, points, header["joint"])
    layout = Layout.read(header["layout"])
    # The compiled code trusts every size, so a file must agree with itself.
    if {n: a.shape for n, a in arrays.items()} != _shapes(header["role"], arrays, layout, domain):
        raise ValueError("the arrays do not agree")
    for name, array in arrays.items():
        if array.dtype != TYPES.get(name, np.float32) or not np.isfinite(array).all():
            raise ValueError(f"{name} is damaged")
    return ROLES[header["role"]](arrays, layout, domain, header["about"])


def _shapes(
    role: str, arrays: dict[str, np.ndarray], layout: Layout, domain: Domain
) -> dict[str, tuple[int, ...]]:
    """Those that the arrays must have, given the widths of the layers."""
    surrogate = role == "surrogate"
    recurrent = surrogate or "clock" in arrays
    if layout.form.size > arrays["scales"].size * len(arrays.get("clock", [0])):
        raise ValueError("the outputs are more than the network reads")
    steps, channels = grid(layout.form, recurrent).shape
    first, second = len(arrays["first.bias"]), len(arrays["second.bias"])
    count = len(flat_places(domain.columns, domain.varying) if surrogate else arrays["last.bias"])
    inputs = channels * PER_ENTRY + surrogate * count * PER_VALUE
    shapes: dict[str, tuple[int, ...]] = {
        "scales": (channels, 2, SCALE_FIELDS),
        "parameter_scales": (count, SCALE_FIELDS),
    }
    layers = {"first.{}": (first, inputs), "second.{}": (second, first)}
    if recurrent:
        ticks, state = arrays["clock"].shape[1], arrays["gru.weight_hh_l0"].shape[1]
        shapes["clock"] = steps, ticks
        layers["gru.{}_ih_l0"] = 3 * state, inputs + ticks
        layers["gru.{}_hh_l0"] = 3 * state, state
        layers["first.{}"] = first, state + (inputs + ticks if surrogate else state)
    if surrogate:
        shapes["kinds"] = shapes["carry"] = (channels,)
        shapes["links"] = channels, first, PER_ENTRY
        shapes["heads"] = channels, 3 * COMPONENTS, second
        shapes["biases"] = channels, 3 * COMPONENTS
    else:
        layers["last.{}"] = count, second
    for name, shape in layers.items():
        shapes[name.format("weight")], shapes[name.format("bias")] = shape, shape[:1]
    return shapes
