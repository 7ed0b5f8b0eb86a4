# How a distance d scores at tolerance h. A likelihood is one more kernel, on d = -log L.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.vector.maths cimport exp, log


cpdef enum Kernel:
    UNIFORM, GAUSSIAN, EPANECHNIKOV, TRIANGULAR, LIKELIHOOD


# For each of `count` simulations from `first` on, its acceptance uniform as the largest distance
# that it accepts at a tolerance of 1.
cdef void draw_radii(Kernel kernel, uint64_t key, int64_t first, double* radii,
                     Py_ssize_t count) noexcept nogil


cdef inline double inclusive(double bound) noexcept nogil:
    # A distance that equals a bound is within it, however either was rounded.
    return bound * (1 + 1e-12)


cdef inline double log_kernel(Kernel kernel, double d, double h) noexcept nogil:
    if kernel == LIKELIHOOD:
        return -d
    if kernel == UNIFORM or d == 0:
        return 0 if d <= inclusive(h) else -INFINITY
    d /= h
    if kernel == GAUSSIAN:
        return -0.5 * d * d
    return log(1 - (d * d if kernel == EPANECHNIKOV else d)) if d < 1 else -INFINITY


cdef inline double radius(Kernel kernel, double log_level) noexcept nogil:
    # The largest d / h at which an ABC kernel reaches exp(log_level), a level of at most 1.
    if kernel == UNIFORM:
        return 1
    if kernel == GAUSSIAN:
        return sqrt(-2 * log_level)
    return sqrt(1 - exp(log_level)) if kernel == EPANECHNIKOV else 1 - exp(log_level)


cdef inline double support(Kernel kernel, double h) noexcept nogil:
    # No greater distance is accepted, whatever the acceptance uniform.
    return INFINITY if kernel == LIKELIHOOD or kernel == GAUSSIAN and h > 0 else inclusive(h)
