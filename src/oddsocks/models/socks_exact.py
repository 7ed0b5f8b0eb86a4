"""The socks posterior by summation over every wash."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import logsumexp

from oddsocks.data.forms import Observation
from oddsocks.models.protocols import Enumeration
from oddsocks.priors.prior import BoundPrior

MOST_WASHES = 10**7
NEGLIGIBLE = 1e-13  # the share of the posterior that may be left out


class _Law:
    """The functions that the sum needs, from either style of SciPy distribution or a number."""

    def __init__(self, entry: Any) -> None:
        from scipy import stats

        if not hasattr(entry, "cdf"):
            entry = stats.rv_discrete(values=([entry], [1.0]))
        new = hasattr(entry, "icdf")
        self.cdf, self.sf = entry.cdf, entry.ccdf if new else entry.sf
        self.ppf = entry.icdf if new else entry.ppf
        self.entry = entry


def enumerate_washes(model: Any, prior: BoundPrior, observation: Observation) -> Enumeration:
    if prior.where is not None or prior.derive is not None:
        raise ValueError("exact needs a prior without `where` or `derive`: use metropolis")
    size, share = (_Law(prior.distributions[name]) for name in ("n_socks", "prop_pairs"))
    likelihood = model.likelihood(prior.columns, observation)
    low, high = prior.marginals["n_socks"].support[:2]
    seen = int(np.nansum(observation.flat * (1, 2)))
    if seen < model.picked and not len(observation.gaps):  # the wash ran out
        high = min(high, seen)

    parts, start, log_evidence = [], int(max(low, seen)), -math.inf
    # There are n / 2 washes of each size n. No likelihood exceeds 1, so the prior bounds the rest.
    largest = math.isqrt(start**2 + 4 * MOST_WASHES) if start < MOST_WASHES else start - 1
    too_many = ValueError(
        f"exact would sum over more than {MOST_WASHES:,} washes, its limit: "
        "narrow the prior of n_socks, or use metropolis"
    )
    if high > largest and size.sf(largest) > NEGLIGIBLE:
        raise too_many
    while start <= high and size.sf(start - 1) > NEGLIGIBLE * math.exp(log_evidence):
        if start > largest:
            raise too_many
        sizes = np.arange(start, min(start + 1 + 2**18 // (start + 2**12), high + 1), dtype=int)
        n, lower, upper, shares = _cells(model, sizes, share, prior)
        rows = prior.columns.join({"n_socks": n, "prop_pairs": shares}, len(n))
        with np.errstate(divide="ignore"):
            heights = size.entry.logpmf(sizes)[n - start] + likelihood.run(rows)
            log_evidence = np.logaddexp(log_evidence, logsumexp(heights + np.log(upper - lower)))
        parts.append((n, lower, upper, shares, heights))
        start = sizes[-1] + 1
    if log_evidence == -math.inf:
        raise RuntimeError("no wash that the prior allows can give observed")

    n, lower, upper, shares, heights = map(np.concatenate, zip(*parts, strict=True))
    heights = np.exp(heights - log_evidence)
    held = heights * (upper - lower) > 0
    n, lower, upper, shares, heights = (a[held] for a in (n, lower, upper, shares, heights))
    marginals = {}
    if prior.marginals["prop_pairs"].support.above:  # it is continuous
        marginals["prop_pairs"] = _share_marginal(lower, upper, heights, share)
    weights = heights * (upper - lower)
    values = {"n_socks": n, "prop_pairs": shares}
    return Enumeration(values, weights / weights.sum(), marginals, float(log_evidence))


def _cells(model: Any, sizes: np.ndarray, share: _Law, prior: BoundPrior) -> tuple[np.ndarray, ...]:
    """For each size and count of pairs: the span of prior probability, and a share within it."""
    if not prior.marginals["prop_pairs"].support.above:
        family = getattr(share.entry, "dist", share.entry)
        atoms = np.unique(
            share.ppf(np.append(np.cumsum(getattr(family, "pk", [1e-15])) - 1e-16, 1))
        )
        upper = share.cdf(atoms)
        spans = np.append(0, upper[:-1]), upper, atoms.astype(float)
        return np.repeat(sizes, len(atoms)), *(np.tile(part, len(sizes)) for part in spans)
    n = np.repeat(sizes, sizes // 2 + 1)
    pairs = np.concatenate([np.arange(most + 1) for most in sizes // 2])
    per_share = np.maximum(n / 2 if model.rounding == "nearest" else n // 2, 0.5)
    left = np.maximum((pairs - 0.5) / per_share, 0)
    right = np.where(pairs == n // 2, 1, (pairs + 0.5) / per_share)
    upper = share.cdf(right)
    lower = np.where(pairs == 0, 0, np.roll(upper, 1))
    support = prior.marginals["prop_pairs"].support
    middle = (left.clip(*support[:2]) + right.clip(*support[:2])) / 2
    return n, lower, np.maximum(upper, lower), middle


def _share_marginal(
    lower: np.ndarray, upper: np.ndarray, heights: np.ndarray, share: _Law
) -> np.ndarray:
    """In prior probability u, the posterior density of prop_pairs is a sum of boxes."""
    ends = np.concatenate([lower, upper])
    order = np.argsort(ends, kind="stable")
    density = np.concatenate([heights, -heights])[order].cumsum().clip(0)
    cdf = np.append(0, (density[:-1] * np.diff(ends[order])).cumsum())
    levels = (np.arange(2**14) + 0.5) / 2**14
    return share.ppf(np.interp(levels * cdf[-1], cdf, ends[order]))
