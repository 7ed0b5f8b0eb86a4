"""Saved checkpoints know a prior by these draws, so their order must stay as it is."""

import numpy as np
from scipy import stats

import oddsocks as od
from oddsocks.core.frozen import frozen_draws
from oddsocks.core.random import sample
from oddsocks.priors.prior import BoundPrior


def test_each_round_draws_what_is_missing_a_coordinate_at_a_time():
    prior = od.Prior({"a": stats.uniform(), "b": stats.uniform()}, where=lambda a, b: a < b)
    uniforms = ((sample("bits", 3, 5, 1000) >> 12) + 0.5) / 2**52
    expected = []
    while missing := 100 - len(expected):
        drawn, uniforms = np.split(uniforms, [2 * missing])
        expected += [(a, b) for a, b in drawn.reshape(2, -1).T if a < b]
    np.testing.assert_allclose(frozen_draws(BoundPrior(prior, {}, {}).space, 3, 100, 5), expected)
