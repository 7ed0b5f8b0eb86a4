"""Whether the parts of a posterior that was read from a file agree with one another."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.data.forms import Observation
from oddsocks.posterior.record import About, Matches, Provenance
from oddsocks.posterior.sample import ExactSample, WeightedSample
from oddsocks.validation import MOST_VALUES

ROUNDING = 1e-6
NUMBERS, WHOLE = "iuf", "iu"  # kinds of dtype


def check_sample(sample: WeightedSample) -> None:
    _require(sample.rows > 0 and all(isinstance(name, str) for name in sample.names))
    for values in sample.values.values():
        _require(len(values) == sample.rows and values.dtype.kind in NUMBERS)
    if sample.weights is not None:
        _require(_is_column(sample.weights, sample) and (sample.weights >= 0).all())
        _require(math.isclose(sample.weights.sum(), 1, rel_tol=ROUNDING) and sample.repeats is None)
    if sample.repeats is not None:
        _require(_is_column(sample.repeats, sample, WHOLE) and (sample.repeats >= 0).all())
        _require(sample.repeats.sum(dtype=float) <= MOST_VALUES)
    if sample.picks is not None:
        picks = sample.picks
        _require(picks.ndim == 1 and picks.dtype.kind in WHOLE and sample.weights is not None)
        _require(((picks >= 0) & (picks < sample.rows)).all())
    _require(len(sample) > 0 and sample.chains >= 0 and not len(sample) % (sample.chains or 1))
    if isinstance(sample, ExactSample):
        for marginal in sample.marginals.values():
            _require(marginal.ndim == 1 and marginal.size and marginal.dtype.kind in NUMBERS)


def check_matches(matches: Matches, sample: WeightedSample) -> None:
    _require(_is_column(matches.indices, sample) and matches.indices.dtype == np.int64)
    offsets = matches.offsets
    _require(offsets.ndim == 2 and len(offsets) == sample.rows and offsets.dtype == np.float64)
    for column in matches.distances, matches.checksums:
        _require(column is None or _is_column(column, sample))


def check_about(about: About, observation: Observation) -> None:
    counts = about.seed, about.simulations, about.failures, about.chains
    _require(all(type(count) is int and count >= 0 for count in counts))
    _require(all(isinstance(text, str) for text in (about.method, *about.warnings)))
    for name in about.summary, about.distance, about.kernel:
        _require(isinstance(name, str | None))
    for number in about.acceptance_rate, about.log_evidence:
        _require(isinstance(number, int | float | None))
    _require(isinstance(about.epsilon, int | float | np.ndarray | None))
    _require(observation.flat.size and observation.flat.dtype == np.float64)
    if about.noise is not None:
        _require(about.noise.shape == observation.flat.shape and about.noise.dtype == np.float64)


def check_provenance(source: Provenance, sample: WeightedSample) -> None:
    _require(isinstance(source.model, str | None) and set(source.free) <= set(sample.names))
    _require(all(bounds.low <= bounds.high for bounds, _ in source.free.values()))


def _is_column(array: np.ndarray, sample: WeightedSample, kinds: str = NUMBERS) -> bool:
    return array.shape == (sample.rows,) and array.dtype.kind in kinds


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the posterior do not agree")
