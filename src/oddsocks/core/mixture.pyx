"""Candidates from the prior, or from a Gaussian mixture fitted to the posterior."""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, M_PI, fabs
from libc.stdint cimport uint64_t

from oddsocks.core.random cimport Rng, bits, stream
from oddsocks.core.vector.batch cimport LANES, add_columns, fill, rows_of
from oddsocks.core.vector.maths cimport exp, log

import numpy as np

from oddsocks.core.model import NEVER

cdef enum:
    FIRST_REFUSALS = 1_000_000  # of candidates by the prior, before it is taken to be empty
    MORE_REFUSALS = 100_000  # for each candidate that it held
    STREAMS = 64  # that a batch draws from: enough to fill the vectors, and few to start

cdef double NEGLIGIBLE = 40  # minus the log of a share of a sum that is lost in rounding


@cython.final
cdef class Mixture:
    """Each sequence has one entry for each Gaussian. What `shares` leave goes to the prior."""
    def __init__(self, Space space, shares=(), actives=(), means=(), roots=()):
        cdef double total = 0
        self.space = space
        self.owned = []
        self.uniform = np.tile(space.is_flat.view(np.uint8), (len(shares) + 1, 1))
        self.ends = np.empty(len(shares) + 1, np.intp)
        self.streams = Streams()
        self.white = Batch(space.dimensions, LANES)
        self.scratch = Batch(2, LANES)
        self.row = Batch(1, space.width)
        self.components = <Component*>PyMem_Malloc((len(shares) + 1) * sizeof(Component))
        if self.components == NULL:
            raise MemoryError
        for share, active, mean, root in zip(shares, actives, means, roots, strict=True):
            total += share
            add_gaussian(self, share, total, active, mean, root)
        self.components[self.count] = Component(0, NULL, NULL, NULL, INFINITY, 0)
        self.log_prior_share = log(max(1 - total, 1e-300))

    def __dealloc__(self):
        PyMem_Free(self.components)

    cdef void log_weight(self, const double* z, Py_ssize_t stride, Py_ssize_t count,
                         double* log_weights) noexcept nogil:
        cdef Py_ssize_t first = 0
        if self.count == 0:
            fill(log_weights, 0, count)
            return
        while first < count:
            weigh(self, z + first, stride, min(count - first, <Py_ssize_t>LANES),
                  log_weights + first)
            first += LANES

    cdef Py_ssize_t draw(self, Stream source, double* z, double* theta, Py_ssize_t stride,
                         Py_ssize_t count, Watch watch) except -1 nogil:
        cdef double* held = self.scratch.column(0)
        cdef Py_ssize_t lanes, done = 0, tries = 0
        cdef Rng rng = stream(source.key, source.index)
        self.streams.start(bits(&rng), 0, STREAMS)
        while done < count:
            if tries > FIRST_REFUSALS + done * <Py_ssize_t>MORE_REFUSALS:
                refuse_empty_prior()
            lanes = min(count - done, <Py_ssize_t>LANES)
            if self.count:
                draw_mixed(self, z + done, stride, lanes)
            else:
                draw_component(self, 0, z + done, stride, lanes)
            self.space.transform(z + done, theta + done, stride, lanes)
            self.space.admit_batch(z + done, theta + done, stride, lanes, held, self.row.data)
            tries += lanes
            done += keep_held(self.space, z + done, theta + done, stride, lanes, held)
            watch.spend(lanes * (1 + self.space.dimensions) // 16 + 1)
        return tries

    def sample(self, uint64_t key, Py_ssize_t count, uint64_t index=0):
        """Rows of parameters, and the share of the proposal that lies within the prior."""
        return self.sample_with_latent(key, count, index)[1:]

    def sample_with_latent(self, uint64_t key, Py_ssize_t count, uint64_t index=0):
        """The same, after the rows of their latent points."""
        cdef Batch z = Batch(self.space.dimensions, count), theta = Batch(self.space.width, count)
        cdef Py_ssize_t tries = self.draw(Stream(key, index), z.data, theta.data, z.stride, count,
                                          Watch(NEVER))
        return (rows_of(z.data, z.stride, z.width, count),
                rows_of(theta.data, theta.stride, theta.width, count), count / <double>tries)

    def log_weights(self, const double[:, ::1] z):
        """log(prior / proposal) at each row."""
        cdef Py_ssize_t i, lanes, first = 0
        cdef double[::1] weights = np.zeros(z.shape[0])
        if not self.count:
            return np.asarray(weights)
        if z.shape[1] != self.space.dimensions:
            raise ValueError(f"expected {self.space.dimensions} coordinates, not {z.shape[1]}")
        cdef Batch points = Batch(z.shape[1], LANES)
        with nogil:
            while first < z.shape[0]:
                lanes = min(z.shape[0] - first, <Py_ssize_t>LANES)
                for i in range(lanes):
                    points.put(i, &z[first + i, 0])
                weigh(self, points.data, points.stride, lanes, &weights[first])
                first += lanes
        return np.asarray(weights)


cdef int add_gaussian(Mixture mixture, double share, double cumulative_share,
                      const Py_ssize_t[::1] active, const double[::1] mean,
                      const double[:, ::1] root) except -1:
    cdef Py_ssize_t i, size = active.shape[0]
    cdef double log_scale = log(share)
    if not 0 < size == mean.shape[0] == root.shape[0] == root.shape[1]:
        raise ValueError("a proposal's mean and covariance do not agree")
    for i in range(size):
        if not (0 <= active[i] < mixture.space.dimensions and root[i, i] > 0 and share > 0):
            raise ValueError("a proposal is not a mixture of Gaussians over this prior")
        mixture.uniform[mixture.count, active[i]] = False
        log_scale -= log(root[i, i])
        # A normal prior's constant cancels the Gaussian's.
        if mixture.space.flat[active[i]]:
            log_scale -= 0.5 * log(2 * M_PI)
    mixture.owned.append((active.base, mean.base, root.base))
    mixture.components[mixture.count] = Component(
        size, &active[0], &mean[0], &root[0, 0], cumulative_share, log_scale
    )
    mixture.count += 1
    return 0


# Drawing. Each of these takes at most LANES points.

cdef void draw_mixed(Mixture mixture, double* z, Py_ssize_t stride,
                     Py_ssize_t count) noexcept nogil:
    # Each point picks a component. Those of one component are drawn together, and then put back.
    cdef Py_ssize_t[LANES] places
    cdef Py_ssize_t i, j, k, start = 0
    cdef double* drawn
    sort_by_pick(mixture, places, count)
    for k in range(mixture.count + 1):
        if mixture.ends[k] > start:
            draw_component(mixture, k, mixture.white.data + start, mixture.white.stride,
                           mixture.ends[k] - start)
        start = mixture.ends[k]
    for j in range(mixture.space.dimensions):
        drawn = mixture.white.column(j)
        for i in range(count):
            z[j * stride + i] = drawn[places[i]]


cdef void sort_by_pick(Mixture mixture, Py_ssize_t* places, Py_ssize_t count) noexcept nogil:
    # A counting sort: gives each point a place, with those of component k before `ends[k]`.
    cdef double* uniforms = mixture.scratch.column(0)
    cdef Py_ssize_t* ends = &mixture.ends[0]
    cdef Py_ssize_t[LANES] picks
    cdef Py_ssize_t i, k, start = 0
    cdef double share
    mixture.streams.uniforms(uniforms, count)
    for i in range(count):
        picks[i] = 0
    for k in range(mixture.count + 1):
        ends[k] = start
        share = mixture.components[k].cumulative_share
        start = count
        for i in range(count):
            picks[i] += uniforms[i] >= share
            start -= uniforms[i] >= share
    for i in range(count):
        places[i] = ends[picks[i]]
        ends[picks[i]] += 1


cdef void draw_component(Mixture mixture, Py_ssize_t k, double* z, Py_ssize_t stride,
                         Py_ssize_t count) noexcept nogil:
    cdef const Component* gaussian = &mixture.components[k]
    cdef const double* root
    cdef double* column
    cdef double mean, sd
    cdef Py_ssize_t i, j
    for j in range(mixture.space.dimensions):
        if mixture.uniform[k, j]:
            mixture.streams.uniforms(z + j * stride, count)
        else:
            mixture.streams.normals(z + j * stride, count)
    # z = mean + root x noise, from the last row up, so that the noise can be overwritten.
    for j in reversed(range(gaussian.size)):
        column, root = z + gaussian.active[j] * stride, gaussian.root + j * gaussian.size
        mean, sd = gaussian.mean[j], root[j]
        for i in range(count):
            column[i] = mean + sd * column[i]
        add_columns(column, z, stride, gaussian.active, root, j, count)


cdef Py_ssize_t keep_held(Space space, double* z, double* theta, Py_ssize_t stride,
                          Py_ssize_t count, const double* held) noexcept nogil:
    # Closes up the points that the prior holds, and returns how many there are.
    cdef Py_ssize_t i, j, kept = 0
    for i in range(count):
        kept += held[i] != 0
    if kept < count:
        for j in range(space.dimensions):
            close_up(z + j * stride, held, count)
        for j in range(space.width):
            close_up(theta + j * stride, held, count)
    return kept


cdef inline void close_up(double* column, const double* held, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(count):
        column[kept] = column[i]
        kept += held[i] != 0


cdef int refuse_empty_prior() except -1 with gil:
    raise ValueError(
        "the prior's `where` holds for fewer than 1 in 100,000 draws: "
        "check it, or narrow the distributions to the region where it holds"
    )


# Weighing, also of at most LANES points.

cdef void weigh(Mixture mixture, const double* z, Py_ssize_t stride, Py_ssize_t count,
                double* log_weights) noexcept nogil:
    # The sum over the components is held as exp(largest) x total, so that it cannot overflow.
    cdef double* terms = mixture.scratch.column(0)
    cdef double* total = mixture.scratch.column(1)
    cdef double* largest = log_weights
    cdef double ratio
    cdef Py_ssize_t i, k
    fill(largest, mixture.log_prior_share, count)
    fill(total, 1, count)
    for k in range(mixture.count):
        log_ratios(mixture, &mixture.components[k], z, stride, count, terms)
        for i in range(count):
            ratio = exp(-min(fabs(terms[i] - largest[i]), NEGLIGIBLE))
            total[i] = total[i] * ratio + 1 if terms[i] > largest[i] else total[i] + ratio
            largest[i] = max(largest[i], terms[i])
    for i in range(count):
        log_weights[i] = -largest[i] - log(total[i])


cdef inline void log_ratios(Mixture mixture, const Component* gaussian, const double* z,
                            Py_ssize_t stride, Py_ssize_t count, double* terms) noexcept nogil:
    # log(share x Gaussian / prior), where `white` solves root x white = z - mean.
    cdef const double* column
    cdef const double* root
    cdef double* white
    cdef double mean, inverse_sd, is_normal
    cdef Py_ssize_t i, j, coordinate
    fill(terms, gaussian.log_scale, count)
    for j in range(gaussian.size):
        coordinate = gaussian.active[j]
        column, white = z + coordinate * stride, mixture.white.column(coordinate)
        root = gaussian.root + j * gaussian.size
        mean, inverse_sd = gaussian.mean[j], 1 / root[j]
        is_normal = not mixture.space.flat[coordinate]
        for i in range(count):
            white[i] = mean - column[i]
        add_columns(white, mixture.white.data, mixture.white.stride, gaussian.active, root, j,
                    count)
        for i in range(count):
            white[i] *= -inverse_sd
            terms[i] -= 0.5 * (white[i] * white[i] - is_normal * column[i] * column[i])
