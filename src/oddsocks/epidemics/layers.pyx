"""The layers of a network, and which of them each person is in."""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc

import numpy as np

ctypedef fused Number:
    int64_t
    int32_t
    uint8_t
    double

# Above this share of the layers for the average person, to list them costs more than it saves.
SPARSE_SHARE = 0.75


@cython.final
cdef class Layers:
    """`edges` is a list of `network.Edges` among so many people."""

    def __init__(self, list edges, Py_ssize_t people, const uint8_t[:, ::1] touched):
        cdef Py_ssize_t i
        self.kept = edges
        self.count = len(edges)
        self.touched = touched
        self.each = <Layer*>PyMem_Malloc(self.count * sizeof(Layer))
        if self.each == NULL:
            raise MemoryError
        for i in range(self.count):
            self.each[i] = layer_of(edges[i])
        if self.count > 1:
            members = [members_of(layer) for layer in edges]
            self.sparse = sum(map(len, members)) < SPARSE_SHARE * people * self.count
            if self.sparse:
                self.firsts, self.attended = by_person(members, people)

    def __dealloc__(self):
        PyMem_Free(self.each)


cdef Layer layer_of(edges):
    cdef const int64_t[::1] starts = edges.starts
    cdef const int32_t[::1] targets = edges.targets
    cdef const double[::1] weights = edges.weights, runs = edges.runs
    cdef const uint8_t[::1] mixes = edges.mixes
    return Layer(
        size=edges.size, starts=address(starts), targets=address(targets), weights=address(weights),
        runs=address(runs), mixes=address(mixes), strength=edges.strength, degree=edges.degree,
    )


cdef const Number* address(const Number[::1] values) noexcept:
    if values is None or not values.shape[0]:
        return NULL
    return &values[0]


cdef members_of(edges):
    """Those who can infect anyone in this layer."""
    if edges.starts is not None:
        return np.flatnonzero(np.diff(edges.starts))
    return range(edges.size) if edges.targets is None else edges.targets


def by_person(list members, Py_ssize_t people):
    """From the members of each group, `starts` and `groups` such that person i is in
    groups[starts[i]:starts[i + 1]].
    """
    everyone = np.concatenate(members)
    numbered = np.repeat(np.arange(len(members), dtype=np.int32), list(map(len, members)))
    starts = np.append(0, np.bincount(everyone, minlength=people).cumsum())
    return starts.astype(np.int64), numbered[np.argsort(everyone, kind="stable")]
