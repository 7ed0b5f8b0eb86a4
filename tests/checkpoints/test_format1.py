"""What release 0.1.0 saved. See fixtures/format1.py."""

import numpy as np
import pytest
from fixtures import format1

import oddsocks as od


@pytest.mark.parametrize("name", format1.OUTBREAKS)
def test_a_saved_outbreak_gives_the_forecast_that_it_gave(name):
    model, later = format1.outbreak(name)
    forecast = od.load(format1.FOLDER / f"outbreak-{name}.npz", model=model).forecast(later)
    with np.load(format1.FOLDER / "forecasts.npz") as saved:
        np.testing.assert_array_equal(np.concatenate([forecast.past, forecast], 1), saved[name])


@pytest.mark.parametrize("name", format1.CALLS)
def test_a_finished_checkpoint_gives_its_draws_again(name, tmp_path):
    (tmp_path / "fit").write_bytes((format1.FOLDER / f"{name}.finished.npz").read_bytes())
    post = format1.fit(name, tmp_path / "fit")
    saved = od.load(format1.FOLDER / f"{name}.posterior.npz")
    for parameter in saved.names:
        np.testing.assert_array_equal(post[parameter], saved[parameter], strict=True)
