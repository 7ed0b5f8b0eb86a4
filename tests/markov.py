"""The epidemic on a small network as a full Markov chain: the simulator's independent oracle."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np
from scipy import linalg

EDGES = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)]
SIX = np.zeros((6, 6))
SIX[tuple(zip(*EDGES, strict=True))] = 1
SIX += SIX.T
COUNTED = {"incidence": "EIR", "onsets": "IR", "prevalence": "I", "removals": "R"}


def events(state, rates, gamma, sigma):
    for i, stage in enumerate(state):
        if stage == "S":
            hazard = sum(rates[j, i] for j, other in enumerate(state) if other == "I")
            after = "E" if sigma else "I"
        else:
            hazard, after = {"E": (sigma, "I"), "I": (gamma, "R")}.get(stage, (0, stage))
        if hazard:
            yield state[:i] + after + state[i + 1 :], hazard


def series_law(
    rates_from, start, times, gamma, sigma=None, observe=("incidence",), groups=None, t0=0
):
    """The probability of every output, as {flat tuple of counts: probability}.

    `rates_from` maps times to the matrix of rates that holds from then on. `start` has a letter
    for each person: S, I, or V for immune.
    """
    states, ever = [start], sum(rates_from.values())
    for state in states:
        states += [new for new, _ in events(state, ever, gamma, sigma) if new not in states]
    place = {state: i for i, state in enumerate(states)}

    def propagator(begin, end):
        rates = rates_from[max(time for time in rates_from if time <= begin)]
        generator = np.zeros((len(states), len(states)))
        for state in states:
            for new, hazard in events(state, rates, gamma, sigma):
                generator[place[state], place[new]] += hazard
        generator -= np.diag(generator.sum(axis=1))
        return linalg.expm(generator * (end - begin))

    columns = list(product(observe, groups or [range(len(start))]))
    levels = np.array(
        [[sum(s[i] in COUNTED[kind] for i in group) for kind, group in columns] for s in states]
    )
    flows = np.array([kind != "prevalence" for kind, _ in columns])
    paths = {((), tuple(levels[0])): np.eye(len(states))[0]}
    for begin, end in pairwise([t0, *times]):
        step = np.eye(len(states))
        for span in pairwise([begin, *(t for t in sorted(rates_from) if begin < t < end), end]):
            step = step @ propagator(*span)
        later = {}
        for (output, before), vector in paths.items():
            moved = vector @ step
            for level in np.unique(levels[moved > 1e-13], axis=0):
                counts = (level - flows * before).tolist()
                later[(*output, *counts), tuple(level)] = moved * (levels == level).all(axis=1)
        paths = later
    law = defaultdict(float)
    for (output, _), vector in paths.items():
        law[output] += vector.sum()
    return law


def final_size_law(rates, gamma, start):
    """By the jump chain, so it holds for rates of any size. Index cases are not counted."""
    law, front = np.zeros(len(start)), {start: 1.0}
    while front:
        later = defaultdict(float)
        for state, chance in front.items():
            moves = list(events(state, rates, gamma, None))
            total = sum(hazard for _, hazard in moves)
            for new, hazard in moves:
                later[new] += chance * hazard / total
            if not moves:
                law[state.count("R") - start.count("I")] += chance
        front = later
    return law
