"""The accept-reject loop (Pritchard et al. 1999), with importance weights for a proposal."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.kernel cimport LIKELIHOOD, UNIFORM, Kernel, stretch
from oddsocks.core.mixture cimport Mixture
from oddsocks.core.numbers cimport copy
from oddsocks.core.random cimport Rng, exponential, mix, stream
from oddsocks.core.rows cimport Rows
from oddsocks.core.trial cimport DISTANCE, LOG_WEIGHT, REACH, THETA, TICKET, Trial

import numpy as np


@cython.final
cdef class Sweep:
    """Tries candidates in the order of their tickets, and records those that are accepted.

    Candidates come `batch` at a time from one stream, or are the rows of `listed`.
    The public attributes describe the finished prefix, also after an exception.
    """
    cdef readonly Rows accepted, failed
    cdef readonly int64_t ticket  # the next to run
    cdef readonly double closest
    cdef Trial trial
    cdef Mixture proposal
    cdef Kernel kernel
    cdef uint64_t key
    cdef Py_ssize_t batch, width, dimensions, latent, summaries
    cdef double[::1] z, thetas
    cdef const double[:, ::1] listed

    def __init__(self, Trial trial, Mixture proposal, listed, uint64_t key, Kernel kernel,
                 Py_ssize_t batch, bint keep_latent, bint keep_summaries):
        self.trial, self.proposal, self.listed = trial, proposal, listed
        self.key, self.kernel, self.batch = key, kernel, batch
        self.width = proposal.space.width if listed is None else listed.shape[1]
        self.dimensions = proposal.space.dimensions
        self.latent = self.dimensions if keep_latent else 0
        self.summaries = trial.size if keep_summaries else 0
        self.z = np.empty(batch * self.dimensions + 1)
        self.thetas = np.empty(batch * self.width + 1)
        self.accepted = Rows(THETA + self.width + self.latent + self.summaries)
        self.failed = Rows(1)

    def run(self, int64_t origin, int64_t start, int64_t stop, double epsilon, double closest,
            Py_ssize_t wanted):
        """Runs the tickets from `start` to `stop`, or until `wanted` are accepted.

        A batched model always finishes its batch, since it cannot resume within one.
        `origin` is the stage's first ticket, and `closest` the smallest distance so far.
        """
        cdef int64_t first, end
        cdef const double* thetas = &self.thetas[0]
        cdef Rng rng
        self.ticket, self.closest = start, closest
        with nogil:
            while self.ticket < stop and self.accepted.count < wanted:
                first = self.ticket - (self.ticket - origin) % self.batch
                end = min(first + self.batch, stop)
                if self.listed is None:
                    rng = stream(mix(self.key + 1), first)
                    self.proposal.fill(&rng, &self.z[0], &self.thetas[0], self.batch)
                else:
                    thetas = &self.listed[first - origin, 0]
                self.try_batch(thetas, first, end, epsilon, wanted)

    cdef int try_batch(self, const double* thetas, int64_t first, int64_t end, double epsilon,
                       Py_ssize_t wanted) except -1 nogil:
        cdef Py_ssize_t start = self.ticket - first, stop = end - first, i = start
        cdef bint soft = self.kernel != UNIFORM and self.kernel != LIKELIHOOD
        cdef double distance, limit = epsilon, widening = 1
        cdef const double* outputs = NULL
        cdef Rng rng
        if self.trial.size and self.trial.simulator.batched:
            outputs = self.trial.simulator.simulate_batch(
                self.key, self.ticket, thetas + i * self.width, self.width, stop - i, self.trial
            )
        while i < stop:
            if soft:
                # The acceptance uniform comes first, as the largest distance that it accepts.
                rng = stream(mix(self.key + 2), first + i)
                widening = stretch(self.kernel, -exponential(&rng))
                limit = epsilon * widening
            elif outputs != NULL:
                i = start + self.trial.skip(
                    outputs, i - start, stop - start, max(limit, self.closest)
                )
                if i == stop:
                    break
            self.ticket = first + i
            if outputs != NULL:
                self.trial.measure(
                    outputs + (i - start) * self.trial.outputs, max(limit, self.closest), &distance
                )
            else:
                self.trial.run(self.key, self.ticket, thetas + i * self.width, self.width,
                               max(limit, self.closest), &distance)
            self.closest = min(distance, self.closest) if distance == distance else self.closest
            if distance <= limit and distance < INFINITY:
                self.record(thetas, i, distance, distance / widening if distance != 0 else 0)
            elif distance != distance:
                self.failed.extend(1)[0] = self.ticket
            i += 1
            if outputs == NULL and (self.accepted.count == wanted or self.trial.cancelled[0]):
                break
        self.ticket = first + i
        return self.trial.spend(i - start)

    cdef int record(self, const double* thetas, Py_ssize_t i, double distance,
                    double reach) except -1 nogil:
        cdef double* row = self.accepted.extend(1)
        cdef const double* z = &self.z[i * self.dimensions]
        row[<int>TICKET], row[<int>DISTANCE], row[<int>REACH] = self.ticket, distance, reach
        row[<int>LOG_WEIGHT] = self.proposal.log_weight(z)
        row += <int>THETA
        copy(row, thetas + i * self.width, self.width)
        copy(row + self.width, z, self.latent)
        copy(row + self.width + self.latent, &self.trial.summaries[0], self.summaries)
        return 0
