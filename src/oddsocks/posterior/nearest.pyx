"""The compiled parts of conditioning.py: a summary of a series, and a search among outbreaks."""
cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.model cimport Simulator, Summary, Watch
from oddsocks.core.random cimport Rng, Stream, bits
from oddsocks.core.scorer cimport Scorer
from oddsocks.core.summary cimport SeriesSummary


@cython.final
cdef class Outlook(Summary):
    """The running `totals`, and then `projection` x the square roots of the windows' totals.

    A row of `windows` is the place of the running total before it, or -1, and that at its end.
    """
    cdef SeriesSummary totals
    cdef const Py_ssize_t[:, ::1] windows
    cdef const double[:, ::1] projection  # (windows, directions)

    def __init__(self, SeriesSummary totals not None, const Py_ssize_t[:, ::1] windows,
                 const double[:, ::1] projection):
        self.totals = totals
        self.windows = windows
        self.projection = projection
        self.size = totals.size + projection.shape[1]

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        cdef double* projected = summary + self.totals.size
        cdef double before, root
        cdef Py_ssize_t i, j
        self.totals.apply(output, summary)
        for j in range(self.projection.shape[1]):
            projected[j] = 0
        for i in range(self.windows.shape[0]):
            before = summary[self.windows[i, 0]] if self.windows[i, 0] >= 0 else 0
            root = sqrt(summary[self.windows[i, 1]] - before)
            for j in range(self.projection.shape[1]):
                projected[j] += root * self.projection[i, j]
        return 0


@cython.final
cdef class Nearest(Simulator):
    """Its outputs are the index under `key` of the nearest of many simulations, and its distance.

    It tries until the squared distance is within `slack` x the tries so far, or `most_tries` times.
    That rule sees only distances, so it favours no simulation over another that is as near.
    """
    cdef Scorer scorer
    cdef uint64_t key
    cdef double slack
    cdef Py_ssize_t most_tries

    def __init__(self, Scorer scorer not None, uint64_t key, double slack, Py_ssize_t most_tries):
        self.scorer = scorer
        self.key = key
        self.slack = slack
        self.most_tries = most_tries
        self.size = 2

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        cdef double distance, least = INFINITY
        cdef int64_t index, best = 0
        cdef Py_ssize_t tries
        for tries in range(1, self.most_tries + 1):
            index = <int64_t>(bits(rng) >> 11)  # a double holds 53 bits
            self.scorer.score(Stream(self.key, index), theta, least, watch, &distance)
            if distance < least:
                best, least = index, distance
            if least * least <= self.slack * tries:
                break
        output[0], output[1] = best, least
        return 0
