"""The built-in summaries and distances, with scales and gaps."""

import numpy as np
import pytest
from harness import assert_same
from scipy import stats

import oddsocks as od
from oddsocks.data.forms import Form, Observation
from oddsocks.distances.metric import Metric

PRIOR = {"mu": stats.norm(0, 2)}
DISTANCES = {
    "euclidean": lambda a, b: np.sqrt(((a - b) ** 2).sum()),
    "manhattan": lambda a, b: abs(a - b).sum(),
    "chebyshev": lambda a, b: abs(a - b).max(),
    "wasserstein": lambda a, b: abs(np.sort(a) - np.sort(b)).mean(),
}
SUMMARIES = {"identity": lambda x: x, "cumulative": np.cumsum, "sqrt": np.sqrt}


def series(rng, mu):
    return rng.gamma(4, np.exp(mu / 2), 5)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("summary", SUMMARIES)
def test_built_in_summaries_and_distances_equal_their_formulas(summary, distance):
    def fitted(summary, distance):
        sampler = od.Sampler(
            series, [3, 5, 2, 8, 4], PRIOR, summary=summary, distance=distance, scale=2, seed=1
        )
        return sampler.rejection(40, simulations=2000)

    built_in, by_hand = fitted(summary, distance), fitted(SUMMARIES[summary], DISTANCES[distance])
    np.testing.assert_array_equal(built_in["mu"], by_hand["mu"])
    assert built_in.epsilon == pytest.approx(by_hand.epsilon)


def test_scale_and_a_vector_epsilon_are_the_same_thing():
    observed, units = [3, 5, 2, 8, 4], np.array([1, 2, 1, 4, 2])
    scaled = od.Sampler(series, observed, PRIOR, scale=units, seed=1).rejection(100, epsilon=2)
    vector = od.Sampler(series, observed, PRIOR, seed=1).rejection(100, epsilon=2 * units)
    np.testing.assert_array_equal(scaled["mu"], vector["mu"])


def test_a_zero_in_a_vector_epsilon_demands_a_match():
    def both(rng, mu):
        return int(mu > 0), rng.normal(mu, 0.5)

    post = od.Sampler(both, (1, 0.0), PRIOR, seed=1).rejection(500, epsilon=[0, 3])
    assert post["mu"].min() > 0


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("summary", ["identity", "cumulative"])
def test_a_gap_loses_that_entry_only(summary, distance):
    options = {"summary": summary, "distance": distance, "seed": 1}
    gapped = od.Sampler(series, [3, 5, np.nan, 8, 4], PRIOR, **options)
    without = od.Sampler(
        lambda rng, mu: np.delete(series(rng, mu), 2), [3, 5, 8, 4], PRIOR, **options
    )
    assert_same(gapped.rejection(50, epsilon=4), without.rejection(50, epsilon=4))


def test_a_users_summary_sees_the_gaps_on_both_sides():
    def mean(x):
        assert np.isnan(x).tolist() == [False, False, True, False, False]
        return np.nanmean(x)

    assert (
        len(od.Sampler(series, [3, 5, np.nan, 8, 4], PRIOR, summary=mean).rejection(5, epsilon=1))
        == 5
    )


@pytest.mark.parametrize("distance", ["euclidean", "wasserstein"])
def test_a_built_in_distance_needs_no_interpreter(distance):
    metric = Metric(Observation(Form([3]), np.arange(3.0)), "identity", distance)
    assert metric.compiled and not metric.has_functions
