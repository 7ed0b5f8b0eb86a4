"""Graphs as people save and type them give the network that was meant, or an error."""

import io
import re
import tracemalloc

import numpy as np
import pytest
from harness import data_file
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import oddsocks as od
from oddsocks.epidemics.network import ContactNetwork

nx, pd = pytest.importorskip("networkx"), pytest.importorskip("pandas")

NAMES = ["ann", "bob", "cy", "di", "ed", "flo"]
ROWS = [(3, 0, 2), (0, 1, 40), (1, 2, 5), (2, 0, 5), (4, 3, 9), (5, 4, 7), (5, 3, 1)]
EDGES = pd.DataFrame(ROWS, columns=["source", "target", "hours"])
DIRECTED = sparse.coo_array((EDGES.hours, (EDGES.source, EDGES.target)), (6, 6)).toarray()
WEIGHTED = DIRECTED + DIRECTED.T
LINKED = WEIGHTED > 0
NAMED = EDGES.assign(source=np.take(NAMES, EDGES.source), target=np.take(NAMES, EDGES.target))


def read(graph, weight=None):
    """The people and the dense matrix."""
    network = ContactNetwork(graph, weight)
    [edges] = network.layers.values()
    weights = np.ones(len(edges.targets)) if edges.weights is None else edges.weights
    matrix = sparse.csr_array((weights, edges.targets, edges.starts), (network.size,) * 2)
    assert matrix.has_canonical_format  # the order of edges, on which saved forecasts replay
    return list(network.labels), matrix.toarray()


def assert_reads(graph, labels, matrix, weight=None):
    found = read(graph, weight)
    assert found[0] == list(labels)
    np.testing.assert_array_equal(found[1], matrix)


def csv(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def refused(graph, message, weight=None):
    with pytest.raises((TypeError, ValueError), match=message) as error:
        ContactNetwork(graph, weight)
    return str(error.value)


@pytest.mark.parametrize(
    "ends",
    ["Source,Target", "TO,FROM", " src , dst ", "i,j", "user1_id,user2_id", "ID1,ID2", "ego,alter",
     "Person A,Person B", "fromNode,toNode", "node_0,node_1", "id_x,id_y", "\ufeffsource,target"],
)  # fmt: skip
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 1, 2), (2, 0, 3, 1), (3, 2, 1, 0)])
def test_ends_are_found_by_name_anywhere(ends, order):
    frame = EDGES.assign(Id=range(7)).set_axis([*ends.split(","), "hours", "Id"], axis=1)
    assert_reads(frame.iloc[:, list(order)], range(6), WEIGHTED, "hours")
    assert_reads(frame.iloc[:, list(order)], range(6), LINKED)


def test_other_pairs_of_columns_are_not_taken_for_the_ends():
    plain = EDGES.set_axis(["giver", "taker", "hours"], axis=1)
    days = pd.date_range("2026", periods=7)
    for more in ({"age_1": 3, "age_2": 4}, {"x": 0, "y": 1}, {"from": days, "to": days}):
        assert_reads(plain.assign(**more), range(6), LINKED)
    assert_reads(EDGES.assign(**{"from": 8, "to": 9}), range(6), LINKED)
    refused(plain.assign(**{"from": 8, "to": 9}), "could be 'giver' and 'taker' or 'from' and 'to'")


def contact_log(seed, steps, people, couples):
    """Rows of time, two ids and a distance, in which each pair meets again and again."""
    rng = np.random.default_rng(seed)
    pairs = np.sort(rng.integers(1, people + 1, (5 * people, 2)))
    pairs = np.arange(1, people + 1).reshape(-1, 2) if couples else pairs[np.diff(pairs)[:, 0] > 0]
    times = np.repeat(np.arange(1, steps + 1), 40)
    met = pairs[rng.integers(len(pairs), size=len(times))]
    return pd.DataFrame(np.column_stack([times, met, rng.integers(51, size=len(times))]))


@pytest.mark.parametrize("couples", [False, True])
@pytest.mark.parametrize(("steps", "people"), [(576, 470), (100, 100), (30, 200), (300, 24)])
def test_a_log_that_begins_with_its_time(steps, people, couples):
    log = contact_log(steps, steps, people, couples)
    right = read(list(zip(log[1], log[2], strict=True)))
    assert_reads(log.set_axis(["time_step", "user1_id", "user2_id", "metres"], axis=1), *right)
    assert_reads(log[[1, 2, 0, 3]], *right)
    for frame in (log, log[[0, 1, 2]], log.add_prefix("V"), log.reset_index(names="n")):
        refused(frame, "not look like the same people.*'source' and 'target'")
    refused(csv(log.to_csv(index=False, header=False)), "header=None")
    assert_reads(log.rename(columns={1: "source", 2: "target"}), *right)


def test_the_primary_school_without_its_names():
    edges = pd.read_csv(data_file("networks/primary_school.csv"))
    right = read(edges)
    assert (len(right[0]), right[1].sum()) == (242, 2 * 8317)
    assert_reads(edges.set_axis(range(3), axis=1), *right)
    refused(edges.iloc[:, [2, 0, 1]].set_axis(range(3), axis=1), "1 and 2 are more alike")


@pytest.mark.parametrize(
    "graph",
    [
        nx.path_graph(30),
        nx.star_graph(30),
        nx.balanced_tree(3, 4),
        nx.barabasi_albert_graph(60, 2, seed=1),
        nx.complete_bipartite_graph(6, 9),
        nx.Graph([(i, i + 1) for i in range(0, 60, 2)]),
    ],
)
def test_unnamed_ends_come_first_in_any_shape_of_graph(graph):
    frame = pd.DataFrame(list(graph.edges), columns=["this", "that"])
    rng = np.random.default_rng(1)
    assert_reads(frame, *read(graph))
    assert_reads(frame.assign(z=rng.random(len(frame)), site="home"), *read(graph))
    assert_reads(frame.assign(duration=rng.integers(60, size=len(frame))), *read(graph))


@pytest.mark.parametrize(
    "first",
    [pd.date_range("2026", periods=7), np.arange(7) + 0.5, list("abcdefg"), range(100, 107)],
)
def test_a_first_column_that_is_not_people_is_refused(first):
    refused(pd.DataFrame({"k": first, "m": EDGES.source, "n": EDGES.target}), "same people")


@pytest.mark.parametrize(
    "text",
    [
        NAMED.to_csv(),
        NAMED.to_csv(index=False).replace(",", " , "),
        NAMED.to_csv(index=False).replace("\nbob", "\nbob\xa0"),
        NAMED.to_csv(index=False).replace("\n", ",,\n") + ",,,,\n",
        NAMED.to_csv(index=False).replace("hours", "Hours"),
        NAMED.to_csv(index=False).replace("source,target", "carer,cared for"),
    ],
)
def test_untidy_files_of_edges(text):
    assert_reads(csv(text), NAMES, WEIGHTED, "hours")


def test_ends_may_be_in_the_index():
    assert_reads(NAMED.groupby(["source", "target"]).sum(), NAMES, WEIGHTED, "hours")
    assert_reads(csv(EDGES.to_csv(index=False), index_col=0), range(6), LINKED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMED.to_csv(index=False, header=False), "header=None"),
        (EDGES.to_csv(index=False, header=False), "header=None"),
        ("0,1\n1,2\n2,0\n2,3", "header=None"),
        (NAMED.to_csv(index=False) * 2, "repeats its header"),
        (NAMED.to_csv(index=False, sep=";"), "separator"),
        ("Contacts,,\n" + NAMED.to_csv(index=False), "above the header"),
        ("source,target\nann,bob\ncy, \n", "row 1 .* lacks an end"),
        ("source,target,hours\n1,2,5,\n2,3,6,\n", "index_col=False"),
    ],
)
def test_files_that_were_read_wrongly(text, message):
    refused(csv(text), message)


def test_people_are_named_without_their_stray_spaces():
    layers = {"home": [("ann", " bob")], "work": nx.Graph([("bob ", "cy")]), "club": {" cy", "di"}}
    model = od.NetworkSIR(layers, [np.inf], initial=["ann "], groups={"g": ["bob", " di"]})
    rates = {"beta_home": 1, "beta_work": 1, "beta_club": 1, "gamma": 0}
    assert model.outbreak(**rates)["node"].tolist() == NAMES[:4]


def test_spaces_that_split_no_one_leave_the_order_alone():
    assert read([("a", " z"), ("b", " z")])[0] == ["z", "a", "b"]


@pytest.mark.parametrize(
    ("one", "other"),
    [("Ann", "ann"), ("Zo\xeb", "Zoe\u0308"), ("007", "7"), ("p01", "P1"), (12, "12"), (3, "3.0"),
     ("a  b", "a b"), (b"x", "x"), ("\uff11", 1)],
)  # fmt: skip
def test_ids_that_nearly_match_are_shown(one, other):
    pairs = [(one, "m"), (other, "n"), ("m", "n")]
    square = pd.DataFrame(1 - np.eye(3), [one, other, "m"], [one, other, "m"])
    layers = {"a": pairs[:1], "b": pairs[1:]}
    for graph in (pairs, pd.DataFrame(pairs), nx.Graph(pairs), {one, other}, square, layers):
        message = refused(graph, "differ only by")
        assert all(repr(label) in message or ascii(label) in message for label in (one, other))


def test_ids_that_only_look_close_are_different_people():
    ids = ["1.1", "1.10", "1.01", "10", "1", "100", "a01b2", "a1b02", "0", "e", "\xe9"]
    assert read(nx.path_graph(ids))[0] == sorted(ids)


@pytest.mark.parametrize("size", [3, 4, 6])
@pytest.mark.parametrize("ids", [NAMES, list("abcdij"), [8, 9, 10, 1426, 2000, 2001], range(6)])
@pytest.mark.parametrize("entries", [DIRECTED, WEIGHTED / 4, LINKED * 1])
def test_a_matrix_with_or_without_its_ids(size, ids, entries):
    ids, entries = list(ids)[:size], entries[:size, :size]
    square = pd.DataFrame(entries, ids, ids)
    backward = square.iloc[::-1, ::-1]
    for frame in (
        square,
        square.iloc[::-1],
        csv(backward.to_csv(), index_col=0),
        csv(square.iloc[::-1].to_csv()),
        csv(backward.to_csv(index_label="id").replace(",", ", ")),
        csv((backward if ids[0] or (entries == entries.T).all() else square).to_csv(index=False)),
        csv(backward.reset_index(drop=True).to_csv()) if ids[0] else square,
        csv(square.to_csv() + "," * size),
    ):
        assert_reads(frame, ids, entries)


def test_a_matrix_whose_rows_may_be_in_the_order_of_its_columns():
    frame = pd.DataFrame(0, range(5), list("20134"))
    frame.iloc[3, 0] = frame.iloc[0, 4] = 1  # off the diagonal in either order
    same, _ = re.findall("`(.*?)`", refused(frame, "its rows may be too"))
    exec(same, {"frame": frame})
    labels, matrix = read(frame)
    assert {(labels[i], labels[j]) for i, j in np.argwhere(matrix)} == {("3", "2"), ("2", "4")}


def test_tables_that_are_not_quite_matrices():
    square = pd.DataFrame(WEIGHTED, NAMES, NAMES)
    headless = csv(square.to_csv(index=False, header=False))
    for frame in (headless, square[1:], csv(square[:4].to_csv()), square.rename({"ed": "eddy"})):
        refused(frame, "looks like a matrix")
    for frame in (square.assign(note="x"), square.reset_index().iloc[:, ::-1]):
        refused(frame, "looks like a matrix")
    assert_reads(csv(square.to_csv(index=False), index_col=0), NAMES, WEIGHTED)
    refused(square.replace(0, np.nan), r"\('ann', 'ann'\) has a NaN weight: put 0")


def test_an_edge_list_may_be_as_long_as_it_is_wide():
    rows = [(0, 1, 2), (1, 2, 3), (2, 3, 3)]  # which happen to be symmetric
    for names in (range(3), ["source", "target", "w"], ["a", "b", "w"]):
        assert_reads(pd.DataFrame(rows, columns=names), *read(nx.path_graph(4)))


def test_pairs_in_any_container():
    pairs = EDGES[["source", "target"]].to_numpy()
    others = tuple(map(tuple, pairs)), zip(*pairs.T, strict=True), list(map(frozenset, pairs))
    for graph in (pairs, pairs.astype(float), pairs.tolist(), *others):
        assert_reads(graph, range(6), LINKED)
    assert_reads(np.take(NAMES, pairs), NAMES, LINKED)
    refused(set(map(tuple, pairs)), "set of pairs.*as a list")
    refused({"a": 6, "b": {frozenset([0, 1])}}, "layer 'b' is a set of pairs")
    for gap in (None, np.nan, pd.NA, " "):
        refused([("x", "y"), ("y", gap), ("x", "z")], "row 1 .* lacks an end")
    assert read([(2**70, 1), (1, -5)])[0] == [-5, 1, 2**70]
    refused(pairs.T, "array with two columns")
    refused(ROWS, r"not \(3, 0, 2\)")
    refused(pairs[1:3], "a matrix or two edges")
    refused(EDGES.to_dict("list"), "as a data frame")


def test_pairs_are_people_if_another_layer_links_them():
    grid = nx.grid_2d_graph(2, 3)
    assert ContactNetwork({"near": grid, "far": set(grid)}, None).layers["far"].size == 6


@pytest.mark.parametrize(("module", "build"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_libraries_tables(module, build):
    table = getattr(pytest.importorskip(module), build)
    assert_reads(table(NAMED.iloc[:, ::-1].to_dict("list")), NAMES, WEIGHTED, "hours")
    assert_reads(table(EDGES.to_dict("list")), range(6), LINKED)
    columns = dict(zip(NAMES, DIRECTED.T.tolist(), strict=True))
    assert_reads(table(columns), NAMES, DIRECTED)
    assert_reads(table({"": NAMES} | columns), NAMES, DIRECTED)
    assert_reads(table({f"column_{i}": DIRECTED[:, i] for i in range(6)}), range(6), DIRECTED)
    refused(table({"i": [1, 2], "j": [2, None]}), "row 1 .* lacks an end")
    refused(table({"i": ["x", None], "j": ["y", "z"]}), "row 1 .* lacks an end")


def test_an_array_with_named_fields():
    assert_reads(EDGES.to_records(index=False), range(6), WEIGHTED, "hours")


def test_igraph():
    igraph = pytest.importorskip("igraph")
    rows = list(NAMED.itertuples(index=False))
    assert_reads(igraph.Graph.TupleList(rows, weights=True), NAMES, WEIGHTED, "weight")
    assert_reads(igraph.Graph.TupleList(rows * 2, True, weights=True), NAMES, 2 * DIRECTED, True)
    assert_reads(igraph.Graph.from_networkx(nx.from_pandas_edgelist(NAMED)), NAMES, LINKED)
    assert_reads(igraph.Graph(7, [row[:2] for row in ROWS]), range(7), np.pad(LINKED, (0, 1)))
    refused(igraph.Graph.TupleList(rows, weights=True), "weight=False")
    refused(igraph.Graph.TupleList(rows), "no attribute 'hours'", "hours")
    refused(igraph.Graph(2, vertex_attrs={"name": ["x", "x"]}), "'x' more than once")


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@given(st.lists(st.tuples(*[st.integers(0, 5)] * 2, st.integers(1, 9)), min_size=1, max_size=12))
def test_any_networkx_view_is_the_graph_that_it_shows(kind, rows):
    graph = kind()
    graph.add_weighted_edges_from(rows)
    edges = list(graph.edges)
    views = [graph.edge_subgraph(edges[::2]), nx.restricted_view(graph, [], edges[::2])]
    views += [graph.subgraph([0, 2, 3, rows[0][0]]), views[0].to_directed(as_view=True)]
    for view in [*views, *([graph.reverse(copy=False)] if graph.is_directed() else [])]:
        labels = sorted(view)
        matrix = nx.to_numpy_array(view.copy(), labels) * (1 - np.eye(len(labels)))
        assert_reads(view, labels, matrix, "weight")


def test_views_that_are_not_graphs():
    graph = nx.path_graph("abc")
    for view in (graph.edges, graph.edges(data=True), graph.nodes, graph.adj, graph.degree):
        refused(view, "graph itself")
        refused({"home": view}, "graph itself")


@pytest.mark.parametrize("name", ["Weight", "WEIGHT", " weight"])
def test_any_spelling_of_weight_is_asked_about(name):
    frame = EDGES.rename(columns={"hours": name})
    for graph in (frame, nx.from_pandas_edgelist(frame, edge_attr=True)):
        advice = re.search(r"pass weight=('.*?')", refused(graph, "weight=False"))[1]
        for weight in (eval(advice), "weight", True):
            assert_reads(graph, range(6), WEIGHTED, weight)


@pytest.mark.parametrize("edges", [EDGES, NAMED])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("hours", [40, 3])
def test_repeated_rows_never_lose_a_contact(edges, mirrored, hours):
    again = edges[1:2].assign(hours=hours)
    if mirrored:
        again = again.rename(columns={"source": "target", "target": "source"})
    edges = pd.concat([edges, again], ignore_index=True)
    sort, add = re.findall("`(edges.*?)`", refused(edges, "several rows", "hours"))
    exec(sort, {"edges": edges, "np": np})
    total = WEIGHTED + hours * (WEIGHTED == 40)
    np.testing.assert_array_equal(read(eval(add), "hours")[1], total)
    np.testing.assert_array_equal(read(eval(add.replace("sum", "first")), "hours")[1], WEIGHTED)


def test_durations_need_a_unit():
    refused(EDGES.assign(hours=pd.to_timedelta(EDGES.hours, "h")), "number of seconds", "hours")


@pytest.mark.parametrize(
    "graph",
    [
        range(10**9 + 1),
        range(10**30),
        range(5, 10**9),
        {"a": range(10**9), "b": [("x", "y")]},
        sparse.coo_array((2 * 10**9, 2 * 10**9)),
        np.broadcast_to(1, (10**5, 10**5)),
    ],
)
def test_a_graph_past_a_limit_is_refused_before_it_takes_memory(graph):
    tracemalloc.start()
    try:
        refused(graph, "limit")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_range_within_the_limit_takes_none():
    assert ContactNetwork(range(10**9), None).labels == range(10**9)


@pytest.mark.parametrize("kind", ["coo", "csc", "dok", "lil", "dia", "bsr"])
def test_every_sparse_format_is_a_matrix(kind):
    matrix = sparse.coo_array(DIRECTED).asformat(kind)
    assert_reads(matrix, range(6), DIRECTED)
    assert_reads({"home": matrix}, range(6), DIRECTED)


def test_what_lies_under_a_mask_is_no_contact():
    matrix = np.ma.masked_equal(np.where(LINKED, WEIGHTED, 999), 999)
    refused(matrix, r"filled\(0\)")
    assert_reads(matrix.filled(0), range(6), WEIGHTED)
    assert_reads(np.ma.masked_equal(WEIGHTED, 999), range(6), WEIGHTED)
    pairs = np.genfromtxt(["1,2", "2,", "3,1"], int, delimiter=",", usemask=True)
    refused(pairs, "masked")


@pytest.mark.parametrize("index", [["giver"], ["giver", "taker"]])
def test_ends_in_the_index_are_not_passed_over(index):
    frame = EDGES.set_axis(["giver", "taker", "visits"], axis=1).assign(room=range(70, 77))
    refused(frame.set_index(index), "'giver' and 'taker' are more alike")
    renamed = frame.rename(columns={"giver": "source", "taker": "target"})
    assert_reads(renamed.set_index(["source", "target"][: len(index)]), range(6), LINKED)
    assert_reads(frame.rename_axis("edge"), range(6), LINKED)


@pytest.mark.parametrize("kind", [int, float, bool, "Int64"])
def test_a_column_of_flags_is_not_a_list_of_people(kind):
    flags = pd.Series([0, 0, 1, 0, 1, 1]).astype(kind)
    for option in {"immune": flags}, {"initial": flags}, {"groups": {"staff": flags}}:
        with pytest.raises(TypeError, match=r"ids\[flags == 1\]"):
            od.NetworkSIR(EDGES, [1], **option)
    ids = pd.Series(NAMES)
    assert od.NetworkSIR(NAMED, [1], immune=ids[flags == 1]).immune.tolist() == [2, 4, 5]
    assert od.NetworkSIR(3, [1], immune=[1, 0]).immune.tolist() == [0, 1]


def test_an_end_in_the_index_is_noticed_beside_counts_that_look_like_ids():
    frame = csv("giver,taker,visits\n1,2,1\n1,3,2\n2,3,1\n3,4,2\n4,1,2\n2,4,1", index_col=0)
    refused(frame, "'giver' is in the index")
