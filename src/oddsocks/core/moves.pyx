"""A random walk in the latent space, and a user's own proposal."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, isnan, sqrt

from oddsocks.core.columns cimport Columns
from oddsocks.core.numbers cimport copy
from oddsocks.core.random cimport NumpyStream, normal, uniform
from oddsocks.core.trial cimport THETA


cdef class Move:
    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int complete(self, double* candidate) except -1 nogil:
        return self.space.admit(candidate + <int>THETA)

    cdef void learn(self, int64_t turn, bint accepted) noexcept nogil:
        pass


@cython.final
cdef class RandomWalk(Move):
    """Gaussian steps along `axes`.

    While `tuning`, it takes one axis a turn, and rescales that toward 44% acceptance.
    """
    cdef bint tuning
    cdef const double[:, ::1] axes
    cdef double[::1] scales

    def __init__(self, Space space, axes, scales, tuning):
        self.space, self.axes, self.scales, self.tuning = space, axes, scales, tuning

    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        cdef Py_ssize_t i, j, d = self.space.dimensions
        cdef Py_ssize_t first = turn % d if self.tuning else 0
        cdef Py_ssize_t last = first + 1 if self.tuning else d
        cdef double* z = current + <int>THETA + self.space.width
        cdef double* moved = candidate + <int>THETA + self.space.width
        cdef double length, shrink = 1 / sqrt(last - first)
        if not self.tuning and uniform(rng) < 0.3:  # short steps free a chain from a narrow place
            shrink *= exp(-4 * uniform(rng))
        copy(moved, z, d)
        for j in range(first, last):
            length = shrink * self.scales[j] * normal(rng)
            for i in range(d):
                moved[i] += length * self.axes[j, i]
        log_ratio[0] = self.space.log_latent(moved) - self.space.log_latent(z)
        # A wild step beyond the prior's tables is slow to evaluate. Tuning goes there by degrees.
        for i in range(d if self.tuning else 0):
            if fabs(moved[i]) > 7 and fabs(z[i]) < 5:
                log_ratio[0] = -INFINITY
        return 0

    cdef int complete(self, double* candidate) except -1 nogil:
        cdef double* theta = candidate + <int>THETA
        self.space.transform(theta + self.space.width, theta, 1)
        return self.space.admit(theta)

    cdef void learn(self, int64_t turn, bint accepted) noexcept nogil:
        if self.tuning:
            self.scales[turn % self.space.dimensions] *= 1.4 if accepted else 0.768


@cython.final
cdef class UserMove(Move):
    """A user's `proposal(rng, current) -> (candidate, log ratio)` on the free parameters."""
    cdef object proposal
    cdef Columns free
    cdef NumpyStream source

    def __init__(self, Space space, Columns free, proposal):
        self.space, self.free, self.proposal, self.source = space, free, proposal, NumpyStream()

    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        copy(candidate, current, <int>THETA + self.space.width)
        self.source.move_to(rng)
        return self.ask(current + <int>THETA, candidate + <int>THETA, log_ratio)

    cdef int ask(self, double* theta, double* moved, double* log_ratio) except -1 with gil:
        answer = self.proposal(self.source.generator, self.free.read(theta))
        try:
            values, log_ratio[0] = answer
            self.free.write(values, moved)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"proposal must return (a dict of {list(self.free.places)}, the log of "
                f"q(current | candidate) / q(candidate | current)), not {answer!r}"
            ) from error
        if isnan(log_ratio[0]):
            raise ValueError(f"proposal returned a log ratio of NaN with {values!r}")
        for place in self.free.entries:
            if place.whole and moved[place.start] % 1 != 0:
                raise ValueError(f"proposal must keep {place.name} whole, but gave {values!r}")
        log_ratio[0] += self.space.log_density(moved) - self.space.log_density(theta)
        return 0
