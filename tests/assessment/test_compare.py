import pickle
from functools import partial

import numpy as np
import pytest
from harness import assert_close
from scipy import stats
from scipy.special import softmax

import oddsocks as od


def coins(observed=8, **options):
    def flips(rng, p):
        return rng.binomial(10, p)

    priors = {"fair": 0.5, "any": stats.uniform()}
    return {name: od.Sampler(flips, observed, {"p": p}, **options) for name, p in priors.items()}


@pytest.mark.parametrize("options", [{}, {"epsilon": 0}, {"prior": {"any": 1, "fair": 3}}])
def test_compare_finds_the_exact_odds(options):
    result = od.compare(coins(), simulations=200_000, seed=1, **options)
    fair = stats.binom.pmf(8, 10, 0.5) * (3 if "prior" in options else 1)
    exact = fair / (fair + 1 / 11)
    assert_close(result["fair"], exact, result.stderr["fair"], near_miss=exact + 0.04)
    assert (result.epsilon, sum(result.values())) == (0, pytest.approx(1))
    assert "identity summary" in str(result)


def batched(simulate, observed, prior, **options):
    return od.Sampler(od.Model(simulate, batch=True), observed, prior, **options)


def regressions(designs, observed, sd=2.0, noise=0.5, **options):
    """Linear models with normal priors, and their exact probabilities."""

    def sampler(design):
        def simulate(rng, b):
            return rng.normal(b @ design.T, noise)

        return batched(simulate, observed, {"b": stats.norm([0] * design.shape[1], sd)}, **options)

    covariances = [sd**2 * x @ x.T + noise**2 * np.eye(len(x)) for x in designs]
    exact = softmax([stats.multivariate_normal(cov=c).logpdf(observed) for c in covariances])
    return dict(enumerate(map(sampler, designs))), exact


def polynomials(observed, *terms, **options):
    times = np.linspace(-1, 1, len(observed))
    return regressions([np.vander(times, count) for count in terms], observed, **options)


def one_mean_or_two(observed, **options):
    return regressions([np.ones((2, 1)), np.eye(2)], observed, **options)


def shifted(observed, *centres):
    def simulate(rng, mu):
        return rng.normal(mu)

    return {c: batched(simulate, observed, {"mu": stats.norm(c)}) for c in centres}


def values(by_name):
    return np.array(list(by_name.values()))


def test_the_probability_is_that_at_the_observation():
    # Within any tolerance that draws from these priors could fill, one mean is the more probable.
    samplers, exact = one_mean_or_two([0, 0.7], sd=10, noise=0.1)
    result = od.compare(samplers, simulations=50_000, seed=1)
    assert_close(result[0], exact[0], result.stderr[0], near_miss=0.1)


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": [1, 2, 1]}, {"distance": "chebyshev"}, {"summary": "cumulative"}],
    ids=str,
)
def test_nested_models(options):
    samplers, exact = polynomials([0.1, 0.9, 1.2], 1, 2, 3, **options)
    result = od.compare(samplers, simulations=60_000, seed=1)
    assert_close(values(result), exact, values(result.stderr), near_miss=exact + 0.2)
    assert result.simulations <= 60_000


def test_a_distance_of_the_users():
    samplers, exact = one_mean_or_two([0, 1], distance=lambda a, b: abs(a - b).max())
    result = od.compare(samplers, simulations=20_000, seed=1)
    assert_close(result[0], exact[0], result.stderr[0], near_miss=exact[0] - 0.25)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no model reproduces")
@pytest.mark.parametrize("simulations", [1000, 30_000])
def test_stderr_is_the_real_error(simulations):
    """Each seed has its own data, from one of the models."""
    errors, stderrs = [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        terms = 1 + seed % 3
        observed = rng.normal(np.vander([-1, -0.3, 0.3, 1], terms) @ rng.normal(0, 2, terms), 0.5)
        samplers, exact = polynomials(observed, 1, 2, 3)
        result = od.compare(samplers, simulations=simulations, seed=seed)
        errors.append(result[1] - exact[1])
        stderrs.append(result.stderr[1])
    covered = np.mean(np.abs(errors) <= 2 * np.array(stderrs))
    assert_close(covered, 0.95, np.sqrt(0.95 * 0.05 / 100), near_miss=0.8)
    assert np.mean(stderrs) < 3 * np.mean(np.abs(errors))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no model reproduces")
def test_stderr_covers_models_that_are_not_normal():
    laws = [stats.norm(), stats.cauchy(0, 0.5), stats.gumbel_r()]
    prior, grid = stats.norm(0, 3), np.linspace(-20, 20, 4001)

    def sampler(law, observed):
        def simulate(rng, mu):
            return mu[:, None] + law.rvs((len(mu), 4), random_state=rng)

        return batched(simulate, observed, {"mu": prior})

    covered = []
    for seed in range(90):
        rng = np.random.default_rng(seed)
        observed = prior.rvs(random_state=rng) + laws[seed % 3].rvs(4, random_state=rng)
        exact = [law.pdf(observed - grid[:, None]).prod(axis=1) @ prior.pdf(grid) for law in laws]
        samplers = {i: sampler(law, observed) for i, law in enumerate(laws)}
        result = od.compare(samplers, simulations=20_000, seed=seed)
        covered.append(abs(result[0] - exact[0] / sum(exact)) <= 2 * result.stderr[0])
    assert_close(np.mean(covered), 0.95, np.sqrt(0.95 * 0.05 / 90), near_miss=0.75)


def test_extreme_odds_do_not_underflow():
    result = od.compare(shifted(0.0, 0, 1), simulations=5000, prior={0: 1e-200, 1: 1}, seed=1)
    assert (result[0], result[1]) == (pytest.approx(0), 1)


def test_epsilon_gives_the_ratio_of_acceptance_rates():
    def rate(centre, epsilon):
        return np.diff(stats.norm(centre, np.sqrt(2)).cdf([-epsilon, epsilon]))[0]

    def exact(epsilon):
        return rate(0, epsilon) / (rate(0, epsilon) + rate(3, epsilon))

    samplers = shifted(0.0, 0, 3)
    results = [od.compare(samplers, simulations=5000, epsilon=2, seed=seed) for seed in range(30)]
    errors = np.array([(result[0] - exact(2)) / result.stderr[0] for result in results])
    assert_close(errors.mean(), 0, 1 / np.sqrt(30), near_miss=1.5)
    assert_close(errors.std(), 1, 1 / np.sqrt(60), near_miss=2)
    assert (results[0].epsilon, results[0].simulations) == (2, 5000)


def test_epsilon_passed_back_brings_its_distance():
    def spread(rng, sd):
        return {"x": rng.normal(0, sd), "junk": 1e6 * rng.normal(size=np.shape(sd))}

    samplers = {sd: batched(spread, {"x": 0.0, "junk": 0.0}, {"sd": sd}) for sd in (1.0, 3.0)}
    result = od.compare(samplers, simulations=100_000, seed=1)
    assert_close(result[1.0], 0.75, result.stderr[1.0], near_miss=0.6)
    again = od.compare(samplers, simulations=100_000, epsilon=result.epsilon, seed=2)
    assert again.epsilon == result.epsilon
    assert_close(again[1.0], 0.75, result.stderr[1.0], near_miss=0.6)


def test_a_prior_under_where_is_scaled_up():
    def simulate(rng, mu):
        return rng.normal(mu)

    positive = od.Prior({"mu": stats.norm()}, where=lambda mu: mu > 0)
    samplers = {"positive": batched(simulate, 1.0, positive)} | shifted(1.0, 0)
    factor = 2 * stats.norm.cdf(1 / np.sqrt(2))  # the posterior's mass there, over the prior's
    result = od.compare(samplers, simulations=100_000, seed=1)
    assert_close(result["positive"], factor / (factor + 1), result.stderr["positive"], 0.5)


@pytest.mark.parametrize("simulations", [20_000, 200_000])
def test_a_table_is_a_model(simulations):
    samplers, exact = one_mean_or_two([0, 1])
    rng = np.random.default_rng(1)
    means = rng.normal(0, 2, (50_000, 2))
    samplers[1] = od.Sampler(od.Table(means, rng.normal(means, 0.5)), [0, 1])
    result = od.compare(samplers, simulations=simulations, seed=1)
    assert_close(result[0], exact[0], result.stderr[0], near_miss=exact[0] - 0.25)
    assert result.simulations <= simulations


def test_socks_match_their_likelihood():
    def sampler(paired):
        return od.Sampler(od.Socks(11), (9, 1), {"n_socks": 40, "prop_pairs": paired})

    log_likelihoods = od.socks_log_likelihood(9, 1, n_pairs=[20, 5], n_odd=[0, 30])
    result = od.compare({"all": sampler(1.0), "few": sampler(0.25)}, simulations=100_000, seed=1)
    exact = softmax(log_likelihoods)[0]
    assert_close(result["all"], exact, result.stderr["all"], near_miss=exact + 0.03)


@pytest.mark.filterwarnings("ignore:no model reproduces")
def test_workers_change_nothing():
    nx = pytest.importorskip("networkx")

    def run(workers):
        graphs = {"mixed": 100, "ring": nx.cycle_graph(100)}
        prior = {"beta": stats.uniform(0, 2), "gamma": 0.3}
        samplers = {
            name: od.Sampler(
                od.NetworkSIR(graph, [2, 4, 6], initial=3), [6, 13, 20], prior, workers=workers
            )
            for name, graph in graphs.items()
        }
        result = od.compare(samplers, simulations=6000, seed=1)
        return dict(result), result.stderr, result.simulations, dict(result.confusion(600))

    assert run(1) == run(2)


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize("simulations", [60, 61, 199, 1000, 3001])
@pytest.mark.parametrize("epsilon", [None, 3])
def test_the_budget_holds(simulations, epsilon):
    rows = []

    def simulate(rng, mu):
        rows.append(len(mu))
        return rng.normal(mu[:, None], 1, (len(mu), 2))

    samplers = {c: batched(simulate, [0.0, 0.0], {"mu": stats.norm(c)}) for c in range(3)}
    rows.clear()
    result = od.compare(samplers, simulations=simulations, epsilon=epsilon, seed=1)
    assert 0.9 * simulations < sum(rows) == result.simulations <= simulations


def test_failures_count_against_a_model_and_are_reported():
    def fragile(rng, mu):
        return np.where(rng.random(len(mu)) < 0.8, np.nan, rng.normal(mu))

    samplers = shifted(0.0, 0) | {
        "fragile": batched(fragile, 0.0, {"mu": stats.norm()}),
        "broken": batched(lambda rng, mu: mu * np.nan, 0.0, {"mu": stats.norm()}),
    }
    with pytest.warns(od.SamplingWarning, match="of '(fragile|broken)' gave NaN") as said:
        result = od.compare(samplers, simulations=100_000, seed=1)
    assert_close(result["fragile"], 1 / 6, result.stderr["fragile"], near_miss=0.25)
    assert (len(said), result["broken"]) == (2, 0)


@pytest.mark.parametrize("simulations", [2000, 20_000])
def test_data_that_no_model_reproduces_are_reported(simulations):
    with pytest.warns(od.SamplingWarning, match="no model reproduces the data"):
        od.compare(shifted(100.0, 0, 1), simulations=simulations, seed=1)


def test_one_model_far_from_the_data_is_no_cause_for_warning():
    result = od.compare(shifted(0.0, 50, 0), simulations=20_000, seed=1)
    assert (result[50], result.accepted[50]) == (0, 0)
    assert result.stderr[50] < 0.001


def test_an_epsilon_that_nothing_meets_is_an_error():
    with pytest.raises(RuntimeError, match="none of 2,000 simulations was accepted"):
        od.compare(shifted(1e3, 0, 1), simulations=2000, epsilon=0.1, seed=1)
    with pytest.raises(ValueError, match="real-valued"):
        od.compare(shifted(0.0, 0, 1), simulations=2000, epsilon=0, seed=1)


@pytest.mark.parametrize("odds", [1, 4])
def test_confusion_is_that_of_the_best_rule(odds):
    prior = {"fair": 1, "any": odds}
    confusion = od.compare(coins(), simulations=20_000, prior=prior, seed=1).confusion()
    fair = stats.binom.pmf(np.arange(11), 10, 0.5)
    says_fair = fair > odds / 11
    for true, exact in {"fair": fair[says_fair].sum(), "any": says_fair.mean()}.items():
        assert_close(confusion[true]["fair"], exact, confusion.stderr[true]["fair"], exact + 0.1)
        assert sum(confusion[true].values()) == pytest.approx(1)
    assert f"{confusion['any']['fair']:.3f}" in str(confusion)


def test_confusion_of_nested_models():
    samplers, _ = one_mean_or_two([0, 1])
    confusion = od.compare(samplers, simulations=20_000, seed=1).confusion()
    rng = np.random.default_rng(1)
    laws = [stats.multivariate_normal(cov=4 * c + np.eye(2) / 4) for c in (1, np.eye(2))]
    for true, law in enumerate(laws):
        data = law.rvs(200_000, random_state=rng)
        exact = np.mean(laws[0].logpdf(data) > laws[1].logpdf(data))
        assert_close(confusion[true][0], exact, confusion.stderr[true][0], exact - 0.1)


@pytest.mark.filterwarnings("ignore:no model reproduces")
def test_confusion_cannot_tell_a_model_from_itself():
    """A classifier that had seen the data sets would, with so many summaries."""
    samplers, _ = polynomials(np.sin(np.arange(40.0) ** 2), 1, 1)
    confusion = od.compare(samplers, simulations=1200, seed=1).confusion()
    stderr = np.hypot(confusion.stderr[0][0], confusion.stderr[1][0])
    assert_close(confusion[0][0] - confusion[1][0], 0, stderr, near_miss=0.4)


def test_a_result_prints_and_pickles():
    result = od.compare(coins(), simulations=2000, seed=1)
    assert f"{result['fair']:.4f}" in result._repr_html_()
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy.stderr, str(copy)) == (result, result.stderr, str(result))
    with pytest.raises(ValueError, match="lost its models"):
        copy.confusion()


def weighted(a, b, weights):
    return float(np.sum(abs(a - b) * weights))


class Weighted:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, a, b):
        return weighted(a, b, self.weights)


@pytest.mark.parametrize("container", [np.array, list])
@pytest.mark.parametrize(
    "bind",
    [lambda w: partial(weighted, weights=w), lambda w: lambda a, b: weighted(a, b, w), Weighted],
)
def test_distances_count_by_their_arrays(bind, container):
    def run(*weights):
        samplers = {i: coins(distance=bind(container([w])))["any"] for i, w in enumerate(weights)}
        return od.compare(samplers, simulations=400, epsilon=2, seed=1)

    assert len(run(1.0, 1.0)) == 2
    with pytest.raises(ValueError, match="differ in their distance"):
        run(1.0, 10.0)


@pytest.mark.parametrize(
    ("other", "trait"),
    [
        ({"observed": 7}, "observed"),
        ({"distance": "manhattan"}, "distance"),
        ({"summary": np.sqrt}, "summary"),
        ({"scale": 2}, "scale"),
    ],
)
def test_compare_refuses_samplers_that_differ(other, trait):
    with pytest.raises(ValueError, match=trait):
        od.compare({"a": coins()["fair"], "b": coins(**other)["any"]}, simulations=1000)
