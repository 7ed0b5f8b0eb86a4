import numpy as np
import pytest
from harness import assert_close, assert_mean, assert_moments, assert_same, data_file, slow
from markov import SIX, series_law
from scipy import sparse, stats

import oddsocks as od
from oddsocks.distances.metric import Metric

PRIOR = {"beta": stats.uniform(0, 0.2), "gamma": stats.uniform(0.02, 0.5)}


def random_graph(size):
    ends = np.random.default_rng(1).integers(size, size=(2, 5 * size))
    half = sparse.coo_array((np.ones(5 * size), ends), shape=(size, size))
    return half + half.T > 0


@pytest.mark.parametrize(
    ("method", "draws"), [("rejection", 20_000), ("mcmc", 400_000), ("smc", 20_000)]
)
def test_the_exact_posterior_on_six_nodes(method, draws):
    prior = {"beta": stats.uniform(0, 3), "gamma": stats.uniform(0, 2)}
    sampler = od.Sampler(od.NetworkSIR(SIX, [1, 2, 3], initial=[0]), [2, 2, 1], prior, seed=1)
    post = getattr(sampler, method)(draws)
    assert_moments(post, "beta", 1.559129, 0.605097)
    assert_moments(post, "gamma", 0.467591, 0.414207, miss=0.25)
    if method != "mcmc":
        assert_close(np.exp(post.log_evidence) / 0.00946459535, 1, 0.0071, near_miss=1.07)


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
@pytest.mark.parametrize("kernel", ["uniform", "gaussian", *slow("epanechnikov", "triangular")])
@pytest.mark.parametrize(
    ("summary", "distance"),
    [("identity", "euclidean"), ("cumulative", "manhattan"), ("sqrt", "chebyshev")],
)
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.filterwarnings("ignore:the tolerance that the budget allowed")
def test_early_stopping_changes_no_draw(method, kernel, summary, distance, noisy, monkeypatch):
    kinds = ["onsets", "prevalence" if noisy else "removals"]
    model = od.NetworkSIR(random_graph(200), range(1, 31), initial=3, observe=kinds)
    observed = model.simulate(beta=0.1, gamma=0.2, sigma=1, seed=1).astype(float)
    observed[4] = np.nan
    prior = PRIOR | {"sigma": 1} | ({"dispersion": 20} if noisy else {})

    def fit():
        sampler = od.Sampler(model, observed, prior, summary=summary, distance=distance, seed=1)
        return getattr(sampler, method)(10, simulations=2000, kernel=kernel)

    stopped = fit()
    monkeypatch.setattr(Metric, "stop_early", False)
    assert_same(stopped, fit())


def test_chains_start_quickly_where_most_of_the_prior_gives_no_outbreak():
    model = od.NetworkSIR(random_graph(1000), range(1, 41), initial=2)
    prior = {"beta": stats.loguniform(1e-6, 0.3), "gamma": stats.loguniform(0.1, 50)}
    observed = model.simulate(beta=0.12, gamma=0.3, seed=1)
    # So small a budget leaves the sd of gamma at 0.08, where the data give about 0.03.
    with pytest.warns(od.SamplingWarning, match="times as wide as the data would"):
        post = od.Sampler(model, observed, prior, seed=1).mcmc(500, simulations=40_000)
    low, high = post.interval("beta", 0.99)
    assert 0.04 < low < 0.12 < high
    replicates = post.predict(seed=1)
    assert replicates.shape == (2000, 40)
    assert abs(np.median(replicates.sum(axis=1)) - observed.sum()) < 50


def test_a_forecast_follows_the_exact_conditional_law():
    def conditional(beta):
        law = series_law({0: beta * SIX, 1.3: 0.5 * beta * SIX}, "ISSSSS", [0.5, 1, 2], 0.5)
        chances = np.array([law[1, 1, k] for k in range(4)])
        return chances / chances.sum()

    model = od.NetworkSIR(SIX, [0.5, 1], initial=[0], changes={"c": 1.3})
    post = od.Sampler(model, [1, 1], {"beta": 1, "gamma": 0.5, "c": 0.5}, seed=1).rejection(100_000)
    assert_mean(post.forecast([2]) == np.arange(4), conditional(1), near_miss=conditional(1.1))


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_a_forecast_replays_the_accepted_past_exactly(method, tmp_path):
    def build():
        return od.NetworkSIR(
            {"a": random_graph(300), "b": 300}, [3, 6, 9], initial=5, changes={"c": 4.5}
        )

    prior = {
        "beta_a": PRIOR["beta"],
        "beta_b": 0.1,
        "gamma": 0.2,
        "c": 0.7,
        "sigma": 2,
        "dispersion": 9,
    }
    observed = np.array([8, 14, 20])
    sampler = od.Sampler(build(), observed, prior, summary="identity", seed=1)
    post = getattr(sampler, method)(10_000 if method == "mcmc" else 500, epsilon=6)
    forecast = post.forecast([12, 15])
    accepted = post.sample.for_draws(post.matches.offsets) + observed
    np.testing.assert_array_equal(forecast.past, accepted)
    np.testing.assert_array_equal(post.forecast([12, 13, 15, 99])[:, 0], forecast[:, 0])

    post.save(tmp_path / "post")
    np.testing.assert_array_equal(
        od.load(tmp_path / "post", model=build()).forecast([12, 15]), forecast
    )
    with pytest.raises(ValueError, match="model again"):
        od.load(tmp_path / "post").forecast([12])
    with pytest.raises(ValueError, match="not the one"):
        od.load(tmp_path / "post").forecast([12], model=od.NetworkSIR(300, [3, 6, 9]))
    with pytest.raises(ValueError, match="accepted outbreak"):
        post.adjust().forecast([12])
    with pytest.raises(ValueError, match="after the model's last"):
        post.forecast([9, 12])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the fit does not reproduce")  # counted below
def test_forecast_bands_cover_the_next_four_weeks():
    weeks, rng = np.arange(7, 57, 7), np.random.default_rng(1)
    prior = {"beta": stats.uniform(0.25, 0.2), "gamma": stats.uniform(0.15, 0.1)}
    nature, model = (od.NetworkSIR(1000, times, initial=5) for times in (weeks, weeks[:4]))
    covered, false_alarms = [], 0
    for trial in range(200):
        cases = nature.simulate(
            {name: law.rvs(random_state=rng) for name, law in prior.items()}, seed=trial
        )
        post = od.Sampler(model, cases[:4], prior, seed=trial).rejection(100, simulations=4000)
        low, high = np.quantile(post.forecast(weeks[4:]).sum(axis=1), [0.05, 0.95])
        covered.append(low <= cases[4:].sum() <= high)
        false_alarms += bool(post.warnings)
    assert 0.85 <= np.mean(covered) <= 0.97
    assert false_alarms <= stats.binom(len(covered), 0.02).ppf(0.999)


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


@pytest.mark.slow
def test_primary_school(pd):
    edges = pd.read_csv(data_file("networks/primary_school.csv"))
    model = od.NetworkSIR(edges, range(1, 31), initial=10, weight="seconds")
    assert model.network.size == 242
    prior = {"beta": stats.loguniform(1e-6, 1e-3), "gamma": stats.uniform(0.1, 0.5)}
    cases = model.simulate(beta=4e-5, gamma=0.3, seed=1)
    low, high = (
        od.Sampler(model, cases, prior, seed=1).smc(500, simulations=40_000).interval("beta", 0.99)
    )
    assert 1e-5 < low < 4e-5 < high < 1.5e-4


@pytest.mark.slow
def test_boarding_school_with_noisy_counts_and_a_prior_on_r0(pd):
    in_bed = pd.read_csv(
        data_file("outbreaks/boarding_school_1978.csv"), index_col=0, parse_dates=True
    )["in_bed"]
    prior = od.Prior(
        {
            "R0": stats.uniform(1, 9),
            "gamma": stats.uniform(0.1, 0.9),
            "dispersion": stats.loguniform(2, 100),
        },
        derive=lambda R0, gamma: {"beta": R0 * gamma},
    )
    model = od.NetworkSIR(763, in_bed.index, observe="prevalence")
    # This budget leaves the sd of gamma at 0.07, where the data give about 0.04.
    with pytest.warns(od.SamplingWarning, match="times as wide as the data would"):
        post = od.Sampler(model, in_bed, prior, seed=1).smc(500, simulations=100_000)
    # A deterministic SIR with the same noise gives these means.
    for name, published in {"beta": 1.735, "gamma": 0.542, "R0": 3.22}.items():
        low, high = post.interval(name, 0.99)
        assert low < published < high
        assert post.sd(name) < 0.25 * published


@pytest.mark.slow
def test_abakaliki_with_an_unknown_first_infection(pd):
    days = pd.read_csv(data_file("outbreaks/abakaliki_1967.csv"))["day"]
    # Nothing before day 0, the first removal on it, and then blocks of 15 days to day 90.
    times = np.array([-1, *range(0, 91, 15)])
    removals = np.bincount(np.searchsorted(times, days), minlength=len(times))
    prior = {
        "beta": stats.gamma(10, scale=6 / 500),
        "gamma": stats.gamma(10, scale=0.01),
        "t0": stats.uniform(-60, 60),
    }
    sampler = od.Sampler(od.NetworkSIR(120, times, observe="removals"), removals, prior, seed=1)
    post = sampler.smc(1000, epsilon=[0, 0, 5, 5, 5, 5, 5, 5])
    # The likelihood uses exact days, so a coarser summary can only come near it.
    for name, (mean, sd) in {"beta": (0.1072, 0.0231), "gamma": (0.0924, 0.0208)}.items():
        assert post.mean(name) == pytest.approx(mean, abs=0.25 * sd)
        assert post.sd(name) == pytest.approx(sd, rel=0.15)


@pytest.mark.slow
def test_hagelloch_with_three_layers_and_onsets_by_class(pd):
    cases = pd.read_csv(data_file("outbreaks/hagelloch_1861.csv"), parse_dates=["date_of_prodrome"])

    def sharing(rows, column):
        return rows.merge(rows, on=column)[["case_id_x", "case_id_y"]]

    layers = {
        "household": sharing(cases, "family_id"),
        "classroom": sharing(cases[cases.school_class > 0], "school_class"),
        "community": set(cases.case_id),
    }
    first = cases.date_of_prodrome.idxmin()
    weeks = pd.date_range(
        cases.date_of_prodrome[first] + pd.Timedelta(days=7), periods=8, freq="7D"
    )
    groups = dict(list(cases.groupby("school_class").case_id))
    later = cases.drop(first)
    week = np.searchsorted(weeks, later.date_of_prodrome)
    onsets = pd.crosstab(week, later.school_class).reindex(range(8), fill_value=0).set_axis(weeks)
    model = od.NetworkSIR(
        layers,
        weeks,
        initial=[cases.case_id[first]],
        observe="onsets",
        groups=groups,
        period="fixed",
    )
    prior = {
        "beta_household": stats.loguniform(0.005, 2),
        "beta_classroom": stats.loguniform(0.0005, 0.5),
        "beta_community": stats.loguniform(0.01, 10),
        "gamma": 1 / 7,
        "sigma": 1 / 8,
    }
    # The real classes fell ill in sharper waves than the model's.
    with pytest.warns(od.SamplingWarning, match="does not reproduce the data.*onsets, group"):
        post = od.Sampler(model, onsets, prior, seed=1).smc(500, simulations=200_000)
    totals = post.predict(seed=1).sum(axis=1)
    assert np.median(totals, axis=0) == pytest.approx(onsets.sum().to_numpy(), rel=0.15)
    # Each prior spans a factor of 1,000. Weekly onsets fix the village's rate within one of 10, and
    # rule out the upper half of the classroom's.
    low, high = post.interval("beta_community", 0.9)
    assert 0.15 < low < high < 1.5
    assert post.interval("beta_classroom", 0.9)[1] < prior["beta_classroom"].median()
