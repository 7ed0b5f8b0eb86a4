"""A queue of pending infections that costs the same on any size of network."""
cimport cython
from libc.math cimport INFINITY
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from oddsocks.core.model cimport out_of_memory

import numpy as np


cdef extern from "portable.h" nogil:
    int lowest_bit "od_lowest_bit"(uint64_t word)
    void prefetch "od_prefetch"(const void* address)


cdef uint64_t IMMUNE = 0xFFFFFFFFFFFFFFFEULL  # earlier than any time, and taken
cdef double MOST_SLICES_A_UNIT = 1e300  # of time: it keeps 0 x inf away

cdef enum:
    FIRST_CAPACITY = 64
    WIPE_FROM = 8  # past one person in this many, zeroing every mark is quicker than seeking theirs


cdef int grow(Queue* queue) except -1 nogil:
    cdef Py_ssize_t capacity = queue.capacity + (queue.capacity >> 1) + FIRST_CAPACITY
    cdef int32_t* nodes = <int32_t*>realloc(queue.nodes, capacity * sizeof(int32_t))
    if nodes == NULL:
        out_of_memory()
    queue.nodes = nodes
    queue.capacity = capacity
    return 0


cdef inline uint64_t push(Frontier self, int32_t node, double time) except 3 nogil:
    # Returns the slice's bit, for the caller to set in `occupied`.
    cdef Py_ssize_t place = <Py_ssize_t>min((time - self.origin) * self.per_time, <double>SLICES)
    cdef Queue* queue = &self.queues[place]
    if queue.count == queue.capacity:
        grow(queue)
    queue.nodes[queue.count] = node
    queue.count += 1
    return <uint64_t>(place < SLICES) << (place & (SLICES - 1))


@cython.final
cdef class Frontier:
    def __init__(self, Py_ssize_t size, const int32_t[::1] immune):
        # Neither array is touched until an outbreak reaches that part of it.
        cdef uint64_t[::1] marks = np.zeros(size, np.uint64)
        cdef int32_t[::1] reached = np.empty(size + 1, np.int32)
        self.size = size
        self.immune = immune
        self.owned = marks, reached
        self.marks = &marks[0]
        self.reached = &reached[0]
        np.asarray(marks)[np.asarray(immune)] = IMMUNE

    def __dealloc__(self):
        for place in range(SLICES + 1):
            free(self.queues[place].nodes)

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i
        if self.reached_count > self.size // WIPE_FROM + self.immune.shape[0]:
            memset(self.marks, 0, self.size * sizeof(uint64_t))
            for i in range(self.immune.shape[0]):
                self.marks[self.immune[i]] = IMMUNE
        else:
            for i in range(self.reached_count):
                self.marks[self.reached[i]] = 0
        while self.occupied:
            self.queues[lowest_bit(self.occupied)].count = 0
            self.occupied &= self.occupied - 1
        self.reached_count = self.queues[SLICES].count = 0

    cdef void rewind(self, double origin, double per_time) noexcept nogil:
        self.origin = origin
        self.per_time = min(per_time, MOST_SLICES_A_UNIT)

    cdef Py_ssize_t offer(self, const int32_t* nodes, const double* times, Py_ssize_t count,
                          double end, int32_t* kept) except -1 nogil:
        # The first loop has no branch to mispredict, so its cache misses overlap.
        cdef Py_ssize_t i, found = 0, reached = self.reached_count
        cdef uint64_t* marks = self.marks
        cdef int32_t* listed = self.reached
        cdef uint64_t old, new, occupied = self.occupied
        cdef bint better
        for i in range(count):
            old, new = marks[nodes[i]], encode(times[i])
            better = (new > (old | 1)) & (times[i] < end)
            marks[nodes[i]] = old ^ ((old ^ new) & -<uint64_t>better)
            kept[found] = <int32_t>i
            listed[reached] = nodes[i]
            found += better
            reached += better & (old == 0)
        self.reached_count = reached
        for i in range(found):
            occupied |= push(self, nodes[kept[i]], times[kept[i]])
        self.occupied = occupied
        return found

    cdef int advance(self, double speedup) except -1 nogil:
        cdef Queue* later = &self.queues[SLICES]
        cdef Py_ssize_t i, count = later.count
        cdef uint64_t earliest = 0, mark
        if not self.occupied:
            for i in range(count):
                mark = self.marks[later.nodes[i]]
                earliest = max(earliest, mark if mark & 1 else 0)
            later.count = 0
            if not earliest:
                return 0
            self.rewind(decode(earliest), self.per_time * speedup)
            for i in range(count):
                mark = self.marks[later.nodes[i]]
                if mark & 1:
                    self.occupied |= push(self, later.nodes[i], decode(mark))
        self.current = lowest_bit(self.occupied)
        self.cursor = 0
        return 1

    cdef Py_ssize_t take(self, int32_t* nodes, Py_ssize_t most) noexcept nogil:
        cdef Queue* queue = &self.queues[self.current]
        cdef Py_ssize_t i, stop, count = 0
        cdef uint64_t* marks = self.marks
        cdef uint64_t mark
        while count == 0 and self.cursor < queue.count:
            stop = min(self.cursor + most, queue.count)
            for i in range(self.cursor, stop):
                mark = marks[queue.nodes[i]]
                nodes[count] = queue.nodes[i]
                marks[queue.nodes[i]] = mark & ~<uint64_t>1
                count += mark & 1
            for i in range(stop, min(stop + most, queue.count)):
                prefetch(&marks[queue.nodes[i]])
            self.cursor = stop
        if count == 0:
            queue.count = 0
            self.occupied &= ~(<uint64_t>1 << self.current)
        return count

    cdef bint passed(self, double time) noexcept nogil:
        return time < INFINITY and (time - self.origin) * self.per_time < self.current + 1
