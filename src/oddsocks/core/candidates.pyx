"""Batches of candidates: drawn from a proposal, or listed in advance."""
cimport cython
from libc.stdint cimport uint64_t

from oddsocks.core.mixture cimport Mixture
from oddsocks.core.random cimport Stream


cdef class Candidates:
    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        with gil:
            raise NotImplementedError


@cython.final
cdef class Drawn(Candidates):
    """A batch shares one stream, which is that of its first simulation's index."""
    cdef Mixture proposal
    cdef uint64_t key

    def __init__(self, Mixture proposal not None, uint64_t key, Py_ssize_t batch):
        self.proposal = proposal
        self.key = key
        self.batch = batch
        self.width = proposal.space.width
        self.dimensions = proposal.space.dimensions
        self.thetas = Batch(self.width, batch)
        self.latent = Batch(self.dimensions, batch)

    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        self.proposal.draw(Stream(self.key, first), self.latent.data, self.thetas.data,
                           self.thetas.stride, self.batch, watch)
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
        self.thetas = Batch(self.width, batch)
        self.latent = Batch(0, batch)

    cdef int load(self, int64_t first, Watch watch) except -1 nogil:
        cdef Py_ssize_t i, start = first - self.origin
        if not 0 <= start < self.rows.shape[0]:
            with gil:
                raise IndexError(f"there is no candidate for simulation {first}")
        for i in range(min(self.batch, self.rows.shape[0] - start)):
            self.thetas.put(i, &self.rows[start + i, 0])
        return 0
