"""Opens what `TrainedNetwork.save` wrote. docs/networks.md describes the format."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oddsocks.data.forms import Form
from oddsocks.data.header import read_form
from oddsocks.neural.emulator import COMPONENTS
from oddsocks.neural.features import PER_ENTRY, PER_VALUE, SCALE_FIELDS
from oddsocks.neural.summary import LearnedSummary
from oddsocks.neural.support import TrainingSupport
from oddsocks.neural.surrogate import Surrogate
from oddsocks.neural.trained import TrainedNetwork
from oddsocks.neural.training_set import input_places
from oddsocks.validation import Range

Arrays = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

TYPES = {"scales": np.float64, "parameter_scales": np.float64, "kinds": np.uint8}
GATES = 3  # of a GRU
PER_COMPONENT = 3  # a logit, a location and a log width


def read_network(header: dict[str, Any], arrays: Arrays) -> TrainedNetwork:
    """The compiled code trusts every size, so a file must agree with itself."""
    support = _read_support(header, arrays.pop("points"))
    form = read_form(header["layout"])
    steps = len(arrays["clock"]) if "clock" in arrays else 1
    if form.size > arrays["scales"].size * steps:
        raise ValueError("the outputs are more than the network reads")

    kind: type[TrainedNetwork]
    if header["role"] == Surrogate.role:
        kind = Surrogate
        expected = _surrogate_shapes(arrays, form, support)
    elif header["role"] == LearnedSummary.role:
        kind = LearnedSummary
        expected = _summary_shapes(arrays, form)
    else:
        raise ValueError(f"no network has the role {header['role']!r}")
    if {name: array.shape for name, array in arrays.items()} != expected:
        raise ValueError("the arrays do not agree")
    for name, array in arrays.items():
        if array.dtype != TYPES.get(name, np.float32) or not np.isfinite(array).all():
            raise ValueError(f"{name} is damaged")
    if np.array(header["about"]["range"], float).shape != (2, len(arrays["scales"])):
        raise ValueError("the range of the training data is damaged")
    return kind(arrays, form, support, header["about"])


def _read_support(header: dict[str, Any], points: np.ndarray) -> TrainingSupport:
    shapes = {name: tuple(shape) for name, shape, _ in header["parameters"]}
    bounds = {name: Range(*fields) for name, _, fields in header["parameters"]}
    if points.shape[1] != sum(map(math.prod, shapes.values())) or not np.isfinite(points).all():
        raise ValueError("the training prior is damaged")
    return TrainingSupport(shapes, bounds, points, header["joint"])


# The shapes that the arrays must have, given the widths that the file chose.


def _summary_shapes(arrays: Arrays, form: Form) -> Shapes:
    recurrent = "clock" in arrays
    steps, channels = input_places(form, recurrent).shape
    parameters = len(arrays["last.bias"])
    shapes = _scale_shapes(channels, parameters)
    inputs = channels * PER_ENTRY
    if recurrent:
        ticks, state = _gru_widths(arrays)
        shapes |= _gru_shapes(steps, ticks, inputs + ticks, state)
        inputs = 2 * state  # the last and the mean
    return shapes | _dense_shapes(arrays, inputs, "first", "second", "last")


def _surrogate_shapes(arrays: Arrays, form: Form, support: TrainingSupport) -> Shapes:
    steps, channels = input_places(form, recurrent=True).shape
    parameters = len(support.columns.indices(support.varying))
    ticks, state = _gru_widths(arrays)
    inputs = channels * PER_ENTRY + ticks + parameters * PER_VALUE
    return {
        **_scale_shapes(channels, parameters),
        **_gru_shapes(steps, ticks, inputs, state),
        **_dense_shapes(arrays, inputs + state, "first", "second"),
        "kinds": (channels,),
        "carry": (channels,),
        "links": (channels, len(arrays["first.bias"]), PER_ENTRY),
        "heads": (channels, PER_COMPONENT * COMPONENTS, len(arrays["second.bias"])),
        "biases": (channels, PER_COMPONENT * COMPONENTS),
    }


def _scale_shapes(channels: int, parameters: int) -> Shapes:
    return {"scales": (channels, 2, SCALE_FIELDS), "parameter_scales": (parameters, SCALE_FIELDS)}


def _gru_widths(arrays: Arrays) -> tuple[int, int]:
    return arrays["clock"].shape[1], arrays["gru.weight_hh_l0"].shape[1]


def _gru_shapes(steps: int, ticks: int, inputs: int, state: int) -> Shapes:
    return {
        "clock": (steps, ticks),
        "gru.weight_ih_l0": (GATES * state, inputs),
        "gru.weight_hh_l0": (GATES * state, state),
        "gru.bias_ih_l0": (GATES * state,),
        "gru.bias_hh_l0": (GATES * state,),
    }


def _dense_shapes(arrays: Arrays, inputs: int, *names: str) -> Shapes:
    """Each of `names` feeds the next."""
    shapes: Shapes = {}
    for name in names:
        outputs = len(arrays[f"{name}.bias"])
        shapes[f"{name}.weight"] = (outputs, inputs)
        shapes[f"{name}.bias"] = (outputs,)
        inputs = outputs
    return shapes
