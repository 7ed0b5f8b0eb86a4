import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import assert_same
from scipy import stats

import oddsocks as od

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOCKS = od.Socks(11)
FITS = {
    "rejection": lambda s: s.rejection(20, epsilon=[3, 2]),
    "smc": lambda s: s.smc(20, epsilon=3),
    "mcmc": lambda s: s.mcmc(10, epsilon=3, thin=3),
    "metropolis": lambda s: s.metropolis(10),
    "adjusted": lambda s: s.rejection(20, epsilon=3).adjust(),
    "exact": lambda s: s.exact(),
}


def fit(kind):
    return FITS[kind](od.Sampler(SOCKS, (9, 1), {"n_socks": stats.randint(11, 20)}, seed=2**70))


@pytest.mark.parametrize("kind", FITS)
def test_a_posterior_survives_saving_and_pickling(kind, tmp_path):
    post, path = fit(kind), tmp_path / "my.fit"
    post.save(path)
    od.load(path).save(path)
    assert [file.name for file in tmp_path.iterdir()] == ["my.fit"]
    for again in (od.load(path, model=SOCKS), pickle.loads(pickle.dumps(post))):
        assert_same(again, post)
        assert (str(again), again.seed, again.history) == (str(post), post.seed, post.history)
        np.testing.assert_array_equal(again.predict(seed=1), post.predict(seed=1), strict=True)
        if kind in ("rejection", "smc", "mcmc"):
            assert_same(again.adjust(), post.adjust())


def test_any_name_and_a_vector_survive(tmp_path):
    prior = {"../<b>$x$": stats.dirichlet([1, 2]), "header": 3}
    model = od.Model(lambda rng, **values: {"y": rng.normal(values["../<b>$x$"][0])})
    post = od.Sampler(model, {"y": 0.0}, prior, seed=1).rejection(20, epsilon=1)
    post.save(tmp_path / "post")
    assert_same(od.load(tmp_path / "post").adjust(), post.adjust())
    assert od.load(tmp_path / "post", model=model).predict()["y"].shape == (20,)
    assert "<b>" not in post._repr_html_()


def test_distances_checksums_and_failures_survive(tmp_path):
    post = fit("mcmc")
    distances = np.linalg.norm(post.matches.offsets, axis=1)
    checksums = np.arange(len(distances), dtype=np.uint64) + 2**63
    post.matches = post.matches._replace(distances=distances, checksums=checksums)
    post.about = post.about._replace(failed={"n_socks": np.array([3, 4])}, from_budget=True)
    post.save(tmp_path / "post")
    again = od.load(tmp_path / "post")
    assert again.distances.shape == again["n_socks"].shape
    np.testing.assert_array_equal(again.distances, post.distances)
    np.testing.assert_array_equal(again.matches.checksums, checksums, strict=True)
    np.testing.assert_array_equal(again.failed["n_socks"], [3, 4], strict=True)
    assert again.about.from_budget


def test_a_fit_from_a_budget_prints_no_evidence():
    post = fit("rejection")
    assert "log evidence" in str(post)
    post.about = post.about._replace(from_budget=True)
    assert "log evidence" not in str(post)
    assert post.log_evidence < 0


def without_last_column(table):
    title, facts, *rows = table.splitlines()
    return [title, facts, *(row.rsplit(maxsplit=1)[0] for row in rows)]


@pytest.mark.parametrize("kind", FITS)
def test_files_of_format_1_open_whole(kind):
    post = od.load(FIXTURES / f"{kind}-v1.npz", model=SOCKS)
    printed = json.loads((FIXTURES / "printed-v1.json").read_text())[kind]
    if kind == "smc":  # that release gave all parameters one effective size
        assert without_last_column(str(post)) == without_last_column(printed)
    else:
        assert str(post) == printed
    assert post.distances is None
    assert post.failed == {}
    assert post.predict().shape == (len(post), 2)


def test_a_saved_forecast_of_format_1_replays_its_past():
    model = od.NetworkSIR({"a": [(0, 1), (1, 2), (2, 3)], "b": 40}, [1, 2, 3], changes={"c": 1.5})
    assert (
        od.load(FIXTURES / "outbreak-v1.npz", model=model).forecast([4]).past == [2, 3, 2]
    ).all()


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    (tmp_path / "fit").write_bytes((FIXTURES / "checkpoint-v1.npz").read_bytes())
    resumed = od.Sampler(SOCKS, (11, 0)).rejection(60, checkpoint=tmp_path / "fit")
    with np.load(FIXTURES / "checkpoint-v1.npz") as saved:
        kept = saved["1.rows"][:, 0]
    assert (resumed.seed, len(resumed)) == (7, 60)
    np.testing.assert_array_equal(resumed.matches.indices[: len(kept)], kept)


def readings(rng, mu):
    return {"late": rng.normal(mu, 1, 2) + 20, "early": rng.normal(mu)}


@pytest.mark.parametrize("kind", ["dict", "series", "plain"])
@pytest.mark.parametrize("gap", [20, 40])
def test_a_loaded_posterior_is_checked_against_labelled_outputs(kind, gap, tmp_path):
    """The simulator gives its labels in another order than the observation has."""
    simulate, observed = readings, {"early": 0.0, "late": [gap, gap]}
    if kind == "plain":
        observed = [gap, gap, 0.0]
    if kind == "series":
        pd = pytest.importorskip("pandas")
        days = pd.date_range("2024-03-01", periods=2, tz="Europe/London")
        observed = pd.Series([0.0, gap], days)

        def simulate(rng, mu):
            return pd.Series(rng.normal([mu + 20, mu]), days[::-1])

    post = od.Sampler(simulate, observed, {"mu": stats.norm()}, seed=1).rejection(50, epsilon=50)
    post.save(tmp_path / "post")
    od.load(tmp_path / "post").save(tmp_path / "post")
    check = od.load(tmp_path / "post", model=simulate).check(seed=1)
    assert check == post.check(seed=1)
    assert check.ok == (gap == 20)


def test_labels_that_no_file_can_hold_do_not_stop_a_save(tmp_path):
    def simulate(rng, mu):
        return {frozenset("a"): rng.normal(mu), frozenset("b"): rng.normal(mu)}

    observed = simulate(np.random.default_rng(1), 0)
    post = od.Sampler(simulate, observed, {"mu": stats.norm()}).rejection(20, epsilon=2)
    post.save(tmp_path / "post")
    loaded = od.load(tmp_path / "post", model=simulate)
    assert_same(loaded, post)
    with pytest.raises(ValueError, match="without their labels"):
        loaded.check()


def unlike_readings(rng, mu):
    return rng.normal(mu), 1000 * rng.normal(mu)


def unlike_units():
    return od.Sampler(unlike_readings, [1, 500], {"mu": stats.norm()}, seed=1)


def saved_and_loaded(post, path):
    post.save(path)
    return od.load(path).epsilon


@pytest.mark.parametrize(
    "carry",
    [
        lambda post, path: post.epsilon,
        lambda post, path: post.epsilon * 2 * 0.5,
        lambda post, path: 4 * post.epsilon / 4,
        lambda post, path: np.float64(0.5) * post.epsilon * np.int64(2) / np.float64(1),
        lambda post, path: (np.array([0.5, 1]) * post.epsilon)[1],
        lambda post, path: copy.deepcopy(post.epsilon),
        lambda post, path: pickle.loads(pickle.dumps(post.epsilon)),
        lambda post, path: copy.deepcopy(post).epsilon,
        saved_and_loaded,
    ],
)
def test_a_learned_tolerance_gives_the_same_target_again(carry, tmp_path):
    sampler = unlike_units()
    post = sampler.rejection(100, simulations=2500)
    epsilon = carry(post, tmp_path / "post")
    again = sampler.rejection(100, epsilon=epsilon, simulations=2500)
    assert again.epsilon == post.epsilon
    np.testing.assert_array_equal(again["mu"], post["mu"])


def test_a_plain_number_is_in_the_summaries_own_units():
    sampler = unlike_units()
    epsilon = sampler.rejection(100, simulations=2500).epsilon
    assert epsilon / (2 * epsilon) == 0.5
    post = sampler.rejection(20, epsilon=float(100 * epsilon))
    np.testing.assert_allclose(post.distances, np.linalg.norm(post.matches.offsets, axis=1))


def rewritten(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes()) | changes.pop("header", {})
    with open(path, "wb") as file:
        np.savez(
            file,
            **arrays | changes | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)},
        )


class Tripwire:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_cut_foreign_or_newer_file_is_refused(tmp_path):
    path, post = tmp_path / "post", fit("smc")
    post.save(path)
    whole = path.read_bytes()
    for content in (
        b"",
        whole[:100],
        whole[:-30],
        b"a,b\n1,2\n",
        pickle.dumps(Tripwire(tmp_path / "ran")),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not an oddsocks file"):
            od.load(path)
    for changes, message in [
        ({"header": {"version": 3}}, "upgrade oddsocks"),
        ({"weights": np.ones(3)}, "damaged"),
        ({"weights": np.array([Tripwire(tmp_path / "ran")])}, "damaged"),
    ]:
        post.save(path)
        rewritten(path, **changes)
        with pytest.raises(ValueError, match=message):
            od.load(path)
    assert not (tmp_path / "ran").exists()


def vector_fit(method):
    prior = {"v": stats.norm([0, 5]), "k": stats.poisson(3)}
    return getattr(od.Sampler(lambda rng, v, k: rng.normal(v), [0, 5], prior, seed=1), method)(
        1000, epsilon=1
    )


@pytest.mark.parametrize("method", ["smc", "mcmc"])
def test_to_pandas(method):
    pytest.importorskip("pandas")
    post = vector_fit(method)
    frame = post.to_pandas()
    assert list(frame) == ["v[0]", "v[1]", "k"]
    assert frame["k"].dtype == np.int64
    np.testing.assert_array_equal(frame["v[1]"], post["v"][:, 1])


@pytest.mark.slow
@pytest.mark.parametrize(("method", "chains"), [("smc", 1), ("mcmc", 4)])
@pytest.mark.slow
def test_to_arviz(method, chains):
    arviz, post = pytest.importorskip("arviz"), vector_fit(method)
    data = post.to_arviz()
    np.testing.assert_array_equal(data["posterior"]["v"], post["v"].reshape(chains, 1000, 2))
    np.testing.assert_array_equal(data["observed_data"]["observed"], [0, 5])
    if chains > 1:
        np.testing.assert_allclose(arviz.ess(data)["v"], post.ess("v"), rtol=0.02)


def test_the_table_shows_the_statistics():
    post = od.Sampler(SOCKS, (11, 0), seed=1).mcmc(5000)
    row = post.summary()["n_socks"]
    assert (row["mean"], row["50%"], row["ess"]) == (
        post["n_socks"].mean(),
        post.quantile("n_socks", 0.5),
        post.ess("n_socks"),
    )
    assert str(post).splitlines()[0] == "ABC-MCMC, identity summary, exact match"
    assert f"<td>{row['mean']:.1f}</td>" in post._repr_html_()
