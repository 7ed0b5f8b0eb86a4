# How a distance d scores at tolerance h. A likelihood is one more kernel, on d = -log L.
from libc.math cimport INFINITY, exp, log, sqrt


cpdef enum Kernel:
    UNIFORM, GAUSSIAN, EPANECHNIKOV, TRIANGULAR, LIKELIHOOD


cdef inline double log_kernel(Kernel kernel, double d, double h) noexcept nogil:
    # For a distance that the kernel accepts.
    if kernel == LIKELIHOOD:
        return -d
    if kernel == UNIFORM or d == 0:
        return 0
    d /= h
    if kernel == GAUSSIAN:
        return -0.5 * d * d
    return log(1 - (d * d if kernel == EPANECHNIKOV else d)) if d < 1 else -INFINITY


cdef inline double stretch(Kernel kernel, double log_level) noexcept nogil:
    # The largest d / h at which an ABC kernel reaches exp(log_level), a level of at most 1.
    if kernel == UNIFORM:
        return 1
    if kernel == GAUSSIAN:
        return sqrt(-2 * log_level)
    return sqrt(1 - exp(log_level)) if kernel == EPANECHNIKOV else 1 - exp(log_level)
