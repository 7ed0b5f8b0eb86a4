"""Built-in summaries, and the gaps that any other summary must see."""
cimport cython
from libc.math cimport NAN, copysign, fabs, sqrt

from oddsocks.core.numbers cimport all_finite, copy

import numpy as np


@cython.final
cdef class SeriesSummary(Summary):
    """Running totals along `previous`, and then square roots if `root`."""

    def __init__(self, const unsigned char[::1] present, const Py_ssize_t[::1] previous, bint root):
        self.present = present
        self.previous = previous
        self.root = root
        self.size = present.shape[0]

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        self.extend(output, summary, 0, self.size)
        return 0

    cdef void extend(self, const double* output, double* summary, Py_ssize_t start,
                     Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t i
        cdef double value
        for i in range(start, end):
            value = output[i] if self.present[i] else 0
            if self.previous[i] >= 0:
                value += summary[self.previous[i]]
            summary[i] = copysign(sqrt(fabs(value)), value) if self.root else value


@cython.final
cdef class WithGaps(Summary):
    """Shows `summary` NaN at the observation's gaps, and never shows it a failed simulation."""
    cdef Summary summary
    cdef const Py_ssize_t[::1] gaps
    cdef double[::1] masked

    def __init__(self, Summary summary, const Py_ssize_t[::1] gaps, Py_ssize_t outputs):
        self.summary = summary
        self.gaps = gaps
        self.masked = np.empty(outputs)
        self.size = summary.size

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* masked = &self.masked[0]
        copy(masked, output, self.masked.shape[0])
        self.fill_gaps(0)
        if all_finite(masked, self.masked.shape[0]):
            self.fill_gaps(NAN)
            return self.summary.apply(masked, summary)
        for i in range(self.size):
            summary[i] = NAN
        return 0

    cdef void fill_gaps(self, double value) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.gaps.shape[0]):
            self.masked[self.gaps[i]] = value
