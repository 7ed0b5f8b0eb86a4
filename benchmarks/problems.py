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


# The five tasks of sbibm, for rows of parameters. ../shared/data/SOURCES.md defines them.


def solved(slope, state, times, step):
    """The state at each time, by the classical Runge-Kutta method."""
    states = [state]
    for gap in np.diff(times):
        count = int(np.ceil(gap / step))
        h = gap / count
        for _ in range(count):
            a = slope(state)
            b = slope(state + h / 2 * a)
            c = slope(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * (b + c) + slope(state + h * c))
        states.append(state)
    return np.array(states)


def sir(rng, theta):
    beta, gamma = theta.T

    def slope(logs):
        susceptible, infectious = np.exp(logs)
        return np.array([-beta * infectious, beta * susceptible - gamma])

    start = np.log([[1 - 1e-6], [1e-6]]) + 0 * beta
    logs = solved(slope, start, np.arange(0, 160, 17), 0.5)
    return rng.binomial(1000, np.exp(logs[:, 1].T).clip(0, 1))


def lotka_volterra(rng, theta):
    alpha, beta, gamma, delta = theta.T

    def slope(logs):
        prey, predators = np.exp(logs)
        return np.array([alpha - beta * predators, delta * prey - gamma])

    logs = solved(slope, np.log([[30], [1]]) + 0 * alpha, np.arange(10) * 2.1, 0.05)
    logs = logs.transpose(2, 1, 0).reshape(-1, 20).clip(np.log(1e-10), np.log(1e4))
    return np.exp(rng.normal(logs, 0.1))


class Task(NamedTuple):
    """Its parameters are uniform from -`scale` to `scale` or, given `centre`, lognormal."""

    simulate: Callable
    scale: list
    centre: list | None = None


TASKS = {
    "slcp": Task(slcp, [3] * 5),
    "gaussian_mixture": Task(gaussian_mixture, [10] * 2),
    "two_moons": Task(two_moons, [1] * 2),
    "sir": Task(sir, [0.5, 0.2], np.log([0.4, 0.125]).tolist()),
    "lotka_volterra": Task(lotka_volterra, [0.5] * 4, [-0.125, -3, -0.125, -3]),
}
