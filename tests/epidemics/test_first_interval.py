"""With dates, the first row counts its own interval. Saved fits keep the rule that they had."""

import numpy as np
import pytest
from harness import assert_mean

import oddsocks as od
from oddsocks.data.header import read_form, write_form

pd = pytest.importorskip("pandas")
dated = pytest.importorskip("fixtures.dated")
offsets = pytest.importorskip("fixtures.offsets")
WEEKS = pd.date_range("2025-02-02", periods=3, freq="7D")
SAVED = [(name, version) for name in dated.TIMES for version in (1, 2)]


def test_removals_in_the_first_week_are_those_of_that_week():
    """Each of 50 index cases is removed at the rate 0.1, from ten days before the week."""
    model = od.NetworkSIR(50, WEEKS, initial=50, observe="removals")
    first = model.simulate(beta=0, gamma=0.1, t0=-10, size=2000, seed=1)[:, 0]
    assert_mean(
        first, 50 * (np.exp(-1) - np.exp(-1.7)), near_miss=50 * (np.exp(-0.9) - np.exp(-1.7))
    )


@pytest.mark.parametrize("times", [WEEKS, pd.interval_range(0, 21, 3)])
def test_it_is_the_same_outbreak_without_its_earlier_rows(times):
    options = {
        "observe": ["incidence", "onsets", "prevalence", "removals"],
        "groups": {"a": range(100), "b": range(100, 400)},
        "initial": 5,
    }
    truth = {"beta": 0.5, "gamma": 0.2, "sigma": 0.5, "t0": -12, "reporting": 0.8}
    padded = od.NetworkSIR(400, [0, 7, 14, 21], **options).simulate(truth, size=50, seed=1)
    assert padded[:, 0].any(axis=0).all()
    counts = od.NetworkSIR(400, times, **options).simulate(truth, size=50, seed=1)
    np.testing.assert_array_equal(counts, padded[:, 1:])


def whole_forecast(post, later, **options):
    forecast = post.forecast(later, **options)
    return np.hstack([forecast.past, forecast])


@pytest.mark.parametrize(("name", "version"), SAVED)
def test_a_saved_posterior_still_replays(name, version, tmp_path):
    stem, (model, later) = dated.FOLDER / f"{name}-v{version}", dated.outbreak(name)
    expected = np.load(f"{stem}.forecast.npy")
    post = od.load(f"{stem}.posterior.npz")
    np.testing.assert_array_equal(whole_forecast(post, later, model=model), expected)
    od.load(f"{stem}.posterior.npz", model=model).save(tmp_path / "again")
    again = od.load(tmp_path / "again", model=model)
    np.testing.assert_array_equal(whole_forecast(again, later), expected)


@pytest.mark.parametrize(("name", "version"), SAVED)
def test_a_saved_checkpoint_still_replays(name, version, tmp_path):
    stem, (model, later) = dated.FOLDER / f"{name}-v{version}", dated.outbreak(name)
    expected = np.load(f"{stem}.forecast.npy")
    (tmp_path / "fit").write_bytes(stem.with_suffix(".checkpoint.npz").read_bytes())
    post = dated.fit(name, tmp_path / "fit")
    np.testing.assert_array_equal(whole_forecast(post, later), expected)
    post.save(tmp_path / "post")
    loaded = od.load(tmp_path / "post", model=model)
    np.testing.assert_array_equal(whole_forecast(loaded, later), expected)


def test_a_new_fit_keeps_the_new_rule(tmp_path):
    model, later = dated.outbreak("weeks")
    post = dated.fit("weeks", tmp_path / "fit")
    expected = whole_forecast(post, later)
    assert not np.array_equal(expected, np.load(dated.FOLDER / "weeks-v2.forecast.npy"))
    post.save(tmp_path / "post")
    for again in od.load(tmp_path / "post", model=model), dated.fit("weeks", tmp_path / "fit"):
        np.testing.assert_array_equal(whole_forecast(again, later), expected)


@pytest.mark.parametrize("name", offsets.CASES)
def test_a_fit_that_read_text_in_utc_still_replays(name, tmp_path):
    stem, (model, later) = offsets.FOLDER / name, offsets.outbreak(name)
    expected = np.load(f"{stem}.forecast.npy")
    (tmp_path / "fit").write_bytes(stem.with_suffix(".checkpoint.npz").read_bytes())
    offsets.fit(name, tmp_path / "fit").save(tmp_path / "post")
    for path in f"{stem}.posterior.npz", tmp_path / "post":
        np.testing.assert_array_equal(whole_forecast(od.load(path, model=model), later), expected)


def test_such_a_fit_takes_later_times_in_any_spelling():
    post = od.load(offsets.FOLDER / "days.posterior.npz", model=offsets.outbreak("days")[0])
    expected, later = np.load(offsets.FOLDER / "days.forecast.npy"), offsets.DAYS[4:]
    for times in later, later.tz_convert("UTC"), later.tz_localize(None):
        np.testing.assert_array_equal(whole_forecast(post, times), expected)


@pytest.mark.parametrize("name", ["weeks", "hours", "days"])
def test_a_network_that_read_text_in_utc_still_takes_that_text(name):
    text = offsets.CASES[name][0]
    in_utc = od.NetworkSIR(300, pd.to_datetime(text, utc=True).tz_localize(None))
    observed = pd.Series(range(6), text)[::-1]
    assert read_form(write_form(in_utc.form)).read(observed).tolist() == list(range(6))
    with pytest.raises(ValueError, match="not in times"):
        in_utc.observe(observed)
