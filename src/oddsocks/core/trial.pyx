"""From a candidate to its distance."""
cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite, sqrt
from libc.string cimport memmove

from oddsocks.core.numbers cimport all_finite
from oddsocks.core.random cimport Rng, Stream, stream

import numpy as np


@cython.final
cdef class Trial(Watch):
    def __init__(self, simulator, cancelled, metric=None):
        """Without a `metric`, the distance is minus the log-likelihood."""
        self.cancelled = cancelled
        self.summaries = np.empty(1)
        if metric is None:
            self.likelihood = simulator
            return
        self.simulator = simulator
        self.summary = metric.compile_summary()
        self.observed, self.weights, self.gaps = metric.target, metric.weights, metric.gaps
        self.norm, self.custom = metric.norm, metric.custom
        self.cumulative, self.root, self.previous = metric.cumulative, metric.root, metric.previous
        self.size, self.outputs = self.observed.shape[0], metric.outputs
        self.streaming = self.summary is None and self.norm < WASSERSTEIN and metric.stop_early
        self.plain = self.streaming and not self.cumulative and not self.root
        # The padding keeps two threads' scratch space off one cache line.
        self.output = np.empty(metric.outputs + 8)
        self.series, self.summaries = np.empty((2, self.size + 8))
        self.scratch = np.asarray(self.summaries)[:self.size]
        if self.norm == WASSERSTEIN:
            self.ordered = np.sort(metric.target[metric.weights != 0])
            self.sample_weight = metric.weights.max()

    @property
    def batched(self):
        return self.size > 0 and self.simulator.batched

    cdef bint lost(self, const double* output, Py_ssize_t done) noexcept nogil:
        if self.streaming:
            self.advance(output, done)
            self.stopped = self.total > self.ceiling
        return self.stopped

    cdef bint overshot(self, const double* output, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t done = self.done
        cdef double total = self.total
        if self.streaming:
            self.advance(output, end, True)
            self.stopped, self.done, self.total = self.total > self.ceiling, done, total
        return self.stopped

    cdef int run(self, uint64_t key, int64_t ticket, const double* theta, Py_ssize_t width,
                 double limit, double* distance) except -1 nogil:
        cdef const double* output
        cdef Rng rng
        if self.size == 0:
            self.likelihood.evaluate(Stream(key, ticket), theta, -limit, self, distance)
            distance[0] = -distance[0] if distance[0] < INFINITY else NAN
            return 0
        self.begin(limit)
        if self.simulator.batched:
            output = self.simulator.simulate_batch(key, ticket, theta, width, 1, self)
        else:
            rng, output = stream(key, ticket), &self.output[0]
            self.simulator.simulate(&rng, theta, &self.output[0], self)
        if self.stopped:
            distance[0] = INFINITY
            return 0
        return self.finish(output, distance)

    cdef int measure(self, const double* output, double limit, double* distance) except -1 nogil:
        self.begin(limit)
        return self.finish(output, distance)

    cdef Py_ssize_t skip(self, const double* outputs, Py_ssize_t start, Py_ssize_t stop,
                         double limit) noexcept nogil:
        # Every norm is at least its largest term, so one summary alone can rule a row out.
        cdef Py_ssize_t i, j
        cdef double largest, total
        if not self.plain:
            return start
        for i in range(start, stop):
            largest = total = 0
            for j in range(self.size):
                total += outputs[i * self.size + j]
                largest = max(
                    fabs(outputs[i * self.size + j] - self.observed[j]) * self.weights[j], largest
                )
            if largest <= limit or not isfinite(total):
                return i
        return stop

    cdef inline void begin(self, double limit) noexcept nogil:
        self.done, self.total, self.stopped = 0, 0, False
        # The margin leaves a distance that rounding puts on the limit to the caller's own test.
        self.ceiling = (limit * limit if self.norm == EUCLIDEAN else limit) * (1 + 1e-9)

    cdef inline void advance(self, const double* series, Py_ssize_t end,
                             bint excess_only=False) noexcept nogil:
        # Applies the built-in summary to the entries up to `end`, and adds them to the distance.
        cdef Py_ssize_t i
        cdef double value, gap, total = self.total
        for i in range(self.done, end):
            value = series[i] if self.weights[i] != 0 else 0
            if self.cumulative and self.previous[i] >= 0:
                value += self.summaries[self.previous[i]]
            if self.root:
                value = copysign(sqrt(fabs(value)), value)
            self.summaries[i] = value
            gap = value - self.observed[i]
            gap = (max(gap, 0.0) if excess_only else fabs(gap)) * self.weights[i]
            if self.norm != CHEBYSHEV:
                total += gap * gap if self.norm == EUCLIDEAN else gap
            elif gap > total or gap != gap:
                total = gap
        self.done, self.total = end, total

    cdef inline int finish(self, const double* output, double* distance) except -1 nogil:
        cdef Py_ssize_t i
        if self.summary is None:
            # A long output is measured in pieces, until it is out of reach.
            while self.streaming and self.done + 256 < self.size and not self.total > self.ceiling:
                self.advance(output, self.done + 256)
            if not (self.total > self.ceiling and all_finite(output, self.size)):
                self.advance(output, self.size)
        else:
            memmove(&self.output[0], output, self.outputs * sizeof(double))
            for i in range(self.gaps.shape[0]):
                self.output[self.gaps[i]] = 0
            if not all_finite(&self.output[0], self.outputs):
                distance[0] = NAN
                return 0
            for i in range(self.gaps.shape[0]):
                self.output[self.gaps[i]] = NAN
            self.summary.apply(&self.output[0], &self.series[0])
            self.advance(&self.series[0], self.size)
        if not isfinite(self.total):
            distance[0] = NAN
        elif self.norm >= WASSERSTEIN:
            return compare_whole(self, distance)
        elif self.total > self.ceiling:
            distance[0] = INFINITY
        else:
            distance[0] = sqrt(self.total) if self.norm == EUCLIDEAN else self.total
        return 0

    def summarise(self, const double[::1] series):
        """The built-in summary of one series."""
        self.done = 0
        self.advance(&series[0], self.size)
        return self.scratch.copy()

    def distances(self, const double[:, ::1] rows):
        """For a metric with no summary of its own, the distance of each row."""
        cdef Py_ssize_t i
        cdef double[::1] distances = np.empty(rows.shape[0])
        for i in range(rows.shape[0]):
            self.measure(&rows[i, 0], INFINITY, &distances[i])
        return np.asarray(distances)


cdef int compare_whole(Trial trial, double* distance) except -1 with gil:
    if trial.norm == CUSTOM:
        distance[0] = trial.custom(trial.scratch)
        return 0
    cdef Py_ssize_t i, count = trial.ordered.shape[0]
    # Between equally large samples on a line, the best transport pairs them in order.
    for i in range(trial.size):
        if trial.weights[i] == 0:
            trial.summaries[i] = INFINITY  # sorts the gaps last
    trial.scratch.sort()
    distance[0] = 0
    for i in range(count):
        distance[0] += fabs(trial.summaries[i] - trial.ordered[i])
    distance[0] *= trial.sample_weight / count
    return 0
