"""Candidates from the prior, or from a Gaussian mixture fitted to the posterior."""
cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint64_t
from libc.string cimport memmove

from oddsocks.core.random cimport normal, stream, uniform

import numpy as np

cdef enum:
    MOST_REFUSALS = 1_000_000


@cython.final
cdef class Mixture:
    def __init__(self, Space space, gaussians=None):
        """With no `gaussians`, the proposal is the prior."""
        self.space = space
        if gaussians is None:
            return
        active, shares, means, roots = gaussians
        self.active, self.means, self.roots = active, means, roots
        self.components, self.size = means.shape
        self.cumulative_shares = np.cumsum(shares)
        self.log_prior_share = log(1 - shares.sum())
        self.inverses = np.linalg.inv(roots)
        # The normal prior's constant cancels the Gaussian's in all but the flat coordinates.
        self.log_scales = (
            np.log(shares)
            - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
            - 0.5 * log(2 * np.pi) * space.is_flat[active].sum()
        )

    cdef void draw(self, Rng* rng, double* z) noexcept nogil:
        cdef Py_ssize_t i, j, k = 0
        cdef double noise, pick = uniform(rng)
        for i in range(self.components):
            k += self.cumulative_shares[i] <= pick
        if k == self.components or self.size < self.space.dimensions:
            self.space.draw(rng, z, 1)
        if k == self.components:
            return
        for i in range(self.size):
            z[self.active[i]] = self.means[k, i]
        for j in range(self.size):
            noise = normal(rng)
            for i in range(j, self.size):
                z[self.active[i]] += self.roots[k, i, j] * noise

    cdef double log_weight(self, const double* z) noexcept nogil:
        cdef Py_ssize_t i, j, k
        cdef double term, white, largest = self.log_prior_share, total = 1, surprise = 0
        if self.components == 0:
            return 0
        for i in range(self.size):
            if not self.space.flat[self.active[i]]:
                surprise += 0.5 * z[self.active[i]] * z[self.active[i]]
        for k in range(self.components):
            term = self.log_scales[k] + surprise
            for i in range(self.size):
                white = 0
                for j in range(i + 1):
                    white += self.inverses[k, i, j] * (z[self.active[j]] - self.means[k, j])
                term -= 0.5 * white * white
            if term > largest:
                total, largest = total * exp(largest - term) + 1, term
            elif term > largest - 37:  # anything less is lost in rounding
                total += exp(term - largest)
        return -largest - log(total)

    cdef Py_ssize_t fill(self, Rng* rng, double* z, double* theta,
                         Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t d = self.space.dimensions, width = self.space.width
        cdef Py_ssize_t i, first, done = 0, tries = 0
        while done < count:
            first = done
            if self.components == 0:
                self.space.draw(rng, z + first * d, count - first)
                tries += count - first
            else:
                i = first
                while i < count:
                    self.draw(rng, z + i * d)
                    i += self.space.log_latent(z + i * d) > -INFINITY
                    tries += 1
            self.space.transform(z + first * d, theta + first * width, count - first)
            if self.space.admits_all(theta + first * width, count - first):
                break
            for i in range(first, count):
                if self.space.admit(theta + i * width):
                    if i != done:
                        memmove(z + done * d, z + i * d, d * sizeof(double))
                        memmove(theta + done * width, theta + i * width, width * sizeof(double))
                    done += 1
            if tries > MOST_REFUSALS + done * <Py_ssize_t>100_000:
                refuse_empty_prior()
        return tries

    def sample(self, uint64_t key, Py_ssize_t count):
        """Rows of parameters, and the share of the proposal that lies within the prior."""
        cdef Rng rng = stream(key, 0)
        cdef double[::1] z = np.empty(count * self.space.dimensions + 1)
        cdef double[::1] theta = np.empty(count * self.space.width + 1)
        cdef Py_ssize_t tries = self.fill(&rng, &z[0], &theta[0], count)
        rows = np.asarray(theta)[:count * self.space.width].reshape(count, self.space.width)
        return rows, count / <double>tries

    def log_weights(self, const double[:, ::1] z):
        cdef Py_ssize_t i
        cdef double[::1] weights = np.zeros(z.shape[0])
        for i in range(z.shape[0] if self.components else 0):
            weights[i] = self.log_weight(&z[i, 0])
        return np.asarray(weights)


cdef int refuse_empty_prior() except -1 with gil:
    raise ValueError(
        "the prior's `where` holds for fewer than 1 in 100,000 draws: "
        "check it, or narrow the distributions to the region where it holds"
    )
