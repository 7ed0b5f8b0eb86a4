# A proposal over the latent space: Gaussians, and a share for the prior itself. Each Gaussian
# covers its own `active` coordinates, and leaves the others to the prior. One thread owns it.
from oddsocks.core.model cimport Watch
from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Stream
from oddsocks.core.vector.batch cimport Batch
from oddsocks.core.vector.streams cimport Streams


ctypedef struct Component:
    Py_ssize_t size  # active coordinates
    const Py_ssize_t* active
    const double* mean
    const double* root  # of the covariance: lower triangular, by rows
    double cumulative_share
    double log_scale  # of its share and its density's constant, against the prior's


cdef class Mixture:
    cdef Space space
    cdef Py_ssize_t count  # of the Gaussians. The prior follows them, as a component of size 0
    cdef Component* components
    cdef double log_prior_share
    cdef list owned
    cdef unsigned char[:, ::1] uniform  # for each component, the coordinates that it leaves flat
    cdef Py_ssize_t[::1] ends
    cdef Streams streams
    cdef Batch white, scratch, row

    # log(prior / proposal) at each point of a batch, which the prior holds.
    cdef void log_weight(self, const double* z, Py_ssize_t stride, Py_ssize_t count,
                         double* log_weights) noexcept nogil
    # A batch of z and theta from the proposal cut to the prior. Returns the draws that it took.
    cdef Py_ssize_t draw(self, Stream source, double* z, double* theta, Py_ssize_t stride,
                         Py_ssize_t count, Watch watch) except -1 nogil
