# A proposal over the latent space: Gaussians, and a share for the prior itself. The Gaussians
# cover the `active` coordinates; the others always come from the prior. Threads may share one.
from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Rng


cdef class Mixture:
    cdef Space space
    cdef Py_ssize_t components, size
    cdef double log_prior_share
    cdef const Py_ssize_t[::1] active
    cdef const double[::1] cumulative_shares, log_scales
    cdef const double[:, ::1] means
    cdef const double[:, :, ::1] roots, inverses  # lower triangular

    # A draw may fall outside the prior.
    cdef void draw(self, Rng* rng, double* z) noexcept nogil
    # log(prior / proposal) at a point within the flat coordinates' range.
    cdef double log_weight(self, const double* z) noexcept nogil
    # `count` rows of z and theta from the proposal cut to the prior. Returns the draws it took.
    cdef Py_ssize_t fill(self, Rng* rng, double* z, double* theta, Py_ssize_t count) except -1 nogil
