# A network's layers, as the simulator reads them. They never change, so threads share them.
from libc.stdint cimport int32_t, int64_t, uint8_t


# The fields of `network.Edges`, with NULL for None.
ctypedef struct Layer:
    Py_ssize_t size
    const int64_t* starts
    const int32_t* targets  # neighbours by `starts`, or else those who mix, or else all
    const double* weights
    const double* runs
    const uint8_t* mixes
    double strength, degree


cdef class Layers:
    cdef Layer* each
    cdef Py_ssize_t count
    cdef list kept  # the arrays that `each` points into
    cdef const uint8_t[:, ::1] touched  # for each layer, whether each change multiplies its rate

    # If people are in few of the layers, person i is in attended[firsts[i]:firsts[i + 1]].
    cdef readonly bint sparse
    cdef const int64_t[::1] firsts
    cdef const int32_t[::1] attended
