import numpy as np
import pytest
from harness import assert_close, assert_mean
from scipy import stats

from oddsocks.core.random import NumpyStream, sample


def test_stream_is_numpys_sfc64_bit_for_bit():
    theirs = NumpyStream().at(7, 3).bit_generator
    assert isinstance(theirs, np.random.SFC64)
    np.testing.assert_array_equal(theirs.random_raw(1000), sample("bits", 7, 3, 1000))


def test_moving_a_generator_forgets_its_spare_bits():
    stream = NumpyStream()
    first = stream.at(1, 1).integers(100, size=3, dtype=np.int32)
    np.testing.assert_array_equal(stream.at(1, 1).integers(100, size=3, dtype=np.int32), first)


def test_spawned_generators_follow_the_stream():
    draws = [NumpyStream().at(1, ticket).spawn(1)[0].random() for ticket in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(("kind", "law"), [("normal", stats.norm), ("exponential", stats.expon)])
def test_ziggurats_have_the_right_bulk_and_tails(kind, law):
    draws = sample(kind, 1, 0, 3_000_000)
    levels = np.array(
        [1e-5, 1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4, 1 - 1e-5]
    )
    below = np.searchsorted(np.sort(draws), law.ppf(levels)) / len(draws)
    stderr = np.sqrt(levels * (1 - levels) / len(draws))
    assert_close(below, levels, stderr, near_miss=law.cdf(1.01 * law.ppf(levels)))


def test_neighbouring_streams_are_unrelated():
    firsts = np.array([sample("normal", 5, ticket, 2) for ticket in range(40_000)])
    assert_mean(firsts[:-1] * firsts[1:], 0, near_miss=0.05)
    assert_mean(firsts[:, 0] * firsts[:, 1], 0, near_miss=0.05)
