"""Saved checkpoints know a prior by these draws, so their order must stay as it is."""

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.core.frozen import frozen_draws
from oddsocks.core.random import sample
from oddsocks.files.fingerprint import digest
from oddsocks.priors.prior import BoundPrior


def test_each_round_draws_what_is_missing_a_coordinate_at_a_time():
    prior = od.Prior({"a": stats.uniform(), "b": stats.uniform()}, where=lambda a, b: a < b)
    uniforms = ((sample("bits", 3, 5, 1000) >> 12) + 0.5) / 2**52
    expected = []
    while missing := 100 - len(expected):
        drawn, uniforms = np.split(uniforms, [2 * missing])
        expected += [(a, b) for a, b in drawn.reshape(2, -1).T if a < b]
    np.testing.assert_allclose(frozen_draws(BoundPrior(prior, {}, {}).space, 3, 100, 5), expected)


@pytest.mark.parametrize(
    ("distribution", "saved"),
    [
        (stats.lognorm(1), "57a3180a975d2901a82d127b0dcd9a1f"),
        (stats.loguniform(0.01, 3), "abf9ebdefa4c0f544b4d7d45e02fa5eb"),
        (stats.expon(), "10d49cea1576056b2f8814fea0ce559a"),
        (stats.halfnorm(), "70c28f24d32161aeff1d66bf51f10263"),
        (stats.triang(0.3), "9813efd9ba759b99d83d460430dcf3ef"),
        (stats.poisson(4), "4f3dfc88fb32a419df986388aad32cad"),
        (stats.dirichlet([1, 2, 3]), "dd3d436d5f9c47478f523e61f919cec8"),
    ],
)
def test_a_prior_has_the_digest_that_the_first_release_saved(distribution, saved):
    """If its table changed, saved checkpoints would be refused as those of another prior."""
    assert digest(BoundPrior({"a": distribution}, {}, {})) == saved
