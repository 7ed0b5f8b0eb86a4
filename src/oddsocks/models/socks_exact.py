"""The socks posterior by summation over every wash."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oddsocks.core.model import Likelihood
from oddsocks.models.protocols import Enumeration
from oddsocks.priors.distribution import Distribution
from oddsocks.priors.from_scipy import as_distribution
from oddsocks.priors.prior import BoundPrior

MOST_WASHES = 10**7
TOO_MANY = (
    f"exact would sum over more than {MOST_WASHES:,} washes, its limit: "
    "narrow the prior of n_socks, or use metropolis"
)
NEGLIGIBLE = 1e-13  # the share of the posterior that may be left out
# A round takes SOCKS_A_ROUND / (n + SMALL_WASH) more sizes after n, which bounds its memory.
SOCKS_A_ROUND = 2**18
SMALL_WASH = 2**12
MARGINAL_POINTS = 2**14


class Washes(NamedTuple):
    """Each has `n_socks`, and the values of prop_pairs that give it one count of pairs.

    Those span the prior probabilities from `lower` to `upper`, and `prop_pairs` is one of them.
    """

    n_socks: np.ndarray
    prop_pairs: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def enumerate_washes(
    prior: BoundPrior, likelihood: Likelihood, fewest: int, most: float, nearest: bool
) -> Enumeration:
    """The data allow from `fewest` to `most` socks. `nearest` is the rule that rounds the pairs."""
    from scipy.special import logsumexp

    if prior.where is not None or prior.derive is not None:
        raise ValueError("exact needs a prior without `where` or `derive`: use metropolis")
    size = as_distribution(prior.marginals["n_socks"].source)
    share = as_distribution(prior.marginals["prop_pairs"].source)
    start = int(max(size.low, fewest))
    most = min(size.high, most)
    # There are n / 2 washes of each size n.
    affordable = math.isqrt(start**2 + 4 * MOST_WASHES) if start < MOST_WASHES else start - 1
    if most > affordable and size.sf(affordable) > NEGLIGIBLE:
        raise ValueError(TOO_MANY)

    rounds = []
    log_heights = []
    log_evidence = -math.inf
    # No likelihood exceeds 1, so the prior bounds what is left.
    while start <= most and size.sf(start - 1) > NEGLIGIBLE * math.exp(log_evidence):
        if start > affordable:
            raise ValueError(TOO_MANY)
        last = min(start + SOCKS_A_ROUND // (start + SMALL_WASH), most)
        sizes = np.arange(start, last + 1, dtype=int)
        washes = _at_atoms(sizes, share) if share.discrete else _by_pairs(sizes, share, nearest)
        rows = prior.columns.join(washes._asdict(), len(washes.n_socks))
        with np.errstate(divide="ignore"):
            log_height = size.log_density(sizes)[washes.n_socks - start] + likelihood.run(rows)
            log_mass = logsumexp(log_height + np.log(washes.upper - washes.lower))
            log_evidence = float(np.logaddexp(log_evidence, log_mass))
        rounds.append(washes)
        log_heights.append(log_height)
        start = int(last) + 1
    if log_evidence == -math.inf:
        raise RuntimeError("no wash that the prior allows can give observed")

    washes = Washes(*map(np.concatenate, zip(*rounds, strict=True)))
    heights = np.exp(np.concatenate(log_heights) - log_evidence)
    return _posterior(washes, heights, share, log_evidence)


def _at_atoms(sizes: np.ndarray, share: Distribution) -> Washes:
    """For a discrete prop_pairs. Unless it lists its values, it has room for only its bounds."""
    listed = share.atoms
    atoms = np.unique([share.low, share.high] if listed is None else listed[0]).astype(float)
    upper = share.cdf(atoms)
    lower = np.append(0, upper[:-1])
    for_each_size = (np.tile(part, len(sizes)) for part in (atoms, lower, upper))
    return Washes(np.repeat(sizes, len(atoms)), *for_each_size)


def _by_pairs(sizes: np.ndarray, share: Distribution, nearest: bool) -> Washes:
    """For a continuous prop_pairs: one wash for each size and count of pairs."""
    n = np.repeat(sizes, sizes // 2 + 1)
    pairs = np.concatenate([np.arange(most + 1) for most in sizes // 2])
    pairs_a_share = np.maximum(n / 2 if nearest else n // 2, 0.5)
    left = np.maximum((pairs - 0.5) / pairs_a_share, 0)
    right = np.where(pairs == n // 2, 1, (pairs + 0.5) / pairs_a_share)
    upper = share.cdf(right)
    lower = np.where(pairs == 0, 0, np.roll(upper, 1))
    middle = (left.clip(share.low, share.high) + right.clip(share.low, share.high)) / 2
    return Washes(n, middle, lower, np.maximum(upper, lower))


def _posterior(
    washes: Washes, heights: np.ndarray, share: Distribution, log_evidence: float
) -> Enumeration:
    """`heights` are the posterior's density over the prior probability of prop_pairs."""
    weights = heights * (washes.upper - washes.lower)
    held = weights > 0
    washes = Washes(*(part[held] for part in washes))
    marginals = {}
    if not share.discrete:
        marginals["prop_pairs"] = _share_marginal(washes, heights[held], share)
    values = {"n_socks": washes.n_socks, "prop_pairs": washes.prop_pairs}
    return Enumeration(values, weights[held] / weights[held].sum(), marginals, log_evidence)


def _share_marginal(washes: Washes, heights: np.ndarray, share: Distribution) -> np.ndarray:
    """In prior probability u, the posterior density of prop_pairs is a sum of boxes."""
    ends = np.concatenate([washes.lower, washes.upper])
    order = np.argsort(ends, kind="stable")
    density = np.concatenate([heights, -heights])[order].cumsum().clip(0)
    cdf = np.append(0, (density[:-1] * np.diff(ends[order])).cumsum())
    levels = (np.arange(MARGINAL_POINTS) + 0.5) / MARGINAL_POINTS
    return share.ppf(np.interp(levels * cdf[-1], cdf, ends[order]))
