"""Users' data to and from the core's buffers, quickly where they need no matching."""
cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES, PyBuffer_Release, PyBuffer_ToContiguous, PyObject_GetBuffer,
)
from libc.string cimport memcpy

from oddsocks.core.columns cimport vector
from oddsocks.core.entry cimport Entry, answers
from oddsocks.core.model cimport Summary

import numpy as np

cdef object ndarray = np.ndarray
cdef object float64 = np.dtype(float)
cdef tuple NUMBERS = (np.integer, np.floating, np.bool_)


cdef int store(result, form, double* output) except -1:
    cdef const double[::1] flat
    if not store_plain(result, form.layout, output):
        flat = form.flatten(result)
        memcpy(output, &flat[0], flat.shape[0] * sizeof(double))
    return 0


cdef bint store_plain(result, tuple layout, double* output) except -1:
    # Data that are exactly as expected need no matching. Anything else is left to the form.
    cdef Py_ssize_t i = 0, size
    size, shape, parts = layout
    cdef Py_buffer buffer
    if isinstance(result, (float, int)) or isinstance(result, NUMBERS):
        output[0] = result
        return size == 1
    if type(result) is ndarray:
        if result.shape != shape or result.dtype.kind not in "fiub":
            return False
        reals = result if result.dtype is float64 else result.astype(float64)
        PyObject_GetBuffer(reals, &buffer, PyBUF_STRIDES)
        try:
            PyBuffer_ToContiguous(output, &buffer, buffer.len, b"C")
        finally:
            PyBuffer_Release(&buffer)
        return True
    if type(result) is dict and parts is not None and len(result) == len(parts):
        for key, part in <tuple>parts:
            if not store_plain(result.get(key), part, output + i):
                return False
            i += <Py_ssize_t>part[0]
        return True
    if type(result) not in (tuple, list) or len(result) != size or len(shape) != 1:
        return False
    for value in result:
        if not (isinstance(value, (float, int)) or isinstance(value, NUMBERS)):
            return False
        output[i] = value
        i += 1
    return True


@cython.final
cdef class FunctionSummary(Summary):
    """A user's summary, which sees each simulation in the form of the observation."""
    cdef object function, given, returned
    cdef Entry entry

    def __init__(self, function, given, returned, Entry entry):
        self.entry = entry
        self.function = function
        self.given = given
        self.returned = returned
        self.size = returned.size

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        return 0 if answers(self.entry, output, summary) else self.call(output, summary)

    cdef int call(self, const double* output, double* summary) except -1 with gil:
        result = self.function(self.given.build(vector(output, self.given.size)))
        return store(result, self.returned, summary)
