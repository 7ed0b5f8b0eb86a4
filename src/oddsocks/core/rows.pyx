"""A growing list of rows."""
cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from oddsocks.core.model cimport out_of_memory

import numpy as np


@cython.final
cdef class Rows:
    def __init__(self, Py_ssize_t width):
        self.width = width

    def __dealloc__(self):
        free(self.data)

    cdef double* extend(self, Py_ssize_t count) except NULL nogil:
        cdef Py_ssize_t capacity = 2 * self.capacity + count
        cdef double* grown
        if self.count + count > self.capacity:
            grown = <double*>realloc(self.data, capacity * self.width * sizeof(double))
            if grown == NULL:
                out_of_memory()
            self.data = grown
            self.capacity = capacity
        self.count += count
        return self.data + (self.count - count) * self.width

    def array(self):
        rows = np.empty((self.count, self.width))
        cdef double[:, ::1] view = rows
        if self.count:
            with nogil:
                memcpy(&view[0, 0], self.data, self.count * self.width * sizeof(double))
        return rows
