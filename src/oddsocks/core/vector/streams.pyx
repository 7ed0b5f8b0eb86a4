"""Columns of random numbers."""
cimport cython
from libc.math cimport sqrt

from oddsocks.core.numbers cimport copy
from oddsocks.core.random cimport Rng, stream, uniform
from oddsocks.core.vector.batch cimport LANES
from oddsocks.core.vector.maths cimport Direction, log, turned

import numpy as np


@cython.final
cdef class Streams:
    def __cinit__(self):
        self.state = Batch(3, LANES)
        self.pairs = Batch(1, LANES)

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
        cdef uint64_t* a = <uint64_t*>self.state.column(0)
        cdef uint64_t* b = <uint64_t*>self.state.column(1)
        cdef uint64_t* c = <uint64_t*>self.state.column(2)
        cdef uint64_t counter
        cdef Py_ssize_t i, lanes
        cdef Rng rng
        while count > 0:
            lanes = min(count, self.lanes)
            counter = self.counter
            for i in range(lanes):
                rng = Rng(a[i], b[i], c[i], counter)
                column[i] = uniform(&rng)
                a[i], b[i], c[i] = rng.a, rng.b, rng.c
            self.counter += 1
            column += lanes
            count -= lanes

    cdef void normals(self, double* column, Py_ssize_t count) noexcept nogil:
        # Box and Muller (1958), which needs no table and no branch. Short loops overlap better.
        cdef Py_ssize_t i, pairs = (count + 1) // 2
        cdef double* first = self.pairs.data
        cdef double* second = first + pairs
        cdef Direction direction
        self.uniforms(first, 2 * pairs)
        for i in range(pairs):
            first[i] = log(first[i])
        for i in range(pairs):
            direction = turned(second[i] - 0.5)
            second[i] = sqrt(-2 * first[i]) * direction.sin
            first[i] = sqrt(-2 * first[i]) * direction.cos
        copy(column, first, count)


cdef void first_log_uniforms(uint64_t key, int64_t first, double* column,
                             Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef Rng rng
    for i in range(count):
        rng = stream(key, first + i)
        column[i] = log(uniform(&rng))


def sample(str kind, uint64_t key, int64_t first, Py_ssize_t lanes, Py_ssize_t count):
    """`count` rows of "uniform" or "normal" values, each as long as there are lanes."""
    cdef Streams streams = Streams()
    cdef double[:, ::1] values = np.empty((count, min(lanes, <Py_ssize_t>LANES)))
    cdef Py_ssize_t i
    streams.start(key, first, values.shape[1])
    for i in range(count):
        if kind == "uniform":
            streams.uniforms(&values[i, 0], values.shape[1])
        else:
            streams.normals(&values[i, 0], values.shape[1])
    return np.asarray(values)
