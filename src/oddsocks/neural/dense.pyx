"""Dense layers and the GRU cell."""
cimport cython

import numpy as np


cdef extern from "dense.h" nogil:
    const int OD_BLOCK
    bint od_wide
    bint od_has_avx2()
    void od_affine(const float* weights, const float* x, Py_ssize_t inputs, const float* start,
                   float* y, Py_ssize_t outputs)
    void od_gates(float* fed, const float* held, float* state, Py_ssize_t size)


def use_avx2(bint wanted):
    """Chooses between the two copies of the loops. Returns whether AVX2 is now in use."""
    global od_wide
    od_wide = wanted and od_has_avx2() != 0
    return od_wide


use_avx2(True)

cdef enum:
    CACHE_LINE = 64  # bytes
    FLOATS_A_LINE = 16


def aligned(Py_ssize_t size):
    """Zeros on cache lines of their own, so no load straddles two and no threads share one."""
    room = np.zeros(size + 2 * <int>FLOATS_A_LINE, np.float32)
    start = -room.__array_interface__["data"][0] % <int>CACHE_LINE // room.itemsize
    return room[start:start + size]


@cython.final
cdef class Dense:
    """`weight` is (outputs, inputs), as in PyTorch."""
    def __init__(self, weight, bias=None):
        self.source = weight, bias
        self.outputs, self.inputs = weight.shape
        if self.inputs < 2:
            raise ValueError("a layer needs at least two inputs")
        self.padded = (self.outputs + OD_BLOCK - 1) // OD_BLOCK * OD_BLOCK
        blocks = np.pad(weight, ((0, self.padded - self.outputs), (0, 0)))
        weights = aligned(blocks.size)
        start = aligned(self.padded)
        weights[:] = blocks.reshape(-1, OD_BLOCK, self.inputs).transpose(0, 2, 1).ravel()
        start[:self.outputs] = 0 if bias is None else bias
        self.weights = weights
        self.bias = start

    def __reduce__(self):
        return Dense, self.source

    cdef void apply(self, const float* x, float* y) noexcept nogil:
        od_affine(&self.weights[0], x, self.inputs, &self.bias[0], y, self.padded)

    cdef void add(self, const float* x, float* y) noexcept nogil:
        od_affine(&self.weights[0], x, self.inputs, y, y, self.padded)


@cython.final
cdef class Cell:
    def __init__(self, Dense feed, Dense hold):
        self.feed, self.hold = feed, hold
        self.inputs = feed.inputs
        self.size = hold.inputs
        self.room = 2 * feed.padded

    def __reduce__(self):
        return Cell, (self.feed, self.hold)

    cdef void step(self, const float* x, float* state, float* scratch) noexcept nogil:
        self.feed.apply(x, scratch)
        self.hold.apply(state, scratch + self.feed.padded)
        od_gates(scratch, scratch + self.feed.padded, state, self.size)
