"""Opens what was saved: a posterior or a trained network."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oddsocks.files.archive import read_archive
from oddsocks.float_errors import lenient
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.neural.files import read_network
from oddsocks.posterior.exact import ExactPosterior
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.provenance import as_fitted, check_model
from oddsocks.posterior.sample import ExactSample
from oddsocks.posterior.storage import read_posterior
from oddsocks.priors.prior import PriorLike


class Unfinished(NamedTuple):
    """What was read soundly, and still needs the arguments of `load`."""

    finish: Callable[[BaseModel | None, PriorLike], object]


@lenient
def load(
    path: str | os.PathLike[str],
    *,
    model: BaseModel | Callable[..., object] | None = None,
    prior: PriorLike = None,
) -> Any:
    """Opens a saved posterior or trained network. No code in the file is ever run.

    A file holds no model, so `predict` and `forecast` need `model` again. `adjust` needs `prior`
    too if that had `where` or `derive`, and so does a network from `learn_posterior`.
    """
    loaded = read_archive(path, {"posterior": _posterior, "network": _network})
    if isinstance(loaded, Unfinished):
        return loaded.finish(None if model is None else as_model(model), prior)
    if model is None and prior is None:
        return loaded
    if model is None or not isinstance(loaded, Posterior):
        raise TypeError(
            "model belongs with a saved posterior or a network from learn_posterior, and a "
            "posterior's prior with its model"
        )
    model = as_fitted(loaded.context, as_model(model))
    check_model(loaded.context, model, loaded.sample.values)
    bound = None if prior is None else model.bind(prior)
    loaded.context = loaded.context._replace(model=model, prior=bound)
    return loaded


def _posterior(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Posterior:
    sample, about, matches, context = read_posterior(header, arrays)
    kind = ExactPosterior if isinstance(sample, ExactSample) else Posterior
    return kind(sample, about, matches, context)


def _network(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> object:
    if header["role"] != "posterior":
        return read_network(header, arrays)
    from oddsocks.amortised.reading import SavedNetwork

    return Unfinished(SavedNetwork.read(header, arrays).network)
