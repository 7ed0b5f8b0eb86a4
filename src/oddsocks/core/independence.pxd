# A chain's independence proposals: `count` of each `cycle` of steps, evenly spread.
#
# They do not depend on the chain, so a cycle's are drawn together. With `ahead`, a batched scorer
# scores them together too.
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.candidates cimport Candidates
from oddsocks.core.mixture cimport Mixture
from oddsocks.core.model cimport Watch
from oddsocks.core.scorer cimport Scorer
from oddsocks.core.vector.batch cimport Batch


cdef class IndependenceProposals:
    cdef Mixture mixture
    cdef Candidates candidates
    cdef Py_ssize_t count, cycle
    cdef bint ahead
    cdef uint64_t batch_key
    # One entry a proposal of the latest cycle. The log weight is log(prior / proposal). When
    # scoring ahead, a proposal that lies beyond the bound has no checksum or summaries.
    cdef Batch room
    cdef double* log_weights
    cdef double* distances
    cdef double* checksums
    cdef double[:, ::1] summaries

    # For the cycle that begins at simulation `first`, of which `steps` will be taken.
    cdef int load(self, int64_t first, int64_t steps, Scorer scorer, double bound,
                  Watch watch) except -1 nogil
