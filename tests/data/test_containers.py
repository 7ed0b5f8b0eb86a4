"""The labels of xarray, polars and Arrow, and of containers within containers."""

from collections import namedtuple

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.data.forms import form_of

pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
DAYS = pd.date_range("2025-05-30", periods=3, name="when")
FRAME = pd.DataFrame({"town": [1, 2, 3], "farm": [40, 50, 60]}, DAYS)
FLAT = [1, 40, 2, 50, 3, 60]
SHUFFLED = FRAME.iloc[[1, 2, 0], ::-1]
GROUPS = {"town": range(400), "farm": range(400, 900)}
TABLES = {
    "DataArray": xr.DataArray(SHUFFLED),
    "Dataset": SHUFFLED.to_xarray(),
    "polars": pl.from_pandas(SHUFFLED.reset_index()),
    "polars, text": pl.from_pandas(SHUFFLED.reset_index().astype({"when": str})),
    "polars, no dates": pl.from_pandas(FRAME.iloc[:, ::-1]),
    "Arrow": pa.Table.from_pandas(SHUFFLED),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_is_matched_by_its_labels(name):
    table = TABLES[name]
    for times in DAYS, [1, 2, 3]:
        assert od.NetworkSIR(900, times, groups=GROUPS).observe(table).flat.tolist() == FLAT
    assert form_of(FRAME, "observed").flatten(table).tolist() == FLAT
    form = form_of(table, "observed")
    assert form.flatten(FRAME).tolist() == form.read(table).tolist()


def test_a_polars_column_of_days_labels_its_rows():
    table = pl.DataFrame({"day": [3, None, 1], "cases": [0, None, 4]})
    np.testing.assert_array_equal(od.NetworkSIR(90, [1, 2, 3]).observe(table).flat, [4, np.nan, 0])
    dates = pl.from_pandas(FRAME.reset_index())["when"]
    assert od.NetworkSIR(90, dates).timeline.times.tolist() == [1, 2, 3]


def test_xarray_dimensions_are_matched_by_name():
    square = xr.DataArray([[1, 2], [3, 4]], dims=["x", "y"])
    form = form_of(square, "observed")
    assert form.flatten(square.T).tolist() == [1, 2, 3, 4]
    assert form.flatten_rows(square.T.expand_dims("run"), 1).tolist() == [[1, 2, 3, 4]]


def test_labels_within_a_container_count():
    model = od.NetworkSIR(900, DAYS)
    assert model.observe({"cases": SHUFFLED.town}).flat.tolist() == [1, 2, 3]
    form = form_of([SHUFFLED.town, FRAME.farm], "observed")
    assert form.flatten((FRAME.town, SHUFFLED.farm)).tolist() == [1, 2, 3, 40, 50, 60]
    assert form.read([SHUFFLED.town, FRAME.farm]).tolist() == [1, 2, 3, 40, 50, 60]
    pair = namedtuple("Pair", "low high")(1, 2)
    assert form_of(pair, "observed").flatten({"high": 4, "low": 3}).tolist() == [3, 4]


def by_columns(a, b):
    return xr.DataArray(np.column_stack([a, b]), {"stat": ["a", "b"]}, ["run", "stat"])


OUTPUTS = {
    "polars": lambda a, b: pl.DataFrame({"a": a, "b": b}),
    "xarray": by_columns,
    "named tuple": namedtuple("Outputs", "a b"),
}


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("observed", [{"b": -0.5, "a": 0.5}, pd.Series({"b": -0.5, "a": 0.5})])
def test_tables_and_batches_are_matched_by_their_columns(name, observed):
    grid = np.linspace(-1, 1, 2001)
    table = od.Table(pl.DataFrame({"mu": grid}), OUTPUTS[name](grid, -grid))
    batch = od.Model(lambda rng, mu: OUTPUTS[name](mu, -mu), batch=True)
    for model, prior in (table, None), (batch, {"mu": stats.uniform(-1, 2)}):
        post = od.Sampler(model, observed, prior, seed=1, workers=1).rejection(20, epsilon=0.05)
        assert np.abs(post["mu"] - 0.5).max() < 0.05


def test_a_tables_rows_are_matched_wherever_they_have_labels():
    mu = pd.Series([1.0, 2.0, 3.0], ["p", "q", "r"], name="mu")
    for outputs in {"x": mu[::-1]}, xr.DataArray(mu[::-1]), mu[::-1].to_frame():
        table = od.Table({"mu": mu, "nu": mu[["q", "r", "p"]]}, outputs)
        assert table.flat.ravel().tolist() == table.values["nu"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="some repeat"):
        od.Table(mu.set_axis(list("ppq")), mu.set_axis(list("qpp")))


def test_a_tables_dates_run_forward_and_its_empty_rows_are_ignored():
    sheet = pd.DataFrame({"mu": [1, None], "31 May 2025": [7, None], "30 May 2025": [6, None]})
    table = od.Table(sheet[["mu"]], sheet.drop(columns="mu"))
    assert table.flat.tolist() == [[6, 7]]
    assert table.observe(pd.Series([9, 8], DAYS[1::-1])).flat.tolist() == [8, 9]


@pytest.mark.parametrize("name", TABLES)
def test_a_network_finds_its_inputs_among_any_tables_outputs(name):
    form = form_of(TABLES[name], "observed")
    flat = form.read(TABLES[name])
    assert form_of(FRAME, "training").read(form.build_labelled(flat.copy())).tolist() == FLAT
    by_column = form_of(dict(FRAME.items()), "training")
    assert by_column.read(form.build_labelled(flat)).tolist() == sorted(FLAT)


def test_each_simulation_is_matched_by_its_own_labels():
    form = form_of(FRAME, "observed")
    for table in FRAME, SHUFFLED, SHUFFLED, FRAME[::-1], FRAME:
        assert form.flatten(table).tolist() == FLAT


def test_dates_in_a_column_of_pandas_get_advice_that_works():
    model, frame = od.NetworkSIR(900, DAYS), FRAME.town.reset_index().astype({"when": str})
    with pytest.raises(TypeError, match="set_index"):
        model.observe(frame)
    assert model.observe(frame.set_index("when")).flat.tolist() == [1, 2, 3]


def test_a_tuple_of_series_fills_a_dict_in_turn():
    form = form_of(dict(FRAME.items()), "observed")
    assert form.flatten((SHUFFLED.town, SHUFFLED.farm)).tolist() == sorted(FLAT)


@pytest.mark.parametrize("counted", [{}, {"row": range(3), "column": range(2)}])
@pytest.mark.parametrize("when", [SHUFFLED.index, SHUFFLED.index.strftime("%d %b %Y")])
def test_xarray_coordinates_that_are_not_indexes_are_labels(counted, when):
    labels = {"when": ("row", when), "place": ("column", list(SHUFFLED))}
    others = {"land": ("column", ["Peru", "Peru"]), "height": ("column", [9.5, 3.5])}
    table = xr.DataArray(SHUFFLED.to_numpy(), labels | others | counted, ["row", "column"])
    for times in DAYS, [1, 2, 3]:
        assert od.NetworkSIR(900, times, groups=GROUPS).observe(table).flat.tolist() == FLAT
    assert form_of(FRAME, "observed").flatten(table).tolist() == FLAT


def test_rival_xarray_coordinates_get_advice_that_works():
    dates = {"end": ("row", DAYS[::-1]), "start": ("row", DAYS[::-1].shift(-1))}
    model, series = od.NetworkSIR(900, DAYS), xr.DataArray([3, 2, 1], dates, "row")
    with pytest.raises(ValueError, match=r"swap_dims\(\{'row': 'end'\}\)"):
        model.observe(series)
    assert model.observe(series.swap_dims({"row": "end"})).flat.tolist() == [1, 2, 3]
    days = xr.DataArray([3, 1, 2], {"day": ("row", [9, 7, 8])}, "row")
    assert od.NetworkSIR(900, [7, 8, 9]).observe(days).flat.tolist() == [1, 2, 3]
