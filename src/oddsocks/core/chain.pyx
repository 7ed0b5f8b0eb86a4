"""The Metropolis-Hastings loop, on a likelihood or on an ABC kernel (Marjoram et al. 2003)."""
cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.independence cimport IndependenceProposals
from oddsocks.core.kernel cimport LIKELIHOOD, Kernel, inclusive, log_kernel, radius, support
from oddsocks.core.model cimport Likelihood, Watch
from oddsocks.core.moves cimport Move
from oddsocks.core.numbers cimport copy
from oddsocks.core.particle cimport CHECKSUM, DISTANCE, INDEX, LEAST_TOLERANCE, THETA
from oddsocks.core.random cimport Rng, Stream, stream
from oddsocks.core.rows cimport Rows
from oddsocks.core.scorer cimport Scorer
from oddsocks.core.vector.batch cimport Batch
from oddsocks.core.vector.streams cimport first_log_uniforms

import numpy as np


ctypedef struct Counts:
    int64_t steps, simulations, accepted
    int64_t independence_proposed, independence_accepted


@cython.final
cdef class Screen:
    """A surrogate's log-likelihood, flattened above `knee` and floored, for delayed acceptance."""
    cdef Likelihood surrogate
    cdef double knee, slope, floor

    def __init__(self, Likelihood surrogate not None, double knee, double slope, double floor):
        self.surrogate = surrogate
        self.knee = knee
        self.slope = slope
        self.floor = floor

    cdef int evaluate(self, const double* theta, Watch watch, double* value) except -1 nogil:
        # One stream for every theta, since a screen must be a fixed function of it.
        self.surrogate.evaluate(Stream(0, 0), theta, -INFINITY, watch, value)
        value[0] = (value[0] - self.knee) * self.slope
        value[0] = min(value[0], 0.0) if value[0] > self.floor else self.floor
        return 0


@cython.final
cdef class ChainLoop:
    """Advances `current`, a particle with its latent point and summaries, in place.

    Step i is simulation `origin + i`. Of the kept draws it records only those that differ from the
    one before, since a particle's index tells when the chain reached it. The public attributes
    describe whole steps, also after an exception.
    """
    cdef readonly Rows recorded
    cdef readonly Rows failed  # each one's index, and then its theta
    cdef readonly Counts counts
    cdef Scorer scorer
    cdef Move move
    cdef IndependenceProposals independence
    cdef Screen screen
    cdef Watch watch
    cdef Kernel kernel
    cdef double tolerance, farthest
    cdef uint64_t simulation_key, acceptance_key, screen_key, walk_key
    cdef double[::1] current, candidate
    cdef Batch log_uniforms  # for accepting and for screening, at each step of a cycle
    cdef int64_t cycle_start  # the index of its first step
    # Of the current particle. Its log weight is NaN until an independence proposal needs it.
    cdef double log_kernel, log_screen, log_weight
    cdef Py_ssize_t width, dimensions, latent_kept, summaries_kept

    def __init__(self, Scorer scorer not None, Move move not None,
                 IndependenceProposals independence not None, Screen screen, Watch watch not None,
                 *, Kernel kernel, double tolerance, double[::1] current, Counts counts,
                 uint64_t simulation_key, uint64_t acceptance_key, uint64_t screen_key,
                 uint64_t walk_key, bint keep_latent, bint keep_summaries):
        self.width = move.space.width
        self.dimensions = move.space.dimensions
        if current.shape[0] != <int>THETA + self.width + self.dimensions + scorer.size:
            raise ValueError("the chain's state is not one of this model and prior")
        self.scorer = scorer
        self.move = move
        self.independence = independence
        self.screen = screen
        self.watch = watch
        self.kernel = kernel
        self.tolerance = tolerance
        self.farthest = support(kernel, tolerance)
        self.current = current
        # The spare half keeps other threads off its cache line.
        self.candidate = np.empty(2 * current.shape[0])
        copy(&self.candidate[0], &current[0], current.shape[0])
        self.counts = counts
        self.simulation_key = simulation_key
        self.acceptance_key = acceptance_key
        self.screen_key = screen_key
        self.walk_key = walk_key
        self.log_uniforms = Batch(2, independence.cycle)
        self.latent_kept = self.dimensions if keep_latent else 0
        self.summaries_kept = scorer.size if keep_summaries else 0
        self.recorded = Rows(<int>THETA + self.width + self.latent_kept + self.summaries_kept)
        self.failed = Rows(1 + self.width)
        self.log_kernel = log_kernel(kernel, current[<int>DISTANCE], tolerance)
        if current[<int>DISTANCE] == INFINITY:  # a start that has matched nothing yet
            self.log_kernel = -INFINITY
        self.log_weight = NAN
        if screen is not None:
            screen.evaluate(&current[<int>THETA], watch, &self.log_screen)

    def run(self, int64_t origin, int64_t stop, int64_t length, int64_t thin, int64_t budget,
            double last_recorded):
        """Steps until there are `stop` steps, of `length` in all, or `budget` simulations.

        `last_recorded` is the index of the last particle that was recorded before.
        """
        cdef Counts* counts = &self.counts
        cdef int64_t cycle = self.independence.cycle, per_cycle = self.independence.count
        cdef int64_t first, end, proposal, credit
        cdef int64_t until_kept = thin - counts.steps % thin
        with nogil:
            while counts.steps < stop and counts.simulations < budget:
                first = counts.steps - counts.steps % cycle
                end = min(first + cycle, stop)
                self.begin_cycle(origin + first, end - first, length - first)
                # Each step earns per_cycle / cycle of an independence proposal.
                proposal = (counts.steps - first) * per_cycle // cycle
                credit = (counts.steps - first) * per_cycle % cycle
                while counts.steps < end and counts.simulations < budget:
                    credit += per_cycle
                    if credit >= cycle:
                        self.independence_step(origin + counts.steps, proposal)
                        credit -= cycle
                        proposal += 1
                    else:
                        self.local_step(origin + counts.steps)
                    counts.steps += 1
                    until_kept -= 1
                    if until_kept == 0:
                        until_kept = thin
                        if self.current[<int>INDEX] != last_recorded:
                            last_recorded = self.current[<int>INDEX]
                            self.record()
                    if self.watch.cancelled[0]:
                        break
                self.watch.spend(2 * cycle)

    cdef int begin_cycle(self, int64_t first, Py_ssize_t steps, int64_t left) except -1 nogil:
        # Draws all that does not depend on where the chain is. It has `left` steps still to take.
        self.cycle_start = first
        first_log_uniforms(self.acceptance_key, first, self.log_uniforms.column(0), steps)
        if self.screen is not None:
            first_log_uniforms(self.screen_key, first, self.log_uniforms.column(1), steps)
        return self.independence.load(first, left, self.scorer, self.farthest, self.watch)

    cdef inline int independence_step(self, int64_t index, Py_ssize_t proposal) except -1 nogil:
        cdef double* theta = &self.candidate[<int>THETA]
        cdef bint ahead = self.independence.ahead, accepted = False
        # Most candidates that were scored ahead are out of reach, and need no more work.
        if not (ahead and self.independence.distances[proposal] > self.farthest):
            if isnan(self.log_weight):
                self.independence.mixture.log_weight(
                    &self.current[<int>THETA + self.width], 1, 1, &self.log_weight
                )
            self.independence.candidates.thetas.get(proposal, theta)
            self.independence.candidates.latent.get(proposal, theta + self.width)
            accepted = self.decide(
                index,
                self.independence.log_weights[proposal] - self.log_weight,
                proposal if ahead else -1,
            )
        if accepted:
            self.log_weight = self.independence.log_weights[proposal]
        self.counts.simulations += ahead
        self.counts.independence_proposed += 1
        self.counts.independence_accepted += accepted
        return 0

    cdef int local_step(self, int64_t index) except -1 nogil:
        cdef int64_t turn = self.counts.steps - self.counts.independence_proposed
        cdef Rng rng = stream(self.walk_key, index)
        cdef double log_ratio
        cdef bint accepted = False
        self.move.propose(&rng, turn, &self.current[0], &self.candidate[0], &log_ratio)
        if log_ratio > -INFINITY and self.move.complete(&self.candidate[0]):
            accepted = self.decide(index, log_ratio, -1)
        if accepted:
            self.log_weight = NAN
        self.move.learn(turn, accepted)
        return 0

    cdef inline int decide(self, int64_t index, double log_ratio,
                           Py_ssize_t scored_ahead) except -1 nogil:
        # Returns 1 if the chain moves to the candidate. `log_ratio` is that of the priors and
        # proposals. `scored_ahead` is the candidate's place among those, or -1.
        cdef Py_ssize_t step = index - self.cycle_start
        cdef double* theta = &self.candidate[<int>THETA]
        cdef double* summaries = &self.current[0] + <int>THETA + self.width + self.dimensions
        cdef double log_screen = 0, bound, distance
        if self.screen is not None:
            # Delayed acceptance (Christen and Fox 2005): the second stage undoes the first's bias.
            self.screen.evaluate(theta, self.watch, &log_screen)
            if self.log_uniforms.column(1)[step] > log_screen - self.log_screen:
                return 0
            log_ratio -= log_screen - self.log_screen
        bound = self.largest_distance(self.log_uniforms.column(0)[step], log_ratio)

        if scored_ahead >= 0:
            distance = self.independence.distances[scored_ahead]
        elif bound == -INFINITY:
            return 0
        else:
            self.scorer.score(Stream(self.simulation_key, index), theta, bound, self.watch,
                              &distance)
            self.counts.simulations += 1
        if isnan(distance):
            self.record_failure(index)
        if not distance <= bound or distance == INFINITY:
            return 0

        copy(&self.current[<int>THETA], theta, self.width + self.dimensions)
        self.current[<int>INDEX] = index
        self.current[<int>DISTANCE] = distance
        self.current[<int>LEAST_TOLERANCE] = distance
        if scored_ahead >= 0:
            self.current[<int>CHECKSUM] = self.independence.checksums[scored_ahead]
            copy(summaries, &self.independence.summaries[scored_ahead, 0], self.scorer.size)
        else:
            self.current[<int>CHECKSUM] = self.scorer.record(0, summaries, self.scorer.size)
        self.log_kernel = log_kernel(self.kernel, distance, self.tolerance)
        self.log_screen = log_screen
        self.counts.accepted += 1
        return 1

    cdef inline double largest_distance(self, double log_uniform, double log_ratio) noexcept nogil:
        # The uniform comes first, as the level that the candidate's log kernel must reach.
        cdef double level = log_uniform + self.log_kernel - log_ratio
        if self.kernel == LIKELIHOOD:
            return -level
        if level > 0:  # no kernel exceeds 1
            return -INFINITY
        if level == -INFINITY:  # an unmatched start takes what rejection would
            level = log_uniform
        return inclusive(self.tolerance * radius(self.kernel, level))

    cdef inline int record(self) except -1 nogil:
        cdef double* row = self.recorded.extend(1)
        cdef double* current = &self.current[0]
        cdef Py_ssize_t head = <int>THETA + self.width
        copy(row, current, head + self.latent_kept)
        copy(row + head + self.latent_kept, current + head + self.dimensions, self.summaries_kept)
        return 0

    cdef int record_failure(self, int64_t index) except -1 nogil:
        cdef double* row = self.failed.extend(1)
        row[0] = index
        copy(row + 1, &self.candidate[<int>THETA], self.width)
        return 0
