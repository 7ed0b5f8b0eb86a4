"""A surrogate, compiled. `modules.SurrogateModule` is the same network in PyTorch.

Each entry follows a mixture of logistic distributions, given the parameters, the earlier steps and
the earlier channels of its own step. Rounding it gives whole numbers (Salimans et al. 2017).
"""
cimport cython
from libc.math cimport INFINITY, NAN, exp, expm1, fabs, floor, isnan, log
from libc.string cimport memcpy, memset

from oddsocks.core.model cimport Likelihood, Simulator, Watch
from oddsocks.core.random cimport Rng, Stream, uniform
from oddsocks.neural.features cimport (
    PER_ENTRY,
    PER_VALUE,
    SPARE_TRACKS,
    AsinhScale,
    Track,
    clamp,
    entry_features,
    restart,
    value_features,
)
from oddsocks.neural.dense cimport Cell, Dense, relu

import numpy as np

from oddsocks.neural.dense import aligned


# What a channel holds. A COUNT of 0 takes all the mass below 1/2.
cpdef enum Kind:
    REAL, INTEGER, COUNT

cpdef enum:
    COMPONENTS = 3  # a channel's head gives their logits, then locations, then log widths
    LOG_LIMIT = 12  # on the size of a logit or a log width

cdef enum:
    WORK_AN_ENTRY = 6  # see Watch.spend

ctypedef struct Logistic:  # in units of z
    double location, width


cdef addresses(tuple layers):
    return np.array([<Py_ssize_t><void*><Dense?>layer for layer in layers], np.intp)


cdef finished_outputs(places, Py_ssize_t size):
    # After step t, the outputs are final up to the first place that a later step fills.
    firsts = np.append(np.where(places < 0, size, places).min(axis=1)[1:], size)
    return np.minimum.accumulate(firsts[::-1])[::-1].astype(np.intp)


@cython.final
cdef class Emulator(Simulator):
    """`places` is (steps, channels): where each entry lies among the outputs, or -1.

    `parameters` are the places of the network's parameters in theta.
    """
    cdef Cell cell
    cdef Dense first, second
    cdef tuple owned
    cdef Py_ssize_t[::1] heads, links  # the address of each channel's Dense, to use without the GIL
    cdef const Py_ssize_t[:, ::1] places
    cdef const Py_ssize_t[::1] parameters, finished
    cdef const double[:, :, ::1] scales
    cdef const double[:, ::1] parameter_scales
    cdef const float[:, ::1] clock
    cdef const float[::1] carry
    cdef const unsigned char[::1] kinds
    cdef double[:, ::1] tracks
    cdef float[::1] inputs, gates, base, hidden, deeper, mixture
    cdef Py_ssize_t channels
    cdef double[<int>COMPONENTS] shares

    def __init__(self, *, Cell cell not None, Dense first not None, Dense second not None,
                 tuple heads, tuple links, const float[:, ::1] clock, const float[::1] carry,
                 const unsigned char[::1] kinds, const double[:, :, ::1] scales,
                 const double[:, ::1] parameter_scales, const Py_ssize_t[:, ::1] places,
                 const Py_ssize_t[::1] parameters, Py_ssize_t size):
        self.cell = cell
        self.first = first
        self.second = second
        self.owned = heads + links
        self.heads = addresses(heads)
        self.links = addresses(links)
        self.clock = clock
        self.carry = carry
        self.kinds = kinds
        self.scales = scales
        self.parameter_scales = parameter_scales
        self.places = places
        self.parameters = parameters
        self.size = size
        self.channels = places.shape[1]
        self.finished = finished_outputs(np.asarray(places), size)

        self.tracks = np.empty((self.channels + <int>SPARE_TRACKS, 2))
        self.inputs = aligned(first.inputs)
        self.gates = aligned(cell.room)
        self.base = aligned(first.padded)
        self.hidden = aligned(first.padded)
        self.deeper = aligned(second.padded)
        self.mixture = aligned((<Dense>heads[0]).padded)

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        cdef Py_ssize_t t, c, place
        self.begin(theta)
        for t in range(self.places.shape[0]):
            self.advance(t)
            for c in range(self.channels):
                place = self.places[t, c]
                if place >= 0:
                    output[place] = self.draw(c, rng)
                self.take(c, output[place] if place >= 0 else NAN)
            if watch.lost(output, self.finished[t]):
                break
        return watch.spend(<int>WORK_AN_ENTRY * self.size)

    cdef int log_likelihood(self, const double* theta, const double* observed,
                            double* value) except -1 nogil:
        cdef Py_ssize_t t, c, place
        cdef double entry
        value[0] = 0
        self.begin(theta)
        for t in range(self.places.shape[0]):
            self.advance(t)
            for c in range(self.channels):
                place = self.places[t, c]
                entry = observed[place] if place >= 0 else NAN
                if not isnan(entry):
                    value[0] += self.score(c, entry)
                self.take(c, entry)
        return 0

    # `inputs` holds the channels' latest features, the clock, the parameters and the GRU's state.
    cdef void begin(self, const double* theta) noexcept nogil:
        cdef Py_ssize_t i, start = self.channels * <int>PER_ENTRY + self.clock.shape[1]
        memset(&self.inputs[0], 0, self.first.inputs * sizeof(float))
        for i in range(self.channels):
            restart(<const AsinhScale*>&self.scales[i, 0, 0], <Track*>&self.tracks[i, 0])
        for i in range(self.parameters.shape[0]):
            value_features(<const AsinhScale*>&self.parameter_scales[i, 0],
                           theta[self.parameters[i]], &self.inputs[start + i * <int>PER_VALUE])

    cdef void advance(self, Py_ssize_t t) noexcept nogil:
        memcpy(&self.inputs[self.channels * <int>PER_ENTRY], &self.clock[t, 0],
               self.clock.shape[1] * sizeof(float))
        self.cell.step(&self.inputs[0], &self.inputs[self.cell.inputs], &self.gates[0])
        self.first.apply(&self.inputs[0], &self.base[0])

    cdef void take(self, Py_ssize_t c, double entry) noexcept nogil:
        cdef float* features = &self.inputs[c * <int>PER_ENTRY]
        entry_features(<const AsinhScale*>&self.scales[c, 0, 0], <Track*>&self.tracks[c, 0], entry,
                       features)
        if c + 1 < self.channels:
            (<Dense><void*>self.links[c]).add(features, &self.base[0])

    cdef double predict(self, Py_ssize_t c) noexcept nogil:
        # Sets `mixture` and `shares` for channel c, and returns the sum of the shares.
        cdef int k
        cdef double total = 0
        relu(&self.base[0], &self.hidden[0], self.first.outputs)
        self.second.apply(&self.hidden[0], &self.deeper[0])
        relu(&self.deeper[0], &self.deeper[0], self.second.outputs)
        (<Dense><void*>self.heads[c]).apply(&self.deeper[0], &self.mixture[0])
        for k in range(<int>COMPONENTS):
            self.shares[k] = bounded_exp(self.mixture[k])
            total += self.shares[k]
        return total

    cdef inline Logistic component(self, Py_ssize_t c, int k) noexcept nogil:
        # The network gives a location and a width as angles: z = sinh(angle), dz = cosh(angle).
        cdef const AsinhScale* scale = <const AsinhScale*>&self.scales[c, 0, 0]
        cdef double standard = (self.mixture[<int>COMPONENTS + k]
                                + self.carry[c] * self.inputs[c * <int>PER_ENTRY])
        cdef double rise = exp(clamp(scale.mean + scale.sd * standard,
                                     scale.low - scale.sd, scale.high + scale.sd))
        cdef double width = scale.sd * bounded_exp(self.mixture[2 * <int>COMPONENTS + k])
        return Logistic(0.5 * (rise - 1 / rise), 0.5 * (rise + 1 / rise) * width)

    cdef double draw(self, Py_ssize_t c, Rng* rng) noexcept nogil:
        cdef const AsinhScale* scale = <const AsinhScale*>&self.scales[c, 0, 0]
        cdef double pick = self.predict(c) * uniform(rng)
        cdef double u = uniform(rng)
        cdef int k = 0
        while k + 1 < <int>COMPONENTS and pick > self.shares[k]:
            pick -= self.shares[k]
            k += 1
        cdef Logistic part = self.component(c, k)
        cdef double x = scale.centre + scale.unit * (part.location + part.width * log(u / (1 - u)))
        if self.kinds[c] == <int>REAL:
            return x
        return floor(max(x, 0.0) + 0.5 if self.kinds[c] == <int>COUNT else x + 0.5)

    cdef double score(self, Py_ssize_t c, double x) noexcept nogil:
        # Term k is factors[k] exp(exponents[k]), which no outlier can make underflow.
        cdef const AsinhScale* scale = <const AsinhScale*>&self.scales[c, 0, 0]
        cdef double[<int>COMPONENTS] factors, exponents
        cdef double total = self.predict(c), largest = -INFINITY, mass = 0, middle, half, low, high
        cdef Logistic part
        cdef int k
        for k in range(<int>COMPONENTS):
            part = self.component(c, k)
            middle = ((x - scale.centre) / scale.unit - part.location) / part.width
            half = 0.5 / (scale.unit * part.width)
            if self.kinds[c] == <int>REAL:
                low, high, factors[k] = middle, middle, 2 * half
            elif self.kinds[c] == <int>COUNT and x == 0:
                low, high, factors[k] = -INFINITY, middle + half, 1
            else:
                low, high, factors[k] = middle - half, middle + half, -expm1(-2 * half)
            # F(high) - F(low) = F(high) F(-low) (1 - exp(low - high)), for the logistic F.
            factors[k] *= self.shares[k] / ((1 + exp(-fabs(high))) * (1 + exp(-fabs(low))))
            exponents[k] = min(high, 0.0) + min(-low, 0.0)
            largest = max(largest, exponents[k])
        for k in range(<int>COMPONENTS):
            mass += factors[k] * exp(exponents[k] - largest)
        return largest + log(mass / total)


@cython.final
cdef class EmulatorLikelihood(Likelihood):
    cdef Emulator emulator
    cdef const double[::1] observed

    def __init__(self, Emulator emulator not None, const double[::1] observed):
        self.emulator = emulator
        self.observed = observed

    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil:
        return self.emulator.log_likelihood(theta, &self.observed[0], value)


cdef inline double bounded_exp(double x) noexcept nogil:
    return exp(clamp(x, -<int>LOG_LIMIT, <int>LOG_LIMIT))
