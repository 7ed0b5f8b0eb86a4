import numpy as np
import pytest
from arviz_stats.base import array_stats

from oddsocks.posterior.diagnostics import rhat

CASES = {
    "agreeing": lambda rng: rng.normal(size=(4, 1000)),
    "shifted": lambda rng: rng.standard_cauchy((3, 101)) + np.arange(3)[:, None],
    "wider": lambda rng: rng.normal(0, [[1], [3]], (2, 500)),
    "tied": lambda rng: rng.poisson([[1], [1], [2]], (3, 50)),
    "two values": lambda rng: rng.integers(2, size=(4, 40)),
    "vector": lambda rng: rng.normal(size=(4, 30, 2, 3)).cumsum(axis=1),
}


@pytest.mark.parametrize("case", CASES)
def test_rhat_agrees_with_arviz(case):
    chains = CASES[case](np.random.default_rng(1))
    np.testing.assert_allclose(rhat(chains), array_stats.rhat(chains.astype(float), 0, 1), 1e-5)


def test_rhat_of_fixed_stuck_short_and_lone_chains():
    assert np.isnan(rhat(np.ones((4, 100))))
    assert np.isnan(rhat(np.arange(6).reshape(2, 3)))
    assert rhat(np.repeat([[0.0], [1.0], [5.0]], 100, axis=1)) == np.inf
    assert rhat(np.arange(100)[None]) > 2
