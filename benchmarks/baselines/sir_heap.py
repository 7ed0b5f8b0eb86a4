"""Event-driven SIR in Numba: infections wait in a binary heap, and stale entries are skipped."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

PERIODS = ("exponential", "gamma", "lognormal", "fixed")
EVENTS = ("incidence", "onsets", "removals", "prevalence")


class Setting(NamedTuple):
    size: int
    starts: np.ndarray  # empty for free mixing
    targets: np.ndarray
    weights: np.ndarray  # empty where all are 1
    immune: np.ndarray
    days: int  # counts are for the days 1, 2, ...
    initial: int
    event: int
    period: int
    period_cv: float
    sigma: float  # 0 for no latent stage
    reporting: float


def prepare(graph, days, initial, observe="incidence", period="exponential", immune=(), **more):
    """Takes the arguments of `NetworkSIR`, and its optional parameters."""
    none = np.empty(0, np.int32)
    if isinstance(graph, int):
        network = graph, none, none, np.empty(0)
    else:
        weights = np.empty(0) if (graph.data == 1).all() else graph.data
        rows = graph.indptr.astype(np.int32), graph.indices.astype(np.int32)
        network = graph.shape[0], *rows, weights
    kinds = EVENTS.index(observe), PERIODS.index(period)
    optional = {"period_cv": 1.0, "sigma": 0.0, "reporting": 1.0} | more
    return Setting(*network, np.array(immune, np.int32), days, initial, *kinds, **optional)


@njit(inline="always")
def push(keys, nodes, count, key, node):
    at = count
    while at and keys[(at - 1) >> 1] > key:
        parent = (at - 1) >> 1
        keys[at], nodes[at], at = keys[parent], nodes[parent], parent
    keys[at], nodes[at] = key, node


@njit(inline="always")
def drop_first(keys, nodes, count):
    """`count` is the size afterwards."""
    key, node, at, child = keys[count], nodes[count], 0, 1
    while child < count:
        child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[at], nodes[at], at, child = keys[child], nodes[child], child, 2 * child + 1
    keys[at], nodes[at] = key, node


@njit(inline="always")
def relative_period(rng, kind, cv):
    if kind == 0:
        return rng.standard_exponential()
    if kind == 1:
        return rng.standard_gamma(1 / cv**2) * cv**2
    if kind == 2:
        variance = math.log1p(cv**2)
        return math.exp(math.sqrt(variance) * rng.standard_normal() - variance / 2)
    return 1.0


@njit(inline="always")
def tally(counts, time, step):
    if time <= len(counts):
        counts[max(math.ceil(time) - 1, 0)] += step


@njit(error_model="numpy")
def simulate(rng, setting, betas, gammas):
    """One row of daily counts for each pair of rates."""
    size, starts, targets, weights, immune, days, initial, event, period, cv, sigma, seen = setting
    room = initial + (len(targets) or 30 * size) + 1
    keys, nodes, due = np.empty(room), np.empty(room, np.int32), np.empty(size)
    series = np.zeros((len(betas), days), np.int64)
    for run in range(len(betas)):
        counts, gap, count = series[run], 1 / betas[run], 0
        due[:] = days  # nobody is infected after the last day
        due[immune] = -1
        while count < initial:
            node = int(rng.random() * size)
            if due[node] > 0:
                due[node], keys[count], nodes[count] = 0, 0, node
                count += 1
        while count:
            now, node = keys[0], nodes[0]
            count -= 1
            drop_first(keys, nodes, count)
            if now > due[node]:
                continue
            onset = now + rng.standard_exponential() / sigma if sigma and now else now
            end = onset + relative_period(rng, period, cv) / gammas[run]
            if seen == 1 or rng.random() < seen:
                if event == 3:
                    tally(counts, onset, 1)
                    tally(counts, end, -1)
                elif event == 2 or now:
                    tally(counts, (now, onset, end)[event], 1)
            if not len(starts):
                time = onset + gap * rng.standard_exponential()
                while time < end:
                    other = int(rng.random() * size)
                    if time < due[other]:
                        due[other] = time
                        push(keys, nodes, count, time, other)
                        count += 1
                    time += gap * rng.standard_exponential()
                continue
            for edge in range(starts[node], starts[node + 1]):
                other = targets[edge]
                if due[other] > onset:
                    delay = gap * rng.standard_exponential()
                    time = onset + (delay / weights[edge] if len(weights) else delay)
                    if time < min(end, due[other]):
                        due[other] = time
                        push(keys, nodes, count, time, other)
                        count += 1
        if event == 3:
            counts[:] = np.cumsum(counts)
    return series
