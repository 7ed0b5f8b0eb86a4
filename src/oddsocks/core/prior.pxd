# The samplers work on a latent point z whose coordinates are independent under the prior, each
# either flat on (0, 1) or standard normal. Quantile functions map it to the parameters, theta.
# Bounds, whole numbers, scales and heavy tails all vanish in that map.
#
# These objects never change once built, so threads share them. Arrays hold one point a row.
from oddsocks.core.random cimport Rng


# One distribution of the prior.
cdef class Factor:
    cdef readonly Py_ssize_t dimensions  # latent coordinates taken
    cdef readonly Py_ssize_t width  # values given
    cdef readonly bint flat
    cdef object rebuild  # the call that made it, which is what a pickle holds

    # A value that cannot be represented becomes NaN.
    cdef int transform(self, const double* z, Py_ssize_t z_step, double* theta,
                       Py_ssize_t theta_step, Py_ssize_t count) except -1 nogil
    # Up to a constant.
    cdef double log_density(self, const double* theta) except? -1


cdef class Space:
    cdef readonly Py_ssize_t dimensions, width
    cdef readonly object is_flat
    cdef const unsigned char[::1] flat
    cdef Py_ssize_t factor_count, drawn
    cdef tuple owned, rules
    cdef void** factors

    cdef void draw(self, Rng* source, double* z, Py_ssize_t count) noexcept nogil
    # Up to a constant, and -inf outside the flat coordinates' range.
    cdef double log_latent(self, const double* z) noexcept nogil
    cdef int transform(self, const double* z, double* theta, Py_ssize_t count) except -1 nogil
    # 1 if the prior holds theta, whose derived values are then filled in, else 0.
    cdef int admit(self, double* theta) except -1 nogil
    # A quick test for the usual case. On False, ask `admit` about each row.
    cdef bint admits_all(self, const double* thetas, Py_ssize_t count) noexcept nogil
    cdef double log_density(self, const double* theta) except? -1
