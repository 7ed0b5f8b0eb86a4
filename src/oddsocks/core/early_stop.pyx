"""Stops a simulation once it can no longer be accepted."""
cimport cython

from oddsocks.core.distance cimport add_term, scaled, total_at

import numpy as np


@cython.final
cdef class EarlyStop(Watch):
    def __init__(self, SeriesSummary summary, ScaledNorm distance not None):
        self.summary = summary
        self.distance = distance
        self.summaries = np.empty(distance.size + 8)  # keeps other threads off its cache line

    cdef void begin(self, double bound, Watch outer) noexcept nogil:
        self.outer = <void*>outer
        self.done = 0
        self.total = 0
        self.ceiling = total_at(self.distance.norm, bound)
        self.stopped = False

    cdef bint lost(self, const double* output, Py_ssize_t done) noexcept nogil:
        self.total = self.total_to(output, done, False)
        self.done = done
        self.stopped = self.total > self.ceiling
        return self.stopped

    cdef bint overshot(self, const double* output, Py_ssize_t end) noexcept nogil:
        self.stopped = self.total_to(output, end, True) > self.ceiling
        return self.stopped

    cdef int spend(self, Py_ssize_t work) except -1 nogil:
        return (<Watch>self.outer).spend(work)

    cdef double total_to(self, const double* output, Py_ssize_t end,
                         bint excess_only) noexcept nogil:
        # Outputs that may still rise count only where they exceed the observed ones already.
        cdef Py_ssize_t i
        cdef double term, total = self.total
        cdef const double* summaries = output
        if self.summary is not None:
            self.summary.extend(output, &self.summaries[0], self.done, end)
            summaries = &self.summaries[0]
        for i in range(self.done, end):
            term = scaled(summaries[i], self.distance.observed[i], self.distance.inverse_scale[i])
            total = add_term(self.distance.norm, total, max(term, 0.0) if excess_only else term)
        return total
