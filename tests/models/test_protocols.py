import pickle

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.models import protocols as can

CAPABILITIES = {
    can.GivesOutputs,
    can.Simulates,
    can.HasLikelihood,
    can.Screens,
    can.Enumerable,
    can.OnTimeline,
    can.Continues,
}
SIMULATOR = {can.GivesOutputs, can.Simulates}
LIKELIHOOD = {can.HasLikelihood, can.Screens}


def total(first, mu):
    return np.sum(mu)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (od.Model(total), SIMULATOR),
        (od.Model(log_likelihood=total), LIKELIHOOD),
        (od.Model(total, log_likelihood=total), SIMULATOR | LIKELIHOOD),
        (od.Socks(11), SIMULATOR | LIKELIHOOD | {can.Enumerable}),
        (od.NetworkSIR(10, [1, 2]), SIMULATOR | {can.OnTimeline, can.Continues}),
        (od.Table([1, 2], [3, 4]), {can.GivesOutputs}),
    ],
)
def test_a_model_declares_just_what_it_can_do(model, expected):
    for held in (model, pickle.loads(pickle.dumps(model))):
        assert {c for c in CAPABILITIES if isinstance(held, c)} == expected
    for capability in expected:
        assert can.require(model, capability) is model
    for capability in CAPABILITIES - expected:
        with pytest.raises(TypeError):
            can.require(model, capability)


def test_a_likelihood_alone_cannot_simulate():
    with pytest.raises(TypeError, match="only a log_likelihood"):
        od.Model(log_likelihood=total).simulate(mu=1)


def test_a_fit_leaves_its_model_as_it_was():
    model, prior = od.Model(total), {"mu": stats.norm([0, 0, 0])}
    before = pickle.dumps(model)
    post = od.Sampler(model, 0.0, prior, seed=1).rejection(20, simulations=100)
    assert pickle.dumps(model) == before
    assert model.simulate(mu=[1.0, 2, 3]).tolist() == [1, 2, 3]
    np.testing.assert_allclose(post.predict(), post["mu"].sum(axis=1))
    assert od.calibrate(model, prior, lambda _: post, trials=5).ranks["mu"].shape == (5, 3)


def test_a_tables_prior_gives_each_row_once_with_its_number():
    table = od.Table({"a": [5, 6, 7, 8], "b": [0.5] * 4}, [50, 60, 70, 80])
    prior = table.bind(None)
    assert (prior.size, prior.free) == (4, ("a",))
    assert prior.supports["a"][:3] == (5, 8, True)
    rows = prior.sample(3, 10)
    order = np.random.default_rng(3).permutation(4)
    assert rows.tolist() == [[5 + i, 0.5, i] for i in order]
    np.testing.assert_array_equal(prior.sample(3, 2), rows[:2])
    np.testing.assert_array_equal(table.outputs(prior.columns, rows, 0, 1)[1], 10 * rows[:, :1])
