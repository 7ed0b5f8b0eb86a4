# Turns cases into the counts that are observed: one row a time, and one column for each kind of
# event and each group, with the groups innermost.
from libc.stdint cimport int32_t, int64_t, uint64_t

from oddsocks.core.model cimport Watch


cpdef enum Event:
    INCIDENCE, ONSETS, PREVALENCE, REMOVALS


# Times are measured from t0.
ctypedef struct Case:
    double infected, infectious, removed
    int32_t node
    bint reported


cdef class Recorder:
    cdef const double[::1] times
    cdef double start  # of the first interval: earlier events are not counted
    cdef const int32_t[::1] events, groups
    cdef const int64_t[::1] group_starts  # person i is in groups[group_starts[i]:group_starts[i+1]]
    cdef double[::1] levels  # the running prevalence in each column
    cdef double* output
    cdef double t0, dispersion, per_time
    cdef uint64_t key
    cdef bint grouped, only_events
    cdef Py_ssize_t group_count, columns, rows, closed

    # A dispersion of inf adds no noise.
    cdef void begin(self, double* output, double t0, double dispersion, uint64_t key) noexcept nogil
    # Index cases, infected at time 0, count only toward prevalence and removals.
    cdef void add(self, const Case* cases, Py_ssize_t count) noexcept nogil
    # Makes row number `closed` final. Every case infected by its time must have been added.
    cdef void close_row(self) noexcept nogil
    # Whether the counts so far rule the simulation out.
    cdef bint lost(self, Watch watch) noexcept nogil
