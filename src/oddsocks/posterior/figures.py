"""Gathers the arrays that each kind of plot shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oddsocks.plots.layout import Figure, chosen
from oddsocks.plots.marginals import Marginal, plot_marginals
from oddsocks.plots.tolerance import plot_tolerance
from oddsocks.plots.trace import plot_trace
from oddsocks.posterior.predictive import replicates_by_channel
from oddsocks.posterior.record import About, Context
from oddsocks.posterior.sample import WeightedSample
from oddsocks.printing import Index, entries
from oddsocks.validation import one_of

KINDS = ("marginals", "trace", "tolerance", "predictive")
PRIOR_DRAWS = 400_000  # for a smooth outline over a posterior that is much narrower
MOST_PRIOR_VALUES = 1_600_000
PYTHON_SLOWDOWN = 4  # a prior with `where` or `derive` gets so many times fewer draws


class _Entry(NamedTuple):
    """One number of a parameter."""

    name: str
    label: str
    place: Index


def plot(
    sample: WeightedSample, about: About, context: Context, kind: str, names: Sequence[str] | None
) -> Figure:
    kind = one_of("kind", kind, KINDS)
    if kind == "predictive":
        return replicates_by_channel(sample, context, about.seed).plot(names)
    if kind == "tolerance":
        return _tolerance(about)
    if kind == "trace":
        return _trace(sample, about, names)
    return _marginals(sample, context, names)


def _shown(sample: WeightedSample, names: Sequence[str] | None) -> list[_Entry]:
    """The numbers to plot. By default, those that vary."""
    shown = [
        _Entry(name, label, index)
        for name in sample.names
        for label, index in entries(name, sample.draws[name].shape[1:])
    ]
    if names is None:
        varying = [entry for entry in shown if np.ptp(sample.draws[entry.name][entry.place]) > 0]
        shown = varying or shown
    return [shown[place] for place in chosen([entry.label for entry in shown], names)]


def _marginals(sample: WeightedSample, context: Context, names: Sequence[str] | None) -> Figure:
    shown = _shown(sample, names)
    prior = _prior_draws(context)
    marginals = []
    for name, label, index in shown:
        values, weights = sample.marginal(name)
        before = prior[name][index] if name in prior else None
        marginals.append(Marginal(label, sample.draws[name][index], values[index], weights, before))
    return plot_marginals(marginals)


def _prior_draws(context: Context) -> Mapping[str, np.ndarray]:
    model, prior = context.model, context.prior
    if model is None or prior is None or not prior.free:
        return {}
    count = min(PRIOR_DRAWS, MOST_PRIOR_VALUES // prior.columns.width)
    if not prior.compiled:
        count //= PYTHON_SLOWDOWN
    values = prior.columns.split(prior.sample(0, count))
    return values | model.derived(values)


def _trace(sample: WeightedSample, about: About, names: Sequence[str] | None) -> Figure:
    if not sample.chains:
        raise ValueError(f"a trace needs chains, from mcmc or metropolis, not from {about.method}")
    chains = sample.by_chain
    return plot_trace({label: chains[name][index] for name, label, index in _shown(sample, names)})


def _tolerance(about: About) -> Figure:
    if not about.history:
        raise ValueError(
            f"the tolerance by stage needs the posterior of smc, not of {about.method}"
        )
    spent = np.cumsum([stage["simulations"] for stage in about.history])
    # With one tolerance for each summary, all move in step.
    tolerances = np.array([np.max(stage["epsilon"]) for stage in about.history])
    label = "largest tolerance" if isinstance(about.epsilon, np.ndarray) else "tolerance"
    return plot_tolerance(spent, tolerances, label)
