# One candidate's trial: simulate, summarise, and measure the distance to the observation.
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.model cimport Likelihood, Simulator, Summary, Watch


cpdef enum Norm:
    EUCLIDEAN, MANHATTAN, CHEBYSHEV, WASSERSTEIN, CUSTOM

# The loops record a candidate as a row: these fields, then theta, then z and the summaries if
# they are asked for. REACH is the smallest tolerance that accepts the candidate.
cpdef enum Field:
    TICKET, DISTANCE, REACH, LOG_WEIGHT, THETA


cdef class Trial(Watch):
    cdef Simulator simulator
    cdef Likelihood likelihood
    cdef Summary summary  # None if the outputs are the series below
    cdef object custom, scratch
    cdef Norm norm
    cdef bint streaming, cumulative, root, stopped, plain
    cdef readonly Py_ssize_t size  # summaries; 0 when the trial scores by likelihood
    cdef Py_ssize_t outputs, done
    cdef double total, ceiling, sample_weight
    cdef const Py_ssize_t[::1] gaps  # among the outputs
    cdef const Py_ssize_t[::1] previous  # the entry one time step before each, or -1
    cdef const double[::1] observed, weights  # a weight of 0 marks a gap
    cdef const double[::1] ordered  # the observed sample, for the Wasserstein distance
    cdef double[::1] output, series, summaries

    # Sets `distance`: NaN if the simulation failed, and perhaps inf if it exceeds `limit`.
    # Otherwise `summaries` holds the simulation's summaries until the next call.
    cdef int run(self, uint64_t key, int64_t ticket, const double* theta, Py_ssize_t width,
                 double limit, double* distance) except -1 nogil
    # The same, for outputs that exist already.
    cdef int measure(self, const double* output, double limit, double* distance) except -1 nogil
    # The first of these rows of outputs that `measure` might not put beyond `limit`.
    cdef Py_ssize_t skip(self, const double* outputs, Py_ssize_t start, Py_ssize_t stop,
                         double limit) noexcept nogil
    cdef void begin(self, double limit) noexcept nogil
    cdef void advance(self, const double* series, Py_ssize_t end,
                      bint excess_only=*) noexcept nogil
    cdef int finish(self, const double* output, double* distance) except -1 nogil
