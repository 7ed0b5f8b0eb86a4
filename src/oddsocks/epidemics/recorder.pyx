"""Counts of events by interval, group and kind."""
cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from oddsocks.core.random cimport Rng, negative_binomial, stream

import numpy as np

cdef enum:
    SPARE_LEVELS = 8  # a cache line, so that no two threads' levels share one


cdef inline Py_ssize_t row_of(Recorder self, double time) noexcept nogil:
    # The first time that is not before this one. With even spacing the first guess is right.
    cdef Py_ssize_t middle, low = self.closed, high = self.rows
    cdef double guess = (time - self.times[0]) * self.per_time + 1
    if time > self.times[high - 1] or time == INFINITY:
        return high
    middle = <Py_ssize_t>min(guess, high - 1.0) if guess > 0 else 0
    if time <= self.times[middle] and (middle == 0 or time > self.times[middle - 1]):
        return middle
    while low < high:
        middle = (low + high) >> 1
        if self.times[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void count_event(Recorder self, const Case* case, Py_ssize_t kind, double time,
                             double step) noexcept nogil:
    cdef Py_ssize_t i, row = row_of(self, time + self.t0)
    if row == self.rows:
        return
    # Prevalence is a running sum of every step so far, however early.
    if row == 0 and time + self.t0 <= self.start and self.events[kind] != PREVALENCE:
        return
    cdef double* cells = self.output + row * self.columns + kind * self.group_count
    if not self.grouped:
        cells[0] += step
        return
    for i in range(self.group_starts[case.node], self.group_starts[case.node + 1]):
        cells[self.groups[i]] += step


@cython.final
cdef class Recorder:
    def __init__(self, const double[::1] times, double start, const int32_t[::1] events,
                 const int64_t[::1] group_starts=None, const int32_t[::1] groups=None,
                 Py_ssize_t group_count=1):
        self.times = times
        self.start = start
        self.rows = len(times)
        self.events = events
        self.grouped = groups is not None
        self.group_starts = group_starts
        self.groups = groups
        self.group_count = group_count
        self.columns = len(events) * self.group_count
        self.only_events = PREVALENCE not in [events[kind] for kind in range(len(events))]
        self.levels = np.zeros(self.columns + <int>SPARE_LEVELS)
        if self.rows > 1:
            self.per_time = (self.rows - 1) / (self.times[self.rows - 1] - self.times[0])

    cdef void begin(self, double* output, double t0, double dispersion,
                    uint64_t key) noexcept nogil:
        self.output = output
        self.t0 = t0
        self.dispersion = dispersion
        self.key = key
        self.closed = 0
        memset(output, 0, self.rows * self.columns * sizeof(double))
        memset(&self.levels[0], 0, self.columns * sizeof(double))

    cdef void add(self, const Case* cases, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, kind
        cdef const Case* case
        cdef int event
        for kind in range(self.events.shape[0]):
            event = self.events[kind]
            for i in range(count):
                case = &cases[i]
                if event == INCIDENCE:
                    count_event(self, case, kind, case.infected,
                                case.reported & (case.infected > 0))
                elif event == ONSETS:
                    count_event(self, case, kind, case.infectious,
                                case.reported & (case.infected > 0))
                elif event == REMOVALS:
                    count_event(self, case, kind, case.removed, case.reported)
                else:
                    count_event(self, case, kind, case.infectious, case.reported)
                    count_event(self, case, kind, case.removed, -case.reported)

    cdef void close_row(self) noexcept nogil:
        cdef Py_ssize_t kind, column, first = self.closed * self.columns
        cdef double* cells = self.output + first
        cdef Rng rng
        for kind in range(self.events.shape[0]):
            if self.events[kind] == PREVALENCE:
                for column in range(kind * self.group_count, (kind + 1) * self.group_count):
                    self.levels[column] += cells[column]
                    cells[column] = self.levels[column]
        if self.dispersion < INFINITY:
            for column in range(self.columns):
                rng = stream(self.key, first + column)
                cells[column] = negative_binomial(&rng, cells[column], self.dispersion)
        self.closed += 1

    cdef bint lost(self, Watch watch) noexcept nogil:
        if watch.lost(self.output, self.closed * self.columns):
            return True
        # Without noise, a count of events in the open row can only rise.
        return (self.only_events and self.dispersion == INFINITY and self.closed < self.rows
                and watch.overshot(self.output, (self.closed + 1) * self.columns))
