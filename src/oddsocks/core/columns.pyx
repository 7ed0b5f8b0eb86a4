"""Named parameters within a row of doubles."""
cimport cython
from libc.math cimport floor

import numpy as np


@cython.final
cdef class Place:
    cdef readonly str name
    cdef readonly Py_ssize_t start, size
    cdef readonly tuple shape
    cdef readonly bint whole

    def __init__(self, str name, Py_ssize_t start, tuple shape, bint whole):
        self.name, self.start, self.shape, self.whole = name, start, shape, whole
        self.size = 1
        for length in shape:
            self.size *= length

    def __reduce__(self):
        return Place, (self.name, self.start, self.shape, self.whole)

    def typed(self, values):
        """A copy of `values`, as integers if this parameter is a whole number."""
        if self.whole:
            with np.errstate(invalid="ignore"):
                integers = values.astype(np.int64)
            if (integers == values).all():
                return integers
        return np.array(values)


cdef class Columns:
    def __init__(self, places, Py_ssize_t width=0):
        self.entries = list(places)
        self.places = {place.name: place for place in self.entries}
        self.width = max(width, sum([place.size for place in self.entries]))

    def __reduce__(self):
        return Columns, (self.entries, self.width)

    def select(self, names):
        """Those of `names` that the row has, where they lie now."""
        return Columns([place for place in self.entries if place.name in names], self.width)

    def extend(self, values):
        """These columns, followed by one for each example value."""
        places, start = list(self.entries), self.width
        for name, value in values.items():
            value = np.asarray(value)
            places.append(Place(name, start, value.shape, value.dtype.kind in "iub"))
            start += value.size
        return Columns(places, start)

    def split(self, thetas):
        """An array for each name, with one entry a row of `thetas`."""
        return {
            place.name: place.typed(
                thetas[:, place.start:place.start + place.size].reshape(len(thetas), *place.shape)
            )
            for place in self.entries
        }

    def join(self, values, Py_ssize_t count):
        """The inverse of `split`."""
        thetas = np.zeros((count, self.width))
        for place in self.entries:
            thetas[:, place.start:place.start + place.size] = np.reshape(
                values[place.name], (-1, place.size)
            )
        return thetas

    cdef dict read(self, const double* theta):
        cdef dict values = {}
        cdef Place place
        cdef double value
        for place in self.entries:
            value = theta[place.start]
            if place.shape:
                vector = np.array([theta[place.start + i] for i in range(place.size)])
                values[place.name] = place.typed(vector.reshape(place.shape))
            elif place.whole and value - floor(value) == 0:
                values[place.name] = int(value)
            else:
                values[place.name] = value
        return values

    cdef int write(self, values, double* theta) except -1:
        cdef Place place
        cdef Py_ssize_t i
        for place in self.entries:
            if place.shape:
                for i, value in enumerate(np.reshape(values[place.name], place.size).tolist()):
                    theta[place.start + i] = value
            else:
                theta[place.start] = values[place.name]
        return 0
