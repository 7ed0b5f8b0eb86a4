"""What every model offers: `simulate` to users, and the hooks below it to the sampler."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import Likelihood, Simulator
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.forms import Form, Observation
from oddsocks.priors.prior import BoundPrior
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.runtime.workers import check_workers
from oddsocks.validation import (
    Range,
    Signature,
    fits_in_memory,
    resolve_seed,
    whole_number,
)


class BaseModel:
    simulates = True
    compiled = True  # it runs on threads, without the GIL
    batch = False
    counts = False  # its outputs are counts in one unit, which need no balancing
    default_summary = "identity"
    ranges: Mapping[str, Range] = MappingProxyType({})
    form: Form

    def signature(self, likelihood: bool = False) -> Signature:
        return Signature(tuple(self.ranges))

    def default_prior(self) -> Mapping[str, Any]:
        return {}

    def bind(self, prior: Any) -> BoundPrior:
        bound = BoundPrior(prior, self.default_prior(), self.ranges)
        spare = bound.derive is not None
        self.signature().check("the model", bound.columns.places, "prior", spare)
        return bound

    def observe(self, observed: Any) -> Observation:
        """Checks the observation, and puts it in the order of the outputs."""
        return Observation(self.form, self.form.flatten(observed, "observed"))

    def check_observation(self, observation: Observation, prior: BoundPrior) -> None:
        """Refuses what no parameters of this prior could produce."""

    def simulator(self, columns: Columns, form: Form) -> Simulator:
        """A new simulator for one thread, which finds its parameters at `columns`."""
        raise NotImplementedError

    def likelihood(self, columns: Columns, observation: Observation) -> Likelihood:
        raise TypeError(f"{type(self).__name__} has no likelihood: use rejection, mcmc or smc")

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Further values for a posterior to show."""
        return {}

    def identity(self) -> Any:
        """What makes this model this one, for checkpoints and saved posteriors."""
        raise NotImplementedError

    def rank(self, name: str) -> int:
        """How many trailing axes of a parameter are its own."""
        return 0

    def simulate(
        self,
        parameters: Mapping[str, Any] | None = None,
        /,
        *,
        size: int | tuple[int, ...] | None = None,
        seed: Any = None,
        workers: Any = None,
        **more: Any,
    ) -> Any:
        """Simulates once for each set of parameters, which broadcast as in NumPy."""
        columns, thetas, shape = self.tabulate(parameters, more, size)
        key = stream_key(resolve_seed(seed), Purpose.SIMULATE)
        form, outputs = self.outputs(columns, thetas, key, check_workers(workers))
        if not shape:
            return form.build(outputs[0])
        return form.build_rows(outputs.reshape(*shape, form.size))

    def tabulate(
        self, parameters: Mapping[str, Any] | None, more: Mapping[str, Any], size: Any = None
    ) -> tuple[Columns, np.ndarray, tuple[int, ...]]:
        """Checked parameters as rows, and the shape that they broadcast to."""
        if parameters is not None and not hasattr(parameters, "keys"):
            raise TypeError(f"parameters must be a dict or keywords, not {parameters!r}")
        given = dict({} if parameters is None else parameters, **more)
        self.signature().check("the model", given, "the call")
        values, own = {name: np.asarray(value) for name, value in given.items()}, {}
        for name, value in values.items():
            if value.dtype.kind not in "iufb":
                raise TypeError(f"{name} must be numeric, not {given[name]!r}")
            if name in self.ranges:
                self.ranges[name].check(name, value)
            own[name] = value.shape[value.ndim - min(self.rank(name), value.ndim) :]
        shapes = {name: v.shape[: v.ndim - len(own[name])] for name, v in values.items()}
        if size is not None:
            shapes["size"] = tuple(whole_number("size", n, 0) for n in np.atleast_1d(size))
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            hint = ": name any vector parameter in Model(..., vectors=[...])" * (not self.ranges)
            raise ValueError(f"the shapes {shapes} do not broadcast" + hint) from None
        count = math.prod(shape)
        fits_in_memory("size", count * max(len(values), 1))
        columns = Columns([]).extend({n: np.zeros(own[n], v.dtype) for n, v in values.items()})
        rows = {n: np.broadcast_to(v, shape + own[n]) if v.ndim else v for n, v in values.items()}
        return columns, columns.join(rows, count), shape

    def outputs(
        self, columns: Columns, thetas: np.ndarray, key: int, workers: Any, form: Form | None = None
    ) -> tuple[Form, np.ndarray]:
        """One flat row of outputs for each row of `thetas`, and their form."""
        form = form or self.form
        fits_in_memory("size", len(thetas) * form.size)
        return form, simulate_rows(
            self, columns, form, thetas, key, np.arange(len(thetas)), workers
        )
