# A quantile function through knots at any spacing, for where a table of even cells fails: kinks,
# holes, steep climbs and far tails. It never changes once built, so threads share it.


cdef class Polyline:
    cdef const double[::1] z, values  # neither ever falls, and there are at least two knots
    # For the piece that starts at each knot: NaN if it is straight, or else the point from which
    # its log distance is straight.
    cdef const double[::1] anchors
    cdef double before, after  # the values beyond the knots, which may be NaN

    cdef double value(self, double z) noexcept nogil
    # Under a standard normal z, without the factor of 1 / sqrt(2 pi).
    cdef double log_density(self, double value) noexcept nogil


cdef inline Py_ssize_t last_at_most(const double* knots, Py_ssize_t low, Py_ssize_t high,
                                    double value) noexcept nogil:
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high + 1) >> 1
        if knots[middle] <= value:
            low = middle
        else:
            high = middle - 1
    return low
