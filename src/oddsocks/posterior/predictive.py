"""Replicates of the data, and forecasts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, Observation, as_series
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import Continues, OnTimeline, Simulates, require
from oddsocks.posterior.posterior import central
from oddsocks.posterior.storage import check_model
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.validation import fits_in_memory, resolve_seed

if TYPE_CHECKING:
    from oddsocks.posterior.posterior import Posterior


class Bands(NamedTuple):
    low: np.ndarray
    median: np.ndarray
    high: np.ndarray


class Backdrop(NamedTuple):
    """What a plot of replicates shows around them."""

    times: np.ndarray | None = None
    observed: np.ndarray | None = None
    observed_times: np.ndarray | None = None
    labels: list[str] | None = None  # of the columns
    past: np.ndarray | None = None


class Replicates(np.ndarray):
    """An array with one row a draw, which can give its quantile bands and plot them."""

    backdrop = Backdrop()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __getitem__(self, index: Any) -> Any:
        return self.view(np.ndarray)[index]

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    @property
    def past(self) -> np.ndarray | None:
        """For a forecast, each draw's accepted outbreak at the model's own times."""
        return self.backdrop.past

    def bands(self, level: float = 0.9) -> Bands:
        """The median and the central interval of each output."""
        low, high = central(level)
        rows = self.view(np.ndarray)
        return Bands(*np.nanquantile(rows, [low, 0.5, high], axis=0, method="inverted_cdf"))

    def plot(self) -> Any:
        """A Matplotlib figure of the bands, with the observed series."""
        from oddsocks.plots.series import plot_bands

        return plot_bands(self)


def _replicates(rows: np.ndarray, backdrop: Backdrop) -> Replicates:
    replicates = rows.view(Replicates)
    replicates.backdrop = backdrop
    return replicates


def _backdrop(model: Any, observation: Observation | None) -> Backdrop:
    if observation is None:
        return Backdrop()
    observed = observation.flat.reshape(observation.form.shape)
    if not isinstance(model, OnTimeline):
        return Backdrop(observed=observed)
    return Backdrop(model.timeline.axis, observed, model.timeline.axis, model.labels)


def _model(post: Posterior, given: BaseModel | None = None) -> BaseModel:
    model = post._context.model
    if given is not None and given is not model:
        check_model(post, given)
        return given
    if model is None:
        raise ValueError("a loaded posterior needs its model again: od.load(path, model=model)")
    return model


def _parameters(model: BaseModel, values: Any) -> tuple[Columns, np.ndarray]:
    taken = {name: values[name] for name in values if model.signature().takes(name)}
    columns = Columns([]).extend({name: rows[0] for name, rows in taken.items()})
    return columns, columns.join(taken, len(values[next(iter(values))]))


def _replicate(post: Posterior, seed: int, step: int = 1) -> tuple[Form, np.ndarray, Backdrop]:
    model, (*_, observation, workers, saved) = require(_model(post), Simulates), post._context
    columns, thetas = _parameters(model, post)
    # A file keeps the observed numbers, but not the labels that a user's simulator gives them.
    form = observation.form if observation is not None and saved is None else None
    key = stream_key(seed, Purpose.PREDICT)
    found, outputs = model.outputs(columns, thetas[::step].copy(), key, workers, form)
    return found, outputs, _backdrop(model, observation if form or type(found) is Form else None)


def predict(post: Posterior, seed: Any) -> Any:
    form, outputs, backdrop = _replicate(post, resolve_seed(seed))
    rows = form.build_rows(outputs)
    return _replicates(rows, backdrop) if isinstance(rows, np.ndarray) else rows


def replicates_by_channel(post: Posterior) -> Replicates:
    """Replicates as (draws, time, channels), whatever form the data have, for a plot."""
    form, outputs, backdrop = _replicate(post, post.seed, step=-(-len(post) // 2000))
    if type(form) is Form:
        return _replicates(form.build_rows(outputs), backdrop)
    # Shorter channels are padded by repeating their last entry, with no observation there.
    places, observed = form.grid(), backdrop.observed
    if observed is not None:
        observed = as_series(observed.ravel(), places)
    axes = getattr(form, "axes", [np.arange(len(places))])
    times = np.asarray(axes[0]) if axes[0].dtype.kind in "iufM" else None
    labels = list(form.keys or (axes[1] if len(axes) > 1 else ()))
    backdrop = Backdrop(times, observed, times, labels if len(labels) == places.shape[1] else None)
    return _replicates(outputs[:, np.maximum.accumulate(places)], backdrop)


def forecast(post: Posterior, times: Any, given: BaseModel | None) -> Replicates:
    if post._matches is None or (post._matches.tickets < 0).any():
        raise ValueError(
            "forecast continues each draw's accepted outbreak, and these draws have none: use the "
            "posterior of rejection, smc or mcmc (with some warm-up), before adjust"
        )
    model = require(_model(post, given), Continues)
    longer, future = model.extended(times)
    fits_in_memory("times", len(post) * longer.form.size)
    # Each distinct outbreak is replayed once, however many draws share it.
    sources = post._picked(post._repeated(np.arange(len(post._matches.tickets))))
    distinct, places = np.unique(sources, return_inverse=True)
    columns, thetas = _parameters(model, {name: v[distinct] for name, v in post._values.items()})
    key, tickets = stream_key(post.seed, Purpose.FIT), post._matches.tickets[distinct]
    flat = simulate_rows(longer, columns, longer.form, thetas, key, tickets, post._context.workers)
    past, later = np.split(longer.form.build_rows(flat)[places], [model.form.shape[0]], axis=1)
    backdrop = _backdrop(model, post._context.observation)
    return _replicates(later.copy(), backdrop._replace(times=future.axis, past=past))
