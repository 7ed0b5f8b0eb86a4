"""Networks and series as people hold them."""

import datetime
import pickle

import numpy as np
import pytest
from harness import assert_same
from hypothesis import given
from hypothesis import strategies as st
from markov import EDGES, SIX
from scipy import sparse, stats

import oddsocks as od

nx, pd = pytest.importorskip("networkx"), pytest.importorskip("pandas")
TIMES = [1, 2, 3]
DAYS = pd.date_range("2024-03-01", periods=3)
PRIOR = {"beta": stats.uniform(0, 3), "gamma": 1}
WEIGHTED = SIX * np.add.outer(np.arange(6), np.arange(6))
FRAME = pd.DataFrame([(a, b, a + b) for a, b in EDGES], columns=["from", "to", "weight"])


def runs(graph, initial=(0,), times=TIMES, more=None, **options):
    model = od.NetworkSIR(graph, times, initial=initial, **options)
    return model.simulate({"beta": 0.7, "gamma": 1} | (more or {}), size=200, seed=1)


@pytest.mark.parametrize(
    ("graph", "weight"),
    [
        (SIX.tolist(), None),
        (SIX > 0, None),
        (SIX + np.eye(6), None),
        (sparse.csc_matrix(SIX), None),
        (sparse.lil_array(SIX.astype(np.int8)), None),
        (WEIGHTED, False),
        (EDGES, None),
        (nx.Graph([*EDGES[::-1], (3, 3)]), None),
        (nx.DiGraph(nx.Graph(EDGES)), None),
        (nx.from_numpy_array(WEIGHTED), False),
        (FRAME, False),
        (pd.DataFrame([*EDGES, (1, 0), (0, 1), (4, 4)]), None),
        (pd.DataFrame(SIX).iloc[::-1], None),
        (pd.DataFrame(EDGES).astype({0: float}), None),
    ],
)
def test_every_form_of_a_graph_gives_the_same_outbreaks(graph, weight):
    np.testing.assert_array_equal(runs(graph, weight=weight), runs(SIX))


def test_every_form_of_weights_gives_the_same_outbreaks():
    mirrored = pd.concat([FRAME, FRAME.rename(columns={"from": "to", "to": "from"})])
    zero = pd.concat([FRAME, pd.DataFrame([(0, 5, 0)], columns=FRAME.columns)])
    halves = nx.MultiGraph([(a, b, {"weight": (a + b) / 2}) for a, b in EDGES * 2])
    for graph in (FRAME, mirrored, zero, halves, nx.from_numpy_array(WEIGHTED)):
        np.testing.assert_array_equal(runs(graph, weight="weight"), runs(WEIGHTED))


def test_the_callers_matrix_is_left_alone():
    matrix = sparse.csr_array(SIX + np.eye(6))
    model = od.NetworkSIR(matrix, TIMES, initial=[0])
    assert matrix.nnz == 20
    matrix.indices[:] = 0
    np.testing.assert_array_equal(model.simulate(beta=0.7, gamma=1, size=200, seed=1), runs(SIX))


@given(
    st.permutations(range(6)),
    st.sampled_from([int, str, lambda i: (i, "x"), lambda i: [None, 1.5, "a", 7, (), 0][i]]),
)
def test_labels_are_never_taken_for_positions(order, label):
    names = [label(i) for i in order]
    graph = (
        nx.DiGraph([(names[i], names[i + 1]) for i in range(5)][::-1])
        if None not in names
        else None
    )
    if graph is None:
        names[names.index(None)] = frozenset()
        graph = nx.DiGraph([(names[i], names[i + 1]) for i in range(5)])
    model = od.NetworkSIR(
        graph, [np.inf], initial=[names[1]], immune=[names[4]], groups={"g": names[3:]}
    )
    run = model.outbreak(beta=1, gamma=0)
    assert run["node"].tolist() == names[1:4]
    assert run["infector"].tolist() == [None, *names[1:3]]
    assert model.simulate(beta=1, gamma=0).tolist() == [[1]]


def test_isolated_nodes_can_be_index_cases():
    graph = nx.Graph([("a", "b")])
    graph.add_node("alone")
    assert set(runs(graph, 1, [np.inf], {"gamma": 0})[:, 0]) == {0, 1}


def test_layers_are_matched_by_label_and_may_leave_people_out():
    layers = {
        "home": nx.Graph([("b", "a")]),
        "work": pd.DataFrame([("c", "b"), ("d", "e")]),
        "town": 5,
    }
    model = od.NetworkSIR(layers, [np.inf], initial=["a"])
    assert model.outbreak(beta_home=1, beta_work=1, beta_town=0, gamma=0)["node"].tolist() == [
        "a",
        "b",
        "c",
    ]
    assert model.simulate(beta_home=0, beta_work=0, beta_town=1, gamma=0) == [4]


def test_a_model_pickles_after_use():
    model = od.NetworkSIR(SIX, TIMES, initial=[0])
    model.simulate(beta=1, gamma=1)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).simulate(beta=0.7, gamma=1, size=200, seed=1), runs(SIX)
    )


@pytest.mark.parametrize(
    "dates",
    [DAYS, DAYS.to_numpy(), list(DAYS.date), ["2024-03-01", "2024-03-02", "2024-03-03"],
     pd.Series(DAYS), DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D")],
)  # fmt: skip
def test_dates_are_days_from_one_interval_before_the_first(dates):
    dated = runs(SIX, times=dates, changes={"c": datetime.date(2024, 3, 2)}, more={"c": 0.2})
    np.testing.assert_array_equal(dated, runs(SIX, changes={"c": 2}, more={"c": 0.2}))


def test_weekly_dates_keep_rates_per_day():
    weeks = pd.date_range("2024-03-24", periods=3, freq="W", tz="Europe/London")  # clocks change
    slow = {"beta": 0.1, "gamma": 0.05}
    np.testing.assert_array_equal(
        runs(SIX, times=weeks, more=slow), runs(SIX, times=[7, 14, 21], more=slow)
    )


def fit(observed, times=TIMES, **options):
    model = od.NetworkSIR(SIX, times, initial=[0], **options)
    return od.Sampler(model, observed, PRIOR, seed=1).rejection(30)


def test_a_series_is_matched_by_its_labels():
    whole, gapped, dated = fit([2, 1, 0]), fit([2, np.nan, 0]), pd.Series([2, 1, 0], DAYS)
    assert_same(fit(dated[::-1], DAYS), whole)
    assert_same(fit(dated.set_axis(DAYS.strftime("%Y-%m-%d")).to_frame(), DAYS), whole)
    assert_same(fit(dated[::-1]), whole)
    assert_same(fit(pd.Series([2, 1, 0])), whole)
    assert_same(fit(pd.Series([0, 2, 1], [3, 1, 2])), whole)
    assert_same(fit(dated.drop(DAYS[1]), DAYS), gapped)
    assert_same(fit(pd.Series([2, None, 0], dtype="Int64")), gapped)
    assert_same(fit({1: 2, 3: 0}), gapped)
    assert_same(fit(pd.Series([2, 0], [1, 2]).rename_axis("day")), fit([2, 0, np.nan]))


def test_columns_are_matched_by_name():
    groups, table = {"near": [1, 2], "far": [3, 4, 5]}, np.array([[2, 0], [0, 1], [0, 0]])
    frame = pd.DataFrame(table, DAYS, list(groups)).iloc[::-1, ::-1]
    assert_same(fit(frame, DAYS, groups=groups), fit(table, groups=groups))
    assert_same(
        fit({"far": table[:, 1], "near": table[:, 0]}, groups=groups), fit(table, groups=groups)
    )


def with_weight(value):
    return FRAME.assign(weight=[value, *FRAME.weight[1:]])


def test_a_hole_in_regular_dates_is_pointed_out():
    weeks = pd.date_range("2024-03-03", periods=6, freq="7D")
    with pytest.warns(UserWarning, match="skips dates before 2024-03-31"):
        od.NetworkSIR(SIX, weeks.delete(3))


BAD_CALLS = [
    (lambda: fit(pd.Series([2, 1, 0]).iloc[1:]), "times or row numbers"),
    (lambda: fit(pd.Series([2, 1, 0]).iloc[::-1]), "times or row numbers"),
    (lambda: fit(pd.DataFrame({"removals": [1, 0, 0]})), "named 'removals'"),
    (lambda: fit(pd.Series(1, pd.MultiIndex.from_product([DAYS, ["a", "b"]])), DAYS), "unstack"),
    (lambda: runs(SIX, times=["2026-01", "2026-02"]), "whole dates"),
    (lambda: runs(SIX, times=np.array(["2026-01"], "datetime64[M]")), "last day"),
    (lambda: runs(pd.crosstab(FRAME["from"], FRAME["to"])), "cross-table"),
    (lambda: runs(FRAME.astype({"to": str}), weight=False), "both 1 and '1'"),
    (lambda: runs({"a": EDGES, "b": [("0", "1")]}), "both 0 and '0'"),
    (lambda: runs(nx.Graph(EDGES).edges), "graph itself"),
    (lambda: runs(SIX, [6]), "initial has 6"),
    (lambda: runs(SIX, [-1]), "initial has -1"),
    (lambda: runs(nx.path_graph("abc"), [0]), "not among the graph's nodes"),
    (lambda: runs(nx.path_graph("abc"), "a"), "list of nodes"),
    (lambda: runs(SIX, 7), "initial"),
    (lambda: runs(SIX, []), "initial"),
    (lambda: runs(SIX, immune=[0]), "both in initial and in immune"),
    (lambda: runs(SIX, immune=np.arange(6) > 3), "flatnonzero"),
    (lambda: runs(SIX, groups={"g": ["x"]}), r"groups\['g'\] has 'x'"),
    (lambda: runs(FRAME), "weight=False"),
    (lambda: runs(nx.from_numpy_array(SIX)), "weight=False"),
    (lambda: runs(nx.Graph(EDGES), weight="hours"), "no attribute 'hours'"),
    (lambda: runs(FRAME, weight="hours"), "no column 'hours'"),
    (lambda: runs(SIX, weight="hours"), "only edges"),
    (lambda: runs(with_weight(-1), weight="weight"), r"\(0, 1\) has a negative"),
    (lambda: runs(with_weight(np.nan), weight="weight"), "NaN weight"),
    (lambda: runs(-SIX), "negative"),
    (lambda: runs(pd.concat([FRAME, with_weight(9)]), weight="weight"), "several rows"),
    (lambda: runs(pd.DataFrame([(0, 1), (2, None)])), "row 1"),
    (lambda: runs(SIX[1:]), "square"),
    (lambda: runs("edges.csv"), "graph must be"),
    (lambda: runs(nx.Graph()), "number of people"),
    (lambda: runs(10**12), "graph"),
    (lambda: runs({"a": nx.path_graph([1, 2, 3]), "b": np.ones((3, 3))}), "same labels"),
    (lambda: runs(SIX, times=[1, 3, 2]), "3 precedes 2"),
    (lambda: runs(SIX, times=[1, np.nan]), "NaN"),
    (lambda: runs(SIX, times=60), "times must be a sequence"),
    (lambda: runs(SIX, times=["01/02/2024"]), "2024-03-01"),
    (lambda: runs(SIX, observe="cases"), "observe"),
    (lambda: runs(SIX, period="gamma"), "needs 'period_cv'"),
    (lambda: runs(SIX, more={"period_cv": 1}), "period_cv"),
    (lambda: runs(SIX, more={"beta": -1}), "beta must be"),
    (lambda: runs(SIX, more={"reporting": 2}), "reporting must be"),
    (lambda: runs(SIX, changes={"c": 1}), "needs 'c'"),
    (lambda: runs(SIX, changes={"gamma": 1}), "name of its own"),
    (lambda: runs(SIX, changes={"c": DAYS[0]}), "has dates"),
    (lambda: runs({"a": SIX}, changes={"c": (1, "b")}), "no layer"),
    (lambda: fit([1, 1]), "length 2, but there are 3 times"),
    (lambda: fit([3, 3, 0]), "too small"),
    (lambda: fit([7, 0, 0], observe="prevalence"), "too small"),
    (lambda: fit([1, 0.5, 0]), "whole numbers"),
    (lambda: fit(pd.Series([1, 1, 1], DAYS + pd.Timedelta(days=1)), DAYS), "2024-03-04"),
    (lambda: fit(pd.Series([1, 1], DAYS[[0, 0]]), DAYS), "2024-03-01 more than once"),
    (lambda: fit(pd.DataFrame({"date": DAYS, "cases": 1}), DAYS), "index"),
    (lambda: fit({"a": [1, 0, 0]}, groups={"b": [1]}), "columns"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[message for _, message in BAD_CALLS])
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
