"""A tolerance that a budget gave brings its learned distance to the next fit."""

from contextlib import nullcontext

import numpy as np
import pytest
from harness import assert_close, assert_moments, grid_moments, slow
from scipy import stats

import oddsocks as od
from oddsocks.distances.scaling import LearnedTolerance, Scaling

METHODS = ["rejection", "mcmc", "smc"]


def mixed_units(rng, a, b):
    """Two summaries a million apart in scale, and one that is mostly constant."""
    return (
        1e-3 * (a + rng.normal(0, 0.3)),
        1e3 * (b + rng.normal(0, 0.3)),
        float(rng.random() < 0.02),
    )


def exact_for_mixed_units(post):
    """The mean and sd of a and of b, by summing over the summaries within the fit's tolerance."""
    outputs, grid = np.linspace(-7, 7, 561), np.linspace(-4.99, 4.99, 500)
    rows = np.stack(np.meshgrid(1e-3 * outputs, 1e3 * outputs, [0, 1], indexing="ij"), axis=-1)
    distances = post.context.metric.distances(rows.reshape(-1, 3), post.epsilon.scaling)
    matches = (distances <= post.epsilon).reshape(rows.shape[:3]) @ [0.98, 0.02]
    noise = stats.norm.pdf(outputs, grid[:, None], 0.3)
    density = noise @ matches @ noise.T
    return {
        "a": grid_moments(grid, density.sum(axis=1)),
        "b": grid_moments(grid, density.sum(axis=0)),
    }


@pytest.mark.parametrize("first", ["rejection", *slow("mcmc", "smc")])
def test_a_learned_distance_balances_units_and_passes_back_with_epsilon(first):
    prior = {"a": stats.uniform(-5, 10), "b": stats.uniform(-5, 10)}
    sampler = od.Sampler(mixed_units, (1e-3, -1e3, 0), prior, seed=1)
    # Rejection keeps 2% of the prior. A disc of that area widens each sd from 0.3 to 0.5.
    too_wide = pytest.warns(od.SamplingWarning, match=r"about 1\.[678] times as wide")
    with too_wide if first == "rejection" else nullcontext():
        post = getattr(sampler, first)(3000, simulations=150_000)
    exact = exact_for_mixed_units(post)
    assert all(sd < 0.6 for _, sd in exact.values())

    others = [
        getattr(sampler, method)(20_000 if method == "mcmc" else 2000, epsilon=post.epsilon)
        for method in METHODS
        if method != first
    ]
    for each in (post, *others):
        for name, (mean, sd) in exact.items():
            assert_moments(each, name, mean, sd, miss=0.3)


@pytest.mark.slow
def test_passing_epsilon_back_keeps_whole_numbers_that_lie_on_it():
    def counts(rng, rate):
        return rng.poisson(rate * np.array([1, 3, 7]))

    sampler = od.Sampler(counts, [2, 9, 20], {"rate": stats.uniform(0, 10)}, seed=1)
    post = sampler.rejection(1000, simulations=100_000)
    again = sampler.rejection(4000, epsilon=post.epsilon)
    assert_close(again.log_evidence, post.log_evidence, np.sqrt(1 / 1000 + 1 / 4000))


def test_a_learned_tolerance_is_a_plain_number_to_numpy():
    epsilon, row = LearnedTolerance(2.0, Scaling(np.ones(2))), np.array([1.0, 2.0, 4.0])
    assert (row <= epsilon).tolist() == (epsilon >= row).tolist() == [True, True, False]
    assert (row == epsilon).tolist() == [False, True, False]
    for result in row / epsilon, row - epsilon, np.sqrt(epsilon), np.float32(1) + epsilon:
        assert result.dtype.kind == "f"
    halves = np.float64(0.5) * epsilon, epsilon - 1, epsilon + -1, (row * epsilon / 2)[0]
    assert all(half == 1 and half.scaling is epsilon.scaling for half in halves)
