"""A network's prior as plain data. It must map each latent point as it did in training."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.prior import LocationScale, Space
from oddsocks.loops.proposal import Proposal
from oddsocks.methods.neural.latent import TablePrior
from oddsocks.models.base import BaseModel
from oddsocks.priors.base import SURVEY_KEY
from oddsocks.priors.marginals import Marginal
from oddsocks.priors.prior import BoundPrior, Prior, PriorLike
from oddsocks.validation import listing

PROBES = 500
SAME_VALUE = 1e-6  # of a value's size and of its usual size. Tables may change by less than this
CURE = "od.load(path, prior=prior)"


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: tuple[int, ...]
    whole: bool


def parameters_of(columns: Columns) -> tuple[Parameter, ...]:
    return tuple(Parameter(p.name, p.shape, p.whole) for p in columns.places.values())


def columns_of(parameters: tuple[Parameter, ...]) -> Columns:
    return Columns([]).extend(
        {p.name: np.zeros(p.shape, int if p.whole else float) for p in parameters}
    )


@dataclass(frozen=True, eq=False)
class Probes:
    """Latent points and their parameters, by which a prior is known again."""

    latent: np.ndarray
    held: np.ndarray  # the rows that the prior holds
    thetas: np.ndarray  # of those
    has_functions: bool  # `where` or `derive`

    @classmethod
    def of(cls, prior: BoundPrior) -> Probes:
        rng, shape = np.random.default_rng(SURVEY_KEY), (PROBES, prior.space.dimensions)
        latent = np.where(prior.space.is_flat, rng.random(shape), rng.standard_normal(shape))
        thetas, held = prior.space.admitted(latent)
        has_functions = prior.where is not None or prior.derive is not None
        return cls(latent, np.flatnonzero(held), thetas[held], has_functions)

    def are_of(self, prior: BoundPrior) -> bool:
        if self.latent.shape[1:] != (prior.space.dimensions,):
            return False
        thetas, held = prior.space.admitted(self.latent)
        if not np.array_equal(np.flatnonzero(held), self.held):
            return False
        usual = np.median(abs(self.thetas), axis=0) if len(self.held) else 0
        return np.allclose(thetas[held], self.thetas, SAME_VALUE, SAME_VALUE * usual)


def rebuilt_prior(
    saved: Mapping[str, Marginal | None], probes: Probes, model: BaseModel | None, prior: PriorLike
) -> BoundPrior:
    """`prior`, laid over the entries that the file could hold, and in their order."""
    if prior is None and probes.has_functions:
        raise ValueError(f"a file cannot hold a prior's where or derive, so pass it again: {CURE}")
    given = prior if isinstance(prior, Prior) else Prior({} if prior is None else prior)
    entries = {**saved, **given.marginals}
    if missing := [name for name, entry in entries.items() if entry is None]:
        raise ValueError(
            f"a file cannot hold the distribution of {listing(missing)}, so pass it again: {CURE}"
        )
    whole = Prior(entries, where=given.where, derive=given.derive)
    bound = BoundPrior(whole, {}, {}) if model is None else model.bind(whole)
    if not isinstance(bound, BoundPrior):
        raise TypeError(f"the network was trained on a prior, and not on {model!r}")
    return bound


@dataclass(frozen=True, eq=False)
class Axis:
    """A column of a table, as a function of its latent coordinate. See `TablePrior.at`."""

    column: int
    discrete: bool
    knots: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class TableMap:
    rows: np.ndarray  # of parameters, for the simulations that were trained on
    axes: tuple[Axis, ...]
    copula: Proposal

    @classmethod
    def of(cls, prior: TablePrior, rows: np.ndarray) -> TableMap:
        discrete = dict(prior.whole)
        axes = (
            Axis(column, coordinate in discrete, *prior.knots[coordinate])
            for coordinate, column in enumerate(prior.columns)
        )
        return cls(rows, tuple(axes), prior.density)


class SavedTablePrior(TablePrior):
    def __init__(self, saved: TableMap) -> None:
        axes = saved.axes
        self.first_row = saved.rows[0]
        self.columns = np.array([axis.column for axis in axes])
        self.whole = [(i, axis.column) for i, axis in enumerate(axes) if axis.discrete]
        self.knots = [(axis.knots, axis.values) for axis in axes]
        self.space = Space([LocationScale(0, 1, flat=False) for _ in axes])
        self.density = saved.copula
