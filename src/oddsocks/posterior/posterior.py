"""The public face of a fit's result."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsocks.float_errors import lenient_methods
from oddsocks.models.base import BaseModel
from oddsocks.posterior.adjust import adjust
from oddsocks.posterior.check import Check, check_fit
from oddsocks.posterior.diagnostics import rhat_between
from oddsocks.posterior.export import to_arviz, to_pandas
from oddsocks.posterior.figures import plot
from oddsocks.posterior.forecast import forecast
from oddsocks.posterior.predictive import predict
from oddsocks.posterior.record import About, Context, Matches, Tolerance
from oddsocks.posterior.replicates import Replicates
from oddsocks.posterior.report import SummaryTable
from oddsocks.posterior.sample import Statistic, WeightedSample, central
from oddsocks.posterior.storage import write_posterior
from oddsocks.printing import Printable, PrintedTable
from oddsocks.validation import Seed, resolve_seed


@lenient_methods
class Posterior(Printable):
    """`post[name]` gives equally weighted draws; the statistics use the weighted particles."""

    def __init__(
        self, sample: WeightedSample, about: About, matches: Matches | None, context: Context
    ) -> None:
        self.sample = sample
        self.about = about
        self.matches = matches
        self.context = context

    def __getstate__(self) -> dict[str, object]:
        # Neither an executor nor a user's summary need be picklable.
        return self.__dict__ | {"context": self.context._replace(workers=None, metric=None)}

    # The sample

    def __getitem__(self, name: str) -> np.ndarray:
        return self.sample.draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        """The number of draws."""
        return len(self.sample)

    def keys(self) -> tuple[str, ...]:
        return self.names

    @property
    def names(self) -> tuple[str, ...]:
        """Of the parameters, and of the values derived from them."""
        return self.sample.names

    @property
    def particles(self) -> Mapping[str, np.ndarray]:
        """The values that `weights` belong to, by name."""
        return self.sample.particles

    @property
    def weights(self) -> np.ndarray:
        """Of the particles. They sum to 1."""
        return self.sample.particle_weights

    @property
    def chains(self) -> Mapping[str, np.ndarray]:
        """(chains, draws) for each name."""
        if not self.sample.chains:
            raise AttributeError(f"{self.method} has no chains: mcmc and metropolis do")
        return self.sample.by_chain

    @property
    def distances(self) -> np.ndarray | None:
        """After ABC, how far each draw's accepted simulation lay from the observation."""
        if self.matches is None or self.matches.distances is None:
            return None
        return self.sample.for_draws(self.matches.distances)

    # How it was found

    @property
    def method(self) -> str:
        """The name of the sampler's method that made it."""
        return self.about.method

    @property
    def seed(self) -> int:
        """The seed that repeats the fit."""
        return self.about.seed

    @property
    def simulations(self) -> int:
        """How many were run, with pilots and warm-up."""
        return self.about.simulations

    @property
    def failures(self) -> int:
        """How many simulations gave NaN or infinity."""
        return self.about.failures

    @property
    def failed(self) -> dict[str, np.ndarray]:
        """The parameters of some of those simulations, by name."""
        return dict(self.about.failed)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The text of each `SamplingWarning` that the fit gave."""
        return tuple(self.about.warnings)

    @property
    def complete(self) -> bool:
        """False for `Sampler.partial`."""
        return self.about.complete

    @property
    def epsilon(self) -> Tolerance | None:
        """The tolerance. Passed to another fit, it gives the same target."""
        return self.about.epsilon

    @property
    def acceptance_rate(self) -> float | None:
        """The share of the proposals that were accepted, after pilots and warm-up."""
        return self.about.acceptance_rate

    @property
    def log_evidence(self) -> float | None:
        """The log of the kernel's mean under the prior."""
        return self.about.log_evidence

    @property
    def history(self) -> Sequence[Mapping[str, Any]]:
        """A dict for each stage of `smc`."""
        return self.about.history

    # Statistics

    def mean(self, name: str) -> Statistic:
        return self.sample.mean(name)

    def sd(self, name: str) -> Statistic:
        return self.sample.sd(name)

    def quantile(self, name: str, q: ArrayLike) -> Statistic:
        """The smallest value with at least a share `q` of the posterior at or below it."""
        return self.sample.quantile(name, q)

    def interval(self, name: str, level: float = 0.95) -> tuple[Statistic, Statistic]:
        """The central interval."""
        low, high = self.sample.quantile(name, central(level))
        return (low, high) if low.ndim else (low.item(), high.item())

    def ess(self, name: str) -> Statistic:
        """The parameter's own effective sample size: its mean is good to about sd / sqrt(ESS).

        For chains it is the bulk ESS.
        """
        return self.sample.ess(name)

    def rhat(self, name: str) -> Statistic:
        """Rank-normalised split R-hat. It is NaN for one chain, or for a fixed value."""
        return rhat_between(self.chains[name])

    def summary(self) -> SummaryTable:
        """The table that `print` shows. Index it by name, and then by column."""
        return SummaryTable(self.sample, self.about)

    def table(self) -> PrintedTable:
        return self.summary().table()

    # What can be done with it

    def check(self, seed: Seed = None) -> Check:
        """Whether the fit reproduces the data, judged by 300 fresh replicates of them."""
        return check_fit(self.sample, self.about, self.context, resolve_seed(seed))

    def predict(self, seed: Seed = None) -> Any:
        """One fresh replicate of the data for each draw."""
        return predict(self.sample, self.context, resolve_seed(seed))

    def forecast(
        self, times: ArrayLike, *, model: BaseModel | None = None, seed: Seed = None
    ) -> Replicates:
        """Continues an outbreak like the observed one to the later `times`, for each draw.

        After ABC that is the draw's own accepted outbreak. After `neural` it is simulated anew,
        from `seed` or else from the fit's seed.
        """
        seed = self.seed if seed is None else resolve_seed(seed)
        return forecast(self.sample, self.about, self.matches, self.context, times, model, seed)

    def adjust(self) -> Posterior:
        """A new posterior, corrected by regression for what the tolerance let through."""
        sample = adjust(self.sample, self.about, self.matches, self.context)
        # The moved draws no longer belong to the accepted simulations.
        return Posterior(sample, self.about._replace(adjusted=True), None, self.context)

    def plot(self, kind: str = "marginals", names: Sequence[str] | None = None) -> Any:
        """A Matplotlib figure: "marginals", "trace", "tolerance" or "predictive"."""
        return plot(self.sample, self.about, self.context, kind, names)

    def to_pandas(self) -> Any:
        """A data frame with one row a draw."""
        return to_pandas(self.sample)

    def to_arviz(self) -> Any:
        """An `InferenceData` under ArviZ 0.x, and a `DataTree` under 1.x."""
        return to_arviz(self.sample, self.about, self.context.observation)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes exactly `path`, for `oddsocks.load`."""
        write_posterior(path, self.sample, self.about, self.matches, self.context)
