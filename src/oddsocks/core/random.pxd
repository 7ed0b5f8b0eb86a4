# Random streams. A stream is a function of a `key`, which stands for the seed and a purpose, and
# an `index`, which numbers a simulation within a run. So no result depends on who ran it or when.
# Saved forecasts replay these streams: no later release may change what they give.
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.vector.maths cimport bits_of, from_bits


cdef extern from "portable.h" nogil:
    uint64_t next_digit "od_next_digit"(uint64_t* word, uint64_t base)


# Names a stream, for code that may not need to start it.
ctypedef struct Stream:
    uint64_t key
    int64_t index

# The state of SFC64, in NumPy's order.
ctypedef struct Rng:
    uint64_t a, b, c, counter

# Right edges of the ziggurats' 256 layers, widest first (Marsaglia and Tsang 2000).
cdef double[257] normal_edges
cdef double[257] exponential_edges

cdef double normal_fringe(Rng* rng, int layer, double x) noexcept nogil
cdef double exponential_fringe(Rng* rng, int layer, double x) noexcept nogil
cdef double gamma(Rng* rng, double shape) noexcept nogil
# A count of variance mean + mean^2 / dispersion.
cdef double negative_binomial(Rng* rng, double mean, double dispersion) noexcept nogil


# A numpy.random.Generator for users' code, which can be moved to any stream. One a thread.
cdef class NumpyStream:
    cdef readonly object generator
    cdef uint64_t* state
    cdef void move_to(self, Rng* rng) noexcept nogil


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    # The finaliser of SplitMix64.
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline Rng stream(uint64_t key, uint64_t index) noexcept nogil:
    cdef uint64_t x = key + index * 0x9E3779B97F4A7C15ULL
    return Rng(mix(x), mix(x ^ 0x6A09E667F3BCC908ULL), mix(x ^ 0xBB67AE8584CAA73BULL), 1)


cdef inline uint64_t bits(Rng* rng) noexcept nogil:
    cdef uint64_t word = rng.a + rng.b + rng.counter
    rng.counter += 1
    rng.a = rng.b ^ (rng.b >> 11)
    rng.b = rng.c + (rng.c << 3)
    rng.c = ((rng.c << 24) | (rng.c >> 40)) + word
    return word


cdef inline double uniform(Rng* rng) noexcept nogil:
    # (k + 1/2) / 2^52 for 52 random bits k, and so strictly between 0 and 1.
    return from_bits(bits(rng) >> 12 | bits_of(1)) - (1 - 0.5 / 4503599627370496.0)


cdef inline int64_t below(Rng* rng, int64_t count) noexcept nogil:
    # Each of 0 to count - 1 has probability 1 / count, to within 2^-64.
    cdef uint64_t word = bits(rng)
    return <int64_t>next_digit(&word, <uint64_t>count)


cdef inline double normal(Rng* rng) noexcept nogil:
    cdef uint64_t word = bits(rng)
    cdef int layer = word & 255
    cdef double x = (<int64_t>word >> 11) * (1.0 / 4503599627370496.0) * normal_edges[layer]
    cdef Rng copy  # only this copy's address escapes, so the caller's stream stays in registers
    if fabs(x) >= normal_edges[layer + 1]:
        copy = rng[0]
        x = normal_fringe(&copy, layer, x)
        rng[0] = copy
    return x


cdef inline double exponential(Rng* rng) noexcept nogil:
    cdef uint64_t word = bits(rng)
    cdef int layer = word & 255
    cdef double x = <int64_t>(word >> 11) * (1.0 / 9007199254740992.0) * exponential_edges[layer]
    cdef Rng copy
    if x >= exponential_edges[layer + 1]:
        copy = rng[0]
        x = exponential_fringe(&copy, layer, x)
        rng[0] = copy
    return x
