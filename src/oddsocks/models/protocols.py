"""What a model can do. A class declares each capability by inheriting it.

Ask with `isinstance(model, HasLikelihood)`, or insist with `require(model, HasLikelihood)`. Both
answer for the object and not only for its class: see `BaseModel.refusals`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, cast

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import Likelihood, Simulator, Summary
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, Observation
from oddsocks.data.timeline import Timeline
from oddsocks.models.base import BaseModel
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.runtime.workers import check_workers
from oddsocks.validation import Seed, fits_in_memory, resolve_seed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Capability(BaseModel):
    missing: ClassVar[str]  # the error for a `model` without it


class GivesOutputs(Capability):
    """It has outputs for the rows of its prior, which is all that rejection needs."""

    missing = "{model!r} cannot simulate"

    @abstractmethod
    def simulator(self, columns: Columns, form: Form) -> Simulator:
        """A new simulator for one thread, which finds its parameters at `columns`."""

    def find_form(self, columns: Columns, thetas: np.ndarray, key: int) -> Form:
        """The form of its outputs, which it may have to simulate some of `thetas` to learn."""
        return self.form

    def outputs(
        self, columns: Columns, thetas: np.ndarray, key: int, workers: Any, form: Form | None = None
    ) -> tuple[Form, np.ndarray]:
        """One flat row of outputs for each row of `thetas`, and their form."""
        form = form or self.form
        fits_in_memory("size", len(thetas) * form.size)
        indices = np.arange(len(thetas))
        return form, simulate_rows(self, columns, form, thetas, key, indices, workers)


class Simulates(GivesOutputs):
    """It simulates anew, at any parameters."""

    def simulate(
        self,
        parameters: Mapping[str, ArrayLike] | None = None,
        /,
        *,
        size: int | tuple[int, ...] | None = None,
        seed: Seed = None,
        workers: Any = None,
        **more: ArrayLike,
    ) -> Any:
        """Simulates once for each set of parameters, which broadcast as in NumPy."""
        require(self, Simulates)
        columns, thetas, shape = self.tabulate(parameters, more, size)
        key = stream_key(resolve_seed(seed), Purpose.SIMULATE)
        form, outputs = self.outputs(columns, thetas, key, check_workers(workers))
        if not shape:
            return form.build(outputs[0])
        return form.build_rows(outputs.reshape(*shape, form.size))


class HasLikelihood(Capability):
    missing = "{model.__class__.__name__} has no likelihood: use rejection, mcmc or smc"

    @abstractmethod
    def likelihood(self, columns: Columns, observation: Observation) -> Likelihood:
        """A new likelihood for one thread, which finds its parameters at `columns`."""

    def check_likelihood(self, columns: Columns, observation: Observation) -> None:
        """Refuses parameters or data that it cannot score, before any work starts."""
        self.likelihood(columns, observation)


class Screens(HasLikelihood):
    """Its likelihood can decide where ABC-MCMC simulates another model."""

    missing = "screen must be a surrogate from learn_surrogate, not {model!r}"

    def check_screen(self, model: BaseModel, prior: BoundPrior, observation: Observation) -> None:
        """Refuses a fit whose parameters or data it cannot read."""
        self.bind(prior.unbound())
        self.check_likelihood(prior.columns, observation)


class Enumeration(NamedTuple):
    """Weighted points that hold the joint posterior, and finer ones for some marginals."""

    values: dict[str, np.ndarray]
    weights: np.ndarray
    marginals: dict[str, np.ndarray]  # equally weighted
    log_evidence: float


class Enumerable(Capability):
    missing = "{model!r} has no exact posterior: sample it instead"

    @abstractmethod
    def enumerate(self, prior: BoundPrior, observation: Observation) -> Enumeration:
        """The exact posterior, by summation."""


class OnTimeline(Capability):
    """The first axis of its outputs is a timeline."""

    missing = "{model!r} has no times"
    timeline: Timeline
    labels: list[str]  # for a reader, one for each column of the outputs


class Continues(OnTimeline, Simulates):
    """Its simulations can be replayed and run on, for a forecast."""

    missing = "{model!r} cannot be continued in time: forecast needs a NetworkSIR"

    @abstractmethod
    def extended(self, times: object) -> tuple[Continues, Timeline]:
        """This model run on to later `times`, and those. Each stream still gives the same past."""


C = TypeVar("C", bound=Capability)


def require(model: object, capability: Callable[..., C]) -> C:
    """`model`, if it has the capability. Otherwise a TypeError that says what to do instead."""
    wanted = cast("type[C]", capability)  # mypy lets no abstract class pass as a `type[C]`
    if isinstance(model, wanted):
        return model
    if isinstance(model, BaseModel) and wanted in model.refusals:
        raise TypeError(model.refusals[wanted])
    raise TypeError(wanted.missing.format(model=model))


class Learned(ABC):
    """A summary that was trained, and so suits only some fits."""

    __name__: str  # as a function has, for reports

    @abstractmethod
    def evaluator(self, form: Form) -> Summary:
        """A new summary for one thread, of outputs in this form."""

    @abstractmethod
    def check_fit(self, model: BaseModel, prior: BasePrior, observation: Observation) -> None:
        """Refuses a model, prior or observation that it was not trained for."""
