"""A mixture density network around a linear regression, which is where its training starts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oddsocks.neural.density.loss import LARGEST_LOG_PRECISION, MixtureLoss
from oddsocks.neural.density.perceptron import Perceptron
from oddsocks.neural.density.training import Examples, Pace, Plan, initial_weights, train
from oddsocks.posterior.weights import effective_size

WIDTH, DEPTH, SMOOTHNESS = 64, 3, 2.0
FULL_COVARIANCE = 20  # values, above which each is coupled only to its last few
BANDED_COUPLINGS = 150
RIDGES = 10.0 ** np.arange(-6, 7)  # over the effective number of examples
LEAST_SPREAD = 1e-7  # of the residuals, against that of the values
LEAST_WHOLE_SPREAD = 0.3  # of the width of an interval
FIRST_SCATTER = 0.3  # of the components' means and log precisions, so that they can part


class Values(NamedTuple):
    """Rows of numbers. Each whole one stands for an interval, which reaches so far on each side."""

    points: np.ndarray
    below: np.ndarray | None = None
    above: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Values:
        return Values(self.points[rows], *(None if x is None else x[rows] for x in self[1:]))


class Mixtures(NamedTuple):
    """One for each row of inputs. The next axis is the components."""

    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # of the covariances, lower triangular

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(rows, count, values)"""
        rows, components, size = self.means.shape
        uniforms = rng.random((rows, count, 1))
        picks = (uniforms > self.shares.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
        noise = rng.standard_normal((rows, count, size))
        draws = np.empty_like(noise)
        for k in range(components):
            own = self.means[:, k, None] + noise @ self.roots[:, k].transpose(0, 2, 1)
            draws[picks == k] = own[picks == k]
        return draws


@dataclass(frozen=True, eq=False)
class Density:
    """Of values given standardised inputs. The network models (values - regression) / spread."""

    components: int
    skip: bool
    whole: np.ndarray  # 1 for each value that stands for an interval
    intercepts: np.ndarray
    slopes: np.ndarray
    spread: np.ndarray
    weights: np.ndarray

    @classmethod
    def start(
        cls,
        inputs: np.ndarray,
        values: Values,
        weights: np.ndarray,
        whole: np.ndarray,
        rng: np.random.Generator,
        *,
        components: int,
        skip: bool = True,
    ) -> Density:
        """Close to the best linear model with Gaussian errors."""
        shares, points = weights / weights.sum(), values.points
        slopes = _ridge_slopes(inputs, points, shares)
        slopes[:, whole > 0] = 0  # counts pile up at 0, which misleads a line
        residuals = points - inputs @ slopes
        intercepts = shares @ residuals
        residuals -= intercepts
        least = LEAST_SPREAD * np.sqrt(shares @ (points - shares @ points) ** 2)
        if values.below is not None and values.above is not None:
            widths = np.minimum(values.below, values.above).clip(max=1)
            least = np.where(whole, LEAST_WHOLE_SPREAD * 2 * (shares @ widths), least)
        spread = np.maximum(np.sqrt(shares @ residuals**2), least + 1e-100)

        density = cls(components, skip, whole, intercepts, slopes, spread, np.empty(0))
        perceptron = density.perceptron()
        first = initial_weights(perceptron, rng)
        biases = density._first_outputs(residuals / spread, shares, rng)
        perceptron.matrices(first)[-1][:, 0] = biases.ravel()
        return replace(density, weights=first)

    @property
    def size(self) -> int:
        return len(self.whole)

    @property
    def band(self) -> int:
        if self.size <= FULL_COVARIANCE:
            return self.size - 1
        return max(BANDED_COUPLINGS // self.size, 1)

    def perceptron(self) -> Perceptron:
        """For one thread."""
        loss = MixtureLoss(self.components, self.band, self.whole.astype(np.uint8))
        return Perceptron(
            len(self.slopes), loss, width=WIDTH, depth=DEPTH, skip=self.skip, smoothness=SMOOTHNESS
        )

    def trained(
        self,
        inputs: np.ndarray,
        values: Values,
        weights: np.ndarray,
        held_out: np.ndarray,
        plan: Plan,
        rng: np.random.Generator,
        pace: Pace,
    ) -> Density:
        examples = Examples(self._rows(inputs, values), weights, held_out)
        found = train(self.perceptron(), self.weights, examples, plan, rng, self.components, pace)
        return replace(self, weights=found)

    def log_density(self, inputs: np.ndarray, values: Values) -> np.ndarray:
        """Either may have one row, which then serves for all of the other's."""
        losses = self.perceptron().evaluate(self.weights, self._rows(inputs, values))
        return -np.fmin(losses, 1e30) - np.log(self.spread[self.whole == 0]).sum()

    def mixtures(self, inputs: np.ndarray) -> Mixtures:
        """The density at each row of inputs, if no value is whole."""
        rows = self._rows(inputs, Values(np.zeros((1, self.size))))
        outputs = self.perceptron().predict(self.weights, rows).astype(float)
        outputs = outputs.reshape(len(inputs), self.components, -1)
        logits, means, log_precisions, couplings = np.split(
            outputs, [1, 1 + self.size, 1 + 2 * self.size], axis=2
        )
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))[..., 0]
        innovations = np.tile(np.eye(self.size), (*shares.shape, 1, 1))
        innovations[..., self._coupled] = couplings
        sds = np.exp(-log_precisions.clip(-LARGEST_LOG_PRECISION, LARGEST_LOG_PRECISION))
        roots = np.tril(np.linalg.inv(innovations)) * sds[..., None, :]
        return Mixtures(
            shares / shares.sum(axis=1, keepdims=True),
            (self.intercepts + inputs @ self.slopes)[:, None] + self.spread * means,
            self.spread[:, None] * roots,
        )

    @property
    def _coupled(self) -> np.ndarray:
        return np.tri(self.size, k=-1, dtype=bool) & ~np.tri(
            self.size, k=-1 - self.band, dtype=bool
        )

    def _rows(self, inputs: np.ndarray, values: Values) -> np.ndarray:
        parts = [inputs, (values.points - self.intercepts - inputs @ self.slopes) / self.spread]
        if values.below is not None and values.above is not None:
            parts += [values.below / self.spread, values.above / self.spread]
        rows = np.empty((len(parts[1]), sum(part.shape[1] for part in parts)), np.float32)
        parts = [np.broadcast_to(part, (len(rows), part.shape[1])) for part in parts]
        with np.errstate(over="ignore"):
            return np.concatenate(parts, axis=1, out=rows)

    def _first_outputs(
        self, residuals: np.ndarray, shares: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A row for each component, near the Gaussian of the residuals."""
        log_precisions = np.zeros(self.size)
        couplings: list[float] = []
        for j in range(self.size):
            window = residuals[:, max(j - self.band, 0) : j + 1]
            covariance = window.T * shares @ window + 1e-3 * np.eye(window.shape[1])
            slopes = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
            if self.whole[j]:
                slopes[:] = 0
            else:
                log_precisions[j] = -0.5 * np.log(covariance[-1, -1] - slopes @ covariance[:-1, -1])
            couplings.extend(-slopes)
        means, sharper = np.zeros((1, self.size)), np.zeros(1)
        if self.components > 1:
            chosen = rng.choice(len(residuals), self.components, p=shares)
            means = FIRST_SCATTER * residuals[chosen].clip(-2, 2)
            sharper = np.linspace(-FIRST_SCATTER, FIRST_SCATTER, self.components)
        return np.array(
            [
                [0, *mean, *(log_precisions + shift), *couplings]
                for mean, shift in zip(means, sharper, strict=True)
            ]
        )


def _ridge_slopes(inputs: np.ndarray, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each value has the ridge that generalised cross-validation picks (Golub et al. 1979)."""
    effective = effective_size(shares)
    inputs, values = inputs - shares @ inputs, values - shares @ values
    variances, axes = np.linalg.eigh(inputs.T * shares @ inputs)
    variances = variances.clip(min=0)
    products = axes.T @ (inputs.T * shares @ values)
    gains = 1 / (variances + RIDGES[:, None] / effective)  # (ridges, axes)
    explained = (gains * (2 - gains * variances)) @ products**2
    freedom = 1 - (gains * variances).sum(axis=1, keepdims=True) / effective
    total = shares @ values**2
    errors = np.maximum(total - explained, 1e-14 * total) / freedom.clip(min=1e-6) ** 2
    return axes @ (gains[errors.argmin(axis=0)].T * products)
