"""What a population says of each tolerance, for the schedule that lowers it."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from oddsocks.adaptation.population import Population, log_sum, normalised
from oddsocks.core.kernel import Kernel, log_kernels
from oddsocks.loops.problem import Problem
from oddsocks.loops.proposal import Proposal
from oddsocks.posterior.weights import DELTA_ALLOWANCE, effective_size

# For a smooth kernel, the shares of the widest tolerance that are tried: half a percent apart.
SMOOTH_GRID = np.geomspace(1e-9, 1, 4096)
RUNG = math.log(2)  # the fall in log mass from one tolerance to the next
FLOOR_FIRMNESS = 0.5  # of that of a rung
TAIL_SEARCH = 5  # the factor by which signs of a tail raise the particles that a tolerance needs
NEARLY_FLAT = 10  # a smooth kernel this many times wider than every distance


def candidates(distances: np.ndarray, kernel: Kernel, widest: float) -> np.ndarray:
    """The tolerances up to `widest` that are worth telling apart, in rising order."""
    if kernel == Kernel.UNIFORM:
        return np.unique(distances[distances <= widest])
    grid = SMOOTH_GRID * min(widest, NEARLY_FLAT * distances.max(initial=0))
    return np.append(0.0, grid) if (distances == 0).any() else grid


def first_where(tolerances: np.ndarray, enough: Callable[[float], bool]) -> int:
    """The place of the smallest that is enough, or past the end. Wider ones are taken to be too."""
    return bisect_left(tolerances, True, key=enough)


def log_mass(population: Population, kernel: Kernel, tolerance: float) -> float:
    """How much of the prior a tolerance lets through. It is comparable between distances.

    A Gaussian kernel is measured against its value at the nearest particle, since a simulator with
    no noise of its own never comes nearer than the data's noise.
    """
    mass = log_sum(population.log_weights(kernel, tolerance))
    if kernel == Kernel.GAUSSIAN and tolerance > 0 and len(population):
        mass += 0.5 * (population.particles.distance.min() / tolerance) ** 2
    return mass


def widest_below(
    population: Population, kernel: Kernel, mass: float, widest: float = math.inf
) -> float | None:
    """The widest tolerance whose log mass is under `mass`, and so strictly below any plateau."""
    tolerances = candidates(population.particles.distance, kernel, widest)
    place = first_where(tolerances, lambda h: log_mass(population, kernel, h) >= mass)
    return float(tolerances[place - 1]) if place else None


def rung_below(
    population: Population, kernel: Kernel, tolerance: float, rungs: int = 1
) -> float | None:
    """The tolerance so many rungs down the ladder, or None if the particles show no lower one."""
    mass = log_mass(population, kernel, tolerance) - rungs * RUNG
    lower = widest_below(population, kernel, mass, tolerance)
    nearest = float(population.particles.distance.min(initial=math.inf))
    if lower is None and (kernel == Kernel.UNIFORM or nearest == 0):
        lower = nearest  # more than that mass lies right there
    return lower if lower is not None and lower < tolerance else None


def firmness(population: Population, kernel: Kernel, tolerance: float) -> float:
    """The effective size of the stakes. It stays small while a mode or a tail is thinly covered."""
    return effective_size(population.stakes(kernel, tolerance))


def wary_firmness(population: Population, kernel: Kernel, tolerance: float) -> float:
    """Lower, if a few far particles may be the edge of a tail that the next rungs would lose.

    The stakes in a variance show those first. A true tail keeps their size small at any cost, so
    the search has a limit.
    """
    for_variance = effective_size(population.stakes(kernel, tolerance, power=2))
    return max(for_variance, firmness(population, kernel, tolerance) / TAIL_SEARCH)


def is_firm_floor(
    population: Population, kernel: Kernel, tolerance: float, floor: float, firm: float
) -> bool:
    """Whether the last tolerance can be taken from `tolerance`, however far below it lies.

    No rung follows it, so its tails need fewer particles. But it can look firm only because it has
    lost one, so it must also be firm if every part of the population loses particles alike.
    """
    if effective_size(population.weights(kernel, floor)) < firm:
        return False
    fall = log_mass(population, kernel, floor) - log_mass(population, kernel, tolerance)
    expected = firmness(population, kernel, tolerance) * math.exp(fall)
    return min(firmness(population, kernel, floor), expected) >= FLOOR_FIRMNESS * firm


def efficiency(
    problem: Problem, population: Population, kernel: Kernel, proposal: Proposal
) -> Callable[[float], float]:
    """For a tolerance, the effective draws that each simulation from `proposal` adds.

    That is E[w]^2 / E[w^2] under the proposal, where w = K x prior / proposal, or less if the large
    weights lie far out in some coordinate: see `effective_sizes`.
    """
    latent, distances = population.particles.latent, population.particles.distance
    log_ratios = problem.log_ratios_inside(proposal, latent)

    def at(tolerance: float) -> float:
        log_weights = population.log_weights(kernel, tolerance)
        log_squares = log_weights + log_kernels(kernel, distances, tolerance) - log_ratios
        log_mean, log_mean_square = log_sum(log_weights), log_sum(log_squares)
        if log_mean == -math.inf:
            return 0.0
        kish = math.exp(min(2 * log_mean - log_mean_square, 0))
        counted, squares, precisions = population.squared_deviations(normalised(log_weights))
        far_out = normalised(log_squares)[counted] @ squares * precisions
        return kish / (far_out / DELTA_ALLOWANCE).max(initial=1)

    return at
