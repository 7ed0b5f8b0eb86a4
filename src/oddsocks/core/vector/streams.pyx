"""Columns of random numbers."""
cimport cython

from oddsocks.core.random cimport bits, normal_from, stream, uniform
from oddsocks.core.vector.batch cimport LANES
from oddsocks.core.vector.maths cimport bits_of, from_bits, log

import numpy as np


@cython.final
cdef class Streams:
    def __cinit__(self):
        self.state = Batch(3, LANES)

    cdef void start(self, uint64_t key, int64_t first, Py_ssize_t lanes) noexcept nogil:
        cdef uint64_t* a = <uint64_t*>self.state.column(0)
        cdef uint64_t* b = <uint64_t*>self.state.column(1)
        cdef uint64_t* c = <uint64_t*>self.state.column(2)
        cdef Py_ssize_t i
        cdef Rng rng
        for i in range(lanes):
            rng = stream(key, first + i)
            a[i], b[i], c[i] = rng.a, rng.b, rng.c
        self.lanes = lanes
        self.counter = stream(key, first).counter

    cdef void uniforms(self, double* column, Py_ssize_t count) noexcept nogil:
        advance(self, column, count, False)

    cdef void normals(self, double* column, Py_ssize_t count, Rng* spare) noexcept nogil:
        cdef Py_ssize_t i
        advance(self, column, count, True)
        for i in range(count):
            column[i] = normal_from(bits_of(column[i]), spare)


cdef inline void advance(Streams streams, double* column, Py_ssize_t count,
                         bint raw) noexcept nogil:
    # Fills the column with uniforms or, if `raw`, with the words' own bits.
    cdef uint64_t* a = <uint64_t*>streams.state.column(0)
    cdef uint64_t* b = <uint64_t*>streams.state.column(1)
    cdef uint64_t* c = <uint64_t*>streams.state.column(2)
    cdef uint64_t counter
    cdef Py_ssize_t i, lanes
    cdef Rng rng
    while count > 0:
        lanes = min(count, streams.lanes)
        counter = streams.counter
        for i in range(lanes):
            rng = Rng(a[i], b[i], c[i], counter)
            column[i] = from_bits(bits(&rng)) if raw else uniform(&rng)
            a[i], b[i], c[i] = rng.a, rng.b, rng.c
        streams.counter += 1
        column += lanes
        count -= lanes


cdef void first_log_uniforms(uint64_t key, int64_t first, double* column,
                             Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef Rng rng
    for i in range(count):
        rng = stream(key, first + i)
        column[i] = log(uniform(&rng))


def sample(str kind, uint64_t key, int64_t first, Py_ssize_t lanes, Py_ssize_t count):
    """`count` "uniform" or "normal" values from each of some streams, one stream a column."""
    cdef Streams streams = Streams()
    cdef double[:, ::1] values = np.empty((count, min(lanes, <Py_ssize_t>LANES)))
    cdef Rng spare = stream(key, first - 1)
    streams.start(key, first, values.shape[1])
    if kind == "uniform":
        streams.uniforms(&values[0, 0], values.size)
    else:
        streams.normals(&values[0, 0], values.size, &spare)
    return np.asarray(values)
