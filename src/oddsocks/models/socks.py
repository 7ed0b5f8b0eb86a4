"""Karl Broman's socks, as Rasmus Baath modelled them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.data.axes import Labels
from oddsocks.data.forms import Form, Observation
from oddsocks.models._socks import Urn, UrnLikelihood, log_chances, pairs_in_wash
from oddsocks.models.protocols import Enumerable, Enumeration, Screens, Simulates
from oddsocks.models.socks_exact import enumerate_washes
from oddsocks.priors.distribution import beta, negative_binomial
from oddsocks.priors.prior import BoundPrior
from oddsocks.validation import Range, counts, one_of, whole_number

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MOST_SOCKS = 2**53
MOST_PICKED = 10**9  # a simulation then takes a few seconds


@cache
def _default_prior() -> Mapping[str, object]:
    mean, variance = 30, 15**2  # as Baath chose them
    n_socks = negative_binomial(mean**2 / (variance - mean), mean / variance)
    return {"n_socks": n_socks, "prop_pairs": beta(15, 2)}


class Socks(Simulates, Screens, Enumerable):
    """Draws `picked` socks without replacement, and counts `(singles, pairs)`.

    The wash has `n_socks` socks, a share `prop_pairs` of them in pairs. With `rounding="nearest"`
    there are round(n_socks prop_pairs / 2) pairs, at most n_socks // 2; with `"floor"` there are
    round((n_socks // 2) prop_pairs).
    """

    counts = True
    form = Form([Labels(["singles", "pairs"], "counts")], whole=True)
    ranges = MappingProxyType({"n_socks": Range(0, MOST_SOCKS, True), "prop_pairs": Range(0, 1)})

    def __init__(self, picked: int, rounding: str = "nearest") -> None:
        self.picked = whole_number("picked", picked, 0, MOST_PICKED)
        self.rounding = one_of("rounding", rounding, ("nearest", "floor"))
        self._nearest = rounding == "nearest"

    def __repr__(self) -> str:
        return f"Socks(picked={self.picked}, rounding={self.rounding!r})"

    def identity(self) -> object:
        return repr(self)

    def default_prior(self) -> Mapping[str, object]:
        return _default_prior()

    def observe(self, observed: object) -> Observation:
        flat = counts("observed", self.form.read(observed))
        observation = Observation(self.form, flat)
        seen = _socks_seen(flat)
        if seen > self.picked:
            raise ValueError(
                f"observed shows {seen} socks (singles + 2 pairs), "
                f"but only {self.picked} were picked"
            )
        return observation

    def simulator(self, columns: Columns, form: Form) -> Urn:
        places = columns.places
        return Urn(self.picked, self._nearest, places["n_socks"].start, places["prop_pairs"].start)

    def likelihood(self, columns: Columns, observation: Observation) -> UrnLikelihood:
        singles, pairs = (-1 if math.isnan(n) else int(n) for n in observation.flat.tolist())
        return UrnLikelihood(self.simulator(columns, self.form), singles, pairs)

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        n_socks = np.ascontiguousarray(values["n_socks"], np.int64)
        shares = np.ascontiguousarray(values["prop_pairs"], float)
        n_pairs = pairs_in_wash(n_socks, shares, self._nearest)
        return {"n_pairs": n_pairs, "n_odd": n_socks - 2 * n_pairs}

    def enumerate(self, prior: BoundPrior, observation: Observation) -> Enumeration:
        seen = _socks_seen(observation.flat)
        ran_out = seen < self.picked and not len(observation.gaps)
        likelihood = self.likelihood(prior.columns, observation)
        return enumerate_washes(
            prior, likelihood, seen, seen if ran_out else math.inf, self._nearest
        )


def _socks_seen(observed: np.ndarray) -> int:
    singles, pairs = (0 if math.isnan(count) else count for count in observed.tolist())
    return int(singles + 2 * pairs)


def socks_log_likelihood(
    singles: ArrayLike, pairs: ArrayLike, n_pairs: ArrayLike, n_odd: ArrayLike
) -> Any:
    """The log of the chance that singles + 2 pairs socks, drawn from the wash, look like this.

    The arguments broadcast. An impossible draw gives -inf.
    """
    given = {"singles": singles, "pairs": pairs, "n_pairs": n_pairs, "n_odd": n_odd}
    for name, value in given.items():
        if np.asarray(value).dtype.kind not in "iuf":
            raise TypeError(f"{name} must hold whole numbers, not {value!r}")
        Range(0, MOST_SOCKS, True).check(name, np.asarray(value))
    arrays = np.broadcast_arrays(*(np.asarray(value, np.int64) for value in given.values()))
    return log_chances(*(array.ravel() for array in arrays)).reshape(arrays[0].shape)[()]
