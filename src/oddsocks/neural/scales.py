"""Finds an `AsinhScale` for each quantity that a network reads or writes. See features.pxd."""

from __future__ import annotations

import numpy as np

MOST_VALUES = 50_000  # that are used to choose a transform
CLEAR_GAIN = 0.25  # in log density a value. With less than that, a scale stays linear.
LINEAR_UNIT = 30  # standard deviations: asinh is then straight over all the data
CURVED_UNITS = 0.01, 0.1, 0.5, 0.9  # quantiles of the values' sizes, where asinh may bend
TINY = 1e-300


def fit_scale(values: np.ndarray) -> np.ndarray:
    """Of a linear scale and several logarithmic ones, that on which `values` are most normal."""
    values = values[~np.isnan(values)]
    if not np.ptp(values):
        return np.array([values[0], 1, 0, 1, 0, 0, 1])
    ranks = np.linspace(0, len(values) - 1, min(len(values), MOST_VALUES)).astype(int)
    some = np.sort(values)[ranks]

    def log_density(centre: float, unit: float) -> float:
        """The mean over the values, up to a constant, if their angles are normal."""
        z = (some - centre) / unit
        return -np.log(np.arcsinh(z).std() * unit + TINY) - np.log(np.hypot(z, 1)).mean()

    centre, unit = values.mean(), LINEAR_UNIT * values.std()
    bends = np.quantile(abs(some[some != 0]), CURVED_UNITS, method="lower")
    bend = max(bends, key=lambda unit: log_density(0.0, unit))
    if log_density(0.0, bend) > log_density(centre, unit) + CLEAR_GAIN:
        centre, unit = 0.0, bend
    z = (values - centre) / unit
    angles = np.arcsinh(z)
    spread = np.sqrt(np.mean(z * z))
    return np.array([centre, unit, angles.mean(), angles.std(), angles.min(), angles.max(), spread])


def parameter_scales(thetas: np.ndarray) -> np.ndarray:
    return np.array([fit_scale(column) for column in thetas.T])


def channel_scales(series: np.ndarray) -> np.ndarray:
    """For each channel of (rows, steps, channels), the scales of its values and running totals."""
    scales = []
    for channel in np.moveaxis(series, 2, 0):
        scale = fit_scale(channel)
        centre = scale[0]
        scales.append([scale, fit_scale(np.cumsum(channel - centre, axis=1))])
    return np.array(scales)


def channel_ranges(series: np.ndarray) -> list[list[float]]:
    """The least value of each channel, and then the greatest."""
    return [np.nanmin(series, axis=(0, 1)).tolist(), np.nanmax(series, axis=(0, 1)).tolist()]
