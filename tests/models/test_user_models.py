import numpy as np
import pytest
from harness import assert_moments, assert_same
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


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_numba_gives_the_same_draws_as_python(method):
    numba = pytest.importorskip("numba")
    assert_same(fit(numba.njit(plain), method, workers=2), fit(plain, method))


def as_tuple(rng, n, v):
    return rng.binomial(n, 0.5), v[0] + v[1]


def as_matrix(rng, n, v):
    return np.outer(v, rng.random(3) * n)


@pytest.mark.slow
@pytest.mark.parametrize("function", [as_tuple, as_matrix])
@pytest.mark.filterwarnings("ignore:the tolerance that the budget allowed")  # of only 500
def test_numba_takes_whole_and_vector_parameters(function):
    numba = pytest.importorskip("numba")
    prior = {"n": stats.randint(1, 9), "v": stats.multivariate_normal([0, 0])}
    observed = function(np.random.default_rng(1), 4, np.ones(2))
    posts = [
        od.Sampler(f, observed, prior, seed=1).rejection(20, simulations=500)
        for f in (function, numba.njit(function))
    ]
    assert_same(*posts)
    assert posts[0].warnings == posts[1].warnings


@pytest.mark.slow
def test_numba_binds_parameters_by_name():
    numba = pytest.importorskip("numba")
    model = od.Model(
        numba.njit(lambda rng, a, b=7.0, c=0.0: (a, b, c)),
        log_likelihood=numba.njit(lambda observed, a, c: -0.5 * ((a - 3) ** 2 + (c + 3) ** 2)),
    )
    assert model.simulate(c=3.0, a=1.0, size=5).tolist() == [[1, 7, 3]] * 5
    prior = {"c": stats.uniform(-20, 40), "a": stats.uniform(-20, 40)}
    assert_moments(od.Sampler(model, (0, 0, 0), prior, seed=1).metropolis(3000), "a", 3, 1)


@pytest.mark.slow
def test_numba_errors_and_likelihoods():
    numba = pytest.importorskip("numba")

    @numba.njit
    def fussy(rng, mu):
        if mu > 2:
            raise ValueError("too large")
        return np.zeros(2 if mu > -2.5 else 3)

    with pytest.raises(ValueError, match="too large") as caught:
        od.Sampler(fussy, [0, 0], {"mu": stats.uniform(0, 3)}).rejection(1000)
    assert "'mu': 2." in caught.value.__notes__[0]
    with pytest.raises(ValueError, match="shape"):
        od.Sampler(fussy, [0, 0], {"mu": stats.uniform(-3, 3)}).rejection(1000)

    likelihood = numba.njit(lambda observed, mu: -0.5 * ((observed - mu) ** 2).sum())
    post = od.Sampler(od.Model(log_likelihood=likelihood), [1.0], PRIOR, seed=1).metropolis(5000)
    assert_moments(post, "mu", *EXACT)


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
