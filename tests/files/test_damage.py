"""No file crashes the process, whatever it holds and whichever model it is given."""

import functools
import shutil
from pathlib import Path

import numpy as np
import pytest
from fixtures import format1, format2
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutate, read, reseal, write
from scipy import stats

import oddsocks as od

pytestmark = pytest.mark.filterwarnings("ignore")

FIXTURES = Path(__file__).parents[1] / "fixtures"
OUTBREAK = od.NetworkSIR(40, [1, 2, 3], initial=3)
OPTIONAL = {"sigma": stats.uniform(1, 2), "reporting": stats.uniform(0.5, 0.5), "dispersion": 9}
SAMPLER = od.Sampler(OUTBREAK, [2, 1, 1], format1.RATES | OPTIONAL, seed=1, workers=1)
MOVES = {"proposal": lambda rng, at: (at | {"beta": rng.normal(at["beta"], 0.1)}, 0)}
FITS = {
    "rejection": lambda **path: SAMPLER.rejection(40, epsilon=3, **path),
    "smc": lambda **path: SAMPLER.smc(40, simulations=1500, **path),
    "mcmc": lambda **path: SAMPLER.mcmc(30, epsilon=3, **path),
    "own moves": lambda **path: SAMPLER.mcmc(30, epsilon=3, **MOVES, **path),
}
REFUSALS = ValueError, RuntimeError


@functools.cache
def posterior(name):
    return FITS[name]()


def use_posterior(path):
    post = od.load(path, model=OUTBREAK)
    return str(post), post.predict(1), post.check(1), post.forecast([4]), post.adjust()


def use_network(path):
    network = od.load(path)
    data = network.form.build(np.ones(network.form.size))
    if callable(network):
        return network(data)
    values = network.support.columns.split(network.support.points[:2])
    return network.simulate(values, seed=1), network.log_likelihood(data, values)


@settings(max_examples=60)
@given(name=st.sampled_from(sorted(FITS)), data=st.data())
def test_a_damaged_posterior_is_refused_or_harmless(tmp_path_factory, name, data):
    path = tmp_path_factory.mktemp("damaged") / "post"
    posterior(name).save(path)
    mutate(path, data)
    try:
        assert len(use_posterior(path)[1])
    except REFUSALS as error:
        assert str(error)


@given(role=st.sampled_from(["summary", "surrogate"]), data=st.data())
def test_a_damaged_network_is_refused_or_harmless(tmp_path_factory, role, data):
    path = shutil.copy(FIXTURES / f"{role}-v1.npz", tmp_path_factory.mktemp("damaged"))
    mutate(path, data)
    try:
        assert len(use_network(path))
    except REFUSALS as error:
        assert str(error)


@settings(max_examples=60)
@given(
    name=st.sampled_from(format2.NAMES), stop=st.sampled_from(["early", "stopped"]), data=st.data()
)
def test_a_checkpoint_with_a_right_checksum_is_refused_or_harmless(
    tmp_path_factory, name, stop, data
):
    path = shutil.copy(format2.FOLDER / f"{name}.{stop}.npz", tmp_path_factory.mktemp("damaged"))
    mutate(path, data)
    reseal(path)
    try:
        assert len(format1.fit(name, path))
    except REFUSALS as error:
        assert str(error)


@pytest.mark.parametrize("value", [-5, np.nan, np.inf])
@pytest.mark.parametrize("name", ["gamma", "sigma", "dispersion"])
def test_a_parameter_out_of_range_reaches_no_model(name, value, tmp_path):
    post, path = posterior("smc"), tmp_path / "post"
    post.save(path)
    header, arrays = read(path)
    member = f"values.{post.names.index(name)}"
    write(path, header, arrays | {member: np.append(arrays[member][1:], value)})
    with pytest.raises(ValueError, match=f"{name} must be"):
        od.load(path, model=OUTBREAK)
    with pytest.raises(ValueError, match=f"{name} must be"):
        od.load(path).forecast([4], model=OUTBREAK)


@pytest.mark.parametrize(
    ("prior", "outputs", "cause"),
    [
        ({"beta": stats.norm(), "gamma": 1}, 3, "beta must be"),
        ({"beta": stats.uniform([0, 0]), "gamma": 1}, 3, "shape"),
        ({"beta": stats.uniform()}, 3, "no 'gamma'"),
        ({"beta": stats.uniform(), "gamma": 1}, 5, "fitted to 5 numbers"),
    ],
)
def test_a_model_that_cannot_take_a_posterior_says_why(prior, outputs, cause, tmp_path):
    sampler = od.Sampler(
        lambda rng, **_: rng.normal(size=outputs), np.zeros(outputs), prior, seed=1
    )
    sampler.rejection(20, epsilon=5).save(tmp_path / "post")
    with pytest.raises(ValueError, match=f"not one of NetworkSIR.*{cause}"):
        od.load(tmp_path / "post", model=OUTBREAK)


def test_the_model_behind_a_table_predicts_but_has_no_outbreaks_to_continue(tmp_path):
    rows = {"beta": np.linspace(0.1, 2, 500), "gamma": np.full(500, 0.3)}
    table = od.Table(rows, OUTBREAK.simulate(rows, seed=1))
    post = od.Sampler(table, [2, 1, 1], scale=1, seed=1).rejection(20)
    post.save(tmp_path / "post")
    loaded = od.load(tmp_path / "post", model=OUTBREAK)
    assert loaded.predict(1).shape == (20, 3)
    for forecast in lambda: loaded.forecast([4]), lambda: post.forecast([4], model=OUTBREAK):
        with pytest.raises(ValueError, match="did not simulate these"):
            forecast()


def chain(header):
    return header["state"]["chains"]["states"][0]


EDITS = {
    "negative steps": lambda h, a: chain(h)["counts"].update(steps=-5),
    "no thinning": lambda h, a: h["state"]["chains"].update(thin=0),
    "too many jumps": lambda h, a: h["state"]["chains"]["moves"].update(independence_share=2),
    "a chain too few": lambda h, a: h["state"]["chains"]["states"].pop(),
    "no draws": lambda h, a: chain(h)["recorded"].clear(),
    "narrow": lambda h, a: chain(h)["current"].update(width=1),
    "negative rates": lambda h, a: a[chain(h)["current"]["rows"]].__imul__(-1),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_impossible_chain_is_refused(edit, tmp_path):
    FITS["own moves"](checkpoint=(path := tmp_path / "fit"))
    header, arrays = read(path)
    EDITS[edit](header, arrays)
    write(path, header, arrays)
    reseal(path)
    with pytest.raises(ValueError, match="damaged"):
        FITS["own moves"](checkpoint=path)
