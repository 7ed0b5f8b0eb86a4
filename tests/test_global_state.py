"""A call works under its caller's settings of NumPy and PyTorch, and leaves them as they were."""

import os
import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import oddsocks as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")

FIXTURES = Path(__file__).parent / "fixtures"
PRIOR = {"mu": stats.norm(0, 30)}


def readings(rng, mu):
    return rng.normal(mu, [1, 1000])


def sharp(observed, mu):
    return -50 * (observed[0] - mu) ** 2


def described(post):
    return [str(post), post.predict(1).bands(), post.check(1).pvalue]


def socks():
    sampler = od.Sampler(od.Socks(11), (11, 0), seed=1, workers=2)
    exact, fits = (
        sampler.exact(),
        (sampler.rejection, sampler.smc, sampler.mcmc, sampler.metropolis),
    )
    return [described(exact), exact.pmf("n_socks"), [described(fit(100)) for fit in fits]]


def function():
    sampler = od.Sampler(od.Model(readings, log_likelihood=sharp), [1, 0], PRIOR, seed=1)
    post = sampler.smc(200, simulations=4000, kernel="gaussian", checkpoint="fit")
    post.save("post")
    more = sampler.smc(200, simulations=5000, kernel="gaussian", checkpoint="fit")
    posts = od.load("post", model=readings).adjust(), more, sampler.metropolis(100)
    return [described(post) for post in posts]


def outbreak():
    weights = np.where(np.eye(30), 0, 1e-200 ** np.add.outer(np.arange(30) % 2, np.zeros(30)))
    model = od.NetworkSIR(weights, [1, 2, 3], initial=3)
    cases = model.simulate(beta=0.05, gamma=0.3, seed=1)
    prior = {"beta": stats.lognorm(1, scale=0.05), "gamma": stats.gamma(0.01, loc=0.1)}
    post = od.Sampler(model, cases, prior, seed=1).mcmc(100, simulations=3000)
    return [described(post), post.forecast([4]).bands()]


def priors():
    """Their tails underflow. With a proposal, their densities are evaluated in the loops."""
    laws = {"mu": stats.gumbel_r(), "k": stats.poisson(800), "p": stats.dirichlet([0.01, 1])}
    prior = od.Prior(laws, where=lambda mu: mu > -1)
    sampler = od.Sampler(lambda rng, mu, k, p: rng.normal(mu), 0.0, prior, seed=1)

    def wild(rng, at):
        return at | {"mu": rng.normal(at["mu"], 400)}, 0

    return [str(sampler.smc(50, epsilon=1)), str(sampler.mcmc(50, epsilon=1, proposal=wild))]


def assessments():
    def fit(observed, sd=30):
        return od.Sampler(readings, observed, {"mu": stats.norm(0, sd)}, seed=1)

    comparison = od.compare({"wide": fit([1, 0]), "narrow": fit([1, 0], 1)}, simulations=3000)
    calibration = od.calibrate(
        readings, PRIOR, lambda data: fit(data).smc(20, simulations=200), trials=5, seed=1
    )
    return [str(comparison), str(comparison.confusion(400)), str(calibration)]


def networks():
    surrogate, summary = (od.load(FIXTURES / f"{role}-v1.npz") for role in ("surrogate", "summary"))
    data = surrogate.simulate(beta=1, gamma=0.2, seed=1)
    return [data, surrogate.log_likelihood(data, beta=1, gamma=0.2), summary(data)]


def amortised():
    network = od.learn_posterior(readings, PRIOR, simulations=500, seed=1)
    return [described(network(observed, seed=1)) for observed in ([1, 0], [1, np.nan])]


def training():
    pytest.importorskip("torch")
    options = {"simulations": 100, "seed": 1}
    surrogate = od.learn_surrogate(readings, PRIOR, **options)
    return [surrogate.simulate(mu=1, seed=1), od.learn_summary(readings, PRIOR, **options)([1, 0])]


def plots():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.close(pyplot.figure())  # which chooses the backend
    settings = dict(pyplot.rcParams)
    post = od.Sampler(readings, [1, 0], PRIOR, seed=1).smc(200, simulations=2000, kernel="gaussian")
    axes = [len(post.plot(kind).axes) for kind in ("marginals", "tolerance", "predictive")]
    pyplot.close("all")
    assert dict(pyplot.rcParams) == settings
    return axes


def global_state():
    legacy = np.random.get_state()  # noqa: NPY002
    numpy = legacy[1].tolist(), legacy[2:], np.geterr(), np.get_printoptions()
    return numpy, random.getstate(), list(warnings.filters), dict(os.environ)


SLOW = [pytest.param(tour, marks=pytest.mark.slow) for tour in (training, plots)]


@pytest.mark.parametrize(
    "tour", [socks, function, outbreak, priors, assessments, networks, amortised, *SLOW]
)
def test_a_strict_numpy_changes_nothing_and_nothing_is_left_changed(
    tour, tmp_path_factory, monkeypatch
):
    monkeypatch.chdir(tmp_path_factory.mktemp("plain"))
    expected = tour()  # it also imports the libraries, some of which add warning filters
    monkeypatch.chdir(tmp_path_factory.mktemp("strict"))
    with np.errstate(all="raise"):
        before = global_state()
        found = tour()
        assert global_state() == before
    np.testing.assert_equal(found, expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("workers", [1, "threads", pytest.param(2, marks=pytest.mark.slow)])
def test_a_simulator_has_its_callers_setting_on_any_worker(workers):
    def fit(power):
        def simulate(rng, mu):
            return rng.normal(mu) + min(np.exp(np.float64(power)), 1)

        with ThreadPoolExecutor(2) as threads:
            chosen = threads if workers == "threads" else workers
            return od.Sampler(simulate, 0.0, PRIOR, workers=chosen).rejection(5, epsilon=9)

    with np.errstate(under="raise"), pytest.raises(FloatingPointError, match="underflow"):
        fit(-1000)
    with np.errstate(over="ignore"):
        assert len(fit(1000)) == 5


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(od.SamplingWarning) as caught:
        od.Sampler(readings, [1, 0], PRIOR, seed=1).rejection(500, epsilon=1e3, simulations=100)
        od.load(FIXTURES / "summary-v1.npz")([[[1, 1]] * 8] * 200 + [[[10**6, 1]] * 8])
    assert [warning.filename for warning in caught] == [__file__] * 2


def learned(seed=1):
    return od.learn_summary(readings, PRIOR, simulations=100, seed=seed)([1, 0])


def torch_state(torch):
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_anomaly_enabled()
    made = torch.ones(1, 1) @ torch.ones(1, 1)  # it shows the device, the dtype and any autocast
    return modes, made.device, made.dtype, torch.get_num_threads(), torch.get_rng_state().tolist()


@contextmanager
def doubles_on_three_threads(torch):
    threads = torch.get_num_threads()
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(3)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(threads)


TORCH_MODES = {
    "autocast": lambda torch: torch.autocast("cpu"),
    "inference": lambda torch: torch.inference_mode(),
    "no_grad": lambda torch: torch.no_grad(),
    "anomalies": lambda torch: torch.autograd.set_detect_anomaly(True),
    "device": lambda torch: torch.device("meta"),
    "dtype": doubles_on_three_threads,
}


@pytest.mark.parametrize("mode", TORCH_MODES)
def test_training_is_the_same_in_any_mode_of_pytorch(mode):
    torch, expected = pytest.importorskip("torch"), learned()
    with TORCH_MODES[mode](torch):
        before = torch_state(torch)
        assert learned() == expected
        assert torch_state(torch) == before


def test_threads_may_train_at_once():
    torch, expected = pytest.importorskip("torch"), [learned(seed) for seed in range(3)]
    with doubles_on_three_threads(torch), ThreadPoolExecutor(3) as threads:
        before = torch_state(torch)
        assert list(threads.map(learned, range(3))) == expected
        assert torch_state(torch) == before
