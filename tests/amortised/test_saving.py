"""A posterior network in files and pickles."""

import json
import pickle
import shutil
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from fixtures.posterior_networks import FOLDER, OBSERVED, log_likelihoods, series
from harness import assert_close, assert_same
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mutations import mutate, read, write
from scipy import stats

import oddsocks as od
from oddsocks.amortised.contents import SEALED
from oddsocks.files.archive import checksum
from oddsocks.priors.description import describe, described
from oddsocks.priors.marginals import compile_marginal

# These networks are trained on very few simulations.
pytestmark = pytest.mark.filterwarnings("ignore:the networks:oddsocks.SamplingWarning")


@pytest.mark.parametrize("name", OBSERVED)
def test_a_released_file_gives_what_it_gave(name):
    network = od.load(FOLDER / f"{name}.npz")
    gave = json.loads((FOLDER / "gave.json").read_text())[name]
    for key, found in log_likelihoods(network, OBSERVED[name]).items():
        np.testing.assert_allclose(found, gave[key], rtol=1e-4, atol=1e-4)
    post = network(OBSERVED[name], 2000, seed=2)
    for key, mean in gave["means"].items():
        assert_close(post.mean(key), mean, post.sd(key) / np.sqrt(post.ess(key)) + 1e-9)


@pytest.mark.parametrize("name", OBSERVED)
def test_files_and_pickles_give_the_same_draws(name, tmp_path):
    network = od.load(FOLDER / f"{name}.npz")
    network.save(tmp_path / "network")
    for copy in od.load(tmp_path / "network"), pickle.loads(pickle.dumps(network)):
        post = copy(OBSERVED[name], seed=1)
        assert_same(post, network(OBSERVED[name], seed=1))
        post.save(tmp_path / "post")
        assert_same(post, od.load(tmp_path / "post"))


def test_only_replicates_need_the_model():
    with pytest.raises(ValueError, match="model=model"):
        od.load(FOLDER / "series.npz")(OBSERVED["series"]).predict()
    post = od.load(FOLDER / "series.npz", model=series)(OBSERVED["series"], 10)
    assert post.predict().shape == (10, 6)


def noisy(rng, a, b):
    return rng.normal([a, b])


UNIT = stats.uniform()


@pytest.mark.slow
def test_a_table_and_its_gaps_survive(tmp_path):
    rng = np.random.default_rng(1)
    values = {"a": rng.normal(size=(400, 2)), "b": rng.integers(3, size=400), "c": np.ones(400)}
    table = od.Table(values, rng.normal(values["a"] + values["b"][:, None]))
    network = od.learn_posterior(table, simulations=300, seed=1)
    network.save(tmp_path / "network")
    for copy in od.load(tmp_path / "network"), pickle.loads(pickle.dumps(network)):
        for observed in [1, 2], [np.nan, 2]:
            assert_same(copy(observed, seed=1), network(observed, seed=1))


def test_functions_of_a_prior_are_passed_again(tmp_path):
    path, entries = tmp_path / "network", {"a": UNIT, "r": UNIT}
    rules = {"where": lambda a, r: a < r, "derive": lambda a, r: {"b": a * r}}
    network = od.learn_posterior(noisy, od.Prior(entries, **rules), simulations=300, seed=1)
    network.save(path)
    post = network([0, 1], seed=1)
    assert (post["a"] < post["r"]).all() and (post["b"] == post["a"] * post["r"]).all()

    with pytest.raises(ValueError, match=r"where or derive.*prior=prior"):
        od.load(path)
    reordered = od.Prior({"r": UNIT, "a": UNIT}, **rules)
    for copy in od.load(path, prior=reordered), od.load(path, model=noisy, prior=reordered):
        assert_same(post, copy([0, 1], seed=1))
    for other in (
        entries,
        od.Prior(entries, derive=rules["derive"]),
        od.Prior(entries, where=rules["where"], derive=lambda a: {"b": a}),
        od.Prior(entries | {"r": stats.uniform(0, 1.01)}, **rules),
    ):
        with pytest.raises(ValueError, match="not the one"):
            od.load(path, prior=other)


class Ramp(stats.rv_continuous):
    def _ppf(self, q):
        return np.sqrt(q)

    def _cdf(self, x):
        return x**2

    def _pdf(self, x):
        return 2 * x


def test_a_family_of_the_users_is_passed_again(tmp_path):
    prior = {"a": UNIT, "b": Ramp(a=0, b=1, name="uniform")()}
    network = od.learn_posterior(noisy, prior, simulations=300, seed=1)
    network.save(tmp_path / "network")
    with pytest.raises(ValueError, match=r"distribution of 'b'.*prior=prior"):
        od.load(tmp_path / "network")
    assert_same(network([0, 1], seed=1), od.load(tmp_path / "network", prior=prior)([0, 1], seed=1))


@pytest.mark.parametrize(
    "entry",
    [
        3,
        np.array([[0.5, 2]]),
        stats.norm,
        stats.truncnorm(0, np.inf, scale=2),
        stats.poisson(np.array([1, 5])),
        stats.rv_discrete(values=([0.5, 2], [0.3, 0.7])),
        stats.multivariate_normal([0, 1], [[2, 1], [1, 2]]),
        stats.dirichlet([1, 2, 3]),
        stats.Normal(),
        stats.Normal(mu=1, sigma=2),
        stats.Uniform(a=0.1, b=0.7),
    ],
)
def test_scipys_families_are_data(entry):
    marginal = compile_marginal("x", entry)
    again = compile_marginal("x", described(json.loads(json.dumps(describe(marginal)))))
    assert (again.support, again.shape) == (marginal.support, marginal.shape)


def test_a_description_calls_only_distributions():
    with pytest.raises(ValueError, match="no family"):
        described({"family": "describe", "arguments": {"a": [1, 2]}})


def test_a_model_supplies_what_it_derives(tmp_path):
    path = tmp_path / "network"
    network = od.learn_posterior(od.Socks(11), simulations=1000, seed=1)
    network.save(path)
    post = network((11, 0), seed=1)
    assert_same(post, od.load(path, model=od.Socks(11))((11, 0), seed=1))
    with pytest.warns(od.SamplingWarning, match=r"lack 'n_pairs'.*model=model"):
        bare = od.load(path)
    np.testing.assert_array_equal(bare((11, 0), seed=1)["n_socks"], post["n_socks"])
    with pytest.raises(ValueError, match="not the one"):
        od.load(path, model=od.Socks(12))


@pytest.mark.slow
def test_an_outbreaks_dates_survive(tmp_path):
    days = pd.date_range("2024-03-01", periods=5)
    model = od.NetworkSIR(200, days, initial=10)
    network = od.learn_posterior(model, {"beta": UNIT, "gamma": 0.2}, simulations=1000, seed=1)
    network.save(tmp_path / "network")
    cases = model.simulate(beta=0.6, gamma=0.2, seed=1)
    for copy in network, od.load(tmp_path / "network"), pickle.loads(pickle.dumps(network)):
        assert_same(copy(pd.Series(cases, days)[::-1], seed=1), network(cases, seed=1))
    post = od.load(tmp_path / "network", model=model)(cases, 20, seed=1)
    assert post.forecast(days + pd.Timedelta(days=5)).shape == (20, 5)


def test_any_change_to_a_file_is_noticed(tmp_path):
    header, arrays = read(FOLDER / "table.npz")
    for name, array in arrays.items():
        write(tmp_path / "bad", header, arrays | {name: array + 1 if array.size else array[None]})
        with pytest.raises(ValueError, match="damaged"):
            od.load(tmp_path / "bad")


@pytest.mark.slow
@pytest.mark.parametrize("name", OBSERVED)
@settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_damage_behind_a_right_checksum_is_never_a_crash(name, tmp_path, data):
    path = shutil.copy(FOLDER / f"{name}.npz", tmp_path / "bad")
    mutate(path, data)
    header, arrays = read(path)
    header["checksum"] = checksum([header.get(key) for key in SEALED], arrays)
    write(path, header, arrays)
    with suppress(ValueError, RuntimeError), warnings.catch_warnings(action="ignore"):
        assert len(od.load(path)(OBSERVED[name], 10, seed=1)) == 10
