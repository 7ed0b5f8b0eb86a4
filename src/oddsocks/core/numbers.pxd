# Small loops over doubles.
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline bint all_finite(const double* values, Py_ssize_t count) noexcept nogil:
    # An exponent of all ones carries into the sign bit. As integers, the loop can be vectorised.
    cdef uint64_t word, carries = 0
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&word, values + i, sizeof(word))
        carries |= (word & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return not carries >> 63


cdef inline void copy(double* target, const double* source, Py_ssize_t count) noexcept nogil:
    # Rows are mostly a few numbers long, too short to pay for a call to memcpy.
    cdef Py_ssize_t i
    for i in range(count):
        target[i] = source[i]
