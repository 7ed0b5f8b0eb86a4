import ast
from functools import partial

import numpy as np
import pytest
from scipy import stats

import oddsocks as od
from oddsocks.plots.calibration import Trials, plot_calibration

pyplot = pytest.importorskip("matplotlib.pyplot")
SOCKS = od.Sampler(od.Socks(11), (11, 0), seed=1)


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def test_whole_numbers_get_bars_of_their_probability():
    post = SOCKS.exact()
    bars = post.plot(names=["n_odd"]).axes[0].containers[0]
    np.testing.assert_allclose([bar.get_height() for bar in bars[:10]], post.pmf("n_odd")[:10])
    assert len(post.plot().axes) == 10


def test_traces_and_tolerances():
    chains, particles = SOCKS.mcmc(1000), SOCKS.smc(100)
    lines = chains.plot("trace").axes[0].lines
    np.testing.assert_array_equal(lines[3].get_ydata(), chains.chains["n_socks"][3])
    assert particles.plot("tolerance").axes[0].lines[0].get_xdata()[-1] == particles.simulations
    for post, kind in [(particles, "trace"), (chains, "tolerance"), (chains, "pie")]:
        with pytest.raises(ValueError, match=r"needs|kind"):
            post.plot(kind)


def test_names_stay_text_and_many_parameters_fit():
    prior = {r"$\oops$": stats.norm([0] * 8), "fixed": 1}
    post = od.Sampler(
        lambda rng, **values: {"a": [0, 0, 0], "b": 0}, {"a": [0, 0, 0], "b": 0}, prior
    ).rejection(50)
    assert [panel.get_xlabel() for panel in post.plot().axes] == [
        rf"\$\oops\$[{i}]" for i in range(8)
    ]
    assert [panel.get_ylabel() for panel in post.plot("predictive").axes] == ["a", "b"]


def test_bands_over_a_dated_series():
    days = np.arange("2024-03-01", "2024-03-13", dtype="datetime64[D]")
    model = od.NetworkSIR(200, days[:8], initial=5, observe=["incidence", "removals"])
    observed = model.simulate(beta=0.8, gamma=0.3, seed=1)
    post = od.Sampler(model, observed, {"beta": stats.uniform(), "gamma": 0.3}, seed=1).rejection(
        100, simulations=2000
    )
    forecast = post.forecast(days[8:])
    median, points = forecast.plot().axes[1].lines
    np.testing.assert_array_equal(median.get_xdata(), days[8:])
    np.testing.assert_array_equal(median.get_ydata(), forecast.bands().median[:, 1])
    np.testing.assert_array_equal(points.get_ydata(), observed[:, 1])
    assert len(post.plot("predictive").axes) == 2


def test_calibration():
    def fit(observed):
        return od.Sampler(od.Socks(11), observed, seed=1).rejection(30, simulations=20_000)

    result = od.calibrate(od.Socks(11), None, fit, trials=40, seed=1)
    curve = result.plot().axes[1].lines[0]
    assert curve.get_ydata()[24] == result.coverage("n_socks", curve.get_xdata()[24])


def many_of_each():
    prior = {"x": stats.norm([0] * 70)}
    sampler = od.Sampler(lambda rng, x: [x, x, x], np.zeros((3, 70)), prior, seed=1, workers=1)
    return sampler.rejection(20, epsilon=1e6)


def calibration_of_many():
    results = [Trials(f"x[{i}]", np.arange(10), np.zeros(3)) for i in range(33)]
    return lambda names=None: plot_calibration(results, np.array([0.1, 0.5, 0.9]), 9, names)


@pytest.mark.parametrize(
    ("plotter", "panels"),
    [
        (lambda: many_of_each().plot, 3),
        (lambda: partial(many_of_each().plot, "predictive"), 2),
        (lambda: many_of_each().predict(seed=1).plot, 2),
        (calibration_of_many, 4),
    ],
)
def test_the_advice_for_too_many_panels_works(plotter, panels):
    plot = plotter()
    with pytest.raises(ValueError, match="64 panels") as caught:
        plot()
    names = ast.literal_eval(str(caught.value).partition("names=")[2])
    assert len(plot(names=names).axes) == panels
    with pytest.raises(ValueError, match="names has 'y'"):
        plot(names=["y"])


@pytest.mark.parametrize("spelling", ["zoned", "periods", "text", "xarray"])
def test_a_predictive_plot_and_arviz_keep_the_labels(spelling):
    pd = pytest.importorskip("pandas")
    days = pd.date_range("2025-07-30", periods=4)
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": [5, 6, 7, 8]}, days)[::-1]
    observed = {
        "zoned": lambda: frame.tz_localize("Asia/Seoul"),
        "periods": lambda: frame.to_period("D"),
        "text": lambda: frame.set_axis(frame.index.strftime("%d %b %Y")),
        "xarray": lambda: pytest.importorskip("xarray").DataArray(frame),
    }[spelling]()
    sampler = od.Sampler(
        lambda rng, mu: rng.normal(mu, 1, (4, 2)), observed, {"mu": stats.norm()}, seed=1
    )
    post = sampler.rejection(20, epsilon=1e6)
    [panel] = post.plot("predictive", names="b").axes
    np.testing.assert_array_equal(panel.lines[-1].get_xdata(), days)
    assert panel.lines[-1].get_ydata().tolist() == [5, 6, 7, 8]
    pytest.importorskip("arviz")
    exported = post.to_arviz()["observed_data"]["observed"]
    assert exported.sel(observed_dim_0="2025-07-31", observed_dim_1="b") == 6
