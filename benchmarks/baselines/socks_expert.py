"""Socks rejection in tuned Numba: an inline generator, tables for the prior, and no branches."""

import numpy as np
from numba import njit, uint64

from baselines.socks_plain import MOST, pairs_in

CELLS = 4096


def make_tables(n_socks, share):
    """A guide table into the count's CDF, and quantiles of the share to interpolate."""
    cdf, grid = n_socks.cdf(np.arange(MOST)), np.linspace(0, 1, CELLS + 1)
    return cdf, np.searchsorted(cdf, grid[:-1]), share.ppf(grid)


@njit(inline="always")
def uniform(state):
    """SplitMix64 (Steele, Lea and Flood 2014), whose state stays in one register."""
    state += uint64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return state, np.int64((z ^ (z >> uint64(31))) >> uint64(11)) * 2.0**-53


@njit(error_model="numpy")
def rejection(seed, tables, singles, pairs, draws):
    cdf, guide, quantiles = tables
    state, picked = uint64(seed), singles + 2 * pairs
    kept, found, simulations = np.empty((draws, 2)), 0, 0
    while found < draws:
        simulations += 1
        state, u = uniform(state)
        n_socks = guide[int(u * CELLS)]
        while cdf[n_socks] < u:
            n_socks += 1
        state, u = uniform(state)
        cell = int(u * CELLS)
        share = quantiles[cell] + (u * CELLS - cell) * (quantiles[cell + 1] - quantiles[cell])
        if n_socks < picked:
            continue
        whole, partners, matched = pairs_in(n_socks, share), 0, 0
        for left in range(n_socks, n_socks - picked, -1):
            state, u = uniform(state)
            sock = int(u * left)
            closes = int(sock < partners)
            opens = int(sock < partners + 2 * whole) - closes
            whole, partners, matched = whole - opens, partners + opens - closes, matched + closes
        if matched == pairs:
            kept[found] = float(n_socks), share
            found += 1
    return kept[:, 0], simulations
