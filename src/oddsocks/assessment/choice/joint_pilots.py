"""Population Monte Carlo for several models at once, on one distance (after Toni and Stumpf 2010).

Each model has its own proposal, and its own ladder of tolerances. The ladders end at the shared
tolerance: the smallest that the rest of the budget can fill. A model far from the data stays above
it. The pilots' particles enter no estimate, since the proposals were fitted to them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oddsocks.adaptation.distance import learn_distance, moment_targets
from oddsocks.adaptation.population import Population
from oddsocks.assessment.choice.contender import UNIFORM, Contender, total_spent
from oddsocks.distances.scaling import Scaling
from oddsocks.distances.target import Target

PILOT_SHARE = 0.35  # of the budget, at most
SETTLING_ROUNDS = 3  # at the shared tolerance, for the distance and the proposals to settle in
SMOOTHNESS = 3  # the order of the regression's bias in the tolerance
LEAST_GROWTH = 0.7
MOST_EFFECTIVE, MOST_EFFECTIVE_SHARE = 10_000, 0.2


def run_pilots(
    contenders: Sequence[Contender], target: Target, budget: int
) -> tuple[Scaling, float]:
    """Leaves each contender with its proposal. Returns the shared distance and tolerance."""
    allowance = int(PILOT_SHARE * budget / len(contenders))
    scaling, tolerance, settled = target.scaling, math.inf, 0
    while settled < SETTLING_ROUNDS:
        before = total_spent(contenders)
        for contender in contenders:
            contender.simulate_pilot(scaling, allowance)
        if total_spent(contenders) == before:
            break
        if target.learns_distance:
            scaling = _shared_distance(contenders, scaling)
        populations = [contender.measured(scaling) for contender in contenders]
        tolerance, is_final = target.tolerance or 0.0, True
        if target.tolerance is None:
            tolerance, is_final = _shared_tolerance(contenders, populations, budget)
        for contender, population in zip(contenders, populations, strict=True):
            contender.descend(population, tolerance)
        arrived = is_final and all(contender.tolerance <= tolerance for contender in contenders)
        settled = settled + 1 if arrived else 0
    return scaling, tolerance


def _shared_distance(contenders: Sequence[Contender], scaling: Scaling) -> Scaling:
    """It is to tell which model made a simulation, and with which of that model's parameters."""
    from scipy.linalg import block_diag

    found = [contender.rows_to_learn_from(scaling) for contender in contenders]
    found = [rows for rows in found if len(rows) > 1]
    if not found:
        return scaling
    targets = [np.column_stack([np.ones(len(rows)), moment_targets(rows.latent)]) for rows in found]
    summaries = np.concatenate([rows.summaries for rows in found])
    return learn_distance(contenders[0].run.problem.abc_metric, summaries, block_diag(*targets))


def _shared_tolerance(
    contenders: Sequence[Contender], populations: Sequence[Population], budget: int
) -> tuple[float, bool]:
    """The smallest at which the particles are firm, and the budget can give the sample wanted.

    Also whether more pilots have no smaller one to show.
    """
    share = (budget - total_spent(contenders)) / len(contenders)
    log_weights, dilutions = [], []
    for contender, population in zip(contenders, populations, strict=True):
        log_weights.append(math.log(contender.odds) + population.log_weights(UNIFORM, math.inf))
        so_far = sum(batch.simulations for batch in contender.recent)
        to_come = min(share, contender.run.problem.prior.size)
        dilutions.append(np.full(len(population), so_far / to_come))
    distances = np.concatenate([population.particles.distance for population in populations])
    if not len(distances):
        return math.inf, False
    order = np.argsort(distances)
    log_weight = np.concatenate(log_weights)[order]
    log_dilution = np.log(np.concatenate(dilutions)[order])

    # The effective size within each distance: now, and from the simulations to come.
    running_sum = np.logaddexp.accumulate
    squared_sums = 2 * running_sum(log_weight)
    now = np.exp(squared_sums - running_sum(2 * log_weight))
    later = np.exp(squared_sums - running_sum(2 * log_weight + log_dilution))
    firm = _first_reaching(now, max(contender.firm for contender in contenders))
    summaries = contenders[0].run.problem.abc_metric.present.sum()
    affordable = _first_reaching(later, _sample_wanted(budget, summaries))
    tolerance = float(distances[order[max(firm, affordable)]])
    return tolerance, firm <= affordable or tolerance == 0


def _sample_wanted(budget: int, summaries: int) -> float:
    """The effective size at which noise and bias fall together as the budget rises (Stone 1980).

    Many summaries act as few, under a distance that has learned which of them matter.
    """
    growth = max(2 * SMOOTHNESS / (2 * SMOOTHNESS + summaries), LEAST_GROWTH)
    return min(budget**growth, MOST_EFFECTIVE, MOST_EFFECTIVE_SHARE * budget)


def _first_reaching(sizes: np.ndarray, wanted: float) -> int:
    """The place of the first size that is enough, or else of the largest."""
    return int(np.argmax(sizes >= min(wanted, sizes.max())))
