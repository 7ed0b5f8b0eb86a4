"""The learned distance, against its formula and the properties that it must have."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsocks.adaptation.distance import learn_distance, moment_targets
from oddsocks.data.forms import Form, Observation
from oddsocks.distances.metric import Metric


def learned(summaries, parameters, observed, norm="euclidean"):
    metric = Metric(Observation(Form(observed.shape), observed), "identity", norm)
    return metric, learn_distance(metric, summaries, moment_targets(parameters))


def simulations(seed, rows, width):
    rng = np.random.default_rng(seed)
    parameters = rng.normal(size=(rows, 2))
    summaries = rng.normal(parameters @ rng.normal(size=(2, width)), np.exp(parameters[:, :1] / 3))
    return summaries, parameters, rng.normal(size=width)


@pytest.mark.parametrize(
    ("norm", "order"), [("euclidean", 2), ("manhattan", 1), ("chebyshev", np.inf)]
)
@pytest.mark.parametrize("width", [2, 7, 230])
@pytest.mark.parametrize("sorts", [False, True])
def test_the_compiled_distance_equals_its_formula(sorts, width, norm, order):
    summaries, parameters, observed = simulations(0, 800, width)
    metric, scaling = learned(summaries, parameters, observed, norm)
    p = scaling.projection
    p = replace(p, sorts=sorts)
    scaling, rows = replace(scaling, projection=p), np.vstack([observed, 3 * summaries])
    u = np.arcsinh(((np.sort(rows) if sorts else rows) - p.centre) * scaling.inverse_scale)
    members = p.groups[:, None] == np.arange(p.groups.max() + 1)
    lagged = [(u[:, lag:] * u[:, :-lag]).sum(axis=1) for lag in (1, 2, 3) if lag < width]
    features = np.column_stack([u @ members, u**2 @ members, *lagged])
    coordinates = np.hstack([(features - features[0]) @ p.directions.T, p.floor * (u - u[0])])
    expected = np.linalg.norm(coordinates[1:], order, axis=1)
    np.testing.assert_allclose(metric.distances(3 * summaries, scaling), expected, rtol=1e-7)


@given(st.integers(0, 10**6), st.integers(3, 300), st.integers(2, 12))
def test_units_do_not_matter_and_only_a_match_is_at_zero(seed, rows, width):
    summaries, parameters, observed = simulations(seed, rows, width)
    # Columns that look alike might be sorted, which is the one step that does see their units.
    summaries, observed = summaries + 100 * np.arange(width), observed + 100 * np.arange(width)
    units = 10.0 ** np.random.default_rng(seed).integers(-8, 8, width)
    metric, scaling = learned(summaries, parameters, observed)
    other, rescaled = learned(units * (summaries + 5), 1e3 * parameters, units * (observed + 5))
    distances = metric.distances(summaries, scaling)
    np.testing.assert_allclose(other.distances(units * (summaries + 5), rescaled), distances, 1e-3)
    assert (distances > 0).all()
    assert metric.distances(observed[None], scaling) == 0


def test_a_unit_of_distance_is_about_a_posterior_sd_and_noise_counts_little():
    rng = np.random.default_rng(0)
    parameters = rng.normal(size=(20_000, 1))
    summaries = np.c_[rng.normal(parameters, 1), rng.normal(size=20_000)]
    metric, scaling = learned(summaries, parameters, np.zeros(2))
    signal, noise = metric.distances(0.1 * np.eye(2), scaling)
    # The posterior's mean moves by half of the summary's change, and its sd is sqrt(1/2).
    assert signal == pytest.approx(0.05 / np.sqrt(0.5), rel=0.4)
    # The noise gets the floor that every summary has, and nothing from the regression.
    assert noise == pytest.approx(
        0.1 * scaling.projection.floor * scaling.inverse_scale[1], rel=0.1
    )
    assert noise < signal / 3


def test_constant_summaries_and_gaps_are_harmless():
    summaries, parameters, observed = simulations(0, 500, 4)
    summaries[:, 1] = observed[1] = 7
    observed[2] = np.nan
    metric, scaling = learned(summaries, parameters, observed)
    changed = summaries.copy()
    changed[:, 2] = np.nan
    distances = metric.distances(summaries, scaling)
    assert np.isfinite(distances).all()
    np.testing.assert_array_equal(metric.distances(changed, scaling), distances)
