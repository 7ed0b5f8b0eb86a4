"""A posterior's summary, as text and as HTML."""

from __future__ import annotations

import html
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsocks.posterior.posterior import entries

if TYPE_CHECKING:
    from oddsocks.posterior.posterior import About, Posterior

TITLES = {
    "rejection": "Rejection ABC",
    "smc": "Sequential ABC",
    "mcmc": "ABC-MCMC",
    "metropolis": "Metropolis-Hastings",
    "exact": "Exact posterior",
}
QUANTILES = {"2.5%": 0.025, "50%": 0.5, "97.5%": 0.975}


class SummaryTable(dict[str, dict[str, float]]):
    """For each name: mean, sd, quantiles and, where they apply, "ess" and "rhat"."""

    def __init__(self, post: Posterior) -> None:
        self.heading = _heading(post.about, len(post))
        for name in post.names:
            columns = {"mean": post.mean(name), "sd": post.sd(name)}
            columns |= zip(QUANTILES, post.quantile(name, list(QUANTILES.values())), strict=True)
            if post.about.chains:
                from oddsocks.posterior.diagnostics import table_diagnostics

                columns |= table_diagnostics(post.chains[name])
            elif post.method != "exact":
                columns["ess"] = post.ess(name)
            for label, index in entries(name, np.shape(columns["mean"])):
                self[label] = {key: np.asarray(x)[index].item() for key, x in columns.items()}

    def _cells(self) -> list[list[str]]:
        keys = next(iter(self.values()), {})
        header = ["", *({"ess": "ESS", "rhat": "R-hat"}.get(key, key) for key in keys)]
        rows = [[name, *(_cell(key, row) for key in row)] for name, row in self.items()]
        return [header, *rows]

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in cells
        ]
        return "\n".join(self.heading + lines)

    def _repr_html_(self) -> str:
        header, *rows = ([html.escape(cell) for cell in row] for row in self._cells())
        body = "".join(
            f"<tr><th>{row[0]}</th><td>{'</td><td>'.join(row[1:])}</td></tr>" for row in rows
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{'<br>'.join(map(html.escape, self.heading))}</p><table>"
            f"<thead><tr><th>{'</th><th>'.join(header)}</th></tr></thead>"
            f"<tbody>{body}</tbody></table></div>"
        )


def _cell(key: str, row: dict[str, float]) -> str:
    """Values show three digits of their spread."""
    value, spread = row[key], row["sd"]
    if not math.isfinite(value):
        return "-"
    if key in ("ess", "rhat"):
        return f"{value:,.0f}" if key == "ess" else f"{value:.3f}"
    if isinstance(value, int):
        return str(value)
    if not 1e-14 * abs(row["mean"]) < spread < math.inf:
        return "0" if key == "sd" else f"{value:.6g}"
    decimals = 2 - math.floor(math.log10(spread))
    if -4 < decimals < 9:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{max(decimals + math.floor(math.log10(abs(value) or spread)), 1)}e}"


def tolerance_text(epsilon: Any) -> str:
    if np.ndim(epsilon):
        if np.size(epsilon) > 4:
            return f"epsilon {np.min(epsilon):.3g} to {np.max(epsilon):.3g} by summary"
        return f"epsilon ({', '.join(f'{e:.3g}' for e in np.ravel(epsilon))})"
    return f"epsilon {epsilon:.4g}" if epsilon else "exact match"


def _heading(about: About, draws: int) -> list[str]:
    title = [TITLES.get(about.method, about.method)]
    if about.kernel is not None:
        title += [f"{about.summary} summary", tolerance_text(about.epsilon)]
        title += [f"{about.distance} distance", f"{about.kernel} kernel"] * bool(
            np.any(about.epsilon)
        )
    title += ["regression-adjusted"] * about.adjusted + ["INCOMPLETE"] * (not about.complete)
    facts = []
    if about.method != "exact":
        count = f"{about.chains} x {draws // about.chains:,}" if about.chains else f"{draws:,}"
        spent = "likelihoods" if about.method == "metropolis" else "simulations"
        facts.append(f"{count} draws from {about.simulations:,} {spent}")
    if about.failures:
        facts.append(f"{about.failures:,} failed (NaN or infinity)")
    if about.acceptance_rate is not None:
        facts.append(f"{100 * about.acceptance_rate:.3g}% accepted")
    if about.log_evidence is not None:
        facts.append(f"log evidence {about.log_evidence:.3f}")
    return [", ".join(title), ", ".join(facts)]
