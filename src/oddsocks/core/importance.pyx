"""The accept-reject loop (Pritchard et al. 1999), on candidates from any proposal."""
cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.candidates cimport Candidates
from oddsocks.core.kernel cimport LIKELIHOOD, UNIFORM, Kernel, inclusive, radius, support
from oddsocks.core.model cimport Watch
from oddsocks.core.numbers cimport copy
from oddsocks.core.particle cimport CHECKSUM, DISTANCE, INDEX, LEAST_TOLERANCE, THETA
from oddsocks.core.random cimport Rng, Stream, exponential, stream
from oddsocks.core.rows cimport Rows
from oddsocks.core.scorer cimport Scorer

import numpy as np


@cython.final
cdef class ImportanceLoop:
    """Tries candidates in the order of their indices, and records those within `bound`.

    Those within `tolerance` too are hits. The public attributes describe the simulations before
    `index`, also after an exception.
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
    cdef Py_ssize_t hits, latent_kept, summaries_kept
    cdef double[::1] distances

    def __init__(self, Candidates candidates not None, Scorer scorer not None, Watch watch not None,
                 *, Kernel kernel, double bound, double tolerance, double closest,
                 uint64_t simulation_key, uint64_t acceptance_key, bint keep_latent,
                 bint keep_summaries):
        self.candidates = candidates
        self.scorer = scorer
        self.watch = watch
        self.kernel = kernel
        self.bound = bound
        self.tolerance = tolerance
        self.closest = closest
        self.simulation_key = simulation_key
        self.acceptance_key = acceptance_key
        self.latent_kept = candidates.dimensions if keep_latent else 0
        self.summaries_kept = scorer.size if keep_summaries else 0
        self.distances = np.empty(candidates.batch)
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
                if self.scorer.batched:
                    self.try_together(first, end)
                else:
                    self.try_in_turn(first, end, hits_wanted)

    cdef int try_in_turn(self, int64_t first, int64_t end, Py_ssize_t hits_wanted) except -1 nogil:
        cdef double distance, stretch
        cdef Py_ssize_t place
        while self.index < end and self.hits < hits_wanted:
            place = self.index - first
            stretch = self.stretch(self.index)
            self.scorer.score(
                Stream(self.simulation_key, self.index),
                self.candidates.thetas + place * self.candidates.width,
                max(inclusive(self.bound * stretch), self.closest),
                self.watch,
                &distance,
            )
            self.decide(self.index, place, 0, distance, stretch)
            self.index += 1
            self.watch.spend(1)
        return 0

    cdef int try_together(self, int64_t first, int64_t end) except -1 nogil:
        cdef Py_ssize_t i, skipped = self.index - first, count = end - self.index
        cdef double* distances = &self.distances[0]
        cdef double farthest = max(support(self.kernel, self.bound), self.closest)
        self.scorer.score_batch(
            Stream(self.simulation_key, self.index),
            self.candidates.thetas + skipped * self.candidates.width,
            count,
            farthest,
            self.watch,
            distances,
        )
        for i in range(count):
            if not distances[i] > farthest:
                self.decide(self.index + i, skipped + i, i, distances[i],
                            self.stretch(self.index + i))
        self.index = end
        return self.watch.spend(count)

    cdef inline double stretch(self, int64_t index) noexcept nogil:
        # The acceptance uniform, as the largest distance that it accepts at a tolerance of 1.
        cdef Rng rng
        if self.kernel == UNIFORM or self.kernel == LIKELIHOOD:
            return 1
        rng = stream(self.acceptance_key, index)
        return radius(self.kernel, -exponential(&rng))

    cdef inline int decide(self, int64_t index, Py_ssize_t place, Py_ssize_t scored,
                           double distance, double stretch) except -1 nogil:
        # `place` is the candidate's row in its batch, and `scored` that in the scorer's last call.
        cdef Py_ssize_t width = self.candidates.width
        cdef const double* theta = self.candidates.thetas + place * width
        cdef double least_tolerance = distance if stretch == 1 else distance / stretch
        cdef double* row
        if isnan(distance):
            row = self.failed.extend(1)
            row[0] = index
            copy(row + 1, theta, width)
            return 0
        self.closest = min(distance, self.closest)
        if not least_tolerance <= inclusive(self.bound) or distance == INFINITY:
            return 0
        self.hits += least_tolerance <= inclusive(self.tolerance)
        row = self.accepted.extend(1)
        row[<int>INDEX] = index
        row[<int>DISTANCE] = distance
        row[<int>LEAST_TOLERANCE] = least_tolerance
        copy(row + <int>THETA, theta, width)
        copy(row + <int>THETA + width, self.candidates.latent + place * self.latent_kept,
             self.latent_kept)
        row[<int>CHECKSUM] = self.scorer.record(
            scored, row + <int>THETA + width + self.latent_kept, self.summaries_kept
        )
        return 0
