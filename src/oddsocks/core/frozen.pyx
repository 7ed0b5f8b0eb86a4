"""Draws from a prior in an order that never changes, because saved checkpoints rest on it."""
from libc.stdint cimport uint64_t

from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Rng, normal, stream, uniform

import numpy as np


def frozen_draws(Space space not None, uint64_t key, Py_ssize_t count, uint64_t index=0):
    """Rows of parameters. Each round draws those still missing, one coordinate after another."""
    cdef Py_ssize_t i, j, missing = count, d = space.dimensions, width = space.width
    cdef Rng rng = stream(key, index)
    cdef double[::1] z = np.empty(count * d + 1), thetas = np.empty(count * width + 1)
    rounds = []
    while missing:
        for j in range(d):
            for i in range(missing):
                z[i * d + j] = uniform(&rng) if space.flat[j] else normal(&rng)
        for i in range(missing):
            space.transform(&z[i * d], &thetas[i * width], 1, 1)
        admitted = [i for i in range(missing) if space.admit(&thetas[i * width])]
        rounds.append(np.reshape(thetas[:missing * width], (missing, width))[admitted])
        missing -= len(admitted)
    return np.concatenate(rounds)
