"""The table that a posterior prints."""

from __future__ import annotations

import math

import numpy as np

from oddsocks.distances.scaling import LearnedTolerance
from oddsocks.posterior.diagnostics import table_diagnostics
from oddsocks.posterior.record import About, Tolerance
from oddsocks.posterior.sample import ExactSample, Statistic, WeightedSample
from oddsocks.printing import Printable, PrintedTable, entries

TITLES = {
    "rejection": "Rejection ABC",
    "smc": "Sequential ABC",
    "mcmc": "ABC-MCMC",
    "metropolis": "Metropolis-Hastings",
    "neural": "Neural inference",
    "exact": "Exact posterior",
}
QUANTILES = {"2.5%": 0.025, "50%": 0.5, "97.5%": 0.975}
COLUMN_TITLES = {"ess": "ESS", "rhat": "R-hat"}
SPREAD_DIGITS = 3  # a value is shown to the last of these digits of its sd
PLAIN_DECIMALS = range(-3, 9)  # beyond these, a value is shown with an exponent
ROUNDING_ERROR = 1e-14  # an sd below this share of the mean belongs to a fixed value
MOST_TOLERANCES = 4  # that a heading lists one by one


class SummaryTable(Printable, dict[str, dict[str, float]]):
    """For each name: mean, sd, quantiles and, where they apply, "ess" and "rhat"."""

    def __init__(self, sample: WeightedSample, about: About) -> None:
        self.heading = [_title(about), _facts(about, len(sample))]
        for name in sample.names:
            columns = _statistics(sample, name)
            for label, index in entries(name, np.shape(columns["mean"])):
                self[label] = {key: np.asarray(x)[index].item() for key, x in columns.items()}

    def table(self) -> PrintedTable:
        keys = next(iter(self.values()), {})
        header = ["", *(COLUMN_TITLES.get(key, key) for key in keys)]
        rows = [[name, *(_cell(key, row) for key in row)] for name, row in self.items()]
        return PrintedTable(self.heading, header, rows)


def _statistics(sample: WeightedSample, name: str) -> dict[str, Statistic]:
    columns = {"mean": sample.mean(name), "sd": sample.sd(name)}
    columns.update(zip(QUANTILES, sample.quantile(name, list(QUANTILES.values())), strict=True))
    if sample.chains:
        columns["ess"], columns["rhat"] = table_diagnostics(sample.by_chain[name])
    elif not isinstance(sample, ExactSample):
        columns["ess"] = sample.ess(name)
    return columns


def _cell(key: str, row: dict[str, float]) -> str:
    value = row[key]
    if not math.isfinite(value):
        return "-"
    if key == "ess":
        return f"{value:,.0f}"
    if key == "rhat":
        return f"{value:.3f}"
    if isinstance(value, int):
        return str(value)
    if ROUNDING_ERROR * abs(row["mean"]) < row["sd"] < math.inf:
        return _to_spread(value, row["sd"])
    return "0" if key == "sd" else f"{value:.6g}"


def _to_spread(value: float, spread: float) -> str:
    decimals = SPREAD_DIGITS - 1 - math.floor(math.log10(spread))
    if decimals in PLAIN_DECIMALS:
        return f"{value:.{max(decimals, 0)}f}"
    exponent = math.floor(math.log10(abs(value) or spread))
    return f"{value:.{max(decimals + exponent, 1)}e}"


def tolerance_text(epsilon: Tolerance) -> str:
    if np.ndim(epsilon) == 0:
        return f"epsilon {epsilon:.4g}" if epsilon else "exact match"
    if np.size(epsilon) > MOST_TOLERANCES:
        return f"epsilon {np.min(epsilon):.3g} to {np.max(epsilon):.3g} by summary"
    return f"epsilon ({', '.join(f'{e:.3g}' for e in np.ravel(epsilon))})"


def _title(about: About) -> str:
    parts = [TITLES.get(about.method, about.method)]
    if about.epsilon is not None:
        summary = "own" if about.summary in ("summary", "<lambda>") else about.summary
        parts += [f"{summary} summary", tolerance_text(about.epsilon)]
        if np.any(about.epsilon):
            distance = "learned" if isinstance(about.epsilon, LearnedTolerance) else about.distance
            parts += [f"{distance} distance", f"{about.kernel} kernel"]
    if about.adjusted:
        parts.append("regression-adjusted")
    if not about.complete:
        parts.append("INCOMPLETE")
    return ", ".join(parts)


def _facts(about: About, draws: int) -> str:
    parts = []
    if about.method != "exact":
        count = f"{about.chains} x {draws // about.chains:,}" if about.chains else f"{draws:,}"
        spent = "likelihoods" if about.method == "metropolis" else "simulations"
        parts.append(f"{count} draws from {about.simulations:,} {spent}")
    if about.failures:
        parts.append(f"{about.failures:,} failed (NaN or infinity)")
    if about.acceptance_rate is not None:
        parts.append(f"{100 * about.acceptance_rate:.3g}% accepted")
    if about.log_evidence is not None and not about.from_budget:
        parts.append(f"log evidence {about.log_evidence:.3f}")
    return ", ".join(parts)
