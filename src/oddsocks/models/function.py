"""Users' own simulators and likelihoods."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.random import NumpyStream
from oddsocks.data.forms import Form, Observation, form_of
from oddsocks.data.values import is_pandas
from oddsocks.jit import is_jitted
from oddsocks.models._function import Batched, Function, FunctionLikelihood, blame
from oddsocks.models.base import BaseModel
from oddsocks.models.protocols import GivesOutputs, HasLikelihood, Learned, Screens, Simulates
from oddsocks.priors.prior import BoundPrior, PriorLike
from oddsocks.validation import Signature

PROBE_INDEX = 2**63  # of the first simulation that looks for the form: no other has such an index
NO_SIMULATOR = "this Model has only a log_likelihood: use metropolis, or give it a simulator"
NO_LIKELIHOOD = "metropolis needs Model(log_likelihood=...): without one use rejection, mcmc or smc"
TAKERS = {
    "simulate": "the simulator, after its rng,",
    "log_likelihood": "log_likelihood, after the data,",
}
NO_SCREEN = "screen must be a surrogate from learn_surrogate, or a Model with a log_likelihood"


def _signature(name: str, function: Any, first: str) -> Signature:
    return Signature.of(name, function.py_func if is_jitted(function) else function, first)


class Model(Simulates, Screens):
    """Wraps `simulate(rng, **parameters)`, `log_likelihood(observed, **parameters)` or both.

    With `batch=True`, `simulate` takes an array for each parameter and returns one row a
    simulation. Numba `njit` functions run on threads, without the interpreter. `vectors` names the
    parameters whose last axis is their own in `Model.simulate`. A fit needs no such list.
    """

    def __init__(
        self,
        simulate: Callable[..., object] | None = None,
        *,
        log_likelihood: Callable[..., object] | None = None,
        batch: bool = False,
        vectors: tuple[str, ...] | list[str] = (),
    ) -> None:
        if simulate is None and log_likelihood is None:
            raise TypeError("Model needs simulate, log_likelihood or both")
        self.function = simulate
        self.log_likelihood = log_likelihood
        self.batch = bool(batch)
        self.vectors = frozenset([vectors] if isinstance(vectors, str) else vectors)
        self._signatures: dict[str, Signature] = {}
        if simulate is None:
            self.refusals = {GivesOutputs: NO_SIMULATOR, Simulates: NO_SIMULATOR}
        else:
            self._signatures["simulate"] = _signature("simulate", simulate, "rng")
        if log_likelihood is None:
            self.refusals = {HasLikelihood: NO_LIKELIHOOD, Screens: NO_SCREEN}
        else:
            self._signatures["log_likelihood"] = _signature(
                "log_likelihood", log_likelihood, "observed"
            )
        functions = [f for f in (simulate, log_likelihood) if f is not None]
        self.compiled = not batch and all(is_jitted(function) for function in functions)

    def __repr__(self) -> str:
        function = self.function or self.log_likelihood
        return f"Model({getattr(function, '__name__', function)})"

    def identity(self) -> object:
        return self.function, self.log_likelihood, self.batch

    def signature(self) -> Signature:
        return self._signatures["log_likelihood" if self.function is None else "simulate"]

    def bind(self, prior: PriorLike) -> BoundPrior:
        bound = BoundPrior(prior, {}, {})
        for role, signature in self._signatures.items():
            signature.check_first(bound.columns.places)
            # A name that only the other function takes is no mistake.
            others = [s for s in self._signatures.values() if s is not signature]
            names = [
                name
                for name in bound.columns.places
                if signature.takes(name) or not any(other.takes(name) for other in others)
            ]
            signature.check(TAKERS[role], names, "prior", bound.derive is not None)
        return bound

    def rank(self, name: str) -> int:
        return int(name in self.vectors)

    def observe(self, observed: object) -> Observation:
        if self.function is None:  # a likelihood may read data of any kind
            return Observation(Form(()), np.zeros(1), copy.deepcopy(observed))
        form = form_of(observed, "observed")
        return Observation(form, form.read(observed), copy.deepcopy(observed))

    def _taken(self, columns: Columns, role: str = "simulate") -> Columns:
        return columns.select([n for n in columns.places if self._signatures[role].takes(n)])

    def simulator(self, columns: Columns, form: Form) -> Function:
        assert self.function is not None
        columns = self._taken(columns)
        if is_jitted(self.function):
            from oddsocks.models.jit import compile_simulator

            return compile_simulator(self.function, columns, form, self.batch)
        if self.batch:
            return Batched(self.function, columns, form)
        return Function(self.function, columns, form)

    def likelihood(self, columns: Columns, observation: Observation) -> FunctionLikelihood:
        assert self.log_likelihood is not None
        columns = self._taken(columns, "log_likelihood")
        observed = observation.given
        if isinstance(observed, list) and self.function is not None:
            observed = observation.form.build(observation.flat.copy())
        if is_jitted(self.log_likelihood):
            from oddsocks.models.jit import compile_likelihood

            return FunctionLikelihood(compile_likelihood(self.log_likelihood, columns, observed))
        return FunctionLikelihood(Function(self.log_likelihood, columns, Form(()), observed))

    def find_form(self, columns: Columns, thetas: np.ndarray, key: int) -> Form:
        return self._probe(columns, thetas, key)[0]

    def outputs(
        self, columns: Columns, thetas: np.ndarray, key: int, workers: Any, form: Form | None = None
    ) -> tuple[Form, np.ndarray]:
        if form is not None:
            return super().outputs(columns, thetas, key, workers, form)
        form, first = self._probe(columns, thetas, key)
        if len(first) == len(thetas):
            return form, first
        _, rest = super().outputs(columns, thetas[len(first) :], key, workers, form)
        return form, np.vstack([first, rest])

    def _probe(self, columns: Columns, thetas: np.ndarray, key: int) -> tuple[Form, np.ndarray]:
        """Simulates until one shows the form of them all. Returns that, and the outputs so far."""
        if not len(thetas):
            raise ValueError("size must be at least 1: only a simulation shows the output's shape")
        columns = self._taken(columns)
        source = NumpyStream()
        for row in range(len(thetas)):
            rng = source.at(key, PROBE_INDEX + row)
            form, flat = self._simulate_once(rng, columns.split(thetas[row : row + 1]))
            if form.size > 1 or not np.isnan(flat).all():  # a bare NaN shows no form
                break
        outputs = np.full((row + 1, form.size), np.nan)
        outputs[row] = flat
        return form, outputs

    def _simulate_once(
        self, rng: np.random.Generator, values: dict[str, np.ndarray]
    ) -> tuple[Form, np.ndarray]:
        """`values` have one row."""
        function = self.function
        assert function is not None
        if is_jitted(function):
            from oddsocks.jit.calls import from_python

            function = from_python(function)
        if not self.batch:
            values = {name: v[0] if v.ndim > 1 else v.item() for name, v in values.items()}
        try:
            result = function(rng, **values)
            if self.batch:
                form = form_of(_first_row(result), "the simulator's output")
                return form, form.flatten_rows(result, 1)
            form = form_of(result, "the simulator's output")
            return form, form.flatten(result)
        except Exception as error:
            blame(error, values)
            raise


def _first_row(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _first_row(part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_first_row(part) for part in batch)
    if not np.ndim(batch):
        raise ValueError("with batch=True the simulator must return one row a simulation")
    return batch.iloc[0] if is_pandas(batch) else batch[0]


def as_model(model: object) -> BaseModel:
    if isinstance(model, BaseModel):
        return model
    if isinstance(model, Learned):
        raise TypeError(
            "a learned summary belongs in summary=, beside the model that it summarises"
        )
    if isinstance(model, type) or not callable(model):
        raise TypeError(
            f"model must be a function or a model, such as Socks(picked=11), not {model!r}"
        )
    return Model(model)
