"""A learned summary, compiled. `modules.SummaryModule` is the recurrent one in PyTorch."""
cimport cython
from libc.math cimport NAN, sinh
from libc.string cimport memcpy, memset

from oddsocks.core.model cimport Summary
from oddsocks.neural.features cimport (
    PER_ENTRY,
    SPARE_TRACKS,
    AsinhScale,
    Track,
    clamp,
    entry_features,
    restart,
)
from oddsocks.neural.dense cimport Cell, Dense, relu

import numpy as np

from oddsocks.neural.dense import aligned


@cython.final
cdef class Estimator(Summary):
    """`places` is (steps, channels): where each entry lies among the outputs, or -1."""
    cdef Cell cell  # None for a plain network, which has one step
    cdef Dense first, second, last
    cdef const Py_ssize_t[:, ::1] places
    cdef const double[:, :, ::1] scales
    cdef const double[:, ::1] parameter_scales
    cdef const float[:, ::1] clock
    cdef double[:, ::1] tracks
    cdef float[::1] inputs, pooled, scratch

    def __init__(self, *, Cell cell, Dense first not None, Dense second not None,
                 Dense last not None, const float[:, ::1] clock, const double[:, :, ::1] scales,
                 const double[:, ::1] parameter_scales, const Py_ssize_t[:, ::1] places):
        self.cell = cell
        self.first = first
        self.second = second
        self.last = last
        self.clock = clock
        self.scales = scales
        self.parameter_scales = parameter_scales
        self.places = places
        self.size = last.outputs

        self.tracks = np.empty((places.shape[1] + <int>SPARE_TRACKS, 2))
        self.inputs = aligned(first.inputs if cell is None else cell.inputs)
        self.pooled = aligned(first.inputs)
        self.scratch = aligned(max(first.padded + second.padded + last.padded,
                                   0 if cell is None else cell.room))

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        cdef Py_ssize_t i
        cdef const AsinhScale* scale
        cdef float* one = &self.scratch[0]
        cdef float* two = one + self.first.padded
        cdef float* estimates = two + self.second.padded
        for i in range(self.places.shape[1]):
            restart(<const AsinhScale*>&self.scales[i, 0, 0], <Track*>&self.tracks[i, 0])
        if self.cell is None:
            self.read_step(output, 0)
            self.first.apply(&self.inputs[0], one)
        else:
            self.pool(output)
            self.first.apply(&self.pooled[0], one)
        relu(one, one, self.first.outputs)
        self.second.apply(one, two)
        relu(two, two, self.second.outputs)
        self.last.apply(two, estimates)
        for i in range(self.size):
            scale = <const AsinhScale*>&self.parameter_scales[i, 0]
            summary[i] = scale.centre + scale.unit * sinh(
                clamp(scale.mean + scale.sd * estimates[i], scale.low, scale.high)
            )
        return 0

    cdef void read_step(self, const double* output, Py_ssize_t t) noexcept nogil:
        cdef Py_ssize_t c, place
        for c in range(self.places.shape[1]):
            place = self.places[t, c]
            entry_features(<const AsinhScale*>&self.scales[c, 0, 0], <Track*>&self.tracks[c, 0],
                           output[place] if place >= 0 else NAN, &self.inputs[c * <int>PER_ENTRY])

    cdef void pool(self, const double* output) noexcept nogil:
        # Leaves the GRU's last state, and then its mean state, in `pooled`.
        cdef Py_ssize_t i, t, size = self.cell.size, steps = self.places.shape[0]
        cdef float* state = &self.pooled[0]
        cdef float* time = &self.inputs[self.places.shape[1] * <int>PER_ENTRY]
        memset(state, 0, 2 * size * sizeof(float))
        for t in range(steps):
            self.read_step(output, t)
            memcpy(time, &self.clock[t, 0], self.clock.shape[1] * sizeof(float))
            self.cell.step(&self.inputs[0], state, &self.scratch[0])
            for i in range(size):
                state[size + i] += state[i]
        for i in range(size):
            state[size + i] /= steps
