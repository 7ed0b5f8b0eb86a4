# The samplers work on a latent point z whose coordinates are independent under the prior, each
# either flat on (0, 1) or standard normal. Quantile functions map it to the parameters, theta.
# Bounds, whole numbers, scales and heavy tails all vanish in that map.
#
# These objects never change once built, so threads share them. A function with a `stride` takes the
# columns of a batch (vector/batch.pxd), and any other takes one point.
from oddsocks.core.rules cimport Rule


# One distribution of the prior.
cdef class Factor:
    cdef readonly Py_ssize_t dimensions  # latent coordinates taken
    cdef readonly Py_ssize_t width  # values given
    cdef readonly bint flat
    cdef object rebuild  # the call that made it, which is what a pickle holds

    # A value that cannot be represented becomes NaN.
    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil
    # Up to a constant.
    cdef double log_density(self, const double* theta) except? -1


cdef class Space:
    cdef readonly Py_ssize_t dimensions, width
    cdef readonly object is_flat
    cdef const unsigned char[::1] flat
    cdef Py_ssize_t factor_count, drawn
    cdef tuple owned
    cdef Rule rules  # the first of a chain, or None
    cdef void** factors

    # Up to a constant, and -inf outside the flat coordinates' range.
    cdef double log_latent(self, const double* z) noexcept nogil
    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil
    # 1 if the prior holds theta, whose derived values are then filled in, else 0.
    cdef int admit(self, double* theta) except -1 nogil
    # Sets `held` to 1 for each point that the prior holds, as `admit` does, and else to 0.
    # `row` is room for one theta.
    cdef int admit_batch(self, const double* z, double* theta, Py_ssize_t stride, Py_ssize_t count,
                         double* held, double* row) except -1 nogil
    cdef double log_density(self, const double* theta) except? -1
