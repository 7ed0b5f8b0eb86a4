"""Simulation-based calibration (Talts et al. 2018)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsocks.core.streams import Purpose, stream_key
from oddsocks.models.function import as_model
from oddsocks.models.protocols import Simulates, require
from oddsocks.plots.calibration import Trials, plot_calibration
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.sample import ByName, central
from oddsocks.printing import Printable, PrintedTable, entries
from oddsocks.validation import resolve_seed, whole_number

MOST_RANKS = 255
PRINTED_LEVELS = (0.5, 0.8, 0.9, 0.95)
PLOTTED_LEVELS = np.linspace(0.02, 1, 50)


class Calibration(Printable):
    """If the fit is right, each truth's rank among its draws is uniform on 0 to `draws`.

    `ranks[name]` has one entry a trial. `places[name]` is the same as a share of the whole
    posterior, unthinned. Ties are broken at random, so whole numbers are uniform too.
    """

    def __init__(
        self, ranks: dict[str, np.ndarray], places: dict[str, np.ndarray], draws: int
    ) -> None:
        self.ranks, self.places, self.draws = ranks, ByName(places, np.asarray), draws

    def coverage(self, name: str, level: float = 0.95) -> Any:
        """The share of trials whose central interval held the truth."""
        low, high = central(level)
        return ((self.places[name] >= low) & (self.places[name] <= high)).mean(axis=0)

    def pvalue(self, name: str) -> Any:
        """Of a Kolmogorov-Smirnov test that the truths fall evenly over the posteriors."""
        from scipy import stats

        return stats.kstest(self.places[name], "uniform", axis=0).pvalue

    def plot(self) -> Any:
        """A Matplotlib figure of each parameter's ranks and coverage."""
        results = []
        for name, ranks in self.ranks.items():
            coverage = np.array([self.coverage(name, level) for level in PLOTTED_LEVELS])
            for label, index in entries(name, ranks.shape[1:]):
                results.append(Trials(label, ranks[index], coverage[index]))
        return plot_calibration(results, PLOTTED_LEVELS, self.draws)

    def table(self) -> PrintedTable:
        rows = []
        for name, ranks in self.ranks.items():
            coverage = [self.coverage(name, level) for level in PRINTED_LEVELS]
            figures = np.array([*coverage, self.pvalue(name)])
            for label, index in entries(name, ranks.shape[1:]):
                rows.append([label, *(f"{x:.3f}" for x in figures[index])])
        heading = [f"Coverage of central intervals over {len(ranks):,} trials"]
        header = ["", *(f"{level:.0%}" for level in PRINTED_LEVELS), "p-value"]
        return PrintedTable(heading, header, rows)


def calibrate(
    model: Any, prior: Any, fit: Callable[[Any], Posterior], *, trials: int, seed: Any = None
) -> Calibration:
    """Draws truths from `prior`, simulates each, and calls `fit(observed)` for its posterior."""
    model, trials, seed = (
        as_model(model),
        whole_number("trials", trials, most=10**6),
        resolve_seed(seed),
    )
    model = require(model, Simulates)
    bound = model.bind(prior)
    if not callable(fit):
        raise TypeError(f"fit must be a function from observed to a Posterior, not {fit!r}")
    thetas = bound.sample(stream_key(seed, Purpose.CALIBRATION_TRUTHS), trials)
    form, outputs = model.outputs(
        bound.columns, thetas, stream_key(seed, Purpose.CALIBRATION_DATA), None
    )
    truths = bound.columns.split(thetas)
    truths |= model.derived(truths)
    names = [name for name in truths if name in bound.free or name not in bound.supports]
    if not names:
        raise ValueError("prior fixes every parameter, which leaves nothing to calibrate")

    rng = np.random.default_rng(stream_key(seed, Purpose.CALIBRATION_TIES))
    places: dict[str, list[Any]] = {}
    thinned: dict[str, list[Any]] = {}
    sizes = []
    for trial, output in enumerate(outputs):
        try:
            post = fit(form.build(output.copy()))
        except Exception as error:
            error.add_note(
                f"while fitting data from { ({n: truths[n][trial].tolist() for n in names}) }"
            )
            raise
        if not isinstance(post, Posterior):
            raise TypeError(f"fit must return a Posterior, not {post!r}")
        shared = [name for name in names if name in post.names or name in bound.free]
        effective = np.concatenate([np.ravel(post.ess(name)) for name in shared])
        sizes.append(np.fmin.reduce(effective, initial=len(post)))
        for name in shared:
            truth = truths[name][trial]
            places.setdefault(name, []).append(_place(post, name, truth, sizes[-1], rng))
            thinned.setdefault(name, []).append(np.sign(_thin(post[name], 4 * MOST_RANKS) - truth))

    # One stuck chain should not coarsen every trial's rank.
    draws = min(
        np.quantile(sizes, 0.05), MOST_RANKS, *(len(s) for t in thinned.values() for s in t)
    )
    draws, ranks = max(int(draws), 1), {}
    for name, signs in thinned.items():
        kept = np.array([_thin(one, draws) for one in signs])
        ranks[name] = (kept < 0).sum(axis=1) + rng.integers((kept == 0).sum(axis=1) + 1)
    return Calibration(ranks, {name: np.array(shares) for name, shares in places.items()}, draws)


def _thin(draws: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(draws))
    return draws[np.arange(count) * len(draws) // count]


def _place(post: Posterior, name: str, truth: Any, size: float, rng: np.random.Generator) -> Any:
    """The posterior's share below the truth, which counts as one more draw among its ties."""
    values, weights = post.sample.marginal(name)
    below, tied = (
        np.average(test, axis=0, weights=weights) for test in (values < truth, values == truth)
    )
    return (below * size + rng.random(np.shape(truth)) * (tied * size + 1)) / (size + 1)
