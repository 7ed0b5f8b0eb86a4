"""Scorers: by a distance between summaries, and by a likelihood."""
cimport cython
from libc.math cimport INFINITY, NAN, isfinite

from oddsocks.core.distance cimport Distance
from oddsocks.core.early_stop cimport EarlyStop
from oddsocks.core.model cimport Likelihood, Simulator, Summary
from oddsocks.core.numbers cimport copy
from oddsocks.core.random cimport Rng, mix, stream
from oddsocks.core.rows cimport Rows

import numpy as np


cdef class Scorer:
    cdef int score(self, Stream source, const double* theta, double bound, Watch watch,
                   double* distance) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int score_batch(self, Stream first, const double* thetas, Py_ssize_t stride,
                         Py_ssize_t count, double bound, Watch watch,
                         double* distances) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef double record(self, Py_ssize_t i, double* summaries, Py_ssize_t count) noexcept nogil:
        return 0


@cython.final
cdef class LikelihoodScorer(Scorer):
    cdef Likelihood likelihood

    def __init__(self, Likelihood likelihood not None):
        self.likelihood = likelihood
        self.batched = likelihood.batched

    cdef int score(self, Stream source, const double* theta, double bound, Watch watch,
                   double* distance) except -1 nogil:
        cdef double value
        self.likelihood.evaluate(source, theta, -bound, watch, &value)
        distance[0] = as_distance(value)
        return 0

    cdef int score_batch(self, Stream first, const double* thetas, Py_ssize_t stride,
                         Py_ssize_t count, double bound, Watch watch,
                         double* distances) except -1 nogil:
        cdef Py_ssize_t i
        self.likelihood.evaluate_batch(thetas, stride, count, distances)
        for i in range(count):
            distances[i] = as_distance(distances[i])
        return 0


cdef inline double as_distance(double log_likelihood) noexcept nogil:
    return -log_likelihood if log_likelihood < INFINITY else NAN


@cython.final
cdef class DistanceScorer(Scorer):
    """Simulates, summarises and measures. Without a `summary` the outputs are the summaries.

    Unless it takes `checksums`, it records 0 for each.
    """
    cdef bint checksums
    cdef Simulator simulator
    cdef Summary summary
    cdef Distance distance
    cdef EarlyStop early_stop
    cdef double[::1] output_space
    cdef Rows summary_space
    cdef const double* outputs  # of the latest call
    cdef const double* summaries

    def __init__(self, Simulator simulator not None, Summary summary, Distance distance not None,
                 EarlyStop early_stop, *, bint checksums):
        self.checksums = checksums
        self.simulator = simulator
        self.summary = summary
        self.distance = distance
        self.early_stop = early_stop
        self.size = distance.size
        self.batched = simulator.batched
        self.output_space = np.empty(simulator.size + 8)  # keeps other threads off its cache line
        self.summary_space = Rows(self.size)

    cdef int score(self, Stream source, const double* theta, double bound, Watch watch,
                   double* distance) except -1 nogil:
        cdef Rng rng
        if self.batched:
            return self.score_batch(source, theta, 1, 1, bound, watch, distance)
        rng = stream(source.key, source.index)
        if self.early_stop is None:
            self.simulator.simulate(&rng, theta, &self.output_space[0], watch)
        else:
            self.early_stop.begin(bound, watch)
            self.simulator.simulate(&rng, theta, &self.output_space[0], self.early_stop)
            if self.early_stop.stopped:
                distance[0] = INFINITY
                return 0
        return self.measure(&self.output_space[0], 1, bound, distance)

    cdef int score_batch(self, Stream first, const double* thetas, Py_ssize_t stride,
                         Py_ssize_t count, double bound, Watch watch,
                         double* distances) except -1 nogil:
        cdef const double* outputs = self.simulator.simulate_batch(
            first.key, first.index, thetas, stride, count, watch
        )
        return self.measure(outputs, count, bound, distances)

    cdef inline int measure(self, const double* outputs, Py_ssize_t count, double bound,
                            double* distances) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* summaries
        self.outputs = outputs
        self.summaries = outputs
        if self.summary is not None:
            self.summary_space.count = 0
            summaries = self.summary_space.extend(count)
            for i in range(count):
                self.summary.apply(outputs + i * self.simulator.size, summaries + i * self.size)
            self.summaries = summaries
        return self.distance.measure_rows(self.summaries, count, bound, distances)

    cdef double record(self, Py_ssize_t i, double* summaries, Py_ssize_t count) noexcept nogil:
        copy(summaries, self.summaries + i * self.size, count)
        if not self.checksums:
            return 0
        return checksum(self.outputs + i * self.simulator.size, self.simulator.size)


cdef inline double checksum(const double* output, Py_ssize_t size) noexcept nogil:
    # Saved posteriors hold these, so the formula is part of the file format. Each factor has 24
    # bits, which keeps the sum of counts exact.
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(size):
        if isfinite(output[i]):
            total += output[i] * <double><int>(mix(i + 1) >> 40)
    return total


def checksums(const double[:, ::1] outputs):
    """What a scorer records for each row of outputs."""
    return np.array([checksum(&outputs[i, 0], outputs.shape[1]) for i in range(outputs.shape[0])])
