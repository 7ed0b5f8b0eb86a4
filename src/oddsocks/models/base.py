"""What every model has: parameters, a prior over them, and a form of data. See protocols.py."""

from __future__ import annotations

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.forms import Form, Observation
from oddsocks.priors.base import BasePrior
from oddsocks.priors.prior import BoundPrior, PriorLike
from oddsocks.validation import Range, Signature, fits_in_memory, whole_number


class _Refusable(ABCMeta):
    """Makes `isinstance` heed a model's `refusals`."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return type.__instancecheck__(cls, instance) and cls not in instance.refusals


class BaseModel(metaclass=_Refusable):
    compiled = True  # it runs on threads, without the GIL
    batch = False  # it simulates many rows in one call
    counts = False  # its outputs are counts in one unit, which need no balancing
    default_summary = "identity"
    ranges: Mapping[str, Range] = MappingProxyType({})
    form: Form
    # Capabilities that this object lacks, even if its class has them, and the reason for each.
    refusals: Mapping[type, str] = MappingProxyType({})

    @abstractmethod
    def identity(self) -> object:
        """What makes this model this one, for checkpoints and saved posteriors."""

    def earlier_version(self) -> Self | None:
        """What the same arguments once made, if that differs and saved fits may depend on it."""
        return None

    def signature(self) -> Signature:
        """The parameters that its outputs depend on."""
        return Signature(tuple(self.ranges))

    def rank(self, name: str) -> int:
        """How many trailing axes of a parameter are its own."""
        return 0

    def default_prior(self) -> Mapping[str, object]:
        return {}

    def bind(self, prior: PriorLike) -> BasePrior:
        """Checks a user's prior against the parameters. The model does not change."""
        bound = BoundPrior(prior, self.default_prior(), self.ranges)
        spare = bound.derive is not None
        self.signature().check("the model", bound.columns.places, "prior", spare)
        return bound

    def observe(self, observed: object) -> Observation:
        """Checks the observation, and puts it in the order of the outputs."""
        return Observation(self.form, self.form.read(observed))

    def check_observation(self, observation: Observation, prior: BasePrior) -> None:
        """Refuses what no parameters of this prior could produce."""

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Further values for a posterior to show."""
        return {}

    def tabulate(
        self,
        parameters: Mapping[str, object] | None,
        more: Mapping[str, object],
        size: int | tuple[int, ...] | None = None,
    ) -> tuple[Columns, np.ndarray, tuple[int, ...]]:
        """Checked parameters as rows, and the shape that they broadcast to."""
        values = self._checked(parameters, more)
        if size is None and not any(value.ndim for value in values.values()):
            return Columns([]).extend(values), np.array([list(values.values())], float), ()
        leading, own = {}, {}
        for name, value in values.items():
            split = max(value.ndim - self.rank(name), 0)
            leading[name], own[name] = value.shape[:split], value.shape[split:]
        if size is not None:
            leading["size"] = tuple(whole_number("size", n, 0) for n in np.atleast_1d(size))
        shape = self._broadcast(leading)
        count = math.prod(shape)
        fits_in_memory("size", count * max(len(values), 1))

        examples = {name: np.zeros(own[name], value.dtype) for name, value in values.items()}
        columns = Columns([]).extend(examples)
        rows = {
            name: np.broadcast_to(value, shape + own[name]) if value.ndim else value
            for name, value in values.items()
        }
        return columns, columns.join(rows, count), shape

    def _checked(
        self, parameters: Mapping[str, object] | None, more: Mapping[str, object]
    ) -> dict[str, np.ndarray]:
        if parameters is not None and not hasattr(
            parameters, "keys"
        ):  # as a Series or posterior has
            raise TypeError(f"parameters must be a dict or keywords, not {parameters!r}")
        given = dict({} if parameters is None else parameters, **more)
        self.signature().check("the model", given, "the call")
        values = {name: np.asarray(value) for name, value in given.items()}
        for name, value in values.items():
            if value.dtype.kind not in "iufb":
                raise TypeError(f"{name} must be numeric, not {given[name]!r}")
            if name in self.ranges:
                self.ranges[name].check(name, value)
        return values

    def _broadcast(self, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(*shapes.values())
        except ValueError:
            message = f"the shapes {shapes} do not broadcast"
            if not self.ranges:
                message += ": name any vector parameter in Model(..., vectors=[...])"
            raise ValueError(message) from None
