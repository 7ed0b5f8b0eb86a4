"""Which model and prior a posterior came from, whether it is fresh or loaded."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TypeVar

import numpy as np

from oddsocks.data.forms import Form
from oddsocks.data.header import Json, read_form, write_form
from oddsocks.files.archive import MALFORMED
from oddsocks.files.fingerprint import digest
from oddsocks.models.base import BaseModel
from oddsocks.models.function import Model
from oddsocks.models.protocols import Continues, Simulates
from oddsocks.posterior.record import Context, Provenance, Support
from oddsocks.validation import Range, listing

M = TypeVar("M", bound=BaseModel)


def provenance(context: Context, names: Collection[str]) -> Provenance:
    """`names` are those that the posterior shows."""
    if context.saved is not None:
        return context.saved
    prior = context.prior
    assert prior is not None
    free = {name: Support(prior.supports[name], name in prior.simplexes) for name in prior.free}
    from_prior = {*prior.supports, *prior.derived}
    return Provenance(
        model=_model_digest(context),
        free=free,
        needs_prior=prior.has_rules,
        needs_model=not from_prior.issuperset(names),
        form=_written_form(context),
    )


def as_fitted(context: Context, model: M) -> M:
    """`model`, or its earlier version if that is the one that was fitted."""
    earlier = model.earlier_version()
    return earlier if earlier is not None and digest(earlier) == _model_digest(context) else model


def check_model(context: Context, model: BaseModel, values: Mapping[str, np.ndarray]) -> None:
    """Refuses a model that is known to be another, or that cannot take these draws and data."""
    fitted = _model_digest(context)
    if fitted is not None and fitted != digest(model):
        raise ValueError(
            f"model is not the one that this posterior was fitted with: {model!r} differs in its "
            "network, times or settings"
        )
    try:
        _check_parameters(model, values, provenance(context, values))
        if not isinstance(model, Model):  # whose outputs are checked as they come
            _check_outputs(model, context)
    except ValueError as error:
        raise ValueError(
            f"this posterior is damaged, or is not one of {model!r}: {error}"
        ) from None


def _check_parameters(
    model: BaseModel, values: Mapping[str, np.ndarray], source: Provenance
) -> None:
    """Compiled models trust their parameters."""
    signature = model.signature()
    if missing := [name for name in signature.required if name not in values]:
        raise ValueError(f"it has no {listing(missing)}")
    for name, support in source.free.items():
        support.bounds.with_rounding().check(name, values[name])
    if isinstance(model, Model):
        return
    for name in filter(signature.takes, values):
        if values[name].ndim != 1 + model.rank(name):
            raise ValueError(f"its {name} has the shape {values[name].shape[1:]}")
        model.ranges.get(name, Range()).with_rounding().check(name, values[name])


def _check_outputs(model: BaseModel, context: Context) -> None:
    assert context.observation is not None
    observed = context.observation.form.size
    if observed != model.form.size:
        raise ValueError(f"it was fitted to {observed:,} numbers, not {model.form.size:,}")


def fitted_model(context: Context) -> BaseModel:
    if context.model is None:
        raise ValueError("a loaded posterior needs its model again: od.load(path, model=model)")
    return context.model


def can_replay(context: Context) -> bool:
    """Whether the fit's simulations came from a model that `check_model` can recognise."""
    if context.saved is not None:
        return context.saved.model is not None
    return isinstance(context.model, Continues)


def fitted_form(context: Context) -> Form | None:
    """The observation's, with its labels. None if the posterior came from a file without them."""
    if context.saved is None or context.observation is None:
        return None if context.observation is None else context.observation.form
    if context.saved.form is None:
        return None
    damaged = ValueError("the labels in this posterior's file are damaged")
    try:
        form = read_form(context.saved.form)  # not on loading, since it may need pandas
    except MALFORMED as error:
        raise damaged from error
    if form.shape != context.observation.form.shape:
        raise damaged
    return form


def _written_form(context: Context) -> Json:
    """Any other model has its own form."""
    if not isinstance(context.model, Model) or context.observation is None:
        return None
    try:
        return write_form(context.observation.form)
    except TypeError:  # a label of a kind that JSON cannot hold is no reason to lose a fit
        return None


def _model_digest(context: Context) -> str | None:
    if context.saved is not None:
        return context.saved.model
    # A user's function has no identity that outlasts an edit or a new Python, and a model that
    # cannot simulate replays nothing.
    if isinstance(context.model, Model) or not isinstance(context.model, Simulates):
        return None
    return digest(context.model)
