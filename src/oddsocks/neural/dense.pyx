"""Dense layers and the GRU cell."""
cimport cython
from libc.math cimport fabsf

import numpy as np

cdef enum:
    BLOCK = 32  # outputs whose sums stay in registers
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
        self.padded = (self.outputs + BLOCK - 1) // BLOCK * BLOCK
        blocks = np.pad(weight, ((0, self.padded - self.outputs), (0, 0)))
        weights = aligned(blocks.size)
        start = aligned(self.padded)
        weights[:] = blocks.reshape(-1, <int>BLOCK, self.inputs).transpose(0, 2, 1).ravel()
        start[:self.outputs] = 0 if bias is None else bias
        self.weights = weights
        self.bias = start

    def __reduce__(self):
        return Dense, self.source

    cdef void apply(self, const float* x, float* y) noexcept nogil:
        affine(&self.weights[0], x, self.inputs, &self.bias[0], y, self.padded)

    cdef void add(self, const float* x, float* y) noexcept nogil:
        affine(&self.weights[0], x, self.inputs, y, y, self.padded)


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
        gates(scratch, scratch + self.feed.padded, state, self.size)


cdef void affine(const float* weights, const float* x, Py_ssize_t inputs, const float* start,
                 float* y, Py_ssize_t outputs) noexcept nogil:
    # y = start + W x. `weights` holds W a block of outputs at a time, and input by input in each.
    # Two sets of sums, for the even inputs and the odd ones, hide the latency of an addition.
    cdef float[BLOCK] even, odd
    cdef Py_ssize_t i, j
    for _ in range(outputs // BLOCK):
        for j in range(<Py_ssize_t>BLOCK):
            even[j] = start[j] + x[0] * weights[j]
            odd[j] = x[1] * weights[BLOCK + j]
        for i in range(2, inputs - 1, 2):
            add_scaled(even, x[i], weights + i * BLOCK)
            add_scaled(odd, x[i + 1], weights + (i + 1) * BLOCK)
        if inputs & 1:
            add_scaled(even, x[inputs - 1], weights + (inputs - 1) * BLOCK)
        for j in range(<Py_ssize_t>BLOCK):
            y[j] = even[j] + odd[j]
        weights += inputs * BLOCK
        start += BLOCK
        y += BLOCK


cdef inline void add_scaled(float* sums, float factor, const float* weights) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(<Py_ssize_t>BLOCK):
        sums[j] += factor * weights[j]


cdef void gates(float* fed, const float* held, float* state, Py_ssize_t size) noexcept nogil:
    # A GRU's update (Cho et al. 2014), from the input's and the state's terms of its reset gate,
    # update gate and candidate, in PyTorch's order. It overwrites `fed`.
    cdef Py_ssize_t i
    cdef float candidate
    for i in range(2 * size):
        fed[i] = sigmoid(fed[i] + held[i])
    for i in range(size):
        candidate = tanh(fed[2 * size + i] + fed[i] * held[2 * size + i])
        state[i] = candidate + fed[size + i] * (state[i] - candidate)


cdef inline float tanh(float x) noexcept nogil:
    # Lambert's continued fraction to 11 terms, within 1e-6, of x clamped to 7.5 in size.
    cdef float c = <float>0.5 * (fabsf(x + <float>7.5) - fabsf(x - <float>7.5))
    cdef float y = c * c
    cdef float y2 = y * y
    cdef float above = line(13749310575., 1964187225, y) + line(64324260, 675675, y) * y2
    cdef float below = line(13749310575., 6547290750., y) + line(413513100, 7567560, y) * y2
    return c * (above + line(2145, 1, y) * (y2 * y2)) / (below + line(45045, 66, y) * (y2 * y2))


cdef inline float sigmoid(float x) noexcept nogil:
    return line(0.5, 0.5, tanh(<float>0.5 * x))


cdef inline float line(float intercept, float slope, float x) noexcept nogil:
    return intercept + slope * x
