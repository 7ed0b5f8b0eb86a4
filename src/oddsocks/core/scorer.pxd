# What both loops ask of a model: how far a candidate is from the observation. That is an ABC
# distance, or minus a log-likelihood, exact or estimated. One thread owns each scorer.
#
# A distance is NaN if the simulation failed, and may be inf if it exceeds `bound`.
from oddsocks.core.model cimport Watch
from oddsocks.core.random cimport Stream


cdef class Scorer:
    cdef readonly Py_ssize_t size  # summaries that `record` can give
    cdef readonly bint batched  # whether it has `score_batch`

    cdef int score(self, Stream source, const double* theta, double bound, Watch watch,
                   double* distance) except -1 nogil
    # For each point of a batch (vector/batch.pxd), whose indices run on from that of `first`.
    cdef int score_batch(self, Stream first, const double* thetas, Py_ssize_t stride,
                         Py_ssize_t count, double bound, Watch watch,
                         double* distances) except -1 nogil
    # Copies the first `count` summaries of point `i` of the latest call, whose distance was finite.
    # Returns the checksum of its outputs.
    cdef double record(self, Py_ssize_t i, double* summaries, Py_ssize_t count) noexcept nogil
