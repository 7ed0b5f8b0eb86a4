"""Independence proposals (Tierney 1994), a cycle at a time."""
cimport cython

from oddsocks.core.random cimport Stream

import numpy as np

from oddsocks.core.candidates import Drawn


@cython.final
cdef class IndependenceProposals:
    def __init__(self, Mixture mixture not None, *, Py_ssize_t count, Py_ssize_t cycle, bint ahead,
                 Py_ssize_t summaries, uint64_t key, uint64_t batch_key):
        self.mixture = mixture
        self.candidates = Drawn(mixture, key, count)
        self.count = count
        self.cycle = cycle
        self.ahead = ahead
        self.batch_key = batch_key
        self.room = Batch(3, count)
        self.log_weights = self.room.column(0)
        self.distances = self.room.column(1)
        self.checksums = self.room.column(2)
        self.summaries = np.empty((count if ahead else 0, summaries + 1))

    cdef int load(self, int64_t first, int64_t steps, Scorer scorer, double bound,
                  Watch watch) except -1 nogil:
        cdef Py_ssize_t i, needed = min(steps, <int64_t>self.cycle) * self.count // self.cycle
        if needed == 0:
            return 0
        self.candidates.load(first, watch)
        self.mixture.log_weight(self.candidates.latent.data, self.candidates.latent.stride, needed,
                                self.log_weights)
        if not self.ahead:
            return 0
        scorer.score_batch(Stream(self.batch_key, first), self.candidates.thetas.data,
                           self.candidates.thetas.stride, needed, bound, watch, self.distances)
        if scorer.size:
            for i in range(needed):
                if self.distances[i] <= bound:
                    self.checksums[i] = scorer.record(i, &self.summaries[i, 0], scorer.size)
        return 0
