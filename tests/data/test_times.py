"""Times in every spelling give the same counts, or an error that says why they cannot."""

import datetime
import json
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsocks as od
from oddsocks.data.forms import form_of
from oddsocks.data.header import read_form, write_form

pd = pytest.importorskip("pandas")
SUNDAYS = pd.date_range("2025-12-14", periods=6, freq="7D")
COUNTS = [2, 11, 30, 17, 0, 4]
SHUFFLE = [3, 0, 5, 1, 4, 2]
FORMATS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",
    "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%a %d %B %Y", " %Y-%m-%d ",
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%d/%m/%Y %H:%M", "%G-W%V", "%GW%V", "%G-W%V-%u",
]  # fmt: skip
DATES = {form: SUNDAYS.strftime(form) for form in FORMATS} | {
    "integers": SUNDAYS.strftime("%Y%m%d").astype(int),
    "periods": SUNDAYS.to_period("W"),
    "periods as text": SUNDAYS.to_period("W").astype(str),
    "periods as objects": SUNDAYS.to_period("W").astype(object),
    "categories": pd.CategoricalIndex(SUNDAYS),
    "zoned": SUNDAYS.tz_localize("America/Lima"),
    "mixed": pd.Index([*SUNDAYS.date[:3], *SUNDAYS[3:].strftime("%d %b %Y")]),
    "intervals": pd.interval_range(end=SUNDAYS[-1], periods=6, freq="7D"),
    "from Monday": pd.interval_range(pd.Timestamp("2025-12-08"), None, 6, "7D", closed="left"),
}
DAYS = np.arange(7, 43, 7)
NUMBERS = {
    "text": pd.Index(DAYS.astype(str)),
    "objects": pd.Index(DAYS, object),
    "nullable": pd.Index(DAYS, "Int64"),
    "timedeltas": pd.to_timedelta(DAYS, "D"),
    "timedeltas as text": pd.to_timedelta(DAYS, "D").astype(str),
    "intervals": pd.interval_range(0, 42, 6),
    "cut": pd.CategoricalIndex(pd.cut(DAYS, range(0, 43, 7), include_lowest=True)),
}


def outbreak(times, **options):
    return od.NetworkSIR(900, times, **options)


def read(times, observed, **options):
    return outbreak(times, **options).observe(observed).flat.tolist()


def saved(form):
    return read_form(json.loads(json.dumps(write_form(form))))


def shuffled(labels):
    return pd.Series(COUNTS, labels).iloc[SHUFFLE]


@pytest.mark.parametrize("spelling", DATES)
def test_dates_in_any_spelling(spelling):
    labels = DATES[spelling]
    series = shuffled(labels)
    for observed in series, series.to_dict():
        assert read(SUNDAYS, observed) == read(range(1, 7), observed) == COUNTS
        assert od.Model(lambda rng: 0).observe(observed).flat.tolist() == COUNTS
    assert read(series.index, series) == COUNTS
    assert form_of(pd.Series(0, SUNDAYS), "observed").flatten(series).tolist() == COUNTS
    assert form_of(COUNTS, "observed").flatten(series).tolist() == COUNTS
    assert saved(form_of(series, "observed")).read(shuffled(SUNDAYS)).tolist() == COUNTS

    model = outbreak(labels, changes={"closure": labels[2]})
    assert model.timeline.times.tolist() == DAYS.tolist()
    assert model.changes["closure"].time == 21
    assert outbreak(SUNDAYS[:2]).extended(labels[2:])[1].times.tolist() == DAYS[2:].tolist()


@pytest.mark.parametrize("spelling", NUMBERS)
def test_numbers_in_any_spelling(spelling):
    series = shuffled(NUMBERS[spelling]).rename_axis("day")
    assert read(DAYS, series.rename_axis(None)) == read(NUMBERS[spelling], series) == COUNTS
    assert form_of(pd.Series(0, DAYS), "observed").flatten(series).tolist() == COUNTS
    assert saved(form_of(series, "observed")).read(shuffled(DAYS)).tolist() == COUNTS
    assert od.Model(lambda rng: 0).observe(series).flat.tolist() == COUNTS


def test_labels_that_run_over_a_new_year_keep_their_order():
    for labels in pd.Index([50, 51, 52, 1, 2, 3], name="week"), SUNDAYS.strftime("%d %b"):
        assert od.Model(lambda rng: 0).observe(pd.Series(COUNTS, labels)).flat.tolist() == COUNTS


def test_numbers_that_may_not_be_times_keep_their_order():
    assert od.Model(lambda rng: 0).observe(pd.Series([5, 6, 7], [9, 2, 4])).flat.tolist() == [
        5,
        6,
        7,
    ]


@pytest.mark.parametrize(
    "names", [["t2", "t1"], ["10-14", "5-9"], ["May", "April"], ["2nd", "1st"]]
)
def test_names_are_not_taken_for_dates(names):
    assert form_of(pd.Series([1, 2], names), "observed").build(np.ones(2)).index.tolist() == names


@given(
    st.dates(datetime.date(1970, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from([1, 2, 7]),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m-%d-%y", "%y/%m/%d", "%d %b %y"]),
    st.permutations(range(6)),
)
def test_text_is_read_rightly_or_called_ambiguous(first, step, form, order):
    dates = pd.date_range(first, periods=6, freq=f"{step}D")
    series = pd.Series(COUNTS, dates.strftime(form)).iloc[list(order)]
    for check in (
        lambda: read(dates, series) == COUNTS,
        lambda: read(range(1, 7), series) == COUNTS,
        lambda: (outbreak(series.index).timeline.coordinates == dates).all(),
    ):
        try:
            assert check()
        except ValueError as error:
            assert "ambiguous" in str(error)


def test_the_models_dates_settle_an_ambiguous_column():
    series = pd.Series([7, 0, 9], ["03/02/2026", "01/02/2026", "02/02/2026"])
    assert read(pd.date_range("2026-02-01", periods=3), series) == [0, 9, 7]
    assert read(["2026-01-02", "2026-02-02", "2026-03-02"], series) == [0, 9, 7]
    with pytest.raises(ValueError, match="could be 2026-02-03 or 2026-03-02"):
        outbreak(series.index)


@pytest.mark.parametrize("start", ["2025-03-08 20:00", "2025-11-01 22:00"])
def test_hours_are_those_that_elapse_when_the_clocks_change(start):
    hours = pd.date_range(start, periods=9, freq="h", tz="America/New_York")
    series = pd.Series(range(9), hours)[::-1]
    for times in hours, hours.astype(str), list(hours.to_pydatetime()):
        model = outbreak(times, changes={"c": hours[7].tz_localize(None)})
        np.testing.assert_allclose(model.timeline.times * 24, range(1, 10))
        assert model.changes["c"].time == pytest.approx(8 / 24)
        for form in model.form, saved(model.form), outbreak(range(1, 10)).form:
            for observed in series, series.tz_convert("Asia/Kolkata"):
                assert form.read(observed).tolist() == list(range(9))


def test_days_stay_whole_when_the_clocks_change():
    days = pd.date_range("2025-10-24", periods=6, tz="Europe/Paris")
    series = shuffled(days)
    for times in days, days.astype(str):
        assert outbreak(times).timeline.times.tolist() == [1, 2, 3, 4, 5, 6]
        for observed in series, series.tz_convert("UTC"), series.tz_localize(None):
            assert read(times, observed) == COUNTS


@pytest.mark.parametrize(
    ("times", "days"),
    [
        (pd.period_range("2024-01", periods=3, freq="M"), [31, 60, 91]),
        (pd.date_range("2024-01-31", periods=3, freq="ME"), [31, 60, 91]),
        (["Jan 2024", "Feb 2024", "March 2024"], [31, 60, 91]),
        (["2024-03-15", "2024-04-15", "2024-05-15"], [29, 60, 90]),
        (["2023Q1", "2023Q2"], [90, 181]),
        (pd.period_range("2024-01-07", periods=1, freq="W"), [7]),
        (pd.period_range("2024-01-07", periods=2, freq="12h"), [0.5, 1]),
    ],
)
def test_time_0_is_the_start_of_the_first_period(times, days):
    assert outbreak(times).timeline.times.tolist() == days


def test_months_are_evenly_spaced():
    months = pd.date_range("2025-10-01", periods=6, freq="MS")
    for labels in months, months.strftime("%Y-%m"), months.strftime("%b %Y"):
        assert read(range(1, 7), shuffled(labels)) == COUNTS


def test_numbers_against_dates_are_taken_in_turn():
    assert read(SUNDAYS, pd.Series(COUNTS, pd.RangeIndex(10, 16, name="week"))[::-1]) == COUNTS
    assert read(SUNDAYS, shuffled(NUMBERS["timedeltas"])) == COUNTS
    assert read(SUNDAYS, pd.Series(COUNTS, [3, 4, 8, 9, 11, 20])) == COUNTS


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "integers", "periods", "zoned"])
def test_wholly_empty_rows_are_ignored(spelling):
    labels = list(DATES[spelling])
    series = pd.Series(
        [*COUNTS[:2], None, *COUNTS[2:], None], [*labels[:2], None, *labels[2:], None]
    )
    assert read(series.index, series) == read(SUNDAYS, series) == read(DAYS, series) == COUNTS
    assert od.Model(lambda rng: 0).observe(series).flat.tolist() == COUNTS
    with pytest.raises(ValueError):
        read(SUNDAYS, series.fillna(1))


def test_counts_as_they_come_out_of_other_programs():
    expected = [3, np.nan, 0]
    for observed in (
        [0.1 * 3 * 10, pd.NA, 0],
        [3, None, 0.3 - 0.1 * 3],
        ["3", "", "0"],
        pd.Series([3, pd.NA, 0]),
        pd.Series(["3", None, " 0"]),
    ):
        np.testing.assert_array_equal(read([1, 2, 3], observed), expected)
    own = od.Model(lambda rng: 0)
    np.testing.assert_array_equal(own.observe([0.1 * 3 * 10, pd.NA, 0]).flat, expected)
    assert own.observe([1e-15, 2e-15]).flat.tolist() == [1e-15, 2e-15]


CASES = pd.DataFrame({"day": [2, 2, 2, 5, 5, 6], "age": ["old", "young", "old"] + ["young"] * 3})
TIMES = range(1, 8)


@pytest.mark.parametrize("tally", [CASES.day.value_counts(), Counter(CASES.day)])
def test_a_tally_without_zeros_is_refused_and_both_cures_work(tally):
    with pytest.raises(ValueError, match=r"no row for 4 .*fill_value=0.*NaN"):
        read(TIMES, tally)
    assert read(TIMES, pd.Series(tally).reindex(TIMES, fill_value=0)) == [0, 3, 0, 0, 2, 1, 0]
    assert outbreak(TIMES).observe(pd.Series(tally).reindex(TIMES)).gaps.tolist() == [0, 2, 3, 6]


def test_a_tally_is_refused_by_every_route():
    groups = {"old": range(400), "young": range(400, 900)}
    by_age = {age: cases.day.value_counts() for age, cases in CASES.groupby("age")}
    for observed in pd.crosstab(CASES.day, CASES.age), by_age:
        with pytest.raises(ValueError, match="value_counts"):
            read(TIMES, observed, groups=groups)
    with pytest.raises(ValueError, match="value_counts"):
        form_of(CASES.day.value_counts(), "observed").flatten(pd.Series(0, TIMES))


@pytest.mark.parametrize("counts", [[3, 0, 1], [5, 9, 6]])
def test_any_other_absent_row_is_a_gap(counts):
    series = pd.Series(counts, pd.Index([2, 5, 6], name="day"))
    assert outbreak(TIMES).observe(series).gaps.tolist() == [0, 2, 3, 6]


def one_changed(label):
    return shuffled([*SUNDAYS[:5].strftime("%d/%m/%Y"), label])


REFUSED = [
    (lambda: read(DAYS, shuffled(SUNDAYS[[0, 1, 2, 3, 4, 4]])), "2026-01-11 more than once"),
    (lambda: read(DAYS, one_changed("11 Jan 2026")), "more than once"),
    (lambda: read(DAYS, one_changed("25/01/2026")), "not evenly spaced"),
    (lambda: read(DAYS, one_changed("Total")), "'Total' is not a date"),
    (lambda: read(DAYS, one_changed("31/02/2026")), "'31/02/2026' is not a date"),
    (lambda: read(DAYS, one_changed("01/18/2026")), "some have the day first"),
    (lambda: form_of(one_changed("18/O1/2026"), "observed"), "'18/O1/2026' is not a date"),
    (lambda: form_of({"01/02/2026": 1, "02/01/2026": 2}, "observed"), "ambiguous"),
    (lambda: form_of(shuffled(SUNDAYS.strftime("%d %b")), "observed"), "no year"),
    (lambda: outbreak([np.datetime64("2026-01"), np.datetime64("2026-02")]), "whole dates"),
    (lambda: outbreak(SUNDAYS, changes={"c": pd.NaT}), "must hold numbers, or whole dates"),
    (lambda: read(DAYS[:5], shuffled(SUNDAYS)), "6 dates for 5 times"),
    (lambda: read(DAYS, shuffled([f"week {i}" for i in range(6)])), "cannot be read as times"),
    (lambda: read(SUNDAYS, pd.Series(COUNTS, [50, 51, 52, 1, 2, 3])), "out of order"),
    (lambda: read(range(1, 7), pd.Series(COUNTS).rename_axis("day")), "0, not in times"),
    (lambda: read(range(1, 43), shuffled(NUMBERS["intervals"])), "7 long"),
    (lambda: read(pd.date_range("2025-12-01", periods=60), shuffled(DATES["periods"])), "7 long"),
    (lambda: read(SUNDAYS[::-1], COUNTS), "times were not sorted"),
    (lambda: read(SUNDAYS[::-1], pd.Series(COUNTS)), "times were not sorted"),
    (lambda: outbreak(SUNDAYS[[0, 1, 1]]), "2025-12-21 more than once"),
    (lambda: outbreak(SUNDAYS, changes={"c": "04/01/2026"}), "ambiguous"),
    (lambda: outbreak(SUNDAYS, changes={"c": range(10**10)}), "one time"),
    (lambda: outbreak(SUNDAYS[:2]).extended(SUNDAYS[:1:-1]), "sorted"),
    (lambda: outbreak(range(10**10)), "1,000,000 times"),
    (lambda: outbreak(range(10**6), groups=dict.fromkeys(range(11), range(10**10))), "columns"),
    (lambda: read(DAYS, range(10**10)), "10,000,000 numbers"),
    (lambda: form_of({"a": [range(10**5)] * 10**5}, "observed"), "10,000,000 numbers"),
    (lambda: form_of(np.broadcast_to(0, 10**10), "observed"), "10,000,000 numbers"),
    (lambda: form_of(0, "observed").flatten(range(10**10)), "10,000,000 numbers"),
    (lambda: od.Table([0.5], [range(10**9)]), "10,000,000 numbers"),
    (lambda: od.Table(range(10**10), range(10**10)), "limit"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_be_read_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "names",
    [
        ["Maryland 2021", "Maryland 2020"],
        ["decile 11-20", "decile 1-10"],
        ["Junction 2 2020", "Junction 1 2020"],
        ["1.2.4", "1.2.3"],
        ["2-10-1", "1-1-2"],
    ],
)
def test_names_that_resemble_dates_are_names(names):
    observed = pd.Series([1, 2], names)
    assert form_of(observed, "observed").flatten(observed[::-1]).tolist() == [1, 2]


def test_iso_dates_need_no_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    times = [datetime.date(2026, 1, 4), datetime.date(2026, 1, 11)]
    assert read(times, {"2026-01-11": 1, "2026-01-04": 0}) == [0, 1]
    assert read(["2026-W01", "2026-W02"], {times[1]: 1, times[0]: 0}) == [0, 1]
    with pytest.raises(ImportError, match="pip install pandas"):
        outbreak(["4 Jan 2026"])


def test_a_year_and_its_week_are_not_a_count_of_time():
    codes = SUNDAYS.strftime("%G%V").astype(int)
    for misread in (
        lambda: outbreak(codes),
        lambda: outbreak(codes.astype(str)),
        lambda: outbreak([201911, 201912, 202001]),
        lambda: outbreak(codes[:3]).extended(codes[3:]),
        lambda: outbreak(SUNDAYS[:3]).extended(codes[3:]),
        lambda: outbreak(SUNDAYS, changes={"closure": codes[3]}),
    ):
        with pytest.raises(ValueError, match=r"a year and its week .* '20\d\d-W0\d'"):
            misread()
    for numbers in codes[:3], [200_010, 200_110], range(201_940, 202_010):
        assert outbreak(numbers).timeline.times.tolist() == list(numbers)


def test_a_forecast_from_dates_may_run_to_the_end_of_the_outbreak():
    _, future = outbreak(SUNDAYS).extended([200_000, np.inf])
    assert np.isnat(future.coordinates).tolist() == [False, True]
