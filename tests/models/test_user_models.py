import numpy as np
import pytest
from harness import assert_mean, assert_moments, assert_same
from scipy import stats

import oddsocks as od

METHODS = ["rejection", "mcmc", "smc"]
PRIOR = {"mu": stats.norm(0, 1)}
EXACT = 0.5, np.sqrt(0.5)  # observed 1, with a noise of variance 0.75 + 0.25 from the kernel
NOISE = np.sqrt(0.75)


def fit(model, method, observed=1.0, draws=8000, **options):
    sampler = od.Sampler(model, observed, PRIOR, seed=1, **options)
    return getattr(sampler, method)(draws, epsilon=0.5, kernel="gaussian")


def plain(rng, mu):
    return rng.normal(mu, NOISE)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["plain", "batched", "global state", "reused buffer"])
def test_each_kind_of_simulator_gives_the_right_posterior(kind, method):
    buffer = np.empty(1)

    def reusing(rng, mu):
        buffer[0] = plain(rng, mu)
        return buffer

    np.random.seed(1)  # noqa: NPY002
    models = {
        "plain": plain,
        "batched": od.Model(plain, batch=True),
        "global state": lambda rng, mu: plain(np.random, mu),
        "reused buffer": reusing,
    }
    assert_moments(fit(models[kind], method), "mu", *EXACT)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_failed_simulation_is_a_counted_rejection(method, failure):
    failures = []

    def flaky(rng, mu):
        return failures.append(mu) or failure if mu < 0.5 else plain(rng, mu)

    with pytest.warns(od.SamplingWarning, match="NaN or infinity"):
        post = fit(flaky, method)
    assert post.failures == len(failures) > 0
    half = stats.halfnorm(*EXACT)
    assert_moments(post, "mu", half.mean(), half.std())


@pytest.mark.parametrize("method", METHODS)
def test_a_change_of_shape_is_an_error(method):
    with pytest.raises(ValueError, match=r"shape \(3,\), where \(2,\)"):
        fit(lambda rng, mu: np.zeros(2 if mu < 1 else 3), method, observed=[0, 0])


@pytest.mark.parametrize("method", [*METHODS, "metropolis"])
def test_an_exception_arrives_with_its_traceback_and_parameters(method):
    def fragile(rng, mu):
        return 1 / 0 if mu > 1.5 else mu

    sampler = od.Sampler(od.Model(fragile, log_likelihood=fragile), 0.0, PRIOR, seed=1)
    with pytest.raises(ZeroDivisionError) as caught:
        getattr(sampler, method)(1000, **({} if method == "metropolis" else {"epsilon": 1}))
    assert caught.traceback[-1].name == "fragile"
    assert "'mu': " in caught.value.__notes__[0]


def pair(rng, mu):
    return rng.normal(mu), rng.normal(2 * mu)


def test_every_form_of_data_gives_the_same_posterior():
    pd = pytest.importorskip("pandas")

    def as_dict(rng, mu):
        return dict(zip("ab", pair(rng, mu), strict=True))

    def as_series(rng, mu):
        return pd.Series(as_dict(rng, mu))

    backwards = {"b": 2.0, "a": 0.5}
    cases = [
        (lambda rng, mu: list(pair(rng, mu)), np.array([0.5, 2])),
        (lambda rng, mu: np.array(pair(rng, mu))[::-1].copy()[::-1], (0.5, 2)),
        (pair, pd.Series([0.5, 2], dtype="Float64")),
        (as_dict, backwards),
        (as_dict, pd.Series(backwards)),
        (as_dict, [0.5, 2]),
        (as_series, backwards),
        (as_series, pd.Series(backwards)),
        (lambda rng, mu: as_series(rng, mu).to_frame().T, pd.DataFrame([backwards])),
        (lambda rng, mu: {"x": np.array([*pair(rng, mu), 9])}, {"x": [0.5, 2, None]}),
        (lambda rng, mu: (*pair(rng, mu), 9), np.ma.array([0.5, 2, 0], mask=[0, 0, 1])),
    ]
    expected = fit(pair, "rejection", (0.5, 2), 30)
    for model, observed in cases:
        assert_same(fit(model, "rejection", observed, 30), expected)


def test_a_summary_sees_the_form_of_the_observation():
    def summary(data):
        return {"zeros": np.bincount(data["counts"], minlength=1)[0]}

    sampler = od.Sampler(
        lambda rng, p: {"counts": rng.binomial(1, p, 6)},
        {"counts": [0, 1, 1, 1, 0, 1]},
        {"p": stats.uniform()},
        summary=summary,
        seed=1,
    )
    assert_moments(sampler.rejection(4000), "p", stats.beta(5, 3).mean(), stats.beta(5, 3).std())


@pytest.mark.parametrize("batch", [False, True])
def test_simulate_and_predict(batch):
    model = od.Model(
        lambda rng, mu, n=1: {"x": rng.normal(mu, 1e-9), "k": rng.poisson(mu * 0 + 3)}, batch=batch
    )
    rows = model.simulate(mu=[1, 2, 3], seed=1)
    np.testing.assert_allclose(rows["x"], [1, 2, 3])
    assert rows["k"].dtype.kind == "i"
    assert np.ndim(model.simulate({"mu": 1.5})["x"]) == 0
    post = od.Sampler(model, {"x": 0.0, "k": 3}, PRIOR, seed=1).rejection(50, epsilon=1)
    np.testing.assert_allclose(post.predict(seed=1)["x"], post["mu"], atol=1e-7)


def test_simulate_finds_the_form_after_a_failure():
    rows = od.Model(lambda rng, x: (x, x) if x else np.nan).simulate(x=[0, 1, 0])
    np.testing.assert_array_equal(rows, [[np.nan] * 2, [1, 1], [np.nan] * 2])


def test_simulate_with_a_vector_parameter():
    model = od.Model(lambda rng, v, shift: v.sum() + shift, vectors=["v"])
    assert model.simulate(v=[1, 2], shift=[0, 10, 20]).tolist() == [3, 13, 23]
    assert model.simulate(v=[[1, 2], [3, 4]], shift=0).tolist() == [3, 7]


def table_of(count):
    rng = np.random.default_rng(1)
    mu = np.sort(rng.normal(size=count))
    return mu, rng.normal(mu, NOISE)


def test_a_table_keeps_its_nearest_rows():
    pd = pytest.importorskip("pandas")
    mu, x = table_of(5000)
    nearest = np.sort(mu[np.argsort(abs(x - 1))[:100]])
    shuffled = pd.DataFrame({"x": x}).sample(frac=1, random_state=1)
    for table, name in [
        (od.Table({"mu": mu}, x), "mu"),
        (od.Table(mu[:, None], x[:, None]), "theta0"),
        (od.Table(pd.DataFrame({"mu": mu}), shuffled), "mu"),
    ]:
        post = od.Sampler(table, 1.0, seed=1).rejection(100)
        np.testing.assert_array_equal(np.sort(post[name]), nearest)
        assert post.simulations == 5000


def test_a_sorted_table_gives_the_right_posterior():
    mu, x = table_of(200_000)
    sampler = od.Sampler(od.Table({"mu": mu}, {"x": x}), {"x": 1.0}, seed=1)
    assert_moments(sampler.rejection(8000, epsilon=0.5, kernel="gaussian"), "mu", *EXACT)
    with pytest.raises(TypeError, match="Table cannot simulate"):
        sampler.smc(10, epsilon=1)


def test_a_tables_summaries_are_balanced():
    mu, x = table_of(20_000)
    junk = np.random.default_rng(2).normal(size=len(mu))
    posts = [
        od.Sampler(
            od.Table({"mu": mu}, {"x": x, "junk": unit * junk}), {"junk": 0, "x": 1}, seed=1
        ).rejection(200)
        for unit in (1, 2**30)
    ]
    np.testing.assert_array_equal(posts[0]["mu"], posts[1]["mu"])


def test_building_a_sampler_leaves_the_model_as_it_was():
    model = od.Model(lambda rng, v: np.sum(v) + rng.normal())
    before = model.simulate(v=[1.0, 2], seed=1)
    od.Sampler(model, 0.0, {"v": stats.norm([0, 0])}).rejection(5, epsilon=1)
    np.testing.assert_array_equal(model.simulate(v=[1.0, 2], seed=1), before, strict=True)
    assert before.shape == (2,)


@pytest.mark.parametrize(
    "simulate", [lambda mu: mu, lambda mu, rng: mu, lambda mu, sd=1: mu, lambda mu, **more: mu]
)
def test_a_simulator_without_rng_is_told_so(simulate):
    for call in (
        lambda: od.Sampler(simulate, 0.0, PRIOR),
        lambda: od.Sampler(od.Model(simulate, log_likelihood=lambda x, mu: 0), 0.0, PRIOR),
        lambda: od.Model(simulate).simulate(mu=1),
    ):
        with pytest.raises(TypeError, match=r"must take `rng` first.* the parameter 'mu'"):
            call()


def test_a_likelihood_without_the_data_is_told_so():
    with pytest.raises(TypeError, match="must take `observed` first"):
        od.Sampler(od.Model(log_likelihood=lambda mu: 0), 0.0, PRIOR)


def test_a_generator_seeded_from_seed_seq_follows_the_simulation():
    def simulate(rng):
        seeds = rng.bit_generator.seed_seq
        return np.random.default_rng(seeds).normal(), rng.normal()

    first, again, other = (od.Model(simulate).simulate(size=2000, seed=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert len(np.unique([first[:, 0], other[:, 0]])) == 4000
    assert_mean(first[:, 0] ** 2, 1, near_miss=0.7)
    assert_mean(first[:, 0] * first[:, 1], 0, near_miss=0.2)


@pytest.mark.parametrize(
    "layout",
    [np.asfortranarray, lambda x: x.astype(">f8"), lambda x: np.repeat(x, 2, axis=1)[:, ::2]],
)
def test_an_array_is_read_whatever_its_layout_in_memory(layout):
    values = np.arange(6.0).reshape(2, 3)
    outputs = od.Model(lambda rng, mu: layout(values + mu)).simulate(mu=[0, 1, 2])
    np.testing.assert_array_equal(outputs, [values, values + 1, values + 2])


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (od.Socks(picked=11), {"n_socks": 40, "prop_pairs": 0.9}),
        (od.NetworkSIR(50, np.arange(5), initial=5), {"beta": 2, "gamma": np.float32(0.5)}),
        (od.Model(lambda rng, n, p: rng.binomial(n, p, 4)), {"n": 30, "p": 0.5}),
    ],
)
def test_a_lone_simulation_is_the_first_of_several(model, parameters):
    for seed in range(5):
        lone = model.simulate(parameters, seed=seed)
        several = model.simulate(parameters, size=3, seed=seed)
        if isinstance(lone, dict):
            lone, several = list(lone.values()), np.transpose(list(several.values()))
        np.testing.assert_array_equal(lone, several[0])
