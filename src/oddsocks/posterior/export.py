"""Posteriors for pandas and ArviZ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsocks.posterior.posterior import entries
from oddsocks.validation import optional

if TYPE_CHECKING:
    from oddsocks.posterior.posterior import Posterior


def to_pandas(post: Posterior) -> Any:
    """A vector parameter has a column for each entry. Chains are indexed by (chain, draw)."""
    pandas, index = optional("pandas", "pandas"), None
    columns = {
        label: post[name][place]
        for name in post.names
        for label, place in entries(name, post[name].shape[1:])
    }
    if chains := post.about.chains:
        levels = range(chains), range(len(post) // chains)
        index = pandas.MultiIndex.from_product(levels, names=["chain", "draw"])
    return pandas.DataFrame(columns, index)


def to_arviz(post: Posterior) -> Any:
    """Draws that did not come from chains make one chain."""
    arviz = optional("arviz", "arviz")
    if reserved := {"chain", "draw"} & set(post.names):
        raise ValueError(
            f"ArviZ keeps the name {reserved.pop()!r} for itself: rename the parameter"
        )
    draws = post.chains if post.about.chains else {name: post[name][None] for name in post.names}
    groups = {"posterior": dict(draws)}
    if (observation := post._context.observation) is not None and post.about.kernel is not None:
        observed = observation.flat.reshape(observation.form.shape)
        groups["observed_data"] = {"observed": np.atleast_1d(observed)}
    # ArviZ 0.x takes a keyword for each group, and silently misreads the call of 1.x.
    old = arviz.__version__.startswith("0.")
    data = arviz.from_dict(**groups) if old else arviz.from_dict(groups)
    facts = {"method": post.method, "simulations": post.simulations, "seed": str(post.seed)}
    data["posterior"].attrs.update(facts, inference_library="oddsocks")
    return data
