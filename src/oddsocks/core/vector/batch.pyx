"""Room for the columns of a batch."""
cimport cython
from libc.stdlib cimport calloc, free

import numpy as np

cdef enum:
    CACHE_LINE = 64  # bytes
    DOUBLES_A_LINE = 8


@cython.final
cdef class Batch:
    def __cinit__(self, Py_ssize_t width, Py_ssize_t points):
        self.width = width
        # An odd number of lines, so that a point's entries do not compete for one set of the cache.
        self.stride = (((points + DOUBLES_A_LINE - 1) // DOUBLES_A_LINE) | 1) * DOUBLES_A_LINE
        self.memory = calloc(width * self.stride + 2 * DOUBLES_A_LINE, sizeof(double))
        if self.memory == NULL:
            raise MemoryError
        self.data = <double*>((<size_t>self.memory | (CACHE_LINE - 1)) + 1)

    def __dealloc__(self):
        free(self.memory)


cdef object rows_of(const double* data, Py_ssize_t stride, Py_ssize_t width, Py_ssize_t count):
    rows = np.empty((count, width))
    cdef double[:, ::1] view = rows
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(width):
            view[i, j] = data[j * stride + i]
    return rows
