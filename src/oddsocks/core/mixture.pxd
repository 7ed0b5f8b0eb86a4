# A proposal over the latent space: Gaussians, and a share for the prior itself. Each Gaussian
# covers its own `active` coordinates, and leaves the others to the prior. One thread owns it.
from oddsocks.core.model cimport Watch
from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Rng


ctypedef struct Component:
    Py_ssize_t size  # active coordinates
    const Py_ssize_t* active
    const double* mean
    const double* root  # of the covariance: lower triangular, by rows
    const double* inverse_diagonal  # of the root
    double cumulative_share
    double log_scale  # of its share and its density's constant, against the prior's


cdef class Mixture:
    cdef Space space
    cdef Py_ssize_t count
    cdef Component* components
    cdef double log_prior_share
    cdef double[::1] white
    cdef list owned

    # A draw may fall outside the prior.
    cdef void draw(self, Rng* rng, double* z) noexcept nogil
    # log(prior / proposal) at a point within the flat coordinates' range.
    cdef double log_weight(self, const double* z) noexcept nogil
    # `count` rows of z and theta from the proposal cut to the prior. Returns the draws it took.
    cdef Py_ssize_t fill(self, Rng* rng, double* z, double* theta, Py_ssize_t count,
                         Watch watch) except -1 nogil
