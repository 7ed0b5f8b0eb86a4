"""Toy simulators in NumPy alone, so that peers in other environments can run them too.

The last three are from sbibm (Lueckmann et al. 2021). Each takes one row of parameters or many.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


def four_means(rng, theta):
    return theta + 0.5 * rng.standard_normal(theta.shape)


def crescent(rng, shape):
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, shape), rng.normal(0.1, 0.01, shape)
    return 0.25 + radius * np.cos(angle), radius * np.sin(angle)


def two_moons(rng, theta):
    (a, b), (x, y) = theta.T, crescent(rng, theta.shape[:-1])
    return np.array([x - np.abs(a + b) / np.sqrt(2), y + (b - a) / np.sqrt(2)]).T


def gaussian_mixture(rng, theta):
    return rng.normal(theta, rng.choice([1, 0.1], (*theta.shape[:-1], 1)))


def slcp(rng, theta):
    mean_x, mean_y, root_x, root_y, slope = theta.T
    sd_x, sd_y = np.sqrt(root_x**4 + 1e-6), np.sqrt(root_y**4 + 1e-6)
    rho = np.tanh(slope) * (root_x * root_y) ** 2 / (sd_x * sd_y)
    u, v = rng.standard_normal((2, 4, *theta.shape[:-1]))
    x, y = mean_x + sd_x * u, mean_y + sd_y * (rho * u + np.sqrt(1 - rho**2) * v)
    return np.stack([x.T, y.T], axis=-1).reshape(*theta.shape[:-1], 8)


class Problem(NamedTuple):
    """Each of its parameters is uniform from -`bound` to `bound`."""

    simulate: Callable
    width: int
    bound: float
    epsilon: float | None = None  # where it is fitted to an observation of zeros

    @property
    def names(self):
        return [f"theta{i}" for i in range(self.width)]


PROBLEMS = {
    "four_means": Problem(four_means, 4, 10, 0.5),
    "two_moons": Problem(two_moons, 2, 1, 0.02),
    "gaussian_mixture": Problem(gaussian_mixture, 2, 10),
    "slcp": Problem(slcp, 5, 3),
}
