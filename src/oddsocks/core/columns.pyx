"""Named parameters within a row of doubles."""
cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.math cimport fabs, floor
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

cdef object frombuffer = np.frombuffer
cdef double largest_integer = 9e18  # an int64 holds a little more
LARGEST_INTEGER = largest_integer


@cython.final
cdef class Place:
    cdef readonly str name
    cdef readonly Py_ssize_t start, size
    cdef readonly tuple shape
    cdef readonly bint whole

    def __init__(self, str name, Py_ssize_t start, tuple shape, bint whole):
        self.name = name
        self.start = start
        self.shape = shape
        self.whole = whole
        self.size = 1
        for length in shape:
            self.size *= length

    def __reduce__(self):
        return Place, (self.name, self.start, self.shape, self.whole)

    def gather(self, blocks, Py_ssize_t offset=0):
        """This parameter from blocks of rows whose theta begins at `offset`, as one array."""
        cdef Py_ssize_t i, j, count = sum([len(block) for block in blocks]), done = 0
        cdef const double[:, :] rows
        values = np.empty(count * self.size)
        cdef double[::1] flat = values
        for rows in blocks:
            for i in range(rows.shape[0]):
                for j in range(self.size):
                    flat[done + j] = rows[i, offset + self.start + j]
                done += self.size
        return (as_integers(values) if self.whole else values).reshape(count, *self.shape)


def as_integers(values):
    """A flat array of doubles as integers in the same memory, if they are all whole numbers."""
    cdef double[::1] reals = values
    cdef Py_ssize_t i
    cdef int64_t integer
    for i in range(reals.shape[0]):
        if not (fabs(reals[i]) < largest_integer and <int64_t>reals[i] == reals[i]):
            return values
    for i in range(reals.shape[0]):
        integer = <int64_t>reals[i]
        memcpy(&reals[i], &integer, sizeof(integer))
    return values.view(np.int64)


cdef object vector(const double* values, Py_ssize_t size):
    return frombuffer(PyByteArray_FromStringAndSize(<const char*>values, size * sizeof(double)))


cdef inline object value_at(Place place, const double* theta):
    cdef double value = theta[place.start]
    if place.shape:
        flat = vector(theta + place.start, place.size)
        return (as_integers(flat) if place.whole else flat).reshape(place.shape)
    if place.whole and value - floor(value) == 0:
        return int(value)
    return value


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
        places = list(self.entries)
        start = self.width
        for name, value in values.items():
            value = np.asarray(value)
            places.append(Place(name, start, value.shape, value.dtype.kind in "iub"))
            start += value.size
        return Columns(places, start)

    def indices(self, names):
        """Where the values of `names` lie in a row, in the order of `names`."""
        places = [self.places[name] for name in names]
        return np.array([place.start + i for place in places for i in range(place.size)], np.intp)

    def split(self, thetas):
        """An array for each name, with one entry a row of `thetas`."""
        return {place.name: place.gather([thetas]) for place in self.entries}

    def join(self, values, Py_ssize_t count):
        """The inverse of `split`."""
        thetas = np.zeros((count, self.width))
        for place in self.entries:
            thetas[:, place.start:place.start + place.size] = np.reshape(
                values[place.name], (-1, place.size)
            )
        return thetas

    cdef dict read(self, const double* theta):
        return {(<Place>place).name: value_at(<Place>place, theta) for place in self.entries}

    cdef tuple arguments(self, first, const double* theta):
        cdef list values = [first]
        for place in self.entries:
            values.append(value_at(<Place>place, theta))
        return tuple(values)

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
