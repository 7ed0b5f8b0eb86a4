"""The accept-reject loop (Pritchard et al. 1999), on candidates from any proposal."""
cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.candidates cimport Candidates
from oddsocks.core.kernel cimport Kernel, draw_radii, inclusive, support
from oddsocks.core.model cimport Watch
from oddsocks.core.particle cimport CHECKSUM, DISTANCE, INDEX, LEAST_TOLERANCE, THETA
from oddsocks.core.random cimport Stream
from oddsocks.core.rows cimport Rows
from oddsocks.core.scorer cimport Scorer
from oddsocks.core.vector.batch cimport Batch

import numpy as np


@cython.final
cdef class ImportanceLoop:
    """Tries candidates in the order of their indices, and records those within `bound`.

    Those within `tolerance` too are hits. The public attributes describe the simulations before
    `index`, also after an exception. With `keep_failures`, a simulation that fails is recorded
    too, as infinitely far.
    """
    cdef readonly Rows accepted
    cdef readonly Rows failed  # each one's index, and then its theta
    cdef readonly int64_t index  # the next to run
    cdef readonly double closest  # the smallest distance so far. None that might beat it is stopped
    cdef Candidates candidates
    cdef Scorer scorer
    cdef Watch watch
    cdef Kernel kernel
    cdef uint64_t simulation_key, acceptance_key
    cdef double bound, tolerance
    cdef bint keep_failures
    cdef Py_ssize_t hits, latent_kept, summaries_kept
    cdef Batch radii, distances  # one column each, with an entry for each candidate of a batch
    cdef Py_ssize_t[::1] near
    cdef double[::1] theta

    def __init__(self, Candidates candidates not None, Scorer scorer not None, Watch watch not None,
                 *, Kernel kernel, double bound, double tolerance, double closest,
                 uint64_t simulation_key, uint64_t acceptance_key, bint keep_latent,
                 bint keep_summaries, bint keep_failures=False):
        self.candidates = candidates
        self.scorer = scorer
        self.watch = watch
        self.kernel = kernel
        self.bound = bound
        self.tolerance = tolerance
        self.closest = closest
        self.keep_failures = keep_failures
        self.simulation_key = simulation_key
        self.acceptance_key = acceptance_key
        self.latent_kept = candidates.dimensions if keep_latent else 0
        self.summaries_kept = scorer.size if keep_summaries else 0
        self.radii = Batch(1, candidates.batch)
        self.distances = Batch(1, candidates.batch)
        self.near = np.empty(candidates.batch, np.intp)
        self.theta = np.empty(candidates.width + 8)  # keeps other threads off its cache line
        self.accepted = Rows(<int>THETA + candidates.width + self.latent_kept + self.summaries_kept)
        self.failed = Rows(1 + candidates.width)

    def run(self, int64_t origin, int64_t start, int64_t stop, Py_ssize_t hits_wanted):
        """Runs the simulations from `start` to `stop`, or until there are `hits_wanted`.

        Batches are counted from `origin`. A batched scorer always finishes its batch.
        """
        cdef int64_t first, end
        self.index = start
        with nogil:
            while self.index < stop and self.hits < hits_wanted:
                first = self.index - (self.index - origin) % self.candidates.batch
                end = min(first + self.candidates.batch, stop)
                self.candidates.load(first, self.watch)
                draw_radii(self.kernel, self.acceptance_key, first, self.radii.data, end - first)
                if self.scorer.batched:
                    self.try_together(first, end)
                else:
                    self.try_in_turn(first, end, hits_wanted)

    cdef int try_in_turn(self, int64_t first, int64_t end, Py_ssize_t hits_wanted) except -1 nogil:
        cdef double distance
        cdef Py_ssize_t place
        while self.index < end and self.hits < hits_wanted:
            place = self.index - first
            self.candidates.thetas.get(place, &self.theta[0])
            self.scorer.score(
                Stream(self.simulation_key, self.index),
                &self.theta[0],
                max(inclusive(self.bound * self.radii.data[place]), self.closest),
                self.watch,
                &distance,
            )
            self.decide(self.index, place, 0, distance)
            self.index += 1
            self.watch.spend(1)
        return 0

    cdef int try_together(self, int64_t first, int64_t end) except -1 nogil:
        cdef Py_ssize_t i, skipped = self.index - first, count = end - self.index, found = 0
        cdef const double* radii = self.radii.data + skipped
        cdef double* distances = self.distances.data
        cdef Py_ssize_t* near = &self.near[0]
        cdef double bound = inclusive(self.bound), closest = self.closest
        self.scorer.score_batch(
            Stream(self.simulation_key, self.index),
            self.candidates.thetas.data + skipped,
            self.candidates.thetas.stride,
            count,
            max(support(self.kernel, self.bound), closest),
            self.watch,
            distances,
        )
        # Lists those that need a closer look, with no branch to mispredict.
        for i in range(count):
            near[found] = i
            found += not distances[i] > max(bound * radii[i], closest)
        for i in range(found):
            self.decide(self.index + near[i], skipped + near[i], near[i], distances[near[i]])
        self.index = end
        return self.watch.spend(count)

    cdef inline int decide(self, int64_t index, Py_ssize_t place, Py_ssize_t scored,
                           double distance) except -1 nogil:
        # `place` is the candidate's in its batch, and `scored` that in the scorer's last call.
        cdef Py_ssize_t width = self.candidates.width
        cdef double least_tolerance = distance / self.radii.data[place]
        cdef double* row
        if isnan(distance):
            row = self.failed.extend(1)
            row[0] = index
            self.candidates.thetas.get(place, row + 1)
            if not self.keep_failures:
                return 0
            distance = least_tolerance = INFINITY
        else:
            self.closest = min(distance, self.closest)
            if not least_tolerance <= inclusive(self.bound) or distance == INFINITY:
                return 0
        self.hits += least_tolerance <= inclusive(self.tolerance)
        row = self.accepted.extend(1)
        row[<int>INDEX] = index
        row[<int>DISTANCE] = distance
        row[<int>LEAST_TOLERANCE] = least_tolerance
        self.candidates.thetas.get(place, row + <int>THETA)
        if self.latent_kept:
            self.candidates.latent.get(place, row + <int>THETA + width)
        row[<int>CHECKSUM] = self.scorer.record(
            scored, row + <int>THETA + width + self.latent_kept, self.summaries_kept
        )
        return 0
