# The people with an infection pending, in slices of time. Times are at least 0.
#
# Infection times are shortest paths over random delays, so they need not be found in order: within
# a slice, a person whose time improves is simply taken again (Meyer and Sanders' delta-stepping).
# One thread owns a Frontier at a time, and reuses it from one simulation to the next.
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    SLICES = 64  # one bit each in a word; later times wait in one more queue


ctypedef struct Queue:
    int32_t* nodes
    Py_ssize_t count, capacity


cdef class Frontier:
    # For each person: 0 if never reached, else `encode` of the earliest time, less 1 once taken.
    cdef uint64_t* marks
    cdef int32_t* reached
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t reached_count, current, cursor
    cdef Queue[SLICES + 1] queues
    cdef uint64_t occupied
    cdef double origin, per_time
    cdef const int32_t[::1] immune
    cdef tuple owned

    cdef void clear(self) noexcept nogil
    # Lays the slices out afresh, `per_time` to a unit of time. No one may be pending.
    cdef void rewind(self, double origin, double per_time) noexcept nogil
    # Offers infection times. Those before `end` that improve on a person's own are kept, and their
    # positions are written to `kept`. Returns how many.
    cdef Py_ssize_t offer(self, const int32_t* nodes, const double* times, Py_ssize_t count,
                          double end, int32_t* kept) except -1 nogil
    # Moves to the next slice with anyone in it. `speedup` rescales the slices, should they run out.
    cdef int advance(self, double speedup) except -1 nogil
    # Takes up to `most` people from the current slice. Returns 0 once it is empty.
    cdef Py_ssize_t take(self, int32_t* nodes, Py_ssize_t most) noexcept nogil
    # Whether everyone infected by `time` has been taken, now that the current slice is empty.
    cdef bint passed(self, double time) noexcept nogil


cdef inline uint64_t encode(double time) noexcept nogil:
    # Positive doubles order as their bits do. Earlier is larger, so that zeroed memory is "never".
    cdef uint64_t word
    memcpy(&word, &time, 8)
    return (0x7FF0000000000000ULL - word) << 1 | 1


cdef inline double decode(uint64_t mark) noexcept nogil:
    cdef double time
    mark = 0x7FF0000000000000ULL - (mark >> 1)
    memcpy(&time, &mark, 8)
    return time
