# Many streams of random.pxd side by side, one a lane. One thread owns them.
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.vector.batch cimport Batch


cdef class Streams:
    cdef Batch state, pairs
    cdef Py_ssize_t lanes
    cdef uint64_t counter

    # Lane i becomes the stream of simulation `first + i`. There are at most LANES.
    cdef void start(self, uint64_t key, int64_t first, Py_ssize_t lanes) noexcept nogil
    # Fills a column from the lanes in turn. With one value a lane, each is that stream's next.
    cdef void uniforms(self, double* column, Py_ssize_t count) noexcept nogil
    # At most LANES values, which come in pairs that share the uniforms of two lanes.
    cdef void normals(self, double* column, Py_ssize_t count) noexcept nogil


# The log of the first uniform of each of `count` streams, from that of simulation `first` on.
cdef void first_log_uniforms(uint64_t key, int64_t first, double* column,
                             Py_ssize_t count) noexcept nogil
