"""One way to compare a random result with an exact one: in Monte Carlo standard errors."""

from pathlib import Path

import numpy as np
import pytest

LIMIT = 4.5  # standard errors. A right answer lands beyond this 7 times in a million.
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in ../shared/data")
    return DATA / name


def slow(*cases):
    """Cases for `parametrize` that a plain `pytest` leaves out."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def assert_close(estimate, exact, stderr, near_miss=None):
    """`near_miss` is a wrong value that must be told apart, which shows that the test has power."""
    errors = np.abs(np.asarray(estimate) - exact) / stderr
    assert np.all(errors < LIMIT), f"{estimate} is {errors} standard errors from {exact}"
    if near_miss is not None:
        errors = np.abs(np.asarray(estimate) - near_miss) / stderr
        assert np.any(errors > LIMIT), f"{estimate} cannot be told from the wrong {near_miss}"


def assert_mean(samples, exact, near_miss=None):
    """For independent samples along the first axis."""
    samples = np.asarray(samples, float)
    stderr = np.maximum(samples.std(axis=0), 1 / np.sqrt(len(samples))) / np.sqrt(len(samples))
    assert_close(samples.mean(axis=0), exact, stderr, near_miss)


def expectation(post, values):
    """The posterior mean of one number for each particle, and its standard error."""
    values = np.asarray(values, float)
    mean = post.weights @ values
    if post.about.chains:
        from arviz_stats.base import array_stats

        return mean, array_stats.mcse(values.reshape(post.about.chains, -1), 0, 1, method="mean")
    return mean, np.sqrt(post.weights**2 @ (values - mean) ** 2)


def assert_expectation(post, values, exact, near_miss=None):
    mean, stderr = expectation(post, values)
    assert_close(mean, exact, stderr, near_miss)


def assert_moments(post, name, mean, sd, miss=0.15):
    """Mean and variance are right, while a shift or a narrowing by `miss` sd would show."""
    values = post.particles[name]
    assert_expectation(post, values, mean, mean + miss * sd)
    assert_expectation(post, (values - mean) ** 2, sd**2, ((1 - miss) * sd) ** 2)


def assert_same(one, other):
    """The same draws, bit for bit, and the same account of them."""
    assert one.names == other.names
    assert (one.simulations, one.failures) == (other.simulations, other.failures)
    assert (one.log_evidence, one.acceptance_rate) == (other.log_evidence, other.acceptance_rate)
    np.testing.assert_array_equal(one.epsilon, other.epsilon)
    np.testing.assert_array_equal(one.weights, other.weights)
    for name in one.names:
        np.testing.assert_array_equal(one[name], other[name], strict=True)


def grid_moments(grid, density):
    """Mean and sd of an unnormalised density on an even grid."""
    mean = np.average(grid, weights=density)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=density))
