"""What lies far outside a network's training."""

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.data.forms import Form
from oddsocks.neural.extent import Extent


@pytest.mark.parametrize(
    ("low", "high", "near", "far"),
    [
        (10, 20, [5.1, 24.9, np.nan], [4.9, 25.1]),
        (0, 0, [0, 1], [2, 0.5]),
        (0.3, 0.3, [0.1 + 0.2], [0.31]),
    ],
)
def test_the_margin(low, high, near, far):
    extent = Extent(np.array([low]), np.array([high]))
    assert not extent.is_far(np.array(near)[:, None]).any()
    assert extent.is_far(np.array(far)[:, None]).all()


def test_a_long_sample_with_heavy_tails_is_seldom_far():
    training, fresh = np.random.default_rng(1).standard_cauchy((2, 2000, 100))
    own = Extent(training.min(axis=0), training.max(axis=0))
    assert own.pooled(Form([100])).is_far(fresh).any(axis=1).mean() < 0.003
    assert own.is_far(fresh).any(axis=1).mean() > 0.02


@pytest.mark.slow
def test_a_surrogate_refuses_the_far_tail_of_an_unbounded_prior():
    pytest.importorskip("torch")
    prior = {"width": stats.lognorm(3), "level": stats.norm([0, 100], 1)}
    surrogate = od.learn_surrogate(
        lambda rng, width, level: rng.normal(level, width), prior, simulations=100, seed=1
    )
    ordinary = {
        "width": prior["width"].rvs(2000, random_state=1),
        "level": prior["level"].rvs((2000, 2), random_state=2),
    }
    assert surrogate.simulate(ordinary, seed=1).shape == (2000, 2)
    with pytest.raises(ValueError, match=r"level = 110 is far outside the 9\d"):
        surrogate.simulate(level=[0, 110], width=1)
    with pytest.raises(ValueError, match=r"width = 1e\+12 is far outside"):
        surrogate.log_likelihood([0, 100], level=[0, 100], width=1e12)
