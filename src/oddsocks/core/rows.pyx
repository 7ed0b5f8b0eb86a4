"""A growing list of rows."""
cimport cython
from cython cimport view
from libc.stdlib cimport free, realloc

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

    def take(self):
        """The rows as an array, which takes over their memory. The list is then empty."""
        cdef Py_ssize_t count = self.count
        if not count:
            return np.empty((0, self.width))
        cdef double* fitted = <double*>realloc(self.data, count * self.width * sizeof(double))
        if fitted == NULL:
            raise MemoryError
        self.data, self.capacity = fitted, count
        cdef view.array owner = <double[:count, :self.width]>fitted
        owner.callback_free_data = free
        self.data, self.count, self.capacity = NULL, 0, 0
        return np.asarray(owner)
