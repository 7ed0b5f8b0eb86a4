"""Marginals and pairs, chain traces, and the tolerance by stage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.plots import FAINT, INK, LIGHT, grid, legend, literal, wrapped
from oddsocks.posterior.posterior import Posterior, entries
from oddsocks.posterior.predictive import replicates_by_channel
from oddsocks.validation import one_of

MOST_PAIRED = 6
MOST_POINTS = 3000


class Variable(NamedTuple):
    label: str
    name: str
    place: Any

    def of(self, values: Any) -> np.ndarray:
        return values[self.name][self.place]


def plot(post: Posterior, kind: str, names: Sequence[str] | None) -> Any:
    kind = one_of("kind", kind, ("marginals", "trace", "tolerance", "predictive"))
    if kind == "predictive":
        return replicates_by_channel(post).plot()
    if kind == "tolerance":
        return _tolerance(post)
    chosen = post.names if names is None else [names] if isinstance(names, str) else names
    variables = [
        Variable(literal(label), name, index)
        for name in chosen
        for label, index in entries(name, post[name].shape[1:])
    ]
    variables = [v for v in variables if names is not None or np.ptp(v.of(post))] or variables
    return _marginals(post, variables) if kind == "marginals" else _trace(post, variables)


def _prior_draws(post: Posterior) -> dict[str, np.ndarray]:
    model, prior, *_ = post._context
    if model is None or prior is None:
        return {}
    if not prior.free:
        return getattr(model, "values", {})
    values = prior.columns.split(
        prior.sample(0, 400_000 // max(prior.columns.width // 4, 1) // (1 if prior.compiled else 4))
    )
    return values | model.derived(values)


class Scale(NamedTuple):
    edges: np.ndarray
    logarithmic: bool
    bars: bool


def _scale(draws: np.ndarray) -> Scale:
    """Bins over the bulk of the draws: on whole numbers, or in the log if they span decades."""
    low, high = np.quantile(draws, [0.001, 0.999], method="inverted_cdf")
    count = int(np.clip(1.5 * len(np.unique(draws[:20_000])) ** (1 / 3), 12, 40))
    if draws.dtype.kind == "i":
        step = max(1, round((high - low + 1) / 50))
        return Scale(np.arange(low, high + step + 1, step) - 0.5, False, True)
    if low > 0 and high / low > 300 and np.median(draws) < high / 30:
        return Scale(np.geomspace(low, high, count + 1), True, False)
    quartiles = np.quantile(draws, [0.25, 0.75])
    reach = 8 * np.ptp(quartiles) or np.inf
    low, high = max(low, quartiles[0] - reach), min(high, quartiles[1] + reach)
    return Scale(np.histogram_bin_edges([low, high], count), False, False)


def _marginals(post: Posterior, variables: list[Variable]) -> Any:
    count, prior = len(variables), _prior_draws(post)
    scales = [_scale(variable.of(post)) for variable in variables]
    if count > MOST_PAIRED:
        figure, diagonal = wrapped(count, 5, 2.2, 1.7)
    else:
        side = 3.6 if count == 1 else 2.4 if count < 4 else 1.9
        figure, axes = grid(count, count, side, 0.85 * side, sharex="col")
        diagonal = axes.diagonal()
        _pairs(post, variables, scales, axes)
    for i, (panel, variable, scale) in enumerate(zip(diagonal, variables, scales, strict=True)):
        values, weights = post._marginal(variable.name)
        shares = _shares(values[variable.place], weights, scale)
        if scale.bars:
            middles = (scale.edges[1:] + scale.edges[:-1]) / 2
            panel.bar(middles, shares, 0.8 * np.diff(scale.edges), color=LIGHT, label="posterior")
            panel.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
        else:
            panel.stairs(shares, scale.edges, fill=True, color=LIGHT, label="posterior")
            panel.set_xscale("log") if scale.logarithmic else panel.locator_params(
                axis="x", nbins=4
            )
        if variable.name in prior:
            shares = _shares(variable.of(prior), None, scale)
            panel.stairs(
                shares, scale.edges, baseline=None, color="black", lw=1.2, label="prior", zorder=3
            )
        panel.set(yticks=[], xlim=scale.edges[[0, -1]])
        panel.spines["left"].set_visible(False)
        if count > MOST_PAIRED or i == count - 1:
            panel.set_xlabel(variable.label)
    legend(figure, diagonal[0])
    return figure


def _shares(values: np.ndarray, weights: np.ndarray | None, scale: Scale) -> np.ndarray:
    return np.histogram(values, scale.edges, weights=weights)[0] / (
        len(values) if weights is None else 1
    )


def _pairs(post: Posterior, variables: list[Variable], scales: list[Scale], axes: Any) -> None:
    rng, step = np.random.default_rng(0), -(-len(post) // MOST_POINTS)
    points = [variable.of(post)[::step] for variable in variables]
    # Whole numbers are spread over their cell, or they would hide each other.
    points = [
        p + rng.uniform(-0.35, 0.35, len(p)) * s.bars for p, s in zip(points, scales, strict=True)
    ]
    for (row, column), panel in np.ndenumerate(axes):
        if column > row:
            panel.remove()
        if column >= row:
            continue
        panel.plot(
            points[column],
            points[row],
            ".",
            ms=2.5 if len(post) > 1000 else 5,
            mew=0,
            alpha=0.4,
            color=INK,
            rasterized=True,
        )
        if scales[row].logarithmic:
            panel.set_yscale("log")
        else:
            panel.locator_params(axis="y", nbins=4, integer=scales[row].bars)
        panel.set_ylim(scales[row].edges[[0, -1]])
        panel.tick_params(labelleft=column == 0)
        panel.set_ylabel(variables[row].label if column == 0 else "")
        panel.set_xlabel(variables[column].label if row == len(variables) - 1 else "")


def _trace(post: Posterior, variables: list[Variable]) -> Any:
    if not post.about.chains:
        raise ValueError(f"a trace needs chains, from mcmc or metropolis, not from {post.method}")
    across = 1 + len(variables) // 9
    figure, axes = wrapped(len(variables), across, 7 / across**0.5, 1.4, sharex=True)
    for panel, variable in zip(axes, variables, strict=True):
        chains = variable.of(post.chains)
        shown = np.arange(0, chains.shape[1], -(-chains.shape[1] // 1000))
        for number, chain in enumerate(chains[:10]):
            panel.plot(shown, chain[shown], lw=0.6, alpha=0.7, label=f"chain {number}")
        panel.set(ylabel=variable.label, xlim=(0, max(chains.shape[1] - 1, 1)))
    axes[-1].set_xlabel("draw")
    legend(figure, axes[0])
    return figure


def _tolerance(post: Posterior) -> Any:
    if not post.history:
        raise ValueError(f"the tolerance by stage needs the posterior of smc, not of {post.method}")
    spent = np.cumsum([stage["simulations"] for stage in post.history])
    # With one tolerance for each summary, all move in step.
    tolerances = np.array([np.max(stage["epsilon"]) for stage in post.history])
    figure, axes = grid(1, 1, 5, 3)
    panel = axes[0, 0]
    panel.plot(
        spent, tolerances, "o-", color=FAINT, mfc="white", label="pilot stages", clip_on=False
    )
    panel.plot(spent[-1], tolerances[-1], "o", color=INK, label="final stage", clip_on=False)
    wide = tolerances.min() > 0 and tolerances.max() > 20 * tolerances.min()
    panel.set_yscale("log") if wide else panel.set_ylim(bottom=0)
    name = "largest tolerance" if np.ndim(post.epsilon) else "tolerance"
    panel.set(xlabel="simulations so far", ylabel=name, xlim=(0, None))
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=5)
    panel.legend(frameon=False)
    return figure
