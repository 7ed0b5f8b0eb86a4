"""The rows that the loops record."""

import numpy as np
import pytest

from oddsocks.loops.particles import Particles, joined, joined_where


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_joining_some_rows_is_joining_all_and_then_choosing(share):
    rng = np.random.default_rng(1)
    blocks = [Particles(rng.random((count, 7)), 2, 1) for count in (3, 0, 20, 1)]
    kept = rng.random(24) < share
    np.testing.assert_array_equal(joined_where(blocks, kept).rows, joined(blocks)[kept].rows)
