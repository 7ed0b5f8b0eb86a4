"""Regression adjustment: each draw moves to where it would lie had its summaries matched."""

from __future__ import annotations

import numpy as np

from oddsocks.core.streams import Purpose, generator, stream_key
from oddsocks.posterior.determinism import is_deterministic
from oddsocks.posterior.provenance import provenance
from oddsocks.posterior.record import About, Context, Matches, Provenance
from oddsocks.posterior.regression.cells import Cells
from oddsocks.posterior.regression.window import FEWEST_KEPT, Regression
from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.weights import effective_size, resample
from oddsocks.priors.prior import BoundPrior

NEGLIGIBLE_WEIGHT = 1e-12  # of the largest


def adjust(
    sample: WeightedSample, about: About, matches: Matches | None, context: Context
) -> WeightedSample:
    """Raises a ValueError, which names the cause, where it could make the posterior worse."""
    if matches is None:
        done = "is adjusted already" if about.adjusted else f"of {about.method} has no tolerance"
        raise ValueError(f"adjust corrects for an ABC tolerance, and this posterior {done}")
    source = provenance(context, sample.names)
    if (source.needs_model and context.model is None) or (
        source.needs_prior and context.prior is None
    ):
        raise ValueError("adjust must derive values anew: od.load(path, model=model, prior=prior)")
    if not source.free or not matches.offsets.any():
        return sample

    weights = sample.row_weights
    usable = weights > NEGLIGIBLE_WEIGHT * weights.max()
    if (size := effective_size(weights[usable])) < FEWEST_KEPT:
        raise ValueError(
            f"adjust needs at least {FEWEST_KEPT} distinct draws, and these are worth {size:.1f}: "
            "sample more"
        )
    rng = generator(about.seed, Purpose.ADJUST)
    free = _FreeValues(sample, source, context)
    key = stream_key(about.seed, Purpose.ADJUST)
    if is_deterministic(sample, free.table[usable], matches.offsets[usable], context, key):
        raise ValueError(
            "the simulator is deterministic, in some summaries at least, so the tolerance is its "
            "only noise and adjust would collapse the posterior to a point: keep this posterior, "
            "or add the observation noise in the simulator"
        )

    regression = Regression(
        free.spread(rng),
        matches.offsets,
        np.where(usable, weights, 0),
        free.cells,
        free.allowed,
        rng,
    )
    moved = regression.run()
    return _on_rows(sample, moved.rows, free.all_values(moved.points), rng)


class _FreeValues:
    """Between a sample's values and the points that the regression moves, a column a number."""

    def __init__(self, sample: WeightedSample, source: Provenance, context: Context) -> None:
        self.sample = sample
        self.free = source.free
        self.model = context.model
        self.prior = context.prior if isinstance(context.prior, BoundPrior) else None
        self.places: dict[str, slice] = {}
        self.cells: list[Cells] = []
        columns: list[np.ndarray] = []
        for name, support in source.free.items():
            values = sample.values[name]
            numbers = values.reshape(sample.rows, -1).T.astype(float)
            # Of a prior's single numbers, only the discrete can equal their lower bound.
            discrete = self.prior is not None and values.ndim == 1 and not support.bounds.above
            self.places[name] = slice(len(columns), len(columns) + len(numbers))
            self.cells += [Cells.of(column, support.bounds, discrete) for column in numbers]
            columns.extend(numbers)
        self.table = np.column_stack(columns)

    def spread(self, rng: np.random.Generator) -> np.ndarray:
        pairs = zip(self.cells, self.table.T, strict=True)
        return np.column_stack([cells.spread(column, rng) for cells, column in pairs])

    def allowed(self, points: np.ndarray) -> np.ndarray:
        """Whether the prior holds each row, which a bound, a hole or `where` may forbid."""
        low, high = np.transpose([(cells.low, cells.high) for cells in self.cells])
        inside = ((low <= points) & (points <= high) & np.isfinite(points)).all(axis=1)
        if self.prior is not None and inside.any():
            thetas = self.prior.columns.join(self._gathered(points[inside]), inside.sum())
            inside[inside] = self.prior.space.holds(thetas)
        return inside

    def all_values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """With those that the prior and the model derive."""
        values = self._gathered(points)
        if self.prior is not None and self.prior.derived:
            thetas = self.prior.columns.join(values, len(points))
            self.prior.space.holds(thetas)  # fills in what is derived
            values |= self.prior.columns.split(thetas)
        if self.model is not None:
            values |= self.model.derived(values)
        return values

    def _gathered(self, points: np.ndarray) -> dict[str, np.ndarray]:
        pairs = zip(self.cells, points.T, strict=True)
        table = np.column_stack([cells.gather(column) for cells, column in pairs])
        # What is not free is either fixed or derived again, so any row will do.
        values = {
            name: rows[:1].repeat(len(points), 0) for name, rows in self.sample.values.items()
        }
        for name, place in self.places.items():
            numbers = table[:, place]
            if self.free[name].simplex:
                numbers = numbers / numbers.sum(axis=1, keepdims=True)
            values[name] = numbers.reshape(values[name].shape).astype(values[name].dtype)
        return values


def _on_rows(
    sample: WeightedSample,
    rows: np.ndarray,
    values: dict[str, np.ndarray],
    rng: np.random.Generator,
) -> WeightedSample:
    """As many draws as `sample` has, from new values of some of its rows."""
    if len(rows) == sample.rows:
        return sample.with_values(values)
    weights = sample.row_weights[rows] / sample.row_weights[rows].sum()
    if not sample.chains:
        return WeightedSample(values, weights, resample(weights, len(sample), rng))
    # The rows stay in order and are stretched to fill the chains, whose ESS then shows the loss.
    ends = np.rint(weights.cumsum() * len(sample)).astype(int)
    return WeightedSample(values, repeats=np.diff(ends, prepend=0), chains=sample.chains)
