"""Which model and prior a posterior came from, whether it is fresh or loaded."""

from __future__ import annotations

from collections.abc import Collection

from oddsocks.data.forms import Form
from oddsocks.data.header import Json, read_form, write_form
from oddsocks.files.fingerprint import digest
from oddsocks.models.base import BaseModel
from oddsocks.models.function import Model
from oddsocks.models.protocols import Simulates
from oddsocks.posterior.record import Context, Provenance, Support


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
        needs_prior=not prior.compiled,
        needs_model=not from_prior.issuperset(names),
        form=_written_form(context),
    )


def check_model(context: Context, model: BaseModel) -> None:
    """Refuses a model other than the one that was fitted, as far as that can be told."""
    fitted = _model_digest(context)
    if fitted is not None and fitted != digest(model):
        raise ValueError(
            f"model is not the one that this posterior was fitted with: {model!r} differs in its "
            "network, times or settings"
        )


def fitted_model(context: Context, given: BaseModel | None = None) -> BaseModel:
    """The model to simulate from: the one given again, or else the fit's own."""
    if given is not None and given is not context.model:
        check_model(context, given)
        return given
    if context.model is None:
        raise ValueError("a loaded posterior needs its model again: od.load(path, model=model)")
    return context.model


def fitted_form(context: Context) -> Form | None:
    """The observation's, with its labels. None if the posterior came from a file without them."""
    if context.saved is None:
        return None if context.observation is None else context.observation.form
    # Not on loading, since it may need pandas.
    return None if context.saved.form is None else read_form(context.saved.form)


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
