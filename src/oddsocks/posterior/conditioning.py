"""Outbreaks at given draws, conditioned on the data, for a posterior that kept none of its own.

Each draw keeps the nearest of the outbreaks that are simulated at it. To accept across the draws
would weigh them by the likelihood a second time.

The future depends on the hidden state at the last time, which shows in the recent counts and the
running total. A regression on pilots finds how, so that the distance is chiefly the shift in the
expected future, in standard deviations of the future.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.distance import Norm, ScaledNorm
from oddsocks.core.early_stop import EarlyStop
from oddsocks.core.scorer import DistanceScorer
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.core.summary import SeriesSummary
from oddsocks.data.axes import NOWHERE
from oddsocks.data.forms import Form
from oddsocks.models.protocols import Continues
from oddsocks.posterior.nearest import Nearest, Outlook
from oddsocks.posterior.predictive import model_parameters
from oddsocks.runtime.outputs import simulate_rows
from oddsocks.runtime.workers import WorkerChoice
from oddsocks.warning import warn

PILOTS = 4000
NEAR_PILOTS = 500  # for the regression, which is linear only near the data
MOST_DIRECTIONS = 8
ROOT_SD = 0.5  # of the square root of a Poisson count, and the least that any spread is taken to be
RIDGE = 1

SLACK = 0.002  # in the squared distance, for each try
MOST_TRIES = 1000
FAR = 2  # a distance
FAR_SHARE = 0.1  # of the draws


def conditioned_outbreaks(
    model: Continues,
    longer: Continues,
    draws: Mapping[str, np.ndarray],
    observed: np.ndarray,
    seed: int,
    workers: WorkerChoice,
) -> np.ndarray:
    """One flat row of the `longer` model's outputs for each draw."""
    columns, thetas = model_parameters(model, draws)
    pilot_thetas = thetas[np.arange(PILOTS) * len(thetas) // PILOTS]
    pilot_key = stream_key(seed, Purpose.FORECAST_PILOTS)
    _, pilots = longer.outputs(columns, pilot_thetas, pilot_key, workers)
    distance = _learned_distance(observed.reshape(model.timeline.size, -1), pilots, pilot_thetas)

    key = stream_key(seed, Purpose.FORECAST)
    search_key = stream_key(seed, Purpose.FORECAST_SEARCH)
    search = _Search(model, distance, key)
    indices, distances = simulate_rows(
        search, columns, Form([2]), thetas, search_key, np.arange(len(thetas)), workers
    ).T
    if (far := np.mean(distances > FAR)) > FAR_SHARE:
        warn(
            f"at {far:.0%} of the draws, none of {MOST_TRIES:,} outbreaks came near the data, so "
            "this forecast starts from the wrong state: compare its .past with the data, and run "
            "post.check(). If the model fits, forecast from smc"
        )
    return simulate_rows(
        longer, columns, longer.form, thetas, key, indices.astype(np.int64), workers
    )


class _Windows(NamedTuple):
    """Stretches of the columns of a series. nearest.pyx says how `places` marks them."""

    present: np.ndarray  # (times, columns)
    places: np.ndarray

    @classmethod
    def doubling(cls, present: np.ndarray, recent: bool) -> _Windows:
        """The first or most recent 1, 2, 4, ... and all of each column's present entries."""
        windows = []
        grid = np.arange(present.size).reshape(present.shape)
        for column, is_present in zip(grid.T, present.T, strict=True):
            edges = [NOWHERE, *column[is_present]]
            count = len(edges) - 1
            for length in sorted({min(2**k, count) for k in range(count.bit_length() + 1)} - {0}):
                first = count - length if recent else 0
                windows.append((edges[first], edges[first + length]))
        return cls(present, np.array(windows, np.intp))

    def running_totals(self) -> SeriesSummary:
        previous = np.maximum(np.arange(self.present.size) - self.present.shape[1], NOWHERE)
        return SeriesSummary(self.present.ravel().view(np.uint8), previous.astype(np.intp), False)

    def outlook(self, projection: np.ndarray) -> Outlook:
        return Outlook(self.running_totals(), self.places, projection)

    def summaries(self, rows: np.ndarray) -> list[np.ndarray]:
        """The running totals, and the square roots of the windows' totals."""
        summaries = self.outlook(np.eye(len(self.places))).run(np.ascontiguousarray(rows))
        return np.hsplit(summaries, [self.present.size])


class _Distance(NamedTuple):
    windows: _Windows
    projection: np.ndarray
    observed: np.ndarray  # summaries
    inverse_scale: np.ndarray


def _learned_distance(observed: np.ndarray, pilots: np.ndarray, thetas: np.ndarray) -> _Distance:
    """`observed` is (times, columns), and the pilots run on into the future."""
    pasts, futures = np.hsplit(pilots, [observed.size])
    present = ~np.isnan(observed)
    windows = _Windows.doubling(present, recent=True)
    paths, recent = windows.summaries(pasts)
    ahead = np.ones((futures.shape[1] // observed.shape[1], observed.shape[1]), bool)
    _, upcoming = _Windows.doubling(ahead, recent=False).summaries(futures)

    flat = observed.reshape(1, -1)
    misses = np.linalg.norm(recent - windows.summaries(flat)[1], axis=1)
    near = np.argsort(misses, kind="stable")[:NEAR_PILOTS]
    projection = _shifts(recent[near], thetas[near], upcoming[near])

    # The whole path counts a little too, by its mean square. That stops lost outbreaks early.
    on_path = present.ravel() / np.maximum(paths.std(axis=0), ROOT_SD) / np.sqrt(present.sum())
    inverse_scale = np.append(on_path, np.ones(projection.shape[1]))
    return _Distance(windows, projection, windows.outlook(projection).run(flat)[0], inverse_scale)


def _shifts(recent: np.ndarray, thetas: np.ndarray, upcoming: np.ndarray) -> np.ndarray:
    """A matrix that turns a change in `recent`, at one draw, into a vector whose norm is the root
    mean square of the shifts in `upcoming`, each in its residual sd.
    """
    varying = thetas[:, np.ptp(thetas, axis=0) > 0]
    design = np.hstack([recent, varying / np.ptp(varying, axis=0)])
    design, upcoming = design - design.mean(axis=0), upcoming - upcoming.mean(axis=0)
    gram = design.T @ design + RIDGE * np.eye(design.shape[1])
    slopes = np.linalg.solve(gram, design.T @ upcoming)
    spreads = np.maximum((upcoming - design @ slopes).std(axis=0), ROOT_SD)
    shifts = slopes[: recent.shape[1]] / spreads / np.sqrt(len(spreads))
    # The directions in which the pilots' expected futures differ most.
    directions = np.linalg.svd(design[:, : len(shifts)] @ shifts, full_matrices=False).Vh
    return np.ascontiguousarray(shifts @ directions[:MOST_DIRECTIONS].T)


@dataclass(frozen=True)
class _Search:
    """Runs on the workers as a model does."""

    model: Continues
    distance: _Distance
    key: int
    compiled = True
    batch = False

    def simulator(self, columns: Columns, form: Form) -> Nearest:
        windows, projection, observed, inverse_scale = self.distance
        norm = ScaledNorm(Norm.EUCLIDEAN, observed, inverse_scale)
        scorer = DistanceScorer(
            self.model.simulator(columns, self.model.form),
            windows.outlook(projection),
            norm,
            EarlyStop(windows.running_totals(), norm),
            checksums=False,
        )
        return Nearest(scorer, self.key, SLACK, MOST_TRIES)
