"""Networks that each estimate the log-likelihood, and their weighted mean.

Two model the outputs given the parameters (Papamakarios et al. 2019): as a Gaussian, which needs
the fewest simulations, and as a mixture. The third models the latent point given the outputs
(Papamakarios and Murray 2016), and is divided by the density of the points that it was trained on.
A series has a fourth, which reads it an entry at a time. No one of them does well on every model.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oddsocks.neural.density.encodings import (
    OPEN,
    OutputScale,
    ParameterScale,
    Points,
    Standard,
)
from oddsocks.neural.density.network import Density, Mixtures, Values
from oddsocks.neural.density.series import Layout, SeriesDensity
from oddsocks.neural.density.training import Pace, Plan

GAUSSIAN, MIXTURE, POSTERIOR, SERIES = range(4)
# The components of a mixture, for up to so many values.
LIKELIHOOD_COMPONENTS = {4: 8, 40: 4, np.inf: 2}
POSTERIOR_COMPONENTS = {6: 8, np.inf: 4}
MOST_SKIPPED_OUTPUTS = 32  # that the posterior network's last layer reads
NUMBERS_AT_ONCE = 2**16  # so that the temporaries stay in the cache
FEWEST_ROWS_AT_ONCE = 512

Job = Callable[[Pace], Any]


class Simulations(NamedTuple):
    points: Points
    outputs: np.ndarray  # with NaN or infinity in each that failed
    weights: np.ndarray
    held_out: np.ndarray

    def take(self, rows: np.ndarray) -> Simulations:
        return Simulations(
            self.points.take(rows), self.outputs[rows], self.weights[rows], self.held_out[rows]
        )

    @property
    def succeeded(self) -> np.ndarray:
        return np.isfinite(self.outputs).all(axis=1)


@dataclass(frozen=True, eq=False)
class Blend:
    parameter_scale: ParameterScale
    output_scale: OutputScale
    output_standard: Standard  # after that scale, for the posterior network
    members: tuple[Density, ...]
    series: SeriesDensity | None = None
    success: Density | None = None  # the chance that a simulation does not fail
    shares: np.ndarray = field(default_factory=lambda: np.empty(0))  # once they are trained

    @classmethod
    def start(
        cls,
        simulations: Simulations,
        layout: Layout,
        whole: list[tuple[int, int]],
        rng: np.random.Generator,
    ) -> Blend:
        """Untrained. `whole` is as for `ParameterScale`."""
        points, outputs, weights, _ = usable = simulations.take(simulations.succeeded)
        scale = OutputScale.of(outputs, weights)
        standard = Standard.of(scale.points(outputs), weights)
        blend = cls(ParameterScale.of(points, weights, whole), scale, standard, ())

        size, dimensions = len(scale.columns), points.latent.shape[1]
        points, outputs, weights, _ = usable.take(~usable.held_out)
        inputs, values = blend._as_likelihood(points, outputs)
        likelihood = partial(Density.start, inputs, values, weights, scale.whole, rng)
        gaussian = likelihood(components=1)
        mixture = likelihood(components=_components(LIKELIHOOD_COMPONENTS, size))
        posterior = Density.start(
            *blend._as_posterior(points, outputs),
            weights,
            np.zeros(dimensions, np.intp),
            rng,
            components=_components(POSTERIOR_COMPONENTS, dimensions),
            skip=size <= MOST_SKIPPED_OUTPUTS,
        )
        series = None
        if layout.is_series:
            series = SeriesDensity.start(
                layout, inputs, blend.parameter_scale.step_counts, outputs, weights, rng
            )
        return replace(blend, members=(gaussian, mixture, posterior), series=series)

    def __len__(self) -> int:
        """The number of estimates."""
        return len(self.members) + (self.series is not None)

    def trained(
        self,
        simulations: Simulations,
        plan: Plan,
        rng: np.random.Generator,
        run_all: Callable[[Mapping[Hashable, Job]], Mapping[Hashable, Any]],
    ) -> Blend:
        """`run_all` may run its jobs at once, since each has a generator of its own."""
        points, outputs, weights, held_out = simulations.take(simulations.succeeded)
        blend = replace(self, output_scale=self.output_scale.covering(outputs))
        inputs, values = blend._as_likelihood(points, outputs)

        def job(network: Density | SeriesDensity, inputs: np.ndarray, targets: Any) -> Job:
            return partial(
                network.trained, inputs, targets, weights, held_out, plan, rng.spawn(1)[0]
            )

        jobs: dict[Hashable, Job] = {
            MIXTURE: job(self.members[MIXTURE], inputs, values),
            POSTERIOR: job(self.members[POSTERIOR], *blend._as_posterior(points, outputs)),
            GAUSSIAN: job(self.members[GAUSSIAN], inputs, values),
        }
        if self.series is not None:
            series = self.series.rewired(inputs, self.parameter_scale.step_counts, outputs, weights)
            jobs[SERIES] = job(series, inputs, outputs)
        if len(outputs) < len(simulations.outputs):
            jobs["success"] = partial(self._trained_success, simulations, plan, rng.spawn(1)[0])
        found = run_all(jobs)
        members = found[GAUSSIAN], found[MIXTURE], found[POSTERIOR]
        return replace(
            blend, members=members, series=found.get(SERIES), success=found.get("success")
        )

    def _trained_success(
        self, simulations: Simulations, plan: Plan, rng: np.random.Generator, pace: Pace
    ) -> Density:
        pair = self.parameter_scale(simulations.points), _outcomes(simulations.succeeded)
        weights = simulations.weights
        start = self.success or Density.start(
            *pair, weights, np.ones(1, np.intp), rng, components=1
        )
        return start.trained(*pair, weights, simulations.held_out, plan, rng, pace)

    def log_likelihoods(
        self, points: Points, outputs: np.ndarray, log_training: np.ndarray, wanted: Sequence[int]
    ) -> np.ndarray:
        """A row for each estimate, up to a constant for each row of outputs. Unwanted rows are 0.

        The points are an equal run for each row of `outputs`. `log_training` is the log density of
        the training set's latent points at each.
        """
        count = len(points.latent)
        found = np.zeros((len(self), count))
        owners = np.arange(count) // (count // len(outputs))
        inputs, values = self._as_likelihood(points, outputs)
        seen = self.output_standard(values.points)
        step = max(NUMBERS_AT_ONCE // outputs.shape[1], FEWEST_ROWS_AT_ONCE)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            own = owners[rows] if len(outputs) > 1 else owners[:1]
            for member in {GAUSSIAN, MIXTURE}.intersection(wanted):
                found[member, rows] = self.members[member].log_density(
                    inputs[rows], values.take(own)
                )
            if POSTERIOR in wanted:
                logs = self.members[POSTERIOR].log_density(seen[own], Values(points.latent[rows]))
                found[POSTERIOR, rows] = logs - log_training[rows]
        if self.series is not None and SERIES in wanted:
            found[SERIES] = self.series.log_density(inputs, outputs, owners)
        if self.success is not None:  # the posterior network has learned this by itself
            likelihoods = [member for member in wanted if member != POSTERIOR]
            found[likelihoods] += self.success.log_density(inputs, _outcomes(np.ones(1, bool)))
        return found

    def posteriors(self, outputs: np.ndarray) -> Mixtures:
        """The posterior network's own answer for each row, with the training set as its prior."""
        return self.members[POSTERIOR].mixtures(self._seen(outputs))

    def _as_likelihood(self, points: Points, outputs: np.ndarray) -> tuple[np.ndarray, Values]:
        return self.parameter_scale(points), self.output_scale.values(outputs)

    def _as_posterior(self, points: Points, outputs: np.ndarray) -> tuple[np.ndarray, Values]:
        return self._seen(outputs), Values(points.latent)

    def _seen(self, outputs: np.ndarray) -> np.ndarray:
        return self.output_standard(self.output_scale.points(outputs))


def _components(by_size: Mapping[float, int], size: int) -> int:
    return next(count for most, count in by_size.items() if size <= most)


def _outcomes(succeeded: np.ndarray) -> Values:
    """Success is 1 and anything above, and failure 0 and anything below."""
    succeeded = succeeded[:, None]
    return Values(1.0 * succeeded, np.where(succeeded, 0.5, OPEN), np.where(succeeded, OPEN, 0.5))
