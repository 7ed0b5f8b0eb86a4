# Moves that depend on where the chain is. `current` and `candidate` are particles, with z.
from libc.stdint cimport int64_t

from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Rng


cdef class Move:
    cdef Space space

    # Sets log(prior' q(current | candidate) / (prior q(candidate | current))).
    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil
    # Fills in the rest of the candidate's theta. Returns 0 if it lies outside the prior.
    cdef int complete(self, double* candidate) except -1 nogil
    cdef void learn(self, int64_t turn, bint accepted) noexcept nogil
