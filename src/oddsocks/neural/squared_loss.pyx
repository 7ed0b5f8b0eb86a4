"""Least squares, whose best answer is the mean of the targets."""
cimport cython

from oddsocks.neural.density.loss cimport CHUNK, Loss

from oddsocks.neural.dense import aligned


@cython.final
cdef class SquaredLoss(Loss):
    """Minus the log density of normal errors of one `precision`, up to a constant."""
    cdef float precision
    cdef float[::1] errors

    def __init__(self, Py_ssize_t size, float precision):
        self.outputs = self.targets = size
        self.precision = precision
        self.errors = aligned(size * CHUNK)

    cdef void evaluate(self, const float* outputs, const float* targets,
                       double* losses) noexcept nogil:
        cdef float* errors = &self.errors[0]
        cdef Py_ssize_t i, j
        for i in range(self.targets * CHUNK):
            errors[i] = outputs[i] - targets[i]
        for i in range(CHUNK):
            losses[i] = 0
        for j in range(self.targets):
            for i in range(CHUNK):
                losses[i] += 0.5 * self.precision * errors[j * CHUNK + i] * errors[j * CHUNK + i]

    cdef void differentiate(self, float* outputs) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.outputs * CHUNK):
            outputs[i] = self.precision * self.errors[i]
