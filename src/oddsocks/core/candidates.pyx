"""Batches of candidates: drawn from a proposal, or listed in advance."""
cimport cython
from libc.stdint cimport uint64_t

from oddsocks.core.mixture cimport Mixture
from oddsocks.core.random cimport Rng, stream

import numpy as np


cdef class Candidates:
    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        with gil:
            raise NotImplementedError


@cython.final
cdef class Drawn(Candidates):
    """A batch shares one stream, which is that of its first simulation's index."""
    cdef Mixture proposal
    cdef uint64_t key
    cdef double[::1] theta_space, latent_space

    def __init__(self, Mixture proposal not None, uint64_t key, Py_ssize_t batch):
        self.proposal = proposal
        self.key = key
        self.batch = batch
        self.width = proposal.space.width
        self.dimensions = proposal.space.dimensions
        self.theta_space = np.empty(batch * self.width + 1)
        self.latent_space = np.empty(batch * self.dimensions + 1)
        self.thetas = &self.theta_space[0]
        self.latent = &self.latent_space[0]

    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        cdef Rng rng = stream(self.key, first)
        self.proposal.fill(&rng, &self.latent_space[0], &self.theta_space[0], self.batch, watch)
        return 0


@cython.final
cdef class Listed(Candidates):
    """Row i is the candidate of simulation `origin + i`. The loop must stop at the last row."""
    cdef const double[:, ::1] rows
    cdef int64_t origin

    def __init__(self, const double[:, ::1] rows, int64_t origin, Py_ssize_t batch):
        self.rows = rows
        self.origin = origin
        self.batch = batch
        self.width = rows.shape[1]

    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        if not 0 <= first - self.origin < self.rows.shape[0]:
            with gil:
                raise IndexError(f"there is no candidate for simulation {first}")
        self.thetas = &self.rows[first - self.origin, 0]
        return 0
