"""Simulation-based calibration (Talts et al. 2018)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from oddsocks.assessment.trials import simulate_trials
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.float_errors import as_caller, lenient, lenient_methods
from oddsocks.models.base import BaseModel
from oddsocks.models.function import as_model
from oddsocks.models.protocols import Simulates, require
from oddsocks.plots.calibration import Trials, plot_calibration
from oddsocks.plots.layout import Figure, Names
from oddsocks.posterior.posterior import Posterior, Seed
from oddsocks.posterior.sample import ByName, Statistic, central
from oddsocks.printing import Printable, PrintedTable, entries
from oddsocks.priors.prior import PriorLike
from oddsocks.validation import resolve_seed, whole_number
from oddsocks.warning import holding_warnings

MOST_TRIALS = 10**6
MOST_RANKS = 255
MOST_KEPT = 4 * MOST_RANKS  # draws of a fit, until it is known how far all must be thinned
STUCK_SHARE = 0.05  # of the fits, whose few effective draws need not coarsen every rank
PRINTED_LEVELS = (0.5, 0.8, 0.9, 0.95)
PLOTTED_LEVELS = np.linspace(0.02, 1, 50)

NUMBER = re.compile(r"\d[\d,.]*(e[-+]?\d+)?")


@lenient_methods
class Calibration(Printable):
    """If the fit is right, each truth's rank among its draws is uniform on 0 to `draws`.

    `ranks[name]` has one entry a trial. `places[name]` is the same as a share of the whole
    posterior, unthinned. Ties are broken at random, so whole numbers are uniform too.
    `failures` counts the simulations that were redrawn. `warnings` has an example of each kind
    of SamplingWarning, and the number of fits that gave it.
    """

    def __init__(
        self,
        ranks: dict[str, np.ndarray],
        places: dict[str, np.ndarray],
        draws: int,
        failures: int,
        warnings: dict[str, int],
    ) -> None:
        self.ranks = ranks
        self.places = ByName(places)
        self.draws = draws
        self.failures = failures
        self.warnings = warnings

    def coverage(self, name: str, level: float = 0.95) -> Statistic:
        """The share of trials whose central interval held the truth."""
        low, high = central(level)
        return ((self.places[name] >= low) & (self.places[name] <= high)).mean(axis=0)

    def pvalue(self, name: str) -> Statistic:
        """Of a Kolmogorov-Smirnov test that the truths fall evenly over the posteriors."""
        from scipy import stats

        return stats.kstest(self.places[name], "uniform", axis=0).pvalue

    def plot(self, names: Names = None) -> Figure:
        """A Matplotlib figure of each parameter's ranks and coverage."""
        results = []
        for name, ranks in self.ranks.items():
            coverage = np.array([self.coverage(name, level) for level in PLOTTED_LEVELS])
            for label, index in entries(name, ranks.shape[1:]):
                results.append(Trials(label, ranks[index], coverage[index]))
        return plot_calibration(results, PLOTTED_LEVELS, self.draws, names)

    def table(self) -> PrintedTable:
        rows = []
        for name, ranks in self.ranks.items():
            coverage = [self.coverage(name, level) for level in PRINTED_LEVELS]
            figures = np.array([*coverage, self.pvalue(name)])
            for label, index in entries(name, ranks.shape[1:]):
                rows.append([label, *(f"{x:.3f}" for x in figures[index])])
        header = ["", *(f"{level:.0%}" for level in PRINTED_LEVELS), "p-value"]
        return PrintedTable(self._heading(), header, rows)

    def _heading(self) -> list[str]:
        trials = len(next(iter(self.ranks.values())))
        lines = [f"Coverage of central intervals over {trials:,} trials"]
        if self.failures:
            lines.append(
                f"{self.failures:,} simulations failed (NaN or infinity), and were redrawn"
            )
        for message, fits in self.warnings.items():
            lines.append(f"{fits:,} of {trials:,} fits gave a warning such as: {message}")
        return lines


class _Outcome(NamedTuple):
    """Where one trial's truths fell, by name."""

    places: dict[str, Statistic]
    signs: dict[str, np.ndarray]  # of some draws less the truth
    size: float  # the least effective size
    warnings: list[str]


@lenient
def calibrate(
    model: BaseModel | Callable[..., object],
    prior: PriorLike,
    fit: Callable[[Any], Posterior],
    *,
    trials: int,
    seed: Seed = None,
) -> Calibration:
    """Draws truths from `prior`, simulates each, and calls `fit(observed)` for its posterior.

    A truth whose simulation fails is drawn again. The fits' SamplingWarnings are counted in the
    result, and are not shown.
    """
    simulator = require(as_model(model), Simulates)
    bound = simulator.bind(prior)
    trials = whole_number("trials", trials, most=MOST_TRIALS)
    seed = resolve_seed(seed)
    if not callable(fit):
        raise TypeError(f"fit must be a function from observed to a Posterior, not {fit!r}")

    simulated = simulate_trials(simulator, bound, trials, seed)
    truths = bound.columns.split(simulated.thetas)
    truths |= simulator.derived(truths)
    names = [name for name in truths if name in bound.free or name not in bound.supports]
    if not names:
        raise ValueError("prior fixes every parameter, which leaves nothing to calibrate")

    rng = np.random.default_rng(stream_key(seed, Purpose.CALIBRATION_TIES))
    outcomes = []
    for trial, output in enumerate(simulated.outputs):
        truth = {name: truths[name][trial] for name in names}
        with holding_warnings() as warned:
            post = _fitted(fit, simulated.form.build(output.copy()), truth)
        # A fit need not show what is derived.
        shown = {name: truth[name] for name in names if name in post.names or name in bound.free}
        outcomes.append(_outcome(post, shown, warned, rng))

    draws = _common_draws(outcomes)
    ranks = {}
    places = {}
    for name in outcomes[0].places:
        signs = np.array([_thin(outcome.signs[name], draws) for outcome in outcomes])
        ranks[name] = (signs < 0).sum(axis=1) + rng.integers((signs == 0).sum(axis=1) + 1)
        places[name] = np.array([outcome.places[name] for outcome in outcomes])
    return Calibration(ranks, places, draws, simulated.failures, _count_warnings(outcomes))


def _count_warnings(outcomes: list[_Outcome]) -> dict[str, int]:
    """A warning's kind is its text up to the first colon, without the numbers."""
    examples: dict[str, str] = {}
    fits: Counter[str] = Counter()
    for outcome in outcomes:
        kinds = {NUMBER.sub("", text.partition(":")[0]): text for text in outcome.warnings}
        fits.update(kinds.keys())
        examples = kinds | examples
    return {examples[kind]: count for kind, count in fits.most_common()}


def _fitted(
    fit: Callable[[Any], Posterior], observed: object, truth: Mapping[str, np.ndarray]
) -> Posterior:
    try:
        post = as_caller(fit)(observed)
    except Exception as error:
        values = {name: value.tolist() for name, value in truth.items()}
        error.add_note(f"while fitting data from {values}")
        raise
    if not isinstance(post, Posterior):
        raise TypeError(f"fit must return a Posterior, not {post!r}")
    return post


def _outcome(
    post: Posterior, truth: Mapping[str, np.ndarray], warned: list[str], rng: np.random.Generator
) -> _Outcome:
    sizes = np.concatenate([np.ravel(post.ess(name)) for name in truth])
    size = np.fmin.reduce(sizes, initial=len(post))
    places = {name: _place(post, name, value, size, rng) for name, value in truth.items()}
    signs = {name: np.sign(_thin(post[name], MOST_KEPT) - value) for name, value in truth.items()}
    return _Outcome(places, signs, size, warned)


def _place(
    post: Posterior, name: str, truth: np.ndarray, size: float, rng: np.random.Generator
) -> Statistic:
    """The posterior's share below the truth, which counts as one more draw among its ties."""
    values, weights = post.sample.marginal(name)
    below = size * np.average(values < truth, axis=0, weights=weights)
    tied = size * np.average(values == truth, axis=0, weights=weights)
    return (below + rng.random(np.shape(truth)) * (tied + 1)) / (size + 1)


def _common_draws(outcomes: list[_Outcome]) -> int:
    """How many nearly independent draws every trial is ranked among."""
    effective = np.quantile([outcome.size for outcome in outcomes], STUCK_SHARE)
    kept = min(len(signs) for outcome in outcomes for signs in outcome.signs.values())
    return max(int(min(effective, kept, MOST_RANKS)), 1)


def _thin(draws: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(draws))
    return draws[np.arange(count) * len(draws) // count]
