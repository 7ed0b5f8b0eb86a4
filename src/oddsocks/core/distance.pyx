"""Scaled norms, the learned distance, the Wasserstein distance and users' own."""
cimport cython
from libc.math cimport INFINITY, NAN, copysign, isfinite, log

from oddsocks.core.columns cimport vector
from oddsocks.core.numbers cimport all_finite, copy

import numpy as np

cdef enum:
    PIECE = 256  # summaries between looks at the bound
    SHORT_ROW = 64  # up to which insertion beats taking the GIL for NumPy's sort


cdef class Distance:
    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int measure_rows(self, const double* rows, Py_ssize_t count, double bound,
                          double* distances) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(count):
            self.measure(rows + i * self.size, bound, distances + i)
        return 0

    def run(self, const double[:, ::1] rows):
        """The distance of each row of summaries."""
        cdef double[::1] distances = np.empty(rows.shape[0])
        if rows.shape[1] != self.size:
            raise ValueError(f"expected {self.size} summaries, not {rows.shape[1]}")
        if rows.shape[0]:
            with nogil:
                self.measure_rows(&rows[0, 0], rows.shape[0], INFINITY, &distances[0])
        return np.asarray(distances)


cdef bint has_failed(const double* summaries, const double* inverse_scale,
                     Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if all_finite(summaries, count):
        return False
    for i in range(count):
        if inverse_scale[i] != 0 and not isfinite(summaries[i]):
            return True
    return False


@cython.final
cdef class ScaledNorm(Distance):
    """The norm of (summaries - observed) x inverse_scale."""

    def __init__(self, Norm norm, const double[::1] observed, const double[::1] inverse_scale):
        self.norm = norm
        self.observed = observed
        self.inverse_scale = inverse_scale
        self.size = observed.shape[0]

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        return self.measure_rows(summaries, 1, bound, distance)

    cdef int measure_rows(self, const double* rows, Py_ssize_t count, double bound,
                          double* distances) except -1 nogil:
        cdef const double* observed = &self.observed[0]
        cdef const double* inverse_scale = &self.inverse_scale[0]
        cdef const double* row
        cdef Norm norm = self.norm
        cdef Py_ssize_t i, j, size = self.size
        cdef double total, ceiling = total_at(norm, bound)
        for i in range(count):
            row = rows + i * size
            total = 0
            for j in range(size):
                total = add_term(norm, total, scaled(row[j], observed[j], inverse_scale[j]))
                if j % PIECE == PIECE - 1 and total > ceiling:
                    # The rest of a long row matters only if the simulation failed there.
                    if has_failed(row + j, inverse_scale + j, size - j):
                        total = NAN
                    break
            distances[i] = norm_of(norm, total) if isfinite(total) else NAN
        return 0


cdef double SQUARE_OVERFLOWS = 1e150


cdef inline double asinh(double x) noexcept nogil:
    # Several times quicker than the C library's, which keeps digits near 0 that no distance needs.
    cdef double size = fabs(x)
    return copysign(log(size + (sqrt(x * x + 1) if size < SQUARE_OVERFLOWS else size)), x)


@cython.final
cdef class Sorter:
    """Puts a row's summaries in rising order, around its gaps."""
    cdef const Py_ssize_t[::1] places
    cdef double[::1] values, row
    cdef object array

    def __init__(self, const double[::1] inverse_scale):
        self.places = np.flatnonzero(inverse_scale)
        self.array = np.empty(self.places.shape[0])
        self.values = self.array
        self.row = np.zeros(inverse_scale.shape[0])

    cdef const double* sort(self, const double* summaries) except NULL nogil:
        # The result has 0 at each gap, and lasts until the next call.
        cdef Py_ssize_t i, j, count = self.places.shape[0]
        cdef bint short_row = count <= SHORT_ROW
        cdef double value
        for i in range(count):
            value = summaries[self.places[i]]
            j = i
            while short_row and j > 0 and self.values[j - 1] > value:
                self.values[j] = self.values[j - 1]
                j -= 1
            self.values[j] = value
        if not short_row:
            with gil:
                self.array.sort()
        for i in range(count):
            self.row[self.places[i]] = self.values[i]
        return &self.row[0]


@cython.final
cdef class ProjectedNorm(Distance):
    """The norm of the difference in learned coordinates. See adaptation/distance.py.

    The summaries may first be sorted. With u = asinh((summaries - centre) x inverse_scale), the
    features are those of distances/features.py: the sums of u and of u^2 within each group, and of
    u's lagged products. The coordinates are `directions` x features, and then `floor` x u.
    """
    cdef Norm norm
    cdef Sorter sorter
    cdef double floor
    cdef Py_ssize_t group_count, lags
    cdef const double[::1] centre, inverse_scale
    cdef const Py_ssize_t[::1] groups
    cdef const double[:, ::1] directions
    cdef double[::1] u, features, observed_u, observed_features

    def __init__(self, Norm norm, const double[::1] observed, bint sorts, const double[::1] centre,
                 const double[::1] inverse_scale, const Py_ssize_t[::1] groups,
                 const double[:, ::1] directions, double floor):
        self.size = observed.shape[0]
        if {len(centre), len(inverse_scale), len(groups)} != {self.size}:
            raise ValueError(f"the learned distance is not one of {self.size} summaries")
        if not 0 <= np.min(groups) <= np.max(groups) < directions.shape[1] // 2:
            raise ValueError("the learned distance is damaged")
        self.norm = norm
        self.sorter = Sorter(inverse_scale) if sorts else None
        self.floor = floor
        self.group_count = np.max(groups) + 1
        self.lags = directions.shape[1] - 2 * self.group_count
        self.centre = centre
        self.inverse_scale = inverse_scale
        self.groups = groups
        self.directions = directions
        self.u = np.empty(self.size)
        self.features = np.empty(directions.shape[1])
        self.describe(&observed[0])
        self.observed_u = np.array(self.u)
        self.observed_features = np.array(self.features)

    cdef inline int describe(self, const double* summaries) except -1 nogil:
        cdef double* u = &self.u[0]
        cdef double* sums = &self.features[0]
        cdef double* squares = sums + self.group_count
        cdef double* products = squares + self.group_count
        cdef Py_ssize_t j, lag
        if self.sorter is not None:
            summaries = self.sorter.sort(summaries)
        for j in range(self.features.shape[0]):
            self.features[j] = 0
        for j in range(self.size):
            u[j] = asinh(scaled(summaries[j], self.centre[j], self.inverse_scale[j]))
            sums[self.groups[j]] += u[j]
            squares[self.groups[j]] += u[j] * u[j]
            for lag in range(min(self.lags, j)):
                products[lag] += u[j] * u[j - 1 - lag]
        return 0

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        cdef Py_ssize_t j, k
        cdef double coordinate, total = 0
        self.describe(summaries)
        for j in range(self.size):
            total = add_term(self.norm, total, self.floor * (self.u[j] - self.observed_u[j]))
        for j in range(self.features.shape[0]):
            self.features[j] -= self.observed_features[j]
        for k in range(self.directions.shape[0]):
            coordinate = 0
            for j in range(self.features.shape[0]):
                coordinate += self.directions[k, j] * self.features[j]
            total = add_term(self.norm, total, coordinate)
        distance[0] = norm_of(self.norm, total) if isfinite(total) else NAN
        return 0


@cython.final
cdef class Wasserstein(Distance):
    """Between equally large samples on a line, the best transport pairs them in order."""
    cdef Sorter sorter
    cdef double[::1] observed
    cdef double factor

    def __init__(self, const double[::1] observed, const double[::1] inverse_scale):
        self.size = observed.shape[0]
        self.sorter = Sorter(inverse_scale)
        self.observed = np.empty(self.size)
        copy(&self.observed[0], self.sorter.sort(&observed[0]), self.size)
        self.factor = np.max(inverse_scale) / np.count_nonzero(inverse_scale)

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        cdef const double* ordered = self.sorter.sort(summaries)
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.size):
            total += fabs(ordered[i] - self.observed[i])
        distance[0] = total * self.factor if isfinite(total) else NAN
        return 0


@cython.final
cdef class FunctionDistance(Distance):
    """`function(summaries)`, which sees 0 at each gap and never sees a failed simulation."""
    cdef object function
    cdef const Py_ssize_t[::1] gaps
    cdef double[::1] masked

    def __init__(self, function, const double[::1] inverse_scale):
        self.function = function
        self.size = inverse_scale.shape[0]
        self.gaps = np.flatnonzero(np.equal(inverse_scale, 0))
        self.masked = np.empty(self.size)

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* masked = &self.masked[0]
        copy(masked, summaries, self.size)
        for i in range(self.gaps.shape[0]):
            masked[self.gaps[i]] = 0
        distance[0] = NAN
        if all_finite(masked, self.size):
            with gil:
                distance[0] = self.function(vector(masked, self.size))
        return 0
