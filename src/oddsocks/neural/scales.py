"""Finds a scale for each quantity that a network reads or writes. See features.pxd."""

from __future__ import annotations

import numpy as np

MOST_VALUES = 50_000  # that are used to choose a transform
CLEAR_GAIN = 0.25  # in log density a value. With less than that, a scale stays linear.


def fit_scale(values: np.ndarray) -> np.ndarray:
    """Of a linear scale and several logarithmic ones, that on which `values` are most normal."""
    values = values[~np.isnan(values)]
    if not np.ptp(values):
        return np.array([values[0], 1, 0, 1, 0, 0, 1])
    some = np.sort(values)[np.linspace(0, len(values) - 1, MOST_VALUES).astype(int)]

    def fit(choice: tuple[float, float]) -> float:
        z = (some - choice[0]) / choice[1]
        return -np.log(np.arcsinh(z).std() * choice[1] + 1e-300) - np.log(np.hypot(z, 1)).mean()

    linear = values.mean(), 30 * values.std()
    units = np.quantile(abs(some[some != 0]), [0.01, 0.1, 0.5, 0.9], method="lower")
    curved = max(((0.0, unit) for unit in units), key=fit)
    centre, unit = curved if fit(curved) > fit(linear) + CLEAR_GAIN else linear
    z = (values - centre) / unit
    angles = np.arcsinh(z)
    ends = angles.min(), angles.max()
    return np.array([centre, unit, angles.mean(), angles.std(), *ends, np.sqrt(np.mean(z * z))])


def parameter_scales(thetas: np.ndarray) -> np.ndarray:
    return np.array([fit_scale(column) for column in thetas.T])


def channel_scales(series: np.ndarray) -> np.ndarray:
    """For each channel of (rows, steps, channels), the scales of its values and running totals."""
    scales = []
    for channel in np.moveaxis(series, 2, 0):
        scale = fit_scale(channel)
        scales.append([scale, fit_scale(np.cumsum(channel - scale[0], axis=1))])
    return np.array(scales)
