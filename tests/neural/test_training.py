"""Trained networks against exact answers, and against PyTorch."""

import numpy as np
import pytest
from harness import assert_close, assert_mean, assert_moments, grid_moments
from scipy import stats

import oddsocks as od
from oddsocks.data.forms import as_series
from oddsocks.neural.training_set import simulate_training_set

torch = pytest.importorskip("torch")
modules = pytest.importorskip("oddsocks.neural.modules")

STEPS, MEMORY = 10, 0.7
LEVEL = {"mu": stats.norm(0, 2)}
COVARIANCE = MEMORY ** abs(np.subtract.outer(range(STEPS), range(STEPS)))
RATE = {"rate": stats.uniform(1, 9)}


def autoregression(rng, mu):
    return mu[:, None] + rng.multivariate_normal(np.zeros(STEPS), COVARIANCE, len(mu))


def poisson(rng, rate):
    return rng.poisson(rate[:, None], (len(rate), 6))


def mixed(rng, rate):
    """Channels of each kind and of unequal lengths. `kept` depends on `cases` within a step."""
    cases = rng.poisson(rate[:, None], (len(rate), 3))
    return {
        "cases": cases,
        "kept": rng.binomial(cases, 0.8),
        "change": rng.integers(-2, 3, (len(rate), 2)),
        "load": rng.normal(1000 + rate, 0.5),
    }


AUTOREGRESSION, POISSON, MIXED = (od.Model(f, batch=True) for f in (autoregression, poisson, mixed))


@pytest.fixture(scope="module")
def level_summary():
    return od.learn_summary(AUTOREGRESSION, LEVEL, simulations=5000, seed=1)


@pytest.fixture(scope="module")
def level_surrogate():
    return od.learn_surrogate(AUTOREGRESSION, LEVEL, simulations=20_000, seed=1)


@pytest.fixture(scope="module")
def count_surrogate():
    return od.learn_surrogate(POISSON, RATE, simulations=4000, seed=1)


@pytest.fixture(scope="module")
def mixed_surrogate():
    return od.learn_surrogate(MIXED, RATE, simulations=3000, seed=1)


def levels(count, gaps):
    """Truths, their series, and the exact posterior means and sd."""
    mu = LEVEL["mu"].rvs(count, random_state=2)
    series = AUTOREGRESSION.simulate(mu=mu, seed=3)
    series[:, gaps] = np.nan
    seen = np.delete(np.arange(STEPS), gaps)
    weights = np.linalg.solve(COVARIANCE[np.ix_(seen, seen)], np.ones(len(seen)))
    variance = 1 / (weights.sum() + 1 / 4)
    return mu, series, variance * series[:, seen] @ weights, np.sqrt(variance)


GAPS = pytest.mark.parametrize("gaps", [[], [1, 4, 5, 8], [0, 1, 2, 3, 4, 5]])


@pytest.mark.slow
@GAPS
def test_summary_has_the_error_of_the_exact_posterior_mean(level_summary, gaps):
    """Within a tenth. Measured from that mean, the excess has none of the truths' own noise."""
    _, series, mean, sd = levels(4000, gaps)
    assert np.mean((level_summary(series)[:, 0] - mean) ** 2) < 0.1 * sd**2
    assert np.mean((series[:, -1] - mean) ** 2) > 0.1 * sd**2  # as the last value alone is not


@pytest.mark.slow
@GAPS
def test_surrogate_has_the_exact_posterior(level_surrogate, gaps):
    mu, series, _, sd = levels(1000, gaps)
    grid = np.linspace(-8, 8, 81)
    likelihoods = np.array([level_surrogate.log_likelihood(x, mu=grid) for x in series])
    densities = np.exp(likelihoods - likelihoods.max(axis=1)[:, None]) * LEVEL["mu"].pdf(grid)
    means, sds = np.transpose([grid_moments(grid, density) for density in densities])
    assert_mean((means - mu) ** 2 / sd**2, 1, near_miss=1.45)  # as sharp as the exact one
    assert_mean((means - mu) ** 2 / sds**2, 1, near_miss=1.45)  # and no more sure of itself


@pytest.mark.slow
def test_metropolis_on_a_surrogate_is_calibrated(count_surrogate):
    def fit(observed):
        sampler = od.Sampler(count_surrogate, observed, RATE, seed=int(observed.sum()), workers=1)
        return sampler.metropolis(1000, chains=1, warmup=300)

    coverage = od.calibrate(POISSON, RATE, fit, trials=200, seed=1).coverage("rate", 0.8)
    assert_close(coverage, 0.8, np.sqrt(0.8 * 0.2 / 200), near_miss=0.6)


@pytest.mark.slow
def test_abc_and_the_likelihood_of_a_surrogate_agree(count_surrogate):
    observed, grid = [3, 5, np.nan, np.nan, np.nan, np.nan], np.linspace(1, 10, 901)
    exact = grid_moments(grid, np.exp(count_surrogate.log_likelihood(observed, rate=grid)))
    sampler = od.Sampler(count_surrogate, observed, RATE, seed=1)
    for post in sampler.rejection(3000), sampler.smc(3000), sampler.metropolis(2000):
        assert_moments(post, "rate", *exact)


@pytest.mark.slow
def test_simulations_follow_the_likelihood(mixed_surrogate):
    draws = mixed_surrogate.simulate(rate=2, size=50_000, seed=1)
    assert [draws[key].dtype.kind for key in draws] == list("iiif")

    def likelihood(*first_step):
        series = {key: np.full(np.shape(rows[0]), np.nan) for key, rows in draws.items()}
        for part, value in zip(series.values(), first_step, strict=False):
            part.flat[0] = value
        # The sums reach into tails that `log_likelihood` refuses.
        columns, thetas, _ = mixed_surrogate.tabulate({"rate": 2}, {})
        scorer = mixed_surrogate.likelihood(columns, mixed_surrogate.observe(series))
        return np.exp(scorer.run(thetas)[0])

    assert sum(likelihood(cases) for cases in range(200)) == pytest.approx(1, abs=1e-6)
    firsts = np.column_stack([draws[key][:, 0] for key in ("cases", "kept", "change")])
    for start in (0,), (3,), (2, 2), (2, 1), (2, 2, -1):
        matches, chance = (firsts[:, : len(start)] == start).all(axis=1), likelihood(*start)
        assert_mean(matches, chance, near_miss=1.3 * chance)
    loads = np.arange(995.005, 1002, 0.01)
    chance = 0.01 * sum(likelihood(2, 2, -1, load) for load in loads)
    assert_mean(matches & (abs(draws["load"] - 998.5) < 3.5), chance, near_miss=1.5 * chance)


@pytest.mark.slow
def test_channels_depend_on_each_other_within_a_step(mixed_surrogate):
    draws = mixed_surrogate.simulate(rate=5, size=500, seed=1)
    # var(cases - kept) is 1, and would be 9 for independent channels.
    excess = draws["cases"][:, 0] - draws["kept"][:, 0]
    assert_mean((excess - 1.0) ** 2, 1, near_miss=9)


def restored(module, network):
    module.load_state_dict({key: torch.tensor(network.arrays[key]) for key in module.state_dict()})
    return module.requires_grad_(False)


def gappy(count):
    rates = np.linspace(1, 10, count)
    form, flat = MIXED.outputs(MIXED.bind(RATE).columns, rates[:, None], 1, 1)
    flat[:, 1:][np.random.default_rng(1).random(flat[:, 1:].shape) < 0.2] = np.nan
    return form, rates[:, None], flat


@pytest.mark.slow
def test_compiled_likelihood_equals_pytorch(mixed_surrogate):
    form, thetas, flat = gappy(50)
    module = restored(
        modules.SurrogateModule(mixed_surrogate.arrays, 3, np.zeros(4)), mixed_surrogate
    )
    expected = -module(thetas, as_series(flat, mixed_surrogate.places))
    pairs = zip(flat, thetas[:, 0], strict=True)
    found = [mixed_surrogate.log_likelihood(form.build(x), rate=rate) for x, rate in pairs]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_compiled_summary_equals_pytorch():
    summary = od.learn_summary(MIXED, RATE, simulations=500, seed=1)
    form, _, flat = gappy(50)
    module = restored(modules.SummaryModule(summary.arrays, 3), summary)
    centre, unit, mean, sd, low, high, _ = summary.arrays["parameter_scales"].T
    angles = mean + sd * module.estimate(as_series(flat, summary.places)).numpy()
    expected = centre + unit * np.sinh(angles.clip(low, high))
    np.testing.assert_allclose(summary(form.build_rows(flat)), expected, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("gain", [1, 1.6], ids=["overconfident", "wrong"])
def test_a_screen_leaves_the_target_alone(count_surrogate, gain):
    """The tolerance is wide, so that even the right likelihood is far too narrow."""
    observed, grid = np.full(6, 6), np.linspace(1, 10, 2001)
    totals = stats.poisson(6 * gain * grid)
    sampler = od.Sampler(
        lambda rng, rate: rng.poisson(gain * rate, 6), observed, RATE, summary=np.sum, seed=1
    )
    post = sampler.mcmc(10_000, epsilon=15.5, screen=count_surrogate)
    assert_moments(post, "rate", *grid_moments(grid, totals.cdf(51) - totals.cdf(20)), miss=0.1)


@pytest.mark.parametrize("batch", [True, False])
def test_training_noise_does_not_echo_the_parameters(batch):
    model = od.Model(lambda rng, mu: rng.random(np.shape(mu)), batch=batch)
    examples = simulate_training_set(model, {"mu": stats.uniform()}, 4000, 1, 1, recurrent=False)
    products = 12 * (examples.thetas[:, 0] - 0.5) * (examples.series[:, 0, 0] - 0.5)
    assert_mean(products, 0, near_miss=0.15)  # the correlation


def test_training_repeats_and_leaves_pytorch_alone():
    torch.manual_seed(5)
    before = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        one, same, other = (
            od.learn_summary(POISSON, RATE, simulations=100, seed=seed) for seed in (1, 1, 2)
        )
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()
    assert one(np.arange(6)) == same(np.arange(6)) != other(np.arange(6))
    assert one.about["steps"] < 200  # 90 rows are soon overfitted


def test_failed_simulations_are_dropped_and_reported():
    def fragile(rng, rate):
        return np.nan if rate > 4 else rng.poisson(rate, 3)

    with pytest.warns(od.SamplingWarning, match="of 600 simulations gave NaN"):
        summary = od.learn_summary(fragile, RATE, simulations=600, network="mlp", seed=1)
    assert summary([12, 12, 12]) <= 4
    with pytest.raises(ValueError, match="100 usable"):
        od.learn_summary(fragile, RATE, simulations=100, seed=1)


def test_pandas_labels_survive_a_file(tmp_path):
    pd = pytest.importorskip("pandas")
    days = pd.date_range("2024-03-29", periods=4, tz="Europe/London")

    def frame(rng, rate):
        return pd.DataFrame(rng.poisson([rate, 1], (4, 2)), days, ["north", "south"])

    od.learn_summary(frame, RATE, simulations=200, seed=1).save(tmp_path / "summary")
    summary, observed = od.load(tmp_path / "summary"), frame(np.random.default_rng(1), 5)
    shuffled = observed.iloc[::-1, ::-1]
    assert summary(observed.to_numpy()) == summary(shuffled)
    assert summary(shuffled) != summary(observed.to_numpy()[::-1])
    assert od.Sampler(frame, shuffled, RATE, summary=summary).metric.observed == summary(observed)
    for wrong in observed[1:], observed.assign(east=1), observed.rename(columns={"north": "n"}):
        with pytest.raises(ValueError, match="trained on other data"):
            summary(wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: od.learn_summary(POISSON, RATE, simulations=99), "simulations"),
        (lambda: od.learn_summary(POISSON, RATE), "simulations"),
        (lambda: od.learn_summary(POISSON, RATE, simulations=10**8), "at most"),
        (lambda: od.learn_summary(POISSON, RATE, simulations=100, network="lstm"), "network"),
        (lambda: od.learn_surrogate(POISSON, {"rate": 1}, simulations=100), "fixes every"),
        (lambda: od.learn_surrogate(od.Table([1, 2], [1, 2]), simulations=100), "Table"),
        (lambda: od.learn_surrogate(lambda r, rate: [0] * 2001, RATE, simulations=100), "steps"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
