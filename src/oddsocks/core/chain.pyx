"""The Metropolis-Hastings loop, on a likelihood or on an ABC kernel (Marjoram et al. 2003)."""
cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.kernel cimport GAUSSIAN, LIKELIHOOD, Kernel, log_kernel, stretch
from oddsocks.core.mixture cimport Mixture
from oddsocks.core.model cimport Likelihood, Watch
from oddsocks.core.moves cimport Move
from oddsocks.core.numbers cimport copy
from oddsocks.core.random cimport Rng, Stream, exponential, mix, stream
from oddsocks.core.rows cimport Rows
from oddsocks.core.trial cimport DISTANCE, LOG_WEIGHT, THETA, TICKET, Trial

import numpy as np


# What a chain counts. JUMPS are independence proposals, and LEAPS those that were accepted.
cpdef enum Count:
    STEPS, SIMULATIONS, FAILURES, MOVES, JUMPS, LEAPS, COUNTS


@cython.final
cdef class Screen:
    """A surrogate's log-likelihood, flattened above `knee` and floored, for delayed acceptance."""
    cdef Likelihood surrogate
    cdef double knee, slope, floor

    def __init__(self, Likelihood surrogate, knee, slope, floor):
        self.surrogate, self.knee, self.slope, self.floor = surrogate, knee, slope, floor

    cdef int score(self, const double* theta, Watch watch, double* value) except -1 nogil:
        self.surrogate.evaluate(Stream(0, 0), theta, -INFINITY, watch, value)
        value[0] = (value[0] - self.knee) * self.slope
        value[0] = min(value[0], 0.0) if value[0] > self.floor else self.floor
        return 0


@cython.final
cdef class Jumps:
    """Independence proposals: `count` of each `cycle` of steps, evenly spread.

    They do not depend on the chain, so a cycle's are drawn together. Given the number of its
    `outputs`, a batched model simulates them together too.
    """
    cdef Mixture mixture
    cdef Py_ssize_t count, cycle
    cdef bint ahead
    cdef double[::1] z, thetas, log_weights, outputs

    def __init__(self, Mixture mixture, Py_ssize_t count, Py_ssize_t cycle, Py_ssize_t outputs):
        self.mixture, self.count, self.cycle, self.ahead = mixture, count, cycle, outputs > 0
        self.outputs = np.empty(count * outputs + 1)
        self.z = np.empty(count * mixture.space.dimensions + 1)
        self.thetas, self.log_weights = np.empty(count * mixture.space.width + 1), np.empty(count)

    cdef int load(self, Trial trial, uint64_t key, int64_t ticket,
                  int64_t steps_left) except -1 nogil:
        cdef Py_ssize_t i, needed = min(steps_left, <int64_t>self.cycle) * self.count // self.cycle
        cdef Py_ssize_t d = self.mixture.space.dimensions
        cdef const double* outputs
        cdef Rng rng = stream(mix(key + 2), ticket)
        self.mixture.fill(&rng, &self.z[0], &self.thetas[0], self.count)
        if self.ahead and needed:
            outputs = trial.simulator.simulate_batch(
                mix(key + 4), ticket, &self.thetas[0], self.mixture.space.width, needed, trial
            )
            copy(&self.outputs[0], outputs, needed * trial.outputs)  # the next walk reuses them
        for i in range(0 if self.ahead else needed):
            self.log_weights[i] = self.mixture.log_weight(&self.z[i * d])
        return 0


@cython.final
cdef class Chain:
    """Advances `current`, a full row, and `counts` in place, one whole step at a time.

    Of the kept draws it records only those that differ from the one before, each with its
    position in the chain where a row has its LOG_WEIGHT.
    """
    cdef readonly Rows recorded
    cdef Trial trial
    cdef Move move
    cdef Jumps jumps
    cdef Screen screen
    cdef Kernel kernel
    cdef uint64_t key
    cdef double epsilon, score, screened
    cdef double[::1] current, candidate
    cdef int64_t[::1] counts
    cdef Py_ssize_t width, dimensions, latent, summaries

    def __init__(self, Trial trial, Move move, Jumps jumps, Screen screen, uint64_t key,
                 Kernel kernel, double epsilon, current, counts, bint keep_latent,
                 bint keep_summaries):
        self.trial, self.move, self.jumps, self.screen = trial, move, jumps, screen
        self.key, self.kernel, self.epsilon = key, kernel, epsilon
        self.current, self.candidate, self.counts = current, np.tile(current, 2), counts
        self.width, self.dimensions = move.space.width, move.space.dimensions
        self.latent = self.dimensions if keep_latent else 0
        self.summaries = trial.size if keep_summaries else 0
        self.recorded = Rows(<int>THETA + self.width + self.latent + self.summaries)
        self.current[<int>LOG_WEIGHT] = NAN  # computed when a jump first needs it
        # A start that has matched nothing yet takes the first candidate that does.
        self.score = -INFINITY
        if self.current[<int>DISTANCE] < INFINITY:
            self.score = log_kernel(kernel, self.current[<int>DISTANCE], epsilon)
        if screen is not None:
            screen.score(&self.current[<int>THETA], trial, &self.screened)

    def run(self, int64_t origin, int64_t stop, int64_t length, int64_t thin, int64_t budget,
            double last_ticket):
        """Steps until there are `stop` steps, of `length` in all, or `budget` simulations.

        `origin` is the ticket of step 0, and `last_ticket` that of the last recorded row.
        """
        cdef int64_t* counts = &self.counts[0]
        cdef int64_t step, first, end, cycle = self.jumps.cycle, share = self.jumps.count
        cdef int64_t position = counts[<int>STEPS] // thin, wait = thin - counts[<int>STEPS] % thin
        cdef int64_t jump, credit
        cdef bint moved
        with nogil:
            while counts[<int>STEPS] < stop and counts[<int>SIMULATIONS] < budget:
                first = counts[<int>STEPS] - counts[<int>STEPS] % cycle
                end, credit = min(first + cycle, stop), (counts[<int>STEPS] - first) * share
                jump, credit = credit // cycle, credit % cycle
                if share:
                    self.jumps.load(self.trial, self.key, origin + first, length - first)
                for step in range(counts[<int>STEPS], end):
                    credit += share
                    if credit >= cycle:
                        moved = self.jump(origin + step, jump)
                        credit, jump = credit - cycle, jump + 1
                        counts[<int>JUMPS] += 1
                        counts[<int>LEAPS] += moved
                    else:
                        moved = self.walk(origin + step, step - counts[<int>JUMPS])
                    counts[<int>STEPS] += 1
                    counts[<int>MOVES] += moved
                    wait -= 1
                    if wait == 0:
                        if self.current[<int>TICKET] != last_ticket:
                            last_ticket = self.current[<int>TICKET]
                            self.record(position)
                        wait, position = thin, position + 1
                    if counts[<int>SIMULATIONS] == budget or self.trial.cancelled[0]:
                        break
                self.trial.spend(2 * cycle)

    cdef inline int jump(self, int64_t ticket, Py_ssize_t i) except -1 nogil:
        cdef double* current = &self.current[0]
        cdef double* candidate = &self.candidate[0]
        cdef const double* z = &self.jumps.z[i * self.dimensions]
        cdef const double* output = NULL
        if self.jumps.ahead:
            self.counts[<int>SIMULATIONS] += 1
            output = &self.jumps.outputs[i * self.trial.outputs]
            if self.kernel != GAUSSIAN and self.trial.skip(output, 0, 1, self.epsilon * (1 + 1e-9)):
                return 0
            self.jumps.log_weights[i] = self.jumps.mixture.log_weight(z)
        if isnan(current[<int>LOG_WEIGHT]):
            current[<int>LOG_WEIGHT] = self.jumps.mixture.log_weight(
                current + <int>THETA + self.width
            )
        candidate[<int>LOG_WEIGHT] = self.jumps.log_weights[i]
        copy(candidate + <int>THETA, &self.jumps.thetas[i * self.width], self.width)
        copy(candidate + <int>THETA + self.width, z, self.dimensions)
        cdef Rng rng = stream(mix(self.key + 1), ticket)
        cdef double log_ratio = candidate[<int>LOG_WEIGHT] - current[<int>LOG_WEIGHT]
        return self.decide(&rng, ticket, log_ratio, output)

    cdef int walk(self, int64_t ticket, int64_t turn) except -1 nogil:
        cdef double log_ratio
        cdef bint moved = False
        cdef Rng rng = stream(mix(self.key + 3), ticket)
        self.move.propose(&rng, turn, &self.current[0], &self.candidate[0], &log_ratio)
        if log_ratio > -INFINITY and self.move.complete(&self.candidate[0]):
            self.candidate[<int>LOG_WEIGHT], rng = NAN, stream(mix(self.key + 1), ticket)
            moved = self.decide(&rng, ticket, log_ratio, NULL)
        self.move.learn(turn, moved)
        return moved

    cdef inline int decide(self, Rng* rng, int64_t ticket, double log_ratio,
                           const double* output) except -1 nogil:
        # The uniform comes first, as the `level` that the candidate's log score must reach.
        cdef double* candidate = &self.candidate[0]
        cdef double log_uniform = -exponential(rng), limit, distance, screened = 0
        cdef double level = log_uniform + self.score - log_ratio
        if self.screen is not None:
            # Delayed acceptance (Christen and Fox 2005): the second stage undoes the first's bias.
            self.screen.score(candidate + <int>THETA, self.trial, &screened)
            level += screened - self.screened
            if -exponential(rng) > screened - self.screened:
                return 0
        if self.kernel == LIKELIHOOD:
            limit = -level
        elif level > 0:  # no kernel exceeds 1
            limit = -1
        else:
            limit = self.epsilon * stretch(self.kernel, level if level > -INFINITY else log_uniform)
            limit *= 1 + 1e-12  # a distance on the tolerance is accepted, however it was rounded

        if output != NULL:
            self.trial.measure(output, limit, &distance)
        elif limit < 0 and self.kernel != LIKELIHOOD:
            return 0
        else:
            self.trial.run(self.key, ticket, candidate + <int>THETA, self.width, limit, &distance)
            self.counts[<int>SIMULATIONS] += 1
        self.counts[<int>FAILURES] += distance != distance
        if not (distance <= limit and distance < INFINITY):
            return 0

        cdef Py_ssize_t head = <int>THETA + self.width + self.dimensions
        candidate[<int>TICKET], candidate[<int>DISTANCE] = ticket, distance
        copy(&self.current[0], candidate, head)
        copy(&self.current[0] + head, &self.trial.summaries[0], self.trial.size)
        self.score, self.screened = log_kernel(self.kernel, distance, self.epsilon), screened
        return 1

    cdef inline int record(self, int64_t position) except -1 nogil:
        cdef double* row = self.recorded.extend(1)
        cdef double* current = &self.current[0]
        cdef Py_ssize_t head = <int>THETA + self.width
        copy(row, current, head + self.latent)
        copy(row + head + self.latent, current + head + self.dimensions, self.summaries)
        row[<int>LOG_WEIGHT] = position
        return 0
