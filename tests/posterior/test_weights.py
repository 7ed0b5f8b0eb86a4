import numpy as np
from harness import assert_close

from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.weights import DELTA_ALLOWANCE, effective_size, effective_sizes, resample


def test_equal_weights_give_the_count_in_any_unit():
    values = np.random.default_rng(1).normal(size=(1001, 2))
    for weight in (1 / 1001, 1e-250, 7.0):
        weights = np.full(1001, weight)
        assert effective_size(weights) == 1001
        assert effective_sizes(values, weights).tolist() == [1001, 1001]
    assert effective_size(np.zeros(3)) == effective_size(np.zeros(0)) == 0


def test_each_column_has_its_own_size():
    # N(0, 1) from the narrower N(0, s^2): with t^2 = 1 / (2 - 1 / s^2), E w^2 = s t and
    # E w^2 x^2 = s t^3.
    rng, count, s = np.random.default_rng(1), 400_000, 0.9
    t = (2 - 1 / s**2) ** -0.5
    x = rng.normal(0, s, count)
    weights = np.exp(x**2 * (1 / s**2 - 1) / 2)
    values = np.column_stack([x, rng.normal(size=count), np.full(count, 0.1)])
    own, unrelated, constant = effective_sizes(values, weights)
    assert unrelated == constant == effective_size(weights)

    terms = (weights / weights.mean()) ** 2 * x**2 - s * t**3 * weights / weights.mean() * (
        x**2 + 1
    )
    stderr = terms.std() / np.sqrt(count)
    kish_alone = DELTA_ALLOWANCE * s * t
    assert_close(DELTA_ALLOWANCE * count / own, s * t**3, stderr, near_miss=kish_alone)

    sample = WeightedSample({"v": values[:, :2], "x": x}, weights / weights.sum())
    np.testing.assert_allclose([*sample.ess("v"), sample.ess("x")], [own, unrelated, own])


def test_resampling_gives_each_row_its_share_to_within_one():
    rng = np.random.default_rng(1)
    weights = rng.dirichlet(np.ones(50))
    counts = np.bincount(resample(weights, 1000, rng), minlength=50)
    assert abs(counts - 1000 * weights).max() < 1
