import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from harness import assert_close, assert_mean
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oddsocks.core import random
from oddsocks.core.distance import Norm, ScaledNorm, Wasserstein
from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import LocationScale, Space
from oddsocks.core.vector import streams
from oddsocks.core.vector.instructions import VARIABLE, supported
from oddsocks.core.vector.maths import exps, logs

SPECIAL = np.array(
    [0, -0.0, 1, -1, 5e-324, 709.78, 709.79, -745.1, -745.2, np.inf, -np.inf, np.nan]
)


def run_with(instructions, *arguments):
    environment = os.environ | {VARIABLE: instructions}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_seed_gives_the_same_bits_at_every_width():
    if len(supported()) == 1:
        pytest.skip("this machine has one width")
    script = Path(__file__).with_name("widths.py")
    runs = {name: run_with(name, script) for name in supported()}
    for name, run in runs.items():
        assert run.returncode == 0, run.stderr
        folder, *digests = run.stdout.split()
        assert folder == ("core" if name == "baseline" else f"_{name}")
        assert digests == runs["baseline"].stdout.split()[1:]


def test_an_instruction_set_that_the_machine_lacks_is_refused():
    run = run_with("avx9", "-c", "from oddsocks import Sampler")
    assert "must be one of ['baseline'" in run.stderr


@given(st.floats(-745, 709.7))
def test_exp_is_within_two_units_in_the_last_place(x):
    exact = float(Decimal(x).exp())
    assert abs(exps(np.array([x]))[0] - exact) <= 2 * np.spacing(exact)


@given(st.floats(5e-324, 1e308) | st.floats(0.5, 2))
def test_log_is_within_two_units_in_the_last_place(x):
    exact = float(Decimal(x).ln())
    assert abs(logs(np.array([x]))[0] - exact) <= 2 * np.spacing(abs(exact))


def test_exp_and_log_agree_with_numpy_over_their_range_and_at_its_ends():
    x = np.concatenate([SPECIAL, np.random.default_rng(1).uniform(-708, 709, 100_000)])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(exps(x), np.exp(x), rtol=5e-16)
        for values in x, np.exp(x), np.exp(x / 1000):
            np.testing.assert_allclose(logs(values), np.log(values), rtol=5e-16)


@given(st.integers(0, 2**64 - 1), st.integers(1, 2**60), st.integers(1, 40))
def test_each_lane_is_the_stream_of_its_index(key, first, lanes):
    words = np.array([random.sample("bits", key, first + lane, 5) for lane in range(lanes)])
    uniforms = streams.sample("uniform", key, first, lanes, 5)
    np.testing.assert_array_equal(uniforms.T, ((words >> 12) + 0.5) / 2**52)


def test_columns_of_normals_have_the_right_bulk_and_tails():
    columns = streams.sample("normal", 1, 1, 64, 50_000)
    levels = np.array([1e-5, 1e-4, *np.linspace(0.001, 0.999, 50), 1 - 1e-4, 1 - 1e-5])
    below = np.searchsorted(np.sort(columns, axis=None), stats.norm.ppf(levels)) / columns.size
    stderr = np.sqrt(levels * (1 - levels) / columns.size)
    assert_close(below, levels, stderr, near_miss=stats.norm.cdf(1.01 * stats.norm.ppf(levels)))
    first, second = np.split(columns, 2, axis=1)  # the pairs of Box and Muller
    assert_mean(np.ravel(first * second), 0, near_miss=0.01)
    assert_mean(np.ravel(first * second) ** 2, 1, near_miss=1.02)


class TestMixture:
    """Over seven normal coordinates and a flat one. The second Gaussian covers only three."""

    space = Space([LocationScale(0, 1, flat=j == 7) for j in range(8)])
    shares = 0.5, 0.3
    actives = np.arange(8), np.array([5, 0, 2])
    means = np.linspace(-1, 0.5, 8), np.array([2.0, -2, 1])
    roots = 0.02 * np.tril(np.ones((8, 8))) + 0.01 * np.eye(8), np.tril(np.full((3, 3), 0.7))

    def mixture(self):
        return Mixture(self.space, self.shares, self.actives, self.means, self.roots)

    def test_weights_are_the_prior_over_the_proposal(self):
        z, _ = self.mixture().sample(1, 700)
        ratios = 0.2
        for share, active, mean, root in zip(
            self.shares, self.actives, self.means, self.roots, strict=True
        ):
            prior = stats.norm.pdf(z[:, active[active < 7]]).prod(axis=1)
            ratios += (
                share * stats.multivariate_normal(mean, root @ root.T).pdf(z[:, active]) / prior
            )
        np.testing.assert_allclose(self.mixture().log_weights(z), -np.log(ratios), atol=1e-9)

    def test_weighted_draws_are_those_of_the_prior_in_any_part_of_a_batch(self):
        z, inside = self.mixture().sample(2, 256 * 1000)
        assert inside == 1
        weights = np.exp(self.mixture().log_weights(z))
        moments = weights[:, None] * np.hstack([z, z**2])
        exact = np.array([*[0] * 7, 1 / 2, *[1] * 7, 1 / 3])
        for part in np.split(moments.reshape(1000, 256, -1), 4, axis=1):
            assert_mean(part.reshape(-1, 16), exact, near_miss=1.1 * exact)

    def test_draws_outside_a_flat_prior_are_drawn_again(self):
        space = Space([LocationScale(0, 1, flat=True)])
        mixture = Mixture(space, [1], [np.arange(1)], [np.zeros(1)], [np.ones((1, 1))])
        z, inside = mixture.sample(3, 100_000)
        mass = stats.norm.cdf(1) - 0.5
        assert_close(inside, mass, mass * np.sqrt((1 - mass) / len(z)), near_miss=0.35)
        assert_mean(z, stats.truncnorm(0, 1).mean(), near_miss=0.47)


@given(st.sampled_from([1, 2, 31, 32, 33, 100]), st.integers(1, 20), st.integers(0, 2**32))
def test_norms_of_short_and_long_rows(size, count, seed):
    rng = np.random.default_rng(seed)
    rows, observed = rng.normal(size=(count, size)), rng.normal(size=size)
    inverse_scale = rng.exponential(size=size) * (np.arange(size) != 1)
    terms = (rows - observed) * inverse_scale
    rows[:, 1:2] = np.nan  # a gap
    rows[0, rng.choice(np.flatnonzero(inverse_scale))] = rng.choice([np.nan, np.inf])
    for norm, order in (Norm.EUCLIDEAN, 2), (Norm.MANHATTAN, 1), (Norm.CHEBYSHEV, np.inf):
        distance = ScaledNorm(norm, observed, inverse_scale)
        found = distance.run(rows)
        assert np.isnan(found[0])
        np.testing.assert_allclose(found[1:], np.linalg.norm(terms, order, axis=1)[1:], rtol=1e-13)
        np.testing.assert_array_equal(distance.run(rows[-1:]), found[-1:])


@pytest.mark.parametrize("size", [1, 9, 1000])
def test_wasserstein_distance_is_scipys(size):
    observed, *rows = np.random.default_rng(size).standard_cauchy((4, size))
    exact = [stats.wasserstein_distance(row, observed) for row in rows]
    np.testing.assert_allclose(Wasserstein(observed, np.ones(size)).run(np.array(rows)), exact)
