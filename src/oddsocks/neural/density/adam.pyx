"""Adam (Kingma and Ba 2015), with a clipped gradient and a running average of the weights."""
cimport cython
from libc.math cimport INFINITY, fabsf, sqrt, sqrtf

import numpy as np

cdef double MOMENTUM = 0.9, SQUARES_MEMORY = 0.99
cdef double LARGEST_GROWTH = 2  # of a gradient's norm, over the usual one
cdef double NORM_MEMORY = 0.9
cdef double AVERAGED_STEPS = 50
cdef double AVERAGED_SHARE = 0.25  # of the steps so far, if that is fewer

cdef enum:
    PARTS = 32  # of a sum, so that it is vectorised. A network's size is a multiple of this


@cython.final
cdef class Adam:
    """Moves `weights` in place."""
    cdef readonly object averaged
    cdef float[::1] weights, means, squares, average
    cdef Py_ssize_t steps
    cdef double usual_norm

    def __init__(self, weights):
        if len(weights) % PARTS:
            raise ValueError("these are not a perceptron's weights")
        self.weights = weights
        self.average = self.averaged = weights.copy()
        self.means = np.zeros_like(weights)
        self.squares = np.zeros_like(weights)

    def step(self, const float[::1] gradient, double share, const float[::1] penalty, double rate):
        """Follows `share` x `gradient`, once clipped, plus `penalty`, which is a gradient too."""
        if not gradient.shape[0] == penalty.shape[0] == self.weights.shape[0]:
            raise ValueError("the gradient is not that of these weights")
        cdef double norm = norm_of(&gradient[0], gradient.shape[0]), allowed = norm
        if not 0 < norm < INFINITY:
            return
        if self.steps:
            allowed = min(norm, LARGEST_GROWTH * self.usual_norm)
        self.usual_norm += (allowed - self.usual_norm) * (1 - NORM_MEMORY if self.steps else 1)
        self.steps += 1
        rate *= sqrt(1 - SQUARES_MEMORY ** self.steps) / (1 - MOMENTUM ** self.steps)
        with nogil:
            self.update(&gradient[0], <float>(share * allowed / norm), &penalty[0], <float>rate)

    cdef void update(self, const float* gradient, float share, const float* penalty,
                     float rate) noexcept nogil:
        cdef float* weights = &self.weights[0]
        cdef float* means = &self.means[0]
        cdef float* squares = &self.squares[0]
        cdef float* average = &self.average[0]
        cdef float newest = <float>(1 / min(AVERAGED_STEPS, 1 + AVERAGED_SHARE * self.steps))
        cdef float newest_mean = <float>(1 - MOMENTUM), newest_square = <float>(1 - SQUARES_MEMORY)
        cdef float slope
        cdef Py_ssize_t i, size = self.weights.shape[0]
        for i in range(size):
            slope = share * gradient[i] + penalty[i]
            means[i] = flushed(means[i] + newest_mean * (slope - means[i]))
            squares[i] += newest_square * (slope * slope - squares[i])
        for i in range(size):
            weights[i] = flushed(weights[i] - rate * means[i] / (sqrtf(squares[i]) + <float>1e-9))
            average[i] = flushed(average[i] + newest * (weights[i] - average[i]))


cdef inline float flushed(float x) noexcept nogil:
    # The penalty takes an idle weight toward the numbers near 0 that slow a processor down.
    return x if fabsf(x) > <float>1e-12 else <float>0


cdef double norm_of(const float* x, Py_ssize_t size) noexcept nogil:
    cdef double[PARTS] parts
    cdef double total = 0
    cdef Py_ssize_t i, j
    for j in range(PARTS):
        parts[j] = 0
    for i in range(size // PARTS):
        for j in range(PARTS):
            parts[j] += <double>x[i * PARTS + j] * x[i * PARTS + j]
    for j in range(PARTS):
        total += parts[j]
    return sqrt(total)
