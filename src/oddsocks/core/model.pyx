"""The base classes of the model contract."""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy

from oddsocks.core.random cimport stream

import numpy as np

NEVER = np.zeros(1, np.uint8)  # a flag that nothing cancels

cdef enum:
    WORK_A_CHECK = 200_000  # about 10 ms between looks for Ctrl-C


class Cancelled(Exception):
    """The run no longer needs this block of work."""


cdef int out_of_memory() except -1 nogil:
    with gil:
        raise MemoryError


cdef class Watch:
    def __init__(self, const unsigned char[::1] cancelled):
        self.cancelled = cancelled

    cdef bint lost(self, const double* output, Py_ssize_t done) noexcept nogil:
        return False

    cdef bint overshot(self, const double* output, Py_ssize_t end) noexcept nogil:
        return False

    cdef int spend(self, Py_ssize_t work) except -1 nogil:
        self.unchecked += work
        if self.unchecked < WORK_A_CHECK and not self.cancelled[0]:
            return 0
        self.unchecked = 0
        return check_interrupts(self.cancelled[0])


cdef int check_interrupts(bint cancelled) except -1 with gil:
    if cancelled:
        raise Cancelled
    return PyErr_CheckSignals()


cdef class Simulator:
    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t stride, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        with gil:
            raise NotImplementedError

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        with gil:
            raise NotImplementedError

    def run(self, const double[:, ::1] thetas, uint64_t key, const int64_t[::1] indices,
            Watch watch):
        """The whole output for each row of parameters, from the stream of its index.

        A batched model takes the indices to be consecutive.
        """
        cdef Py_ssize_t i, count = indices.shape[0]
        cdef double[:, ::1] outputs = np.empty((count, self.size))
        cdef Rng rng
        cdef const double* batch
        cdef const double[:, ::1] columns = np.transpose(thetas).copy() if self.batched else None
        with nogil:
            if self.batched:
                batch = self.simulate_batch(key, indices[0], &columns[0, 0], count, count, watch)
                memcpy(&outputs[0, 0], batch, count * self.size * sizeof(double))
            else:
                for i in range(count):
                    rng = stream(key, indices[i])
                    self.simulate(&rng, &thetas[i, 0], &outputs[i, 0], watch)
                    watch.spend(1)
        return np.asarray(outputs)


cdef class Likelihood:
    cdef int evaluate_batch(self, const double* thetas, Py_ssize_t stride, Py_ssize_t count,
                            double* values) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil:
        with gil:
            raise NotImplementedError

    def run(self, const double[:, ::1] thetas, uint64_t key=0):
        """The log-likelihood of each row of parameters. Only an estimate depends on `key`."""
        cdef Py_ssize_t i
        cdef Watch watch = Watch(NEVER)
        cdef double[::1] values = np.empty(thetas.shape[0])
        with nogil:
            for i in range(thetas.shape[0]):
                self.evaluate(Stream(key, i), &thetas[i, 0], -INFINITY, watch, &values[i])
                watch.spend(1)
        return np.asarray(values)


cdef class Summary:
    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        with gil:
            raise NotImplementedError

    def run(self, const double[:, ::1] outputs):
        """The summaries of each row of outputs."""
        cdef Py_ssize_t i
        cdef double[:, ::1] summaries = np.empty((outputs.shape[0], self.size))
        with nogil:
            for i in range(outputs.shape[0]):
                self.apply(&outputs[i, 0], &summaries[i, 0])
        return np.asarray(summaries)
