"""A network refuses a prior that reaches outside the one that it was trained on."""

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.neural.support import TrainingSupport
from oddsocks.priors.prior import BoundPrior

UNIT = stats.uniform(0, 1)
SQUARE = {"a": UNIT, "b": UNIT}
TRIANGLE = od.Prior(SQUARE, where=lambda a, b: a < b)
WEDGE = od.Prior({"r": stats.uniform(1, 1), "b": UNIT}, derive=lambda r, b: {"a": r * b})
NORMAL = {"a": stats.norm(0, 1), "b": 2}
WHOLE = {"a": stats.poisson(5), "b": stats.randint(0, 3)}
VECTOR = {"a": stats.uniform([0, 10], 1), "b": stats.dirichlet([1, 1, 1])}
TABLE = od.Table(
    dict(zip("ab", np.random.default_rng(1).random((2, 2000)), strict=True)), [0] * 2000
)


def check(trained, prior):
    trained, prior = (
        p.bind(None) if p is TABLE else BoundPrior(p, {}, {}) for p in (trained, prior)
    )
    TrainingSupport.of(trained, ["a", "b"]).check(prior)


@pytest.mark.parametrize(
    ("trained", "prior"),
    [
        *((prior, prior) for prior in (SQUARE, TRIANGLE, WEDGE, NORMAL, WHOLE, VECTOR, TABLE)),
        (SQUARE, {"b": stats.beta(2, 2), "a": 0}),
        (SQUARE, {"a": stats.uniform(0, 1e-6), "b": stats.uniform(0.7, 0.3)}),
        (SQUARE, od.Prior(SQUARE | {"a": stats.norm()}, where=lambda a: 0 < a < 1)),
        (SQUARE, od.Prior({"r": UNIT, "b": UNIT}, derive=lambda r, b: {"a": r * b})),
        (SQUARE, TABLE),
        (TABLE, SQUARE),
        (TRIANGLE, {"a": stats.uniform(0, 0.4), "b": stats.uniform(0.5, 0.5)}),
        (WEDGE, {"a": stats.uniform(0.6, 0.3), "b": stats.uniform(0.5, 0.1)}),
        (NORMAL, {"a": stats.norm(1, 0.5), "b": 2.0}),
    ],
)
def test_inside(trained, prior):
    check(trained, prior)


@pytest.mark.parametrize(
    ("trained", "prior", "message"),
    [
        (SQUARE, SQUARE | {"a": stats.uniform(0, 1.00001)}, "a = 0 to 1.00001 is outside"),
        (SQUARE, SQUARE | {"a": stats.norm(0.5, 0.01)}, "outside"),
        (SQUARE, od.Prior(SQUARE | {"a": stats.norm()}, where=lambda a: 0 < a < 1.1), "outside"),
        (SQUARE, WEDGE, "outside"),
        (SQUARE, {"a": UNIT}, "lacks 'b'"),
        (SQUARE, SQUARE | {"c": 1}, "has 'c'"),
        (SQUARE, SQUARE | {"a": stats.uniform([0, 0], 1)}, "shape"),
        (TRIANGLE, SQUARE, "outside the region"),
        (TRIANGLE, od.Prior(SQUARE, where=lambda a, b: a < b + 0.1), "outside the region"),
        (WEDGE, SQUARE, "outside the region"),
        (NORMAL, NORMAL | {"b": 2.1}, "fixed at 2"),
        (NORMAL, NORMAL | {"a": stats.norm(0, 3)}, "outside"),
        (NORMAL, NORMAL | {"a": stats.norm(5, 0.1)}, "outside"),
        (WHOLE, WHOLE | {"b": UNIT}, "whole"),
        (VECTOR, VECTOR | {"a": stats.uniform([10, 0], 1)}, "outside"),
        (VECTOR, VECTOR | {"b": stats.uniform([0, 0, 0], 1)}, "outside the region"),
        (TABLE, SQUARE | {"a": stats.uniform(0, 1.1)}, "outside"),
    ],
)
def test_outside(trained, prior, message):
    with pytest.raises(ValueError, match=message):
        check(trained, prior)
