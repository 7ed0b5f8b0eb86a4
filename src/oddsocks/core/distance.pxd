# Distances from a simulation's summaries to the observed ones. One thread owns each, since it may
# hold scratch space. An inverse scale of 0 marks a gap, whose summary is never read.
from libc.math cimport fabs, sqrt


cpdef enum Norm:
    EUCLIDEAN, MANHATTAN, CHEBYSHEV


cdef class Distance:
    cdef readonly Py_ssize_t size  # summaries

    # Sets `distance`: NaN if a summary is not finite, and perhaps inf if it exceeds `bound`.
    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil
    # The same, for each of `count` rows.
    cdef int measure_rows(self, const double* rows, Py_ssize_t count, double bound,
                          double* distances) except -1 nogil


cdef class ScaledNorm(Distance):
    cdef Norm norm
    cdef const double[::1] observed, inverse_scale


# A norm is a running total of terms, which can only rise, and then a root.
cdef inline double add_term(Norm norm, double total, double term) noexcept nogil:
    if norm == EUCLIDEAN:
        return total + term * term
    if norm == MANHATTAN:
        return total + fabs(term)
    return fabs(term) if fabs(term) > total or term != term else total


cdef inline double norm_of(Norm norm, double total) noexcept nogil:
    return sqrt(total) if norm == EUCLIDEAN else total


cdef inline double total_at(Norm norm, double bound) noexcept nogil:
    # The margin leaves a distance that rounding puts on the bound to the caller's own test.
    return (bound * bound if norm == EUCLIDEAN else bound) * (1 + 1e-9)


cdef inline double scaled(double summary, double origin, double inverse_scale) noexcept nogil:
    return (summary - origin) * inverse_scale if inverse_scale != 0 else 0
