"""Features of many rows at once, for training."""
import numpy as np


def of_values(const double[:, ::1] values, const double[:, ::1] scales):
    """(rows, columns) becomes (rows, columns, PER_VALUE)."""
    cdef Py_ssize_t i, j
    found = np.empty((values.shape[0], values.shape[1], PER_VALUE), np.float32)
    cdef float[:, :, ::1] features = found
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            value_features(<const AsinhScale*>&scales[j, 0], values[i, j], &features[i, j, 0])
    return found


def of_series(const double[:, :, ::1] series, const double[:, :, ::1] scales):
    """(rows, steps, channels) becomes (steps, rows, channels, PER_ENTRY)."""
    cdef Py_ssize_t i, t, c
    cdef Track track
    cdef const AsinhScale* scale
    found = np.empty((series.shape[1], series.shape[0], series.shape[2], PER_ENTRY), np.float32)
    cdef float[:, :, :, ::1] features = found
    for i in range(series.shape[0]):
        for c in range(series.shape[2]):
            scale = <const AsinhScale*>&scales[c, 0, 0]
            restart(scale, &track)
            for t in range(series.shape[1]):
                entry_features(scale, &track, series[i, t, c], &features[t, i, c, 0])
    return found
