"""The Metropolis-Hastings loop, on a likelihood or on an ABC kernel (Marjoram et al. 2003)."""
cimport cython
from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.columns cimport Columns
from oddsocks.core.kernel cimport LIKELIHOOD, Kernel, log_kernel, stretch
from oddsocks.core.mixture cimport Mixture
from oddsocks.core.model cimport Simulator
from oddsocks.core.numbers cimport copy
from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport NumpyStream, Rng, exponential, mix, normal, stream, uniform
from oddsocks.core.trial cimport DISTANCE, LOG_WEIGHT, THETA, TICKET, Rows, Trial

import numpy as np


# What a chain counts. JUMPS are independence proposals, and LEAPS those that were accepted.
cpdef enum Count:
    STEPS, SIMULATIONS, FAILURES, MOVES, JUMPS, LEAPS, COUNTS


cdef class Move:
    """Proposes a candidate row from the current one."""
    cdef Space space
    cdef bint jumped

    # Sets log(prior' q(current | candidate) / (prior q(candidate | current))).
    cdef int propose(self, Rng* rng, int64_t step, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        with gil:
            raise NotImplementedError

    # Fills in the candidate's theta. Returns 0 if it lies outside the prior.
    cdef int complete(self, double* candidate) except -1 nogil:
        return self.space.admit(candidate + <int>THETA)

    cdef void learn(self, int64_t step, bint accepted) noexcept nogil:
        pass


@cython.final
cdef class LatentMove(Move):
    """With chance `jump_share` a draw from the mixture, else a random walk along `axes`.

    While `tuning`, the walk takes one axis a step, and rescales it toward 44% acceptance.
    """
    cdef Mixture mixture
    cdef double jump_share
    cdef bint tuning
    cdef const double[:, ::1] axes
    cdef double[::1] scales

    def __init__(self, Mixture mixture, jump_share, axes, scales, tuning):
        self.space, self.mixture, self.jump_share = mixture.space, mixture, jump_share
        self.axes, self.scales, self.tuning = axes, scales, tuning

    cdef int propose(self, Rng* rng, int64_t step, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        cdef Py_ssize_t i, j, d = self.space.dimensions, first = 0, last = d
        cdef double* z = current + <int>THETA + self.space.width
        cdef double* moved = candidate + <int>THETA + self.space.width
        cdef double length, shrink
        self.jumped = uniform(rng) < self.jump_share
        candidate[<int>LOG_WEIGHT] = NAN  # computed when a jump first needs it
        if self.jumped:
            self.mixture.draw(rng, moved)
            log_ratio[0] = -INFINITY
            if self.space.log_latent(moved) > -INFINITY:
                if isnan(current[<int>LOG_WEIGHT]):
                    current[<int>LOG_WEIGHT] = self.mixture.log_weight(z)
                candidate[<int>LOG_WEIGHT] = self.mixture.log_weight(moved)
                log_ratio[0] = candidate[<int>LOG_WEIGHT] - current[<int>LOG_WEIGHT]
            return 0
        if self.tuning:
            first = step % d
            last = first + 1
        shrink = 1 / sqrt(last - first)
        copy(moved, z, d)
        for j in range(first, last):
            length = shrink * self.scales[j] * normal(rng)
            for i in range(d):
                moved[i] += length * self.axes[j, i]
        log_ratio[0] = self.space.log_latent(moved) - self.space.log_latent(z)
        # A wild step beyond the prior's tables is slow to evaluate. Tuning goes there by degrees.
        for i in range(d if self.tuning else 0):
            if fabs(moved[i]) > 7 and fabs(z[i]) < 5:
                log_ratio[0] = -INFINITY
        return 0

    cdef int complete(self, double* candidate) except -1 nogil:
        cdef double* theta = candidate + <int>THETA
        self.space.transform(theta + self.space.width, theta, 1)
        return self.space.admit(theta)

    cdef void learn(self, int64_t step, bint accepted) noexcept nogil:
        if self.tuning and not self.jumped:
            self.scales[step % self.space.dimensions] *= 1.4 if accepted else 0.768


@cython.final
cdef class UserMove(Move):
    """A user's `proposal(rng, current) -> (candidate, log ratio)` on the free parameters."""
    cdef object proposal
    cdef Columns free
    cdef NumpyStream source

    def __init__(self, Space space, Columns free, proposal):
        self.space, self.free, self.proposal, self.source = space, free, proposal, NumpyStream()

    cdef int propose(self, Rng* rng, int64_t step, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        copy(candidate, current, <int>THETA + self.space.width)
        self.source.move_to(rng)
        return self.ask(current + <int>THETA, candidate + <int>THETA, log_ratio)

    cdef int ask(self, double* theta, double* moved, double* log_ratio) except -1 with gil:
        answer = self.proposal(self.source.generator, self.free.read(theta))
        try:
            values, log_ratio[0] = answer
            self.free.write(values, moved)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"proposal must return (a dict of {list(self.free.places)}, the log of "
                f"q(current | candidate) / q(candidate | current)), not {answer!r}"
            ) from error
        if isnan(log_ratio[0]):
            raise ValueError(f"proposal returned a log ratio of NaN with {values!r}")
        for place in self.free.entries:
            if place.whole and moved[place.start] % 1 != 0:
                raise ValueError(f"proposal must keep {place.name} whole, but gave {values!r}")
        log_ratio[0] += self.space.log_density(moved) - self.space.log_density(theta)
        return 0


@cython.final
cdef class Screen:
    """A surrogate's log-likelihood, flattened above `knee` and floored, for delayed acceptance."""
    cdef Simulator surrogate
    cdef double knee, slope, floor

    def __init__(self, Simulator surrogate, knee, slope, floor):
        self.surrogate, self.knee, self.slope, self.floor = surrogate, knee, slope, floor

    cdef int score(self, const double* theta, double* value) except -1 nogil:
        self.surrogate.log_likelihood(theta, value)
        value[0] = (value[0] - self.knee) * self.slope
        value[0] = min(value[0], 0.0) if value[0] > self.floor else self.floor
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
    cdef Screen screen
    cdef Kernel kernel
    cdef uint64_t key
    cdef double epsilon, score, screened
    cdef double[::1] current, candidate
    cdef int64_t[::1] counts
    cdef Py_ssize_t head, latent, summaries

    def __init__(self, Trial trial, Move move, Screen screen, uint64_t key, Kernel kernel,
                 double epsilon, current, counts, bint keep_latent, bint keep_summaries):
        self.trial, self.move, self.screen = trial, move, screen
        self.key, self.kernel, self.epsilon = key, kernel, epsilon
        self.current, self.candidate, self.counts = current, np.tile(current, 2), counts
        self.head = <int>THETA + move.space.width
        self.latent = move.space.dimensions if keep_latent else 0
        self.summaries = trial.size if keep_summaries else 0
        self.recorded = Rows(self.head + self.latent + self.summaries)
        self.current[<int>LOG_WEIGHT] = NAN
        # A start that has matched nothing yet takes the first candidate that does.
        self.score = -INFINITY
        if self.current[<int>DISTANCE] < INFINITY:
            self.score = log_kernel(kernel, self.current[<int>DISTANCE], epsilon)
        if screen is not None:
            screen.score(&self.current[<int>THETA], &self.screened)

    def run(self, int64_t origin, int64_t stop, int64_t thin, int64_t budget, double last_ticket):
        """Steps until there are `stop` steps or `budget` simulations.

        `origin` is the ticket of step 0, and `last_ticket` that of the last recorded row.
        """
        cdef int64_t* counts = &self.counts[0]
        cdef int64_t wait = thin - counts[<int>STEPS] % thin
        cdef bint moved
        with nogil:
            while counts[<int>STEPS] < stop and counts[<int>SIMULATIONS] < budget:
                moved = self.step(origin + counts[<int>STEPS])
                self.move.learn(counts[<int>STEPS], moved)
                counts[<int>STEPS] += 1
                counts[<int>MOVES] += moved
                counts[<int>JUMPS] += self.move.jumped
                counts[<int>LEAPS] += self.move.jumped & moved
                wait -= 1
                if wait == 0:
                    wait = thin
                    if self.current[<int>TICKET] != last_ticket:
                        last_ticket = self.current[<int>TICKET]
                        self.record(counts[<int>STEPS] // thin - 1)
                self.trial.spend(2)

    cdef int step(self, int64_t ticket) except -1 nogil:
        cdef double* current = &self.current[0]
        cdef double* candidate = &self.candidate[0]
        cdef double log_ratio, level, limit, distance, screened = 0
        cdef Rng rng = stream(mix(self.key + 1), ticket)
        cdef double log_uniform = -exponential(&rng)
        cdef double log_pass = -exponential(&rng) if self.screen is not None else 0

        self.move.propose(&rng, self.counts[<int>STEPS], current, candidate, &log_ratio)
        if not log_ratio > -INFINITY:
            return 0
        # The candidate is accepted if its log score reaches `level`. No kernel exceeds 1.
        level = log_uniform + self.score - log_ratio
        if level > 0 and self.kernel != LIKELIHOOD and self.screen is None:
            return 0
        if not self.move.complete(candidate):
            return 0
        if self.screen is not None:
            # Delayed acceptance (Christen and Fox 2005): the second stage undoes the first's bias.
            self.screen.score(candidate + <int>THETA, &screened)
            level += screened - self.screened
            if level > 0 or log_pass > screened - self.screened:
                return 0

        if self.kernel == LIKELIHOOD:
            limit = -level
        else:
            limit = self.epsilon * stretch(self.kernel, level if level > -INFINITY else log_uniform)
        self.trial.run(self.key, ticket, candidate + <int>THETA, self.move.space.width, limit,
                       &distance)
        self.counts[<int>SIMULATIONS] += 1
        self.counts[<int>FAILURES] += distance != distance
        if not (distance <= limit and distance < INFINITY):
            return 0

        cdef Py_ssize_t tail = self.head + self.move.space.dimensions
        candidate[<int>TICKET], candidate[<int>DISTANCE] = ticket, distance
        copy(current, candidate, tail)
        copy(current + tail, &self.trial.summaries[0], self.trial.size)
        self.score, self.screened = log_kernel(self.kernel, distance, self.epsilon), screened
        return 1

    cdef int record(self, int64_t position) except -1 nogil:
        cdef double* row = self.recorded.extend(1)
        cdef double* current = &self.current[0]
        copy(row, current, self.head + self.latent)
        copy(row + self.head + self.latent, current + self.head + self.move.space.dimensions,
             self.summaries)
        row[<int>LOG_WEIGHT] = position
        return 0
