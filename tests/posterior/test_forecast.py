"""A forecast continues the very outbreaks that were accepted, or else it refuses."""

import numpy as np
import pytest
from fixtures import format1

import oddsocks as od

MODEL = od.NetworkSIR(format1.ring(60, 2), [1, 2, 3], initial=2)
OBSERVED = [3, 2, 2]
GAPPED = [3, np.nan, 2]
FITS = {
    "identity": (OBSERVED, {}, 2),
    "exact": (OBSERVED, {"summary": "cumulative"}, 0),
    "sqrt": (OBSERVED, {"summary": "sqrt"}, 0.5),
    "wasserstein": (GAPPED, {"distance": "wasserstein"}, 1),
    "function": (OBSERVED, {"summary": np.sum}, 1),
    "function, exact": (OBSERVED, {"summary": np.sum}, 0),
    "own distance": (OBSERVED, {"distance": lambda a, b: abs(a - b).sum()}, 2),
    "gap": (GAPPED, {"summary": "cumulative"}, 2),
    "gap, exact": (GAPPED, {}, 0),
    "gap, function": (GAPPED, {"summary": np.nansum}, 1),
}


def assert_refuses_other_outbreaks(post, later):
    """Another stream stands for any change in how an outbreak is drawn."""
    post.matches = post.matches._replace(indices=post.matches.indices + 1)
    with pytest.raises(ValueError, match="do not come out the same"):
        post.forecast(later)


@pytest.mark.filterwarnings("ignore:(the chains disagree|a chain stuck)")
@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
@pytest.mark.parametrize("name", FITS)
def test_a_forecast_replays_what_was_saved_and_nothing_else(name, method, tmp_path):
    observed, options, epsilon = FITS[name]
    sampler = od.Sampler(MODEL, observed, format1.RATES, seed=1, **options)
    post = getattr(sampler, method)(30, epsilon=epsilon)
    post.save(tmp_path / "post")
    loaded = od.load(tmp_path / "post", model=MODEL)
    forecast, metric = loaded.forecast([4, 5]), sampler.metric
    np.testing.assert_array_equal(forecast, post.forecast([4, 5]))
    distances = metric.distances(metric.summarise(forecast.past.astype(float)), metric.scaling())
    np.testing.assert_allclose(distances, post.distances)
    assert_refuses_other_outbreaks(loaded, [4, 5])


@pytest.mark.parametrize("name", ["identity", "function"])
def test_one_wrong_replay_is_enough(name):
    observed, options, epsilon = FITS[name]
    post = od.Sampler(MODEL, observed, format1.RATES, seed=1, **options).rejection(
        30, epsilon=epsilon
    )
    post.sample.values["beta"][17] = 30
    with pytest.raises(ValueError, match="do not come out the same"):
        post.forecast([4])


@pytest.mark.parametrize("name", format1.OUTBREAKS)
def test_the_replays_of_an_old_file_are_checked_too(name):
    model, later = format1.outbreak(name)
    post = od.load(format1.FOLDER / f"outbreak-{name}.npz", model=model)
    assert_refuses_other_outbreaks(post, later)
