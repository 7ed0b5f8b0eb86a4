"""A random walk in the latent space, and a user's own proposal."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, isnan, sqrt

from oddsocks.core.columns cimport Columns
from oddsocks.core.numbers cimport copy
from oddsocks.core.particle cimport THETA
from oddsocks.core.random cimport NumpyStream, normal, uniform

# Short steps free a chain from a narrow place. This share of them is up to exp(SHORTEST) shorter.
cdef double SHORT_SHARE = 0.3, SHORTEST = 4
# These balance at 44% acceptance, which is best along one axis (Gelman, Roberts and Gilks 1996).
cdef double GROWTH = 1.4, SHRINKAGE = 0.768
# A prior is slow to evaluate beyond its tables, so tuning never steps there from the bulk.
cdef double BULK = 5, FAR_TAIL = 7
# A step along more axes than this would cost more, and take the chain no further.
cdef Py_ssize_t MOST_AXES = 16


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
    """Gaussian steps along many of `axes` at once, in turn, each times its entry of `scales`."""
    cdef const double[:, ::1] axes
    cdef const double[::1] scales

    def __init__(self, Space space, const double[:, ::1] axes, const double[::1] scales):
        check_shapes(space, axes, scales)
        self.space = space
        self.axes = axes
        self.scales = scales

    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        cdef Py_ssize_t i, _, d = self.space.dimensions
        cdef double* z = current + <int>THETA + self.space.width
        cdef double* moved = candidate + <int>THETA + self.space.width
        cdef Py_ssize_t count = min(d, MOST_AXES), axis = turn * count % d
        cdef const double* direction
        cdef double length, shrink = 1 / sqrt(count)
        if uniform(rng) < SHORT_SHARE:
            shrink *= exp(-SHORTEST * uniform(rng))
        copy(moved, z, d)
        for _ in range(count):
            length, direction = shrink * self.scales[axis] * normal(rng), &self.axes[axis, 0]
            for i in range(d):
                moved[i] += length * direction[i]
            axis = axis + 1 if axis + 1 < d else 0
        log_ratio[0] = self.space.log_latent(moved) - self.space.log_latent(z)
        return 0

    cdef int complete(self, double* candidate) except -1 nogil:
        return complete_from_latent(self.space, candidate)


@cython.final
cdef class AdaptiveAxes(Move):
    """A Gaussian step along one of `axes` a turn. It tunes `scales` in place, for warm-up."""
    cdef const double[:, ::1] axes
    cdef double[::1] scales

    def __init__(self, Space space, const double[:, ::1] axes, double[::1] scales):
        check_shapes(space, axes, scales)
        self.space = space
        self.axes = axes
        self.scales = scales

    cdef int propose(self, Rng* rng, int64_t turn, double* current, double* candidate,
                     double* log_ratio) except -1 nogil:
        cdef Py_ssize_t i, axis = turn % self.space.dimensions
        cdef double* z = current + <int>THETA + self.space.width
        cdef double* moved = candidate + <int>THETA + self.space.width
        cdef double length = self.scales[axis] * normal(rng)
        cdef bint wild = False
        for i in range(self.space.dimensions):
            moved[i] = z[i] + length * self.axes[axis, i]
            wild |= fabs(moved[i]) > FAR_TAIL and fabs(z[i]) < BULK
        log_ratio[0] = -INFINITY
        if not wild:
            log_ratio[0] = self.space.log_latent(moved) - self.space.log_latent(z)
        return 0

    cdef int complete(self, double* candidate) except -1 nogil:
        return complete_from_latent(self.space, candidate)

    cdef void learn(self, int64_t turn, bint accepted) noexcept nogil:
        self.scales[turn % self.space.dimensions] *= GROWTH if accepted else SHRINKAGE


cdef int check_shapes(Space space, const double[:, ::1] axes, const double[::1] scales) except -1:
    if not space.dimensions == axes.shape[0] == axes.shape[1] == scales.shape[0]:
        raise ValueError("the chain's steps are not those of this prior")
    return 0


cdef inline int complete_from_latent(Space space, double* candidate) except -1 nogil:
    cdef double* theta = candidate + <int>THETA
    space.transform(theta + space.width, theta, 1, 1)
    return space.admit(theta)


@cython.final
cdef class UserMove(Move):
    """A user's `proposal(rng, current) -> (candidate, log ratio)` on the free parameters."""
    cdef object proposal
    cdef Columns free
    cdef NumpyStream source

    def __init__(self, Space space, Columns free, proposal):
        self.space = space
        self.free = free
        self.proposal = proposal
        self.source = NumpyStream()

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
