"""Which model and prior a posterior came from, whether it is fresh or loaded."""

from __future__ import annotations

from collections.abc import Collection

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


def _model_digest(context: Context) -> str | None:
    if context.saved is not None:
        return context.saved.model
    # A user's function has no identity that outlasts an edit or a new Python, and a model that
    # cannot simulate replays nothing.
    if isinstance(context.model, Model) or not isinstance(context.model, Simulates):
        return None
    return digest(context.model)
