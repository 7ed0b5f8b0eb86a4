"""Saving and loading. docs/files.md describes the format."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from oddsocks.data.forms import Form, Observation
from oddsocks.files.archive import read_archive, write_archive
from oddsocks.files.fingerprint import digest
from oddsocks.models.base import BaseModel
from oddsocks.models.function import Model, as_model
from oddsocks.models.reference_table import Table
from oddsocks.posterior.exact import ExactPosterior
from oddsocks.posterior.posterior import About, Context, Matches, Posterior

LAYOUT = ("weights", "picks", "repeats")


def describe(post: Posterior) -> dict[str, Any]:
    """What a file records of the model and the prior, as plain data."""
    model, prior, *_, saved = post._context
    if saved is not None:
        return dict(saved)
    assert model is not None and prior is not None
    free = {name: [*prior.supports[name], name in prior.simplexes] for name in prior.free}
    drawn = prior.supports.keys()
    return {
        # A user's function has no identity that outlasts an edit or a new Python.
        "model": None if isinstance(model, Model | Table) else digest(model),
        "free": free,
        "needs_prior": not prior.compiled,
        "needs_model": bool(set(post.names) - drawn - set(prior.derived)),
    }


def check_model(post: Posterior, model: BaseModel) -> None:
    if describe(post)["model"] not in (None, digest(model)):
        raise ValueError(
            f"model is not the one that this posterior was fitted with: {model!r} differs in its "
            "network, times or settings"
        )


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def save(post: Posterior, path: str | os.PathLike[str]) -> None:
    about = {key: _plain(value) for key, value in post.about._asdict().items()}
    about["history"] = [{key: _plain(x) for key, x in stage.items()} for stage in post.history]
    arrays = {f"values.{i}": values for i, values in enumerate(post._values.values())}
    arrays |= {part: a for part in LAYOUT if (a := getattr(post, f"_{part}")) is not None}
    if post._matches is not None:
        arrays |= post._matches._asdict()
    if (observation := post._context.observation) is not None:
        arrays["observed"] = observation.flat.reshape(observation.form.shape)
    for name, marginal in getattr(post, "_marginals", {}).items():
        arrays[f"marginal.{post.names.index(name)}"] = marginal
    header = {"names": post.names, "about": about, "source": describe(post)}
    write_archive(path, "posterior", header, arrays)


def _restored(entry: Any) -> dict[str, Any]:
    listed = isinstance(entry["epsilon"], list)
    return entry | {"epsilon": np.array(entry["epsilon"], float) if listed else entry["epsilon"]}


def _read(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Posterior:
    names, about = header["names"], About(**_restored(header["about"]))
    about = about._replace(history=[_restored(stage) for stage in about.history] or ())
    values = {name: arrays[f"values.{i}"] for i, name in enumerate(names)}
    matches = Matches(arrays["tickets"], arrays["offsets"]) if "tickets" in arrays else None
    weights, picks, repeats = (arrays.get(part) for part in LAYOUT)
    rows = [*values.values(), *(matches or ()), *(a for a in (weights, repeats) if a is not None)]
    if len({len(a) for a in rows}) != 1 or any(a.dtype.kind not in "if" for a in rows):
        raise ValueError("the arrays do not agree")
    observation = None
    if "observed" in arrays:
        observation = Observation(Form(arrays["observed"].shape), arrays["observed"].ravel())
    context = Context(observation=observation, saved=header["source"])
    kind = ExactPosterior if about.method == "exact" else Posterior
    post = kind(values, about, weights, picks, repeats, matches, context)
    if isinstance(post, ExactPosterior):
        held = {name: arrays.get(f"marginal.{i}") for i, name in enumerate(names)}
        post._marginals = {name: a for name, a in held.items() if a is not None}
    return post


def _read_network(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    from oddsocks.neural.files import read_network

    return read_network(header, arrays)


def load(path: str | os.PathLike[str], *, model: Any = None, prior: Any = None) -> Any:
    """Opens a saved posterior or trained network. No code in the file is ever run.

    A file holds no model, so `predict` and `forecast` need `model` again. `adjust` needs `prior`
    too if that had `where` or `derive`.
    """
    loaded = read_archive(path, {"posterior": _read, "network": _read_network})
    if model is None and prior is None:
        return loaded
    if model is None or not isinstance(loaded, Posterior):
        raise TypeError("model belongs with a saved posterior, and prior with model")
    model = as_model(model)
    check_model(loaded, model)
    bound = None if prior is None else model.bind(prior)
    loaded._context = loaded._context._replace(model=model, prior=bound)
    return loaded
