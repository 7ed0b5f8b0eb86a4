"""A quantile function in pieces of any length."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, fmax, isnan, log

import numpy as np

cdef double LEAST_RISE = 5e-324  # so that a level piece has a finite density


@cython.final
cdef class Polyline:
    def __init__(self, z, values, anchors, double before, double after):
        self.z = z
        self.values = values
        self.anchors = anchors
        self.before = before
        self.after = after

    def __reduce__(self):
        arrays = np.asarray(self.z), np.asarray(self.values), np.asarray(self.anchors)
        return Polyline, (*arrays, self.before, self.after)

    cdef double value(self, double z) noexcept nogil:
        cdef Py_ssize_t last = self.z.shape[0] - 1
        if not self.z[0] <= z < self.z[last]:
            return self.before if z < self.z[0] else self.after
        cdef Py_ssize_t i = last_at_most(&self.z[0], 0, last, z)
        cdef double t = (z - self.z[i]) / (self.z[i + 1] - self.z[i])
        cdef double left = self.values[i], right = self.values[i + 1], anchor = self.anchors[i]
        if isnan(anchor):
            return left + t * (right - left)
        return anchor + (left - anchor) * exp(t * log((right - anchor) / (left - anchor)))

    cdef double log_density(self, double value) noexcept nogil:
        cdef Py_ssize_t last = self.z.shape[0] - 1
        if not self.values[0] <= value <= self.values[last]:
            return -INFINITY
        cdef Py_ssize_t i = last_at_most(&self.values[0], 0, last - 1, value)
        cdef double left = self.values[i], right = self.values[i + 1], anchor = self.anchors[i]
        cdef double width = self.z[i + 1] - self.z[i], t, slope, growth
        if isnan(anchor) or left == right:
            slope = fmax(right - left, LEAST_RISE)
            t = (value - left) / slope
        else:
            growth = log((right - anchor) / (left - anchor))
            slope = fmax(fabs(growth * (value - anchor)), LEAST_RISE)
            t = log((value - anchor) / (left - anchor)) / growth
        cdef double z = self.z[i] + t * width
        return -0.5 * z * z + log(width) - log(slope)
