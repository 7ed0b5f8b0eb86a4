"""Candidates from the prior, or from a Gaussian mixture fitted to the posterior."""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, M_PI, exp, log
from libc.stdint cimport uint64_t
from libc.string cimport memmove

from oddsocks.core.random cimport normal, stream, uniform

import numpy as np

from oddsocks.core.model import NEVER

cdef enum:
    FIRST_REFUSALS = 1_000_000  # of candidates by the prior, before it is taken to be empty
    MORE_REFUSALS = 100_000  # for each candidate that it held
    NEGLIGIBLE = -37  # the log of a term's share that is lost in rounding


@cython.final
cdef class Mixture:
    """Each sequence has one entry for each Gaussian. What `shares` leave goes to the prior."""
    def __init__(self, Space space, shares=(), actives=(), means=(), roots=()):
        cdef double total = 0
        self.space = space
        self.white = np.empty(space.dimensions + 1)
        self.owned = []
        self.components = <Component*>PyMem_Malloc(len(shares) * sizeof(Component))
        if self.components == NULL:
            raise MemoryError
        for share, active, mean, root in zip(shares, actives, means, roots, strict=True):
            total += share
            self.components[self.count] = component(self, share, total, active, mean, root)
            self.count += 1
        self.log_prior_share = log(max(1 - total, 1e-300))

    def __dealloc__(self):
        PyMem_Free(self.components)

    cdef void draw(self, Rng* rng, double* z) noexcept nogil:
        cdef Py_ssize_t i, j, k = 0
        cdef double noise, pick = uniform(rng)
        for i in range(self.count):
            k += self.components[i].cumulative_share <= pick
        if k == self.count or self.components[k].size < self.space.dimensions:
            self.space.draw(rng, z, 1)
        if k == self.count:
            return
        cdef const Component* chosen = &self.components[k]
        for i in range(chosen.size):
            z[chosen.active[i]] = chosen.mean[i]
        for j in range(chosen.size):
            noise = normal(rng)
            for i in range(j, chosen.size):
                z[chosen.active[i]] += chosen.root[i * chosen.size + j] * noise

    cdef double log_weight(self, const double* z) noexcept nogil:
        cdef Py_ssize_t k
        cdef double term, largest = self.log_prior_share, total = 1
        if self.count == 0:
            return 0
        for k in range(self.count):
            term = log_ratio(&self.components[k], z, &self.space.flat[0], &self.white[0])
            if term > largest:
                total = total * exp(largest - term) + 1
                largest = term
            elif term > largest + NEGLIGIBLE:
                total += exp(term - largest)
        return -largest - log(total)

    cdef Py_ssize_t fill(self, Rng* rng, double* z, double* theta, Py_ssize_t count,
                         Watch watch) except -1 nogil:
        cdef Py_ssize_t d = self.space.dimensions, width = self.space.width
        cdef Py_ssize_t i, first, end, done = 0, tries = 0
        while done < count:
            if tries > FIRST_REFUSALS + done * <Py_ssize_t>MORE_REFUSALS:
                refuse_empty_prior()
            first = done
            tries += count - first
            if self.count == 0:
                self.space.draw(rng, z + first * d, count - first)
                end = count
            else:
                end = first
                for _ in range(first, count):
                    self.draw(rng, z + end * d)
                    end += self.space.log_latent(z + end * d) > -INFINITY
            self.space.transform(z + first * d, theta + first * width, end - first)
            if self.space.admits_all(theta + first * width, end - first):
                done = end
                continue
            for i in range(first, end):
                if self.space.admit(theta + i * width):
                    memmove(z + done * d, z + i * d, d * sizeof(double))
                    memmove(theta + done * width, theta + i * width, width * sizeof(double))
                    done += 1
            watch.spend(10 * (count - first))
        return tries

    def sample(self, uint64_t key, Py_ssize_t count, uint64_t index=0):
        """Rows of parameters, and the share of the proposal that lies within the prior."""
        cdef Rng rng = stream(key, index)
        cdef double[::1] z = np.empty(count * self.space.dimensions + 1)
        cdef double[::1] theta = np.empty(count * self.space.width + 1)
        cdef Py_ssize_t tries = self.fill(&rng, &z[0], &theta[0], count, Watch(NEVER))
        rows = np.asarray(theta)[:count * self.space.width].reshape(count, self.space.width)
        return rows, count / <double>tries

    def log_weights(self, const double[:, ::1] z):
        """log(prior / proposal) at each latent point."""
        cdef Py_ssize_t i
        cdef double[::1] weights = np.zeros(z.shape[0])
        if self.count:
            if z.shape[1] != self.space.dimensions:
                raise ValueError(f"expected {self.space.dimensions} coordinates, not {z.shape[1]}")
            with nogil:
                for i in range(z.shape[0]):
                    weights[i] = self.log_weight(&z[i, 0])
        return np.asarray(weights)


cdef Component component(Mixture mixture, double share, double cumulative_share,
                         const Py_ssize_t[::1] active, const double[::1] mean,
                         const double[:, ::1] root) except *:
    cdef Py_ssize_t i, size = active.shape[0]
    cdef double[::1] inverse_diagonal = np.empty(size)
    cdef double log_scale = log(share)
    if not 0 < size == mean.shape[0] == root.shape[0] == root.shape[1]:
        raise ValueError("a proposal's mean and covariance do not agree")
    for i in range(size):
        if not (0 <= active[i] < mixture.space.dimensions and root[i, i] > 0 and share > 0):
            raise ValueError("a proposal is not a mixture of Gaussians over this prior")
        inverse_diagonal[i] = 1 / root[i, i]
        log_scale -= log(root[i, i])
        # A normal prior's constant cancels the Gaussian's.
        if mixture.space.flat[active[i]]:
            log_scale -= 0.5 * log(2 * M_PI)
    mixture.owned.append((active.base, mean.base, root.base, inverse_diagonal.base))
    return Component(
        size, &active[0], &mean[0], &root[0, 0], &inverse_diagonal[0], cumulative_share, log_scale
    )


cdef inline double log_ratio(const Component* gaussian, const double* z, const unsigned char* flat,
                             double* white) noexcept nogil:
    # log(share x Gaussian / prior), where `white` solves root x white = z - mean.
    cdef Py_ssize_t i, j
    cdef double value, residual, squares = 0
    for i in range(gaussian.size):
        value = z[gaussian.active[i]]
        residual = value - gaussian.mean[i]
        for j in range(i):
            residual -= gaussian.root[i * gaussian.size + j] * white[j]
        residual *= gaussian.inverse_diagonal[i]
        white[i] = residual
        squares += residual * residual - (0 if flat[gaussian.active[i]] else value * value)
    return gaussian.log_scale - 0.5 * squares


cdef int refuse_empty_prior() except -1 with gil:
    raise ValueError(
        "the prior's `where` holds for fewer than 1 in 100,000 draws: "
        "check it, or narrow the distributions to the region where it holds"
    )
