"""Opens the file of a posterior network, and joins it to the model and prior that are given."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsocks.amortised.contents import SEALED, Contents
from oddsocks.amortised.network import PosteriorNetwork
from oddsocks.amortised.saved_priors import (
    SavedTablePrior,
    TableMap,
    columns_of,
    parameters_of,
    rebuilt_prior,
)
from oddsocks.amortised.training import Simulated
from oddsocks.data.forms import Form, Observation
from oddsocks.data.header import read_form
from oddsocks.files.archive import checksum
from oddsocks.files.records import decode
from oddsocks.methods.neural.latent import GivenPrior
from oddsocks.models.base import BaseModel
from oddsocks.neural.density.encodings import Points
from oddsocks.posterior.provenance import as_fitted, check_model
from oddsocks.posterior.record import Context, Provenance
from oddsocks.priors.base import BasePrior
from oddsocks.priors.description import described
from oddsocks.priors.empirical import EmpiricalPrior
from oddsocks.priors.marginals import Marginal, compile_marginal
from oddsocks.priors.prior import BoundPrior, PriorLike
from oddsocks.validation import listing
from oddsocks.warning import warn


@dataclass(frozen=True, eq=False)
class SavedNetwork:
    form: Form
    marginals: dict[str, Marginal | None]
    seed: int
    contents: Contents

    @classmethod
    def read(cls, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> SavedNetwork:
        _require(header["checksum"] == checksum([header[key] for key in SEALED], arrays))
        contents, form = decode(Contents, header["contents"], arrays), read_form(header["layout"])
        _require(all(a.dtype in (np.float64, np.float32, np.intp) for a in arrays.values()))
        _require(type(header["seed"]) is int)
        _check_shapes(contents, form)
        _check_networks(contents)
        marginals = {
            name: None if entry is None else compile_marginal(name, described(entry))
            for name, entry in header["distributions"].items()
        }
        return cls(form, marginals, header["seed"], contents)

    def network(self, model: BaseModel | None, prior: PriorLike) -> PosteriorNetwork:
        contents, origin = self.contents, self.contents.origin
        fitted = Context(
            observation=Observation(self.form, np.zeros(self.form.size)),
            saved=Provenance(origin.digest, {}, needs_prior=False, needs_model=False),
        )
        model = None if model is None else as_fitted(fitted, model)
        bound, source, points = self._prior(model, prior)
        if model is not None:
            check_model(fitted, model, bound.columns.split(points.thetas))
        elif origin.derived:
            warn(
                f"the posteriors will lack {listing(origin.derived)}, which the model derives: "
                "od.load(path, model=model)"
            )
        simulated = Simulated(source, self.form, points, contents.outputs, self.seed)
        return PosteriorNetwork(simulated, contents.trained, origin, Context(model, bound))

    def _prior(
        self, model: BaseModel | None, prior: PriorLike
    ) -> tuple[BasePrior, BoundPrior | TableMap, Points]:
        """With the points that were trained on."""
        contents, table = self.contents, self.contents.table
        if table is not None:
            if prior is not None:
                raise ValueError("a Table's rows are its prior: leave out prior")
            rows = EmpiricalPrior(columns_of(contents.parameters).split(table.rows))
            return rows, table, Points(contents.latent, table.rows)

        assert contents.probes is not None
        bound = rebuilt_prior(self.marginals, contents.probes, model, prior)
        if parameters_of(bound.columns) == contents.parameters and contents.probes.are_of(bound):
            points, held = GivenPrior(bound).at(contents.latent)
            if held.all():
                return bound, bound, points
        raise ValueError(
            "the prior is not the one that this network was trained on, or the file is damaged. "
            "Another prior needs another learn_posterior"
        )


def _check_shapes(contents: Contents, form: Form) -> None:
    latent, outputs, trained = contents.latent, contents.outputs, contents.trained
    count, dimensions = latent.shape
    width = sum(math.prod(parameter.shape) for parameter in contents.parameters)
    _require(_is_matrix(latent, dimensions) and count and np.isfinite(latent).all())
    _require(_is_matrix(outputs, form.size) and len(outputs) == count)
    _require(np.array_equal(np.unique(np.arange(form.size)[trained.places]), trained.places))
    _require(_is_matrix(trained.piles, len(trained.places)))
    _require(all((outputs[:, trained.places] == pile).all(axis=1).any() for pile in trained.piles))
    if (table := contents.table) is None:
        assert contents.probes is not None
        _require(_is_matrix(contents.probes.latent, dimensions))
        _require(_is_matrix(contents.probes.thetas, width))
        _require(contents.probes.held.shape == contents.probes.thetas.shape[:1])
        return
    _require(_is_matrix(table.rows, width + 1) and len(table.rows) == count)
    _require(len(table.axes) == dimensions and np.isfinite(table.rows).all())
    for axis in table.axes:
        _require(0 <= axis.column < width and axis.knots.shape == axis.values.shape)
        _require(np.isfinite(axis.values).all() and (np.diff(axis.knots) >= 0).all())
        _require(axis.knots[-1] == np.inf if axis.discrete else np.isfinite(axis.knots).all())
    _check_numbers(table.copula)
    table.copula.compile(SavedTablePrior(table).space)  # checks the shapes


def _check_networks(contents: Contents) -> None:
    trained = contents.trained
    _check_numbers(trained.learned)
    width = sum(math.prod(parameter.shape) for parameter in contents.parameters)
    trained.learned.check(contents.latent.shape[1], width, len(trained.places))


def _check_numbers(value: object) -> None:
    """Of a record and all within it."""
    if isinstance(value, np.ndarray | float):
        _require(not np.isnan(value).any())
    elif isinstance(value, tuple):
        for part in value:
            _check_numbers(part)
    elif dataclasses.is_dataclass(value):
        _check_numbers(tuple(getattr(value, field.name) for field in dataclasses.fields(value)))


def _is_matrix(array: np.ndarray, columns: int) -> bool:
    return array.shape[1:] == (columns,) and array.dtype == np.float64 and array.flags.c_contiguous


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the network do not agree")
