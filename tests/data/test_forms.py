"""One schema: labelled data give the same flat vector, whichever kind of model reads them."""

import json
import pickle
from collections import namedtuple

import numpy as np
import pytest

import oddsocks as od
from oddsocks.data.forms import form_of
from oddsocks.data.header import read_form, write_form

pd = pytest.importorskip("pandas")
DAYS = pd.date_range("2024-03-04", periods=3)
FRAME = pd.DataFrame([[1, 4], [2, 5], [3, 6]], DAYS, ["near", "far"])
FLAT = [1, 4, 2, 5, 3, 6]
GROUPS = {"near": range(10), "far": range(10, 50)}


def saved(form):
    return read_form(json.loads(json.dumps(write_form(form))))


def outbreak(times=DAYS, **options):
    return od.NetworkSIR(50, times, **options)


def from_table(observed):
    """A table holds each column as a series of its own."""
    outputs = {name: FRAME[[name]].T for name in FRAME}
    return od.Table([0.5], outputs).observe(observed).flat.reshape(2, 3).T.ravel()


ROUTES = {
    "a function's output": form_of(FRAME, "observed").flatten,
    "NetworkSIR": lambda data: outbreak(groups=GROUPS).observe(data).flat,
    "Table": from_table,
    "a network trained on a function": saved(form_of(FRAME, "output")).read,
    "a network trained on NetworkSIR": saved(outbreak(groups=GROUPS).form).read,
}
SPELLINGS = {
    "timestamps": DAYS,
    "text": DAYS.strftime("%Y-%m-%d"),
    "dates": pd.Index(DAYS.date),
    "periods": DAYS.to_period("D"),
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
}
CONTAINERS = {
    "frame": lambda frame: frame,
    "dict of series": lambda frame: dict(frame.items()),
    "dict of dicts": lambda frame: frame.to_dict(),
    "named tuple": lambda frame: namedtuple("Counts", frame.columns)(**frame),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_route_matches_shuffled_labels(route, spelling):
    shuffled = FRAME.set_axis(SPELLINGS[spelling]).iloc[[2, 0, 1], ::-1]
    for name, container in CONTAINERS.items():
        if (name, spelling) != ("dict of dicts", "periods"):  # periods are read only as an index
            assert ROUTES[route](container(shuffled)).tolist() == FLAT


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.iloc[[0, 1, 2, 2]], "2024-03-06 more than once"),
        (FRAME[["near"]], "lacks 'far'"),
        (FRAME.shift(1, "D"), "2024-03-0[47]"),
        ({"near": FRAME.near, "fra": FRAME.far}, "did you mean 'far'"),
    ],
)
def test_every_route_refuses_labels_that_do_not_fit(route, data, message):
    with pytest.raises(ValueError, match=message):
        ROUTES[route](data)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_observed_dates_run_forward_where_the_model_has_none(spelling):
    backward = pd.Series([1, 2, 3], SPELLINGS[spelling])[::-1]
    for model in od.Model(lambda rng: 0), outbreak([1, 2, 3]), od.Table([0.5], [[0, 0, 0]]):
        assert model.observe(backward).flat.tolist() == [1, 2, 3]
        with pytest.raises(ValueError, match="more than once"):
            model.observe(backward.iloc[[0, 1, 1]])


def test_only_a_simulation_may_have_spare_labels():
    form = form_of(FRAME.iloc[:2], "observed")
    assert form.flatten(FRAME.assign(more=0)).tolist() == FLAT[:4]
    with pytest.raises(ValueError, match="2024-03-06"):
        form.read(FRAME)


def test_columns_named_like_a_default_index_are_matched_by_name():
    model = outbreak(groups={1: GROUPS["near"], 0: GROUPS["far"]})
    assert model.observe(pd.DataFrame({0: FRAME.far, 1: FRAME.near})).flat.tolist() == FLAT


def test_a_single_row_is_matched_like_a_series():
    row, series = pd.DataFrame({"a": [1], "b": [2]}), pd.Series({"b": 2, "a": 1})
    assert form_of(row, "observed").flatten(series).tolist() == [1, 2]
    assert form_of(series, "observed").flatten(row).tolist() == [2, 1]


def test_a_repeated_default_index_only_counts_a_tables_rows():
    outputs = pd.concat([pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"x": [3, 4]})])
    assert od.Table(pd.DataFrame({"mu": range(4)}), outputs).flat.ravel().tolist() == [1, 2, 3, 4]


def test_reading_data_does_not_change_a_model():
    table = od.Table([0.5], [[0, 0]])
    before = pickle.dumps(table)
    assert table.observe({"a": 1, "b": 2}).flat.tolist() == [1, 2]
    assert pickle.dumps(table) == before


@pytest.mark.parametrize(
    ("form", "place", "name"),
    [
        (form_of(1.5, ""), 0, "output"),
        (form_of(np.zeros(5), ""), 3, "output[3]"),
        (form_of(np.zeros((5, 2)), ""), 7, "output[3, 1]"),
        (form_of({"a": [1, 2], "b": 3}, ""), 1, "a[1]"),
        (form_of({"a": [1, 2], "b": 3}, ""), 2, "b"),
        (form_of(pd.Series({"a": 1, "b": 2}), ""), 1, "b"),
        (form_of({"cases": FRAME.near}, ""), 1, "cases[2024-03-05]"),
        (form_of(FRAME.near, ""), 1, "near[2024-03-05]"),
        (form_of(FRAME, ""), 3, "far[2024-03-05]"),
        (od.Socks(11).form, 1, "pairs"),
        (outbreak().form, 1, "incidence[2024-03-05]"),
        (outbreak([7, 14], observe=["onsets", "removals"]).form, 3, "removals[14]"),
    ],
)
def test_each_output_has_a_name(form, place, name):
    assert form.name_of(place) == saved(form).name_of(place) == name
