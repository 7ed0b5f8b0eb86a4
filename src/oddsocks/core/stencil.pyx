"""The log posterior at the points of a finite-difference stencil."""
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint64_t

from oddsocks.core.model cimport Watch
from oddsocks.core.prior cimport Space
from oddsocks.core.random cimport Stream
from oddsocks.core.scorer cimport Scorer

import numpy as np


def log_posteriors(Space space not None, Scorer scorer not None, Watch watch not None, uint64_t key,
                   const double[::1] centre, const double[:, ::1] offsets,
                   const Py_ssize_t[:, ::1] pairs):
    """At `centre` plus each pair of `offsets`, as far as the first that is not finite.

    One stream serves every point, so that an estimated likelihood is as smooth as it can be.
    """
    if not space.dimensions == centre.shape[0] == offsets.shape[1]:
        raise ValueError("the stencil is not one of this prior")
    cdef double[::1] z = np.empty(space.dimensions), theta = np.empty(space.width)
    cdef double[::1] values = np.empty(pairs.shape[0])
    cdef double log_prior, distance
    cdef Py_ssize_t j, done = 0
    with nogil:
        while done < pairs.shape[0]:
            for j in range(space.dimensions):
                z[j] = centre[j] + offsets[pairs[done, 0], j] + offsets[pairs[done, 1], j]
            log_prior = space.log_latent(&z[0])
            if log_prior == -INFINITY:
                break
            space.transform(&z[0], &theta[0], 1, 1)
            if not space.admit(&theta[0]):
                break
            scorer.score(Stream(key, 0), &theta[0], INFINITY, watch, &distance)
            if not isfinite(distance):
                break
            values[done] = log_prior - distance
            done += 1
            watch.spend(space.dimensions)
    return np.asarray(values)[:done]
