"""Socks in plain Numba, with a NumPy `Generator`."""

import math

import numpy as np
from numba import njit

SIZE, CHANCE = 30**2 / (15**2 - 30), 30 / 15**2  # a negative binomial of mean 30 and sd 15
A, B = 15, 2
STEP_SOCKS, STEP_SHARE = 22.0, 0.11  # about 1.5 posterior sd each
MOST = 1000  # in the tables. The prior has less than 1e-50 beyond it.


@njit(inline="always")
def pairs_in(n_socks, share):
    return min(int(n_socks * share / 2 + 0.5), n_socks // 2)


@njit
def pick(rng, n_socks, share, picked):
    """Only three counts matter: untouched pairs, partners of socks in hand, and socks left."""
    whole, partners, pairs = pairs_in(n_socks, share), 0, 0
    picked = min(picked, n_socks)
    for left in range(n_socks, n_socks - picked, -1):
        sock = rng.random() * left
        if sock < partners:
            partners, pairs = partners - 1, pairs + 1
        elif sock < partners + 2 * whole:
            whole, partners = whole - 1, partners + 1
    return picked - 2 * pairs, pairs


@njit
def default_prior(rng):
    return rng.negative_binomial(SIZE, CHANCE), rng.beta(A, B)


@njit
def flat_prior(rng):
    return 10 + int(190 * rng.random()), rng.uniform(0.3, 1.0)


@njit
def rejection(rng, prior, singles, pairs, draws):
    kept, found, simulations = np.empty((draws, 2)), 0, 0
    while found < draws:
        n_socks, share = prior(rng)
        simulations += 1
        if pick(rng, n_socks, share, singles + 2 * pairs) == (singles, pairs):
            kept[found] = float(n_socks), share
            found += 1
    return kept[:, 0], simulations


@njit(inline="always")
def log_share_prior(share):
    return (A - 1) * math.log(share) + (B - 1) * math.log1p(-share)


@njit(inline="always")
def log_socks_prior(n):
    return math.lgamma(n + SIZE) - math.lgamma(n + 1) + n * math.log1p(-CHANCE)


@njit(inline="always")
def log_choose(n, k):
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@njit
def score_by_lgamma(n_socks, share, singles, pairs, tables):
    whole = pairs_in(n_socks, share)
    odd, chance = n_socks - 2 * whole, 0.0
    if whole < pairs:
        return -np.inf
    common = log_choose(whole, pairs) - log_choose(n_socks, singles + 2 * pairs)
    for k in range(max(0, singles - whole + pairs), min(odd, singles) + 1):
        ways = log_choose(odd, k) + log_choose(whole - pairs, singles - k)
        chance += math.exp(common + ways + (singles - k) * math.log(2))
    return np.log(chance) + log_socks_prior(n_socks) + log_share_prior(share)


def make_tables(picked):
    choose = [[float(math.comb(n, k)) for k in range(picked + 1)] for n in range(MOST)]
    return np.array(choose), np.array([log_socks_prior.py_func(n) for n in range(MOST)])


@njit
def score_by_tables(n_socks, share, singles, pairs, tables):
    choose, log_prior = tables
    whole = pairs_in(n_socks, share)
    odd, ways = n_socks - 2 * whole, 0.0
    if whole < pairs:
        return -np.inf
    for k in range(min(odd, singles) + 1):
        ways += choose[odd, k] * choose[whole - pairs, singles - k] * (1 << (singles - k))
    chance = ways * choose[whole, pairs] / choose[n_socks, singles + 2 * pairs]
    return np.log(chance) + log_prior[n_socks] + log_share_prior(share)


@njit
def score_by_prior(n_socks, share, singles, pairs, tables):
    return log_socks_prior(n_socks) + log_share_prior(share)


@njit
def walk(rng, score, simulate, singles, pairs, draws, tables):
    """Four random-walk chains. With `simulate`, a move that `score` allows must also match."""
    kept, picked = np.empty((4, draws, 2)), singles + 2 * pairs
    for chain in range(4):
        n_socks, share = 40, 0.85
        current = score(n_socks, share, singles, pairs, tables)
        for step in range(-500, draws):
            n = n_socks + round(STEP_SOCKS * rng.standard_normal())
            s = share + STEP_SHARE * rng.standard_normal()
            if picked <= n < MOST and 0 < s < 1:
                proposed = score(n, s, singles, pairs, tables)
                allowed = current - proposed < rng.standard_exponential()
                if allowed and (not simulate or pick(rng, n, s, picked) == (singles, pairs)):
                    n_socks, share, current = n, s, proposed
            if step >= 0:
                kept[chain, step] = float(n_socks), share
    return kept[:, :, 0]
