"""The epidemic simulator against answers that were computed another way."""

import heapq
from collections import Counter

import numpy as np
import pytest
from harness import assert_close, assert_mean
from hypothesis import given
from hypothesis import strategies as st
from markov import SIX, final_size_law, series_law
from scipy import optimize, sparse, stats

import oddsocks as od

RUNS = 300_000
TIMES = [0.4, 1.0, 2.5]
DIRECTED = SIX * np.random.default_rng(0).choice([0, 0.3, 1, 4], (6, 6))
DIRECTED[0, 1:3] = 2, 0.5
FOUR, EVERYONE = SIX[:4, :4], 1 - np.eye(4)


def assert_law(outputs, exact, near_miss):
    """Pearson's statistic over whole series, with the rare ones pooled."""
    rows, counts = np.unique(outputs.reshape(len(outputs), -1), axis=0, return_counts=True)
    seen = Counter(dict(zip(map(tuple, rows.tolist()), counts, strict=True)))
    assert set(seen) <= set(exact)

    def deviation(law):
        common = [series for series, chance in law.items() if chance * len(outputs) > 20]
        expected = np.array([law[series] for series in common]) * len(outputs)
        found = np.array([seen[series] for series in common])
        rest = (found.sum() - expected.sum()) ** 2 / max(len(outputs) - expected.sum(), 20)
        return stats.norm.isf(
            stats.chi2.sf(((found - expected) ** 2 / expected).sum() + rest, len(common))
        )

    assert deviation(exact) < 4.5 < deviation(near_miss)


def test_the_oracle_gives_the_published_values():
    exact = [0.25, 0.0975, 0.244125, 0.100575, 0.061155, 0.246645]
    np.testing.assert_allclose(final_size_law(1.5 * SIX, 1, "ISSSSS"), exact, atol=1e-6)
    law = series_law({0: 1.5 * SIX}, "ISSSSS", [1], 1, observe=["prevalence", "incidence"])
    means = sum(chance * np.array(counts) for counts, chance in law.items())
    np.testing.assert_allclose(means, [1.41452278, 1.83959636], atol=1e-7)


# name: (graph, settings, parameters, rates from each time on, the oracle's other settings)
CASES = {
    "plain": (SIX, {}, {"beta": 1.5}, {0: 1.5 * SIX}, {}),
    "weighted and directed": (DIRECTED, {}, {"beta": 0.8}, {0: 0.8 * DIRECTED}, {}),
    "free mixing": (4, {}, {"beta": 3}, {0: 0.75 * EVERYONE}, {}),
    "prevalence": (
        SIX,
        {"observe": "prevalence"},
        {"beta": 1.5},
        {0: 1.5 * SIX},
        {"observe": ["prevalence"]},
    ),
    "removals": (
        SIX,
        {"observe": "removals"},
        {"beta": 1.5},
        {0: 1.5 * SIX},
        {"observe": ["removals"]},
    ),
    "immune": (SIX, {"immune": [1, 4]}, {"beta": 1.5}, {0: 1.5 * SIX}, {"start": "IVSSVS"}),
    "latent, all observed": (
        FOUR,
        {"observe": ["incidence", "onsets", "prevalence", "removals"]},
        {"beta": 2, "sigma": 3},
        {0: 2 * FOUR},
        {"sigma": 3, "observe": ["incidence", "onsets", "prevalence", "removals"]},
    ),
    "overlapping groups": (
        FOUR,
        {"groups": {"a": [0, 1, 2], "b": [2, 3]}, "observe": ["incidence", "removals"]},
        {"beta": 2},
        {0: 2 * FOUR},
        {"groups": [[0, 1, 2], [2, 3]], "observe": ["incidence", "removals"]},
    ),
    "an early start": (SIX, {}, {"beta": 1, "t0": -0.7}, {-1: SIX}, {"t0": -0.7}),
    "layers": (
        {"home": FOUR[:3, :3], "club": {1, 3}, "town": 4},
        {},
        {"beta_home": 1, "beta_club": 4, "beta_town": 0.8},
        {
            0: np.pad(FOUR[:3, :3], (0, 1))
            + EVERYONE * (0.2 + 2 * np.outer([0, 1, 0, 1], [0, 1, 0, 1]))
        },
        {},
    ),
    "changes within an interval": (
        SIX,
        {"changes": {"less": 0.2, "more": 0.7}},
        {"beta": 1.5, "less": 0.1, "more": 25},
        {0: 1.5 * SIX, 0.2: 0.15 * SIX, 0.7: 3.75 * SIX},
        {},
    ),
    "a change to one layer, with a latent stage": (
        {"home": FOUR, "town": 4},
        {"changes": {"shut": (0.6, "home"), "old": -3}},
        {"beta_home": 4, "beta_town": 2, "shut": 0, "old": 0.5, "sigma": 2, "t0": -0.2},
        {-1: 2 * FOUR + 0.25 * EVERYONE, 0.6: 0.25 * EVERYONE},
        {"sigma": 2, "t0": -0.2},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_series_follow_the_markov_chain(case):
    graph, settings, parameters, rates, more = CASES[case]
    model = od.NetworkSIR(graph, TIMES, initial=[0], **settings)
    options = {"start": "I".ljust(model.network.size, "S"), "times": TIMES, "gamma": 0.9} | more
    faster = {time: 1.05 * matrix for time, matrix in rates.items()}
    outputs = model.simulate(parameters, gamma=0.9, size=RUNS, seed=1)
    assert_law(outputs, series_law(rates, **options), series_law(faster, **options))


def test_index_cases_are_drawn_afresh_from_those_not_immune():
    def law(beta):
        mixed = Counter()
        for start in ("IIVSSV", "ISVISV", "ISVSIV", "SIVISV", "SIVSIV", "SSVIIV"):
            mixed.update(
                {k: p / 6 for k, p in series_law({0: beta * SIX}, start, TIMES, 1).items()}
            )
        return mixed

    model = od.NetworkSIR(SIX, TIMES, initial=2, immune=[2, 5])
    assert_law(model.simulate(beta=1, gamma=1, size=RUNS, seed=1), law(1), law(1.05))


@pytest.mark.slow
@pytest.mark.parametrize("graph", [SIX, DIRECTED])
@pytest.mark.parametrize(
    ("beta", "gamma"), [(1e-3, 1), (1.5, 1), (300, 1), (3e-9, 1e-9), (2e9, 1e9)]
)
def test_final_sizes_at_any_ratio_and_scale(graph, beta, gamma):
    sizes = od.NetworkSIR(graph, [np.inf], initial=[0]).simulate(
        beta=beta, gamma=gamma, size=2_000_000, seed=1
    )
    exact, near_miss = (final_size_law(b * graph, gamma, "ISSSSS") for b in (beta, 1.25 * beta))
    found = np.bincount(sizes[:, 0], minlength=6) / len(sizes)
    assert_close(found, exact, np.sqrt((exact + 1 / len(sizes)) / len(sizes)), near_miss)


@pytest.mark.parametrize(
    ("beta", "gamma", "size"), [(0, 1, 0), (1, 0, 5), (1e300, 1, 5), (1e-300, 0, 5), (1, 1e300, 0)]
)
def test_extreme_rates(beta, gamma, size):
    assert (od.NetworkSIR(SIX, [np.inf]).simulate(beta=beta, gamma=gamma, size=50) == size).all()


def test_reporting_thins_people_and_dispersion_adds_noise():
    model = od.NetworkSIR(SIX, [np.inf], initial=[0], observe=["incidence", "removals"])
    law, sizes = final_size_law(1.5 * SIX, 1, "ISSSSS"), np.arange(6)
    seen = model.simulate(beta=1.5, gamma=1, reporting=0.6, size=RUNS, seed=1)[:, 0]
    assert set(seen[:, 1] - seen[:, 0]) == {0, 1}  # a person is counted in both or in neither
    exact, near_miss = (stats.binom.pmf(sizes[:, None], sizes, p) @ law for p in (0.6, 0.62))
    assert_mean(seen[:, :1] == sizes, exact, near_miss)

    noisy = model.simulate(beta=1.5, gamma=1, dispersion=2, size=RUNS, seed=1)[:, 0]
    exact, near_miss = (
        stats.nbinom.pmf(sizes[:, None], k, k / (k + sizes + 1)) @ law for k in (2, 2.3)
    )
    assert_mean(noisy[:, 1:] == sizes, exact, near_miss)


def reference(rng, rates, period, sigma, times):
    """Dijkstra over one delay an edge. Returns the prevalence."""
    queue, done, prevalence = [(0.0, 0)], set(), np.zeros(len(times))
    while queue:
        time, node = heapq.heappop(queue)
        if node not in done:
            time += rng.exponential(1 / sigma) if done else 0
            done.add(node)
            length = period(rng)
            prevalence += (time <= times) & (times < time + length)
            for other in np.flatnonzero(rates[node]):
                if (delay := rng.exponential(1 / rates[node, other])) < length:
                    heapq.heappush(queue, (time + delay, other))
    return prevalence


PERIODS = {
    "gamma": lambda rng: rng.gamma(4, 2 / 4),
    "lognormal": lambda rng: rng.lognormal(np.log(2 / np.sqrt(1.25)), np.sqrt(np.log(1.25))),
    "fixed": lambda rng: 2.0,
}


@pytest.mark.parametrize("period", PERIODS)
def test_other_periods_match_a_plain_simulator(period):
    rng, times = np.random.default_rng(1), np.array([0.5, 1, 2, 3, 5])
    expected = np.array([reference(rng, DIRECTED, PERIODS[period], 4, times) for _ in range(8000)])
    model = od.NetworkSIR(DIRECTED, times, initial=[0], observe="prevalence", period=period)
    shape = {} if period == "fixed" else {"period_cv": 0.5}
    ours, wrong = (
        model.simulate(shape, beta=1, gamma=g, sigma=4, size=RUNS, seed=1).mean(axis=0)
        for g in (0.5, 0.55)
    )
    assert_mean(expected, ours, near_miss=wrong)


@pytest.mark.parametrize("r0", [1.5, 3])
def test_free_mixing_obeys_the_final_size_equation(r0):
    def attack(r0):
        return optimize.brentq(lambda z: 1 - z - 0.999 * np.exp(-r0 * z), 0.01, 1)

    sizes = od.NetworkSIR(200_000, [np.inf], initial=200).simulate(
        beta=r0, gamma=1, size=40, seed=1
    )
    assert_mean(sizes + 200, 200_000 * attack(r0), near_miss=200_000 * attack(1.01 * r0))


@pytest.mark.parametrize("graph", [100, 1 - np.eye(100)])
def test_crowded_epochs_keep_the_law_of_a_pure_birth_process(graph):
    # With no recovery, k infected become k + 1 at the rate k (100 - k) / 100.
    rates = np.array([k * (100 - k) / 100 for k in range(1, 101)])
    times, beta = [2, 5, 8], 1 if np.ndim(graph) == 0 else 0.01

    def exact(speed):
        from scipy.linalg import expm

        generator = speed * (np.diag(rates[:-1], 1) - np.diag(rates))
        return [expm(generator * time)[0] @ np.arange(100) for time in times]

    outputs = od.NetworkSIR(graph, [*times, 30, 1e4]).simulate(
        beta=beta, gamma=0, size=10_000, seed=1
    )
    assert_mean(outputs.cumsum(axis=1)[:, :3], exact(1), near_miss=exact(1.03))
    assert (outputs.sum(axis=1) == 99).all()


def test_a_case_that_outlasts_many_epochs_keeps_its_rate():
    # A star's leaves are infected one by one, each with chance 1 - exp(-beta t) by time t.
    star, times = np.zeros((201, 201)), np.array([0.05, 0.2, 0.5, 1.5])
    star[0, 1:] = 1
    outputs = od.NetworkSIR(star, times, initial=[0]).simulate(beta=1, gamma=0, size=5000, seed=1)
    assert_mean(
        outputs.cumsum(axis=1), -200 * np.expm1(-times), near_miss=-200 * np.expm1(-1.02 * times)
    )


def test_each_edge_of_a_weighted_hub_has_its_own_rate():
    star = np.zeros((301, 301))
    star[0, 1:] = weights = np.random.default_rng(1).lognormal(-3, 1.5, 300)
    model = od.NetworkSIR(star, [np.inf], initial=[0], groups={i: [i] for i in range(1, 301)})
    infected = model.simulate(beta=1, gamma=2, size=40_000, seed=1)[:, 0]
    assert_mean(infected, weights / (weights + 2), near_miss=weights / (weights + 2.2))


def test_a_long_path_is_crossed_at_the_rate_of_a_poisson_process():
    path = sparse.eye_array(5000, k=1)
    outputs = od.NetworkSIR(path, [100, 2000], initial=[0]).simulate(
        beta=2, gamma=0, size=500, seed=1
    )
    assert_mean(outputs, [200, 3800], near_miss=[202, 3838])


@pytest.mark.slow
def test_a_large_graph_agrees_with_eon():
    eon, nx = pytest.importorskip("EoN"), pytest.importorskip("networkx")
    graph, times, rng = (
        nx.barabasi_albert_graph(1000, 3, seed=1),
        [1, 2, 4, 8],
        np.random.default_rng(1),
    )
    theirs = []
    for _ in range(200):
        when, _, infectious, _ = eon.fast_SIR(
            graph, 0.3, 0.5, initial_infecteds=list(range(500, 520)), rng=rng
        )
        theirs.append(infectious[np.searchsorted(when, times) - 1])
    model = od.NetworkSIR(graph, times, initial=range(500, 520), observe="prevalence")
    ours, wrong = (
        model.simulate(beta=b, gamma=0.5, size=5000, seed=1).mean(axis=0) for b in (0.3, 0.34)
    )
    assert_mean(theirs, ours, near_miss=wrong)


@given(st.integers(0, 10**6), st.integers(2, 60), st.floats(0.01, 30), st.floats(0.1, 50))
def test_an_outbreak_is_a_tree_along_the_edges_that_simulate_counts(seed, size, beta, sigma):
    rng = np.random.default_rng(seed)
    graph = rng.exponential(size=(size, size)) ** 3 * (rng.random((size, size)) < 0.2)
    model = od.NetworkSIR(graph, TIMES, observe=["incidence", "removals"], changes={"c": 0.5})
    parameters = {"beta": beta, "gamma": 1, "sigma": sigma, "c": 2}
    run, counts = model.outbreak(seed, **parameters), model.simulate(parameters, seed=seed)
    assert len(set(run["node"])) == len(run["node"])
    assert run["infector"][0] is None
    row = {node: i for i, node in enumerate(run["node"])}
    for node, source, time in zip(
        run["node"][1:], run["infector"][1:], run["infected"][1:], strict=True
    ):
        assert graph[source, node] > 0
        assert run["infectious"][row[source]] <= time <= run["removed"][row[source]]
    for column, times in enumerate((run["infected"][1:], run["removed"])):
        np.testing.assert_array_equal(counts[:, column], np.histogram(times, [0, *TIMES])[0])
