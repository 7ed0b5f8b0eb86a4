"""Priors as maps from a latent point to the parameters."""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, NAN, fabs, floor, isnan, log

from oddsocks.core.numbers cimport all_finite
from oddsocks.core.polyline cimport Polyline, last_at_most
from oddsocks.core.rules cimport apply_all, chained
from oddsocks.core.vector.batch cimport add_columns, copy_point, fill, rows_of
from oddsocks.core.vector.maths cimport clamp, exp

from functools import partial

import numpy as np

cdef enum:
    REACH = 8  # tables cover this many standard deviations of z on each side
    GUIDES = 512  # entries of a guide table to a standard deviation
    NEWTON_STEPS = 5  # to invert a quintic that is nearly straight

TABLE_REACH = REACH
cdef double LOG_ROOT_TWO_PI = 0.9189385332046728
cdef double ROUNDING = 1e-9  # relative differences below this may be only that


cdef class Factor:
    def __cinit__(self, *arguments, **options):
        self.dimensions = self.width = 1
        self.rebuild = partial(type(self), *arguments, **options)

    def __reduce__(self):
        return self.rebuild, ()

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef double log_density(self, const double* theta) except? -1:
        raise NotImplementedError


cdef class LocationScale(Factor):
    """shift + scale z, then exp or floor: the uniform and normal families."""
    cdef double shift, scale
    cdef bint logarithmic, whole

    def __init__(self, double shift, double scale, *, bint flat, bint logarithmic=False,
                 bint whole=False):
        self.shift = shift
        self.scale = scale
        self.flat = flat
        self.logarithmic = logarithmic
        self.whole = whole

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i
        cdef double shift = self.shift, scale = self.scale
        cdef bint whole = self.whole
        for i in range(count):
            theta[i] = shift + (floor(scale * z[i]) if whole else scale * z[i])
        if self.logarithmic:
            for i in range(count):
                theta[i] = exp(theta[i])
        return 0

    cdef double log_density(self, const double* theta) except? -1:
        if self.logarithmic and theta[0] <= 0:
            return -INFINITY
        cdef double value = log(theta[0]) if self.logarithmic else theta[0]
        cdef double z = (value - self.shift) / self.scale
        if self.flat and not (0 <= z and (z < 1 if self.whole else z <= 1)):
            return -INFINITY
        return (0 if self.flat else -0.5 * z * z) - (value if self.logarithmic else 0)


cdef class QuantileTable(Factor):
    """Any continuous distribution: its quantile function as a quintic in each cell of z.

    Cells that could not be fitted hold NaN. There, and beyond the table, `polyline` answers.
    """
    cdef const double[:, ::1] quintics
    cdef const double[::1] knots
    cdef double cells_a_unit, low, high
    cdef Polyline polyline

    def __init__(self, quintics, knots, support, Polyline polyline not None):
        self.quintics = quintics
        self.knots = knots
        self.cells_a_unit = len(quintics) / (2.0 * REACH)
        self.low, self.high = support
        self.polyline = polyline

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef const double* quintics = &self.quintics[0, 0]
        cdef double cells = self.quintics.shape[0], cells_a_unit = self.cells_a_unit
        cdef double t, low = self.low, high = self.high
        cdef Py_ssize_t i, cell
        # Only the second loop reads the table, so the others can be vectorised.
        for i in range(count):
            t = (z[i] + REACH) * cells_a_unit
            theta[i] = t if (0 <= t) & (t < cells) else 0.0
        for i in range(count):
            cell = <Py_ssize_t>theta[i]
            theta[i] = quintic(quintics + 6 * cell, theta[i] - cell)
        for i in range(count):
            t = (z[i] + REACH) * cells_a_unit
            theta[i] = clamp(theta[i], low, high) if (0 <= t) & (t < cells) else NAN
        if not all_finite(theta, count):
            for i in range(count):
                if isnan(theta[i]):
                    theta[i] = self.polyline.value(z[i])
        return 0

    cdef double log_density(self, const double* theta) except? -1:
        # The normal density of z over the slope of the quantile function.
        cdef Py_ssize_t last = self.quintics.shape[0] - 1
        cdef Py_ssize_t cell = last_at_most(&self.knots[0], 0, last, theta[0])
        cdef const double* c = &self.quintics[cell, 0]
        cdef double rise = self.knots[cell + 1] - self.knots[cell], t, slope = NAN
        if not self.low <= theta[0] <= self.high:
            return -INFINITY
        t = (theta[0] - self.knots[cell]) / rise
        if 0 <= t <= 1 and rise > ROUNDING * fabs(theta[0]):
            for _ in range(<int>NEWTON_STEPS):
                slope = c[1] + t * (2 * c[2] + t * (3 * c[3] + t * (4 * c[4] + t * 5 * c[5])))
                t -= (quintic(c, t) - theta[0]) / slope
        if not slope > 0:
            return self.polyline.log_density(theta[0]) - LOG_ROOT_TWO_PI
        t = (cell + t) / self.cells_a_unit - REACH
        return -0.5 * t * t - LOG_ROOT_TWO_PI - log(slope * self.cells_a_unit)


cdef inline double quintic(const double* c, double t) noexcept nogil:
    cdef double square = t * t
    return c[0] + t * c[1] + square * (c[2] + t * c[3] + square * (c[4] + t * c[5]))


@cython.final
cdef class DiscreteTable(Factor):
    """Any discrete distribution: step i, from z = edges[i] on, gives values[i].

    Far out in a wide distribution a step spans several whole numbers of equal mass.
    """
    cdef const double[::1] edges, values, spans, log_masses
    cdef const Py_ssize_t[::1] guide  # the step at the start of each cell of z
    cdef const double[::1] cell_values  # NaN for a cell that holds several

    def __init__(self, edges, values, spans, log_masses):
        self.edges = edges
        self.values = values
        self.spans = spans
        self.log_masses = log_masses
        grid = np.arange(-REACH * GUIDES, REACH * GUIDES + 1) / <double>GUIDES
        grid[0], grid[len(grid) - 1] = -INFINITY, INFINITY
        self.guide = guide = np.searchsorted(edges[:len(values)], grid, "right") - 1
        steps = guide[:len(guide) - 1]
        single = (np.diff(guide) == 0) & (spans[steps] == 1)
        self.cell_values = np.where(single, values[steps], np.nan)

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef const double* cell_values = &self.cell_values[0]
        cdef Py_ssize_t i, cell
        for i in range(count):  # theta holds each point's cell for now
            theta[i] = min(max(0.0, (z[i] + REACH) * GUIDES), 2.0 * REACH * GUIDES - 1)
        for i in range(count):
            cell = <Py_ssize_t>theta[i]
            theta[i] = cell_values[cell]
            if isnan(theta[i]):
                theta[i] = self.search(cell, z[i])
        return 0

    cdef double search(self, Py_ssize_t cell, double z) noexcept nogil:
        cdef const double* edges = &self.edges[0]
        cdef Py_ssize_t step = last_at_most(edges, self.guide[cell], self.guide[cell + 1], z)
        cdef double within = (z - edges[step]) / (edges[step + 1] - edges[step])
        return self.values[step] + (floor(within * self.spans[step]) if within < 1 else 0)

    cdef double log_density(self, const double* theta) except? -1:
        cdef Py_ssize_t step = last_at_most(&self.values[0], 0, self.values.shape[0] - 1, theta[0])
        if 0 <= theta[0] - self.values[step] <= self.spans[step] - 1:
            return self.log_masses[step]
        return -INFINITY


cdef class Affine(Factor):
    """mean + root z: a multivariate normal or, with no columns in `root`, fixed numbers."""
    cdef const double[::1] mean
    cdef const double[:, ::1] root, inverse
    cdef const Py_ssize_t[::1] coordinates

    def __init__(self, mean, root):
        self.mean = mean
        self.root = np.ascontiguousarray(root)
        self.inverse = np.ascontiguousarray(np.linalg.pinv(root) if root.size else root.T)
        self.width, self.dimensions = root.shape
        self.coordinates = np.arange(self.dimensions)

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.width):
            fill(theta + j * stride, self.mean[j], count)
            if self.dimensions:
                add_columns(theta + j * stride, z, stride, &self.coordinates[0], &self.root[j, 0],
                            self.dimensions, count)
        return 0

    cdef double log_density(self, const double* theta) except? -1:
        cdef Py_ssize_t j, k
        cdef double z, total = 0
        for k in range(self.dimensions):
            z = 0
            for j in range(self.width):
                z += self.inverse[k, j] * (theta[j] - self.mean[j])
            total -= 0.5 * z * z
        return total


cdef class Dirichlet(Factor):
    """A Dirichlet distribution: each value is a beta-distributed share of what the last left."""
    cdef Space shares
    cdef list alpha

    def __init__(self, shares, alpha):
        self.shares = Space(shares)
        self.alpha = list(alpha)
        self.width = len(alpha)
        self.dimensions = len(shares)

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i, j
        cdef double* left = theta + self.dimensions * stride
        self.shares.transform(z, theta, stride, count)
        fill(left, 1, count)
        for j in range(self.dimensions):
            for i in range(count):
                theta[j * stride + i] *= left[i]
                left[i] -= theta[j * stride + i]
        return 0

    cdef double log_density(self, const double* theta) except? -1:
        cdef Py_ssize_t j
        cdef double total = 0, density = 0
        for j in range(self.width):
            if not theta[j] > 0:
                return -INFINITY
            total += theta[j]
            density += (<double>self.alpha[j] - 1) * log(theta[j])
        return density if fabs(total - 1) < ROUNDING else -INFINITY


@cython.final
cdef class Space:
    """The factors side by side, then any values that `rules` derive. It takes over the rules."""

    def __init__(self, factors, rules=(), Py_ssize_t width=0):
        cdef Py_ssize_t i
        self.owned = tuple(factors)
        self.factor_count = len(factors)
        self.rules = chained(rules)
        self.is_flat = np.array([f.flat for f in factors for _ in range(f.dimensions)], bool)
        self.flat = self.is_flat.view(np.uint8)
        self.dimensions = len(self.is_flat)
        self.drawn = sum([factor.width for factor in factors])
        self.width = max(self.drawn, width)
        self.factors = <void**>PyMem_Malloc(self.factor_count * sizeof(void*))
        if self.factors == NULL:
            raise MemoryError
        for i in range(self.factor_count):
            self.factors[i] = <void*>self.owned[i]

    def __dealloc__(self):
        PyMem_Free(self.factors)

    cdef double log_latent(self, const double* z) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.dimensions):
            if not self.flat[j]:
                total -= 0.5 * z[j] * z[j]
            elif not 0 < z[j] < 1:
                return -INFINITY
        return total

    cdef int transform(self, const double* z, double* theta, Py_ssize_t stride,
                       Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.factor_count):
            (<Factor>self.factors[i]).transform(z, theta, stride, count)
            z += (<Factor>self.factors[i]).dimensions * stride
            theta += (<Factor>self.factors[i]).width * stride
        return 0

    cdef int admit_batch(self, const double* z, double* theta, Py_ssize_t stride, Py_ssize_t count,
                         double* held, double* row) except -1 nogil:
        cdef Py_ssize_t i, j
        fill(held, 1, count)
        for j in range(self.dimensions):
            if self.flat[j]:
                refuse_outside(z + j * stride, 0, 1, held, count)
        for j in range(self.drawn):
            refuse_outside(theta + j * stride, -INFINITY, INFINITY, held, count)
        if self.rules is None:
            return 0
        for i in range(count):
            if held[i]:
                copy_point(row, 1, theta + i, stride, self.drawn)
                held[i] = apply_all(self.rules, row)
                copy_point(theta + i, stride, row, 1, self.width)
        return 0

    cdef int admit(self, double* theta) except -1 nogil:
        if not all_finite(theta, self.drawn):
            return 0
        return 1 if self.rules is None else apply_all(self.rules, theta)

    cdef double log_density(self, const double* theta) except? -1:
        cdef Factor factor
        cdef double total = 0
        for factor in self.owned:
            total += factor.log_density(theta)
            theta += factor.width
        return total

    def values(self, const double[:, ::1] z):
        """The parameters at each latent point, without derived values."""
        return parameters_at(self, z, False)[0]

    def admitted(self, const double[:, ::1] z):
        """The parameters at each latent point, and whether the prior holds them."""
        return parameters_at(self, z, True)

    def holds(self, double[:, ::1] thetas):
        """Whether the prior holds each row. Derived values are filled in."""
        cdef Py_ssize_t i
        return np.array([
            self.log_density(&thetas[i, 0]) > -INFINITY and self.admit(&thetas[i, 0]) == 1
            for i in range(thetas.shape[0])
        ], bool)


cdef tuple parameters_at(Space space, const double[:, ::1] z, bint admit):
    cdef Py_ssize_t count = z.shape[0]
    if z.shape[1] != space.dimensions:
        raise ValueError(f"expected {space.dimensions} coordinates, not {z.shape[1]}")
    cdef const double[::1] columns = np.append(np.transpose(z), 0)
    cdef double[::1] thetas = np.zeros(space.width * count + 1)
    cdef double[::1] held = np.zeros(count + 1), row = np.zeros(space.width + 1)
    space.transform(&columns[0], &thetas[0], count, count)
    if admit:
        space.admit_batch(&columns[0], &thetas[0], count, count, &held[0], &row[0])
    return rows_of(&thetas[0], count, space.width, count), np.not_equal(held[:count], 0)


cdef inline void refuse_outside(const double* column, double low, double high, double* held,
                                Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        held[i] = held[i] if (low < column[i]) & (column[i] < high) else 0.0
