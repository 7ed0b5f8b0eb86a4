"""Scaled norms, the learned distance, the Wasserstein distance and users' own."""
cimport cython
from libc.math cimport INFINITY, NAN

from oddsocks.core.columns cimport vector
from oddsocks.core.entry cimport Entry, answers
from oddsocks.core.model cimport out_of_memory
from oddsocks.core.numbers cimport all_finite, copy
from oddsocks.core.vector.batch cimport LANES, PARTS, Batch, dot, fill
from oddsocks.core.vector.maths cimport asinh

import numpy as np

cdef double ROUNDING = 1e-9  # how far below 0 a user's distance may fall


cdef extern from *:
    """
    #define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
    #include <numpy/arrayobject.h>
    #define od_double_sort() \
        PyDataType_GetArrFuncs(PyArray_DescrFromType(NPY_DOUBLE))->sort[NPY_QUICKSORT]
    """
    ctypedef int PyArray_SortFunc(void* values, Py_ssize_t count, void* array) noexcept nogil
    PyArray_SortFunc* od_double_sort()
    int PyArray_ImportNumPyAPI() except -1


# NumPy's own sort, which uses vector instructions and needs no GIL when it is called directly.
PyArray_ImportNumPyAPI()
cdef PyArray_SortFunc* sort_doubles = od_double_sort()
if sort_doubles == NULL:
    raise ImportError(f"NumPy {np.__version__} is too new for this build of oddsocks")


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


@cython.final
cdef class ScaledNorm(Distance):
    """The norm of (summaries - observed) x inverse_scale."""

    def __init__(self, Norm norm, const double[::1] observed, const double[::1] inverse_scale):
        self.norm = norm
        self.observed = observed
        self.inverse_scale = inverse_scale
        self.size = observed.shape[0]

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        distance[0] = finished(self.norm, total_of_terms(
            self.norm, summaries, &self.observed[0], &self.inverse_scale[0], self.size
        ))
        return 0

    cdef int measure_rows(self, const double* rows, Py_ssize_t count, double bound,
                          double* distances) except -1 nogil:
        cdef Norm norm = self.norm
        cdef Py_ssize_t i, j, size = self.size
        cdef double observed, inverse_scale
        if size >= PARTS or count == 1:
            return Distance.measure_rows(self, rows, count, bound, distances)
        # Short rows cannot fill a vector, so take one summary of every row at a time.
        fill(distances, 0, count)
        for j in range(size):
            observed, inverse_scale = self.observed[j], self.inverse_scale[j]
            for i in range(count):
                distances[i] = add_term(
                    norm, distances[i], scaled(rows[i * size + j], observed, inverse_scale)
                )
        for i in range(count):
            distances[i] = finished(norm, distances[i])
        return 0


cdef inline double total_of_terms(Norm norm, const double* row, const double* observed,
                                  const double* inverse_scale, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j, k = 0
    cdef double[PARTS] parts
    cdef double total = 0
    if size >= PARTS:
        fill(parts, 0, PARTS)
        while k + PARTS <= size:
            for j in range(<Py_ssize_t>PARTS):
                parts[j] = add_term(
                    norm, parts[j], scaled(row[k + j], observed[k + j], inverse_scale[k + j])
                )
            k += PARTS
        for j in range(<Py_ssize_t>PARTS):
            total = add_term(MANHATTAN if norm == EUCLIDEAN else norm, total, parts[j])
    for j in range(k, size):
        total = add_term(norm, total, scaled(row[j], observed[j], inverse_scale[j]))
    return total


cdef inline double finished(Norm norm, double total) noexcept nogil:
    return norm_of(norm, total) if total < INFINITY else NAN


@cython.final
cdef class Sorter:
    """Puts a row's summaries in rising order, around its gaps."""
    cdef const Py_ssize_t[::1] places
    cdef double[::1] values, row

    def __init__(self, const double[::1] inverse_scale):
        self.places = np.flatnonzero(inverse_scale)
        self.values = np.empty(self.places.shape[0] + 1)
        self.row = np.zeros(inverse_scale.shape[0])

    cdef const double* sort(self, const double* summaries) except NULL nogil:
        # The result has 0 at each gap, and lasts until the next call.
        cdef Py_ssize_t i, count = self.places.shape[0]
        for i in range(count):
            self.values[i] = summaries[self.places[i]]
        if sort_doubles(&self.values[0], count, NULL) < 0:
            out_of_memory()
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
    cdef Py_ssize_t group_count, lags
    cdef const double[::1] centre, inverse_scale, floors
    cdef const Py_ssize_t[::1] groups
    cdef const double[:, ::1] directions
    cdef Py_ssize_t rows_at_once
    cdef Batch u  # one column, which holds so many rows end to end
    cdef double[::1] features, observed_u, observed_features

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
        self.floors = np.full(self.size, floor)
        self.group_count = np.max(groups) + 1
        self.lags = directions.shape[1] - 2 * self.group_count
        self.centre = centre
        self.inverse_scale = inverse_scale
        self.groups = groups
        self.directions = directions
        self.rows_at_once = max(LANES // self.size, 1)
        self.u = Batch(1, self.rows_at_once * self.size)
        self.features = np.empty(directions.shape[1])
        self.compress(&observed[0], 1)
        self.describe(self.u.data)
        self.observed_u = vector(self.u.data, self.size)
        self.observed_features = np.array(self.features)

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        return self.measure_rows(summaries, 1, bound, distance)

    cdef int measure_rows(self, const double* rows, Py_ssize_t count, double bound,
                          double* distances) except -1 nogil:
        cdef Py_ssize_t i, together, first = 0
        while first < count:
            together = min(count - first, self.rows_at_once)
            self.compress(rows + first * self.size, together)
            for i in range(together):
                distances[first + i] = self.distance_of(self.u.data + i * self.size)
            first += together
        return 0

    cdef inline int compress(self, const double* rows, Py_ssize_t count) except -1 nogil:
        # Sets u for each row.
        cdef const double* centre = &self.centre[0]
        cdef const double* inverse_scale = &self.inverse_scale[0]
        cdef const double* row
        cdef double* u = self.u.data
        cdef Py_ssize_t i, j, size = self.size
        for i in range(count):
            row = rows + i * size if self.sorter is None else self.sorter.sort(rows + i * size)
            for j in range(size):
                u[i * size + j] = scaled(row[j], centre[j], inverse_scale[j])
        for j in range(count * size):
            u[j] = asinh(u[j])
        return 0

    cdef inline void describe(self, const double* u) noexcept nogil:
        # Sets the features.
        cdef double* sums = &self.features[0]
        cdef double* squares = sums + self.group_count
        cdef double* products = squares + self.group_count
        cdef Py_ssize_t j = 0, lag, group
        cdef double total, square
        fill(sums, 0, 2 * self.group_count)
        while j < self.size:  # a group's summaries are neighbours, so its sums stay in registers
            group = self.groups[j]
            total, square = sums[group], squares[group]
            while j < self.size and self.groups[j] == group:
                total += u[j]
                square += u[j] * u[j]
                j += 1
            sums[group], squares[group] = total, square
        for lag in range(self.lags):
            products[lag] = dot(u + lag + 1, u, self.size - lag - 1)

    cdef inline double distance_of(self, const double* u) noexcept nogil:
        cdef Py_ssize_t j, k, width = self.features.shape[0]
        cdef double total = total_of_terms(self.norm, u, &self.observed_u[0], &self.floors[0],
                                           self.size)
        cdef double coordinate
        self.describe(u)
        for j in range(width):
            self.features[j] -= self.observed_features[j]
        for k in range(self.directions.shape[0]):
            coordinate = dot(&self.directions[k, 0], &self.features[0], width)
            total = add_term(self.norm, total, coordinate)
        return finished(self.norm, total)


@cython.final
cdef class Wasserstein(Distance):
    """Between equally large samples on a line, the best transport pairs them in order."""
    cdef Sorter sorter
    cdef double[::1] observed, factors

    def __init__(self, const double[::1] observed, const double[::1] inverse_scale):
        self.size = observed.shape[0]
        self.sorter = Sorter(inverse_scale)
        self.observed = np.empty(self.size)
        copy(&self.observed[0], self.sorter.sort(&observed[0]), self.size)
        self.factors = np.full(self.size, np.max(inverse_scale) / np.count_nonzero(inverse_scale))

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        cdef const double* ordered = self.sorter.sort(summaries)
        distance[0] = finished(MANHATTAN, total_of_terms(
            MANHATTAN, ordered, &self.observed[0], &self.factors[0], self.size
        ))
        return 0


@cython.final
cdef class FunctionDistance(Distance):
    """`common` x `function(summaries x relative)`, or the same from the function's entry point.

    That also takes `observed`. Neither sees a failed simulation, and both see 0 at each gap.
    """
    cdef object function
    cdef Entry entry
    cdef const double[::1] relative
    cdef double common
    cdef double[::1] row  # the summaries, and then `observed`

    def __init__(self, function, Entry entry, const double[::1] observed,
                 const double[::1] relative, double common):
        self.function = function
        self.entry = entry
        self.relative = relative
        self.common = common
        self.size = relative.shape[0]
        self.row = np.tile(observed, 2)

    cdef int measure(self, const double* summaries, double bound, double* distance) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* row = &self.row[0]
        cdef double value
        for i in range(self.size):
            row[i] = scaled(summaries[i], 0, self.relative[i])
        if not all_finite(row, self.size):
            distance[0] = NAN
            return 0
        if not answers(self.entry, row, &value):
            with gil:
                value = self.function(vector(row, self.size))
        if value < -ROUNDING:
            with gil:
                raise ValueError(f"distance must not be negative, but returned {value}")
        distance[0] = 0 if value < 0 else value * self.common
        return 0
