"""Posteriors for pandas and ArviZ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsocks.data.forms import Form, Observation
from oddsocks.posterior.record import About
from oddsocks.posterior.sample import WeightedSample
from oddsocks.printing import entries
from oddsocks.validation import optional

if TYPE_CHECKING:
    from pandas import DataFrame

CHAIN_AXES = ("chain", "draw")


def to_pandas(sample: WeightedSample) -> DataFrame:
    """A vector parameter has a column for each entry. Chains are indexed by (chain, draw)."""
    pandas = optional("pandas", "pandas")
    columns = {
        label: draws[index]
        for name, draws in sample.draws.items()
        for label, index in entries(name, draws.shape[1:])
    }
    if not sample.chains:
        return pandas.DataFrame(columns)
    levels = [range(sample.chains), range(len(sample) // sample.chains)]
    return pandas.DataFrame(columns, pandas.MultiIndex.from_product(levels, names=CHAIN_AXES))


def to_arviz(sample: WeightedSample, about: About, observation: Observation | None) -> Any:
    """Draws that did not come from chains make one chain."""
    arviz = optional("arviz", "arviz")
    for name in CHAIN_AXES:
        if name in sample.names:
            raise ValueError(f"ArviZ keeps the name {name!r} for itself: rename the parameter")
    if sample.chains:
        groups = {"posterior": dict(sample.by_chain)}
    else:
        groups = {"posterior": {name: draws[None] for name, draws in sample.draws.items()}}
    coords = {}
    if observation is not None and about.kernel is not None:
        observed = observation.flat.reshape(observation.form.shape)
        groups["observed_data"] = {"observed": np.atleast_1d(observed)}
        coords = _coordinates(observation.form)
    # ArviZ 0.x takes a keyword for each group, and silently misreads the call of 1.x.
    old = arviz.__version__.startswith("0.")
    data = (
        arviz.from_dict(**groups, coords=coords) if old else arviz.from_dict(groups, coords=coords)
    )
    data["posterior"].attrs.update(
        method=about.method,
        simulations=about.simulations,
        seed=str(about.seed),
        inference_library="oddsocks",
    )
    return data


def _coordinates(form: Form) -> dict[str, Any]:
    """The observation's labels, under the names that ArviZ gives to its dimensions."""
    coords = {}
    for dimension, axis in enumerate(form.axes):
        if axis.labelled:
            times = axis.coordinates
            labels = list(map(axis.text, range(axis.size))) if times is None else times
            coords[f"observed_dim_{dimension}"] = labels
    return coords
