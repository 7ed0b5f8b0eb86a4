"""The slow paths of the random streams, and their bridges to NumPy."""
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport copysign, exp, log, sqrt
from libc.stdint cimport uint32_t

import numpy as np


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void* state
        uint64_t (*next_uint64)(void*) noexcept nogil
        uint32_t (*next_uint32)(void*) noexcept nogil
        double (*next_double)(void*) noexcept nogil
        uint64_t (*next_raw)(void*) noexcept nogil

    double random_standard_gamma(bitgen_t*, double shape)
    int64_t random_poisson(bitgen_t*, double mean)


cdef double LARGEST_POISSON_MEAN = 1e18  # NumPy's sampler overflows near 9e18
cdef double[257] normal_heights
cdef double[257] exponential_heights


cdef void stack_layers(double* edges, double* heights, double tail, double area, int power):
    # Layers of equal area under exp(-x^power / power). The lowest holds the tail too.
    cdef int layer
    edges[1] = tail
    heights[1] = exp(-tail ** power / power)
    edges[0] = area / heights[1]
    edges[256] = 0
    heights[256] = 1
    for layer in range(2, 256):
        heights[layer] = heights[layer - 1] + area / edges[layer - 1]
        edges[layer] = -log(heights[layer]) if power == 1 else sqrt(-2 * log(heights[layer]))


stack_layers(normal_edges, normal_heights, 3.6541528853610088, 0.004928673233974655, 2)
stack_layers(exponential_edges, exponential_heights, 7.69711747013104972, 0.003949659822581557, 1)


cdef inline double height_in(Rng* rng, double* heights, int layer) noexcept nogil:
    return heights[layer] + uniform(rng) * (heights[layer + 1] - heights[layer])


cdef double normal_fringe(Rng* rng, int layer, double x) noexcept nogil:
    cdef double excess
    if layer:
        return x if height_in(rng, normal_heights, layer) < exp(-0.5 * x * x) else normal(rng)
    while True:
        excess = exponential(rng) / normal_edges[1]
        if 2 * exponential(rng) > excess * excess:
            return copysign(normal_edges[1] + excess, x)


cdef double exponential_fringe(Rng* rng, int layer, double x) noexcept nogil:
    if layer:
        return x if height_in(rng, exponential_heights, layer) < exp(-x) else exponential(rng)
    return exponential_edges[1] + exponential(rng)


cdef uint64_t next_uint64(void* rng) noexcept nogil:
    return bits(<Rng*>rng)


cdef uint32_t next_uint32(void* rng) noexcept nogil:
    return <uint32_t>(bits(<Rng*>rng) >> 32)


cdef double next_double(void* rng) noexcept nogil:
    return uniform(<Rng*>rng)


cdef inline bitgen_t as_bitgen(Rng* rng) noexcept nogil:
    return bitgen_t(rng, next_uint64, next_uint32, next_double, next_uint64)


cdef double gamma(Rng* rng, double shape) noexcept nogil:
    cdef bitgen_t source = as_bitgen(rng)
    return random_standard_gamma(&source, shape)


cdef double negative_binomial(Rng* rng, double mean, double dispersion) noexcept nogil:
    cdef bitgen_t source = as_bitgen(rng)
    if mean == 0 or dispersion == 0:
        return 0
    cdef double mixed_mean = gamma(rng, dispersion) / dispersion * mean
    return <double>random_poisson(&source, min(mixed_mean, LARGEST_POISSON_MEAN))


class Spawner:
    """A generator's `seed_seq`. Its seeds come from the current stream, and so repeat with it."""

    parent = None

    def generate_state(self, words, dtype=np.uint32):
        if self.parent is None:  # it is being built, and will be moved to a stream before use
            return np.ones(words, dtype)
        position = self.parent.state["state"]["state"]
        return np.random.SeedSequence(position).generate_state(words, dtype)

    def spawn(self, children):
        return np.random.SeedSequence(self.parent.random_raw(4)).spawn(children)


cdef class NumpyStream:
    def __init__(self):
        np.random.bit_generator.ISpawnableSeedSequence.register(Spawner)
        spawner = Spawner()
        source = spawner.parent = np.random.SFC64(spawner)
        self.generator = np.random.Generator(source)
        self.state = <uint64_t*>(
            <bitgen_t*>PyCapsule_GetPointer(source.capsule, "BitGenerator")
        ).state

    cdef void move_to(self, Rng* rng) noexcept nogil:
        (<Rng*>self.state)[0] = rng[0]
        self.state[4] = 0  # NumPy's spare half word

    def at(self, uint64_t key, uint64_t index):
        """The generator, moved to the start of a stream."""
        cdef Rng rng = stream(key, index)
        self.move_to(&rng)
        return self.generator


def sample(str kind, uint64_t key, uint64_t index, Py_ssize_t count):
    """The first "bits", "normal" or "exponential" values of a stream."""
    cdef Rng rng = stream(key, index)
    if kind == "bits":
        return np.array([bits(&rng) for _ in range(count)], np.uint64)
    return np.array([normal(&rng) if kind == "normal" else exponential(&rng) for _ in range(count)])
