"""Users' code behind the model contract: Python functions, compiled ones and tables."""
cimport cython
from cpython.object cimport PyObject_Call
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from oddsocks.core.columns cimport Columns
from oddsocks.core.model cimport Simulator, Summary, Watch
from oddsocks.core.random cimport NumpyStream, Rng, stream

import numpy as np

cdef object ndarray = np.ndarray, float64 = np.dtype(float)


cdef int store(result, form, tuple shape, double* output, Py_ssize_t size) except -1:
    # Numbers and plain arrays skip the label matching. `shape` is None for a labelled form.
    cdef const double[::1] flat
    cdef bytes raw
    if size == 1 and isinstance(result, (float, int)):
        output[0] = result
    elif type(result) is ndarray and result.shape == shape and result.dtype.kind in "fiub":
        raw = (result if result.dtype is float64 else result.astype(float64)).tobytes()
        memcpy(output, <char*>raw, size * sizeof(double))
    elif not store_numbers(result, form.keys, shape, output, size):
        flat = form.flatten(result)
        memcpy(output, &flat[0], size * sizeof(double))
    return 0


cdef bint store_numbers(result, keys, tuple shape, double* output, Py_ssize_t size) except -1:
    # A tuple, list or dict of plain numbers.
    cdef Py_ssize_t i = 0
    if type(result) is dict and keys is not None and len(result) == len(keys) == size:
        result = [result.get(key) for key in keys]
    elif type(result) not in (tuple, list) or shape != (size,) or len(result) != size:
        return False
    for value in result:
        if not isinstance(value, (float, int, np.number)):
            return False
        output[i] = value
        i += 1
    return True


def blame(error, parameters):
    """Notes on a simulator's exception the parameters that caused it."""
    error.add_note(f"while simulating with the parameters {parameters}")


cdef class Function(Simulator):
    """`simulate(rng, **parameters)` and `log_likelihood(observed, **parameters)`."""
    cdef object function, form, observed
    cdef tuple shape, arguments
    cdef Columns columns
    cdef NumpyStream source

    def __init__(self, function, Columns columns, form, observed=None):
        self.function, self.columns, self.form, self.observed = function, columns, form, observed
        self.size, self.shape = form.size, form.shape
        self.source = NumpyStream()
        self.arguments = (self.source.generator,)

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        self.source.move_to(rng)
        return self.call(theta, output)

    cdef int call(self, const double* theta, double* output) except -1 with gil:
        parameters = self.columns.read(theta)
        try:
            result = PyObject_Call(self.function, self.arguments, parameters)
            return store(result, self.form, self.shape, output, self.size)
        except Exception as error:
            blame(error, self.columns.read(theta))
            raise

    cdef int log_likelihood(self, const double* theta, double* value) except -1 nogil:
        return self.score(theta, value)

    cdef int score(self, const double* theta, double* value) except -1 with gil:
        try:
            result = PyObject_Call(self.function, (self.observed,), self.columns.read(theta))
            if not isinstance(result, float):
                if np.size(result) != 1:
                    raise ValueError("log_likelihood must return one number: sum its terms")
                result = np.asarray(result).item()
            value[0] = result
        except Exception as error:
            blame(error, self.columns.read(theta))
            raise
        return 0


@cython.final
cdef class Batched(Function):
    """A function of arrays of parameters, which returns one row a simulation."""
    cdef const double[:, ::1] outputs

    def __cinit__(self):
        self.batched = True

    cdef const double* simulate_batch(self, uint64_t key, int64_t ticket, const double* thetas,
                                      Py_ssize_t width, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        cdef Rng rng = stream(key, ticket)
        self.source.move_to(&rng)
        self.call_batch(thetas, count)
        return &self.outputs[0, 0]

    cdef int call_batch(self, const double* thetas, Py_ssize_t count) except -1 with gil:
        raw = (<const char*>thetas)[:count * self.columns.width * sizeof(double)]
        rows = np.frombuffer(raw).reshape(count, self.columns.width)
        try:
            result = PyObject_Call(self.function, self.arguments, self.columns.split(rows))
            self.outputs = self.form.flatten_rows(result, count)
        except Exception as error:
            with np.printoptions(threshold=10):
                blame(error, self.columns.split(rows))
            raise
        return 0


ctypedef int (*Entry)(void* generator, const double* theta, double* output) noexcept nogil


@cython.final
cdef class Compiled(Function):
    """A function with a C entry point, which returns 0 where only Python can say what is wrong."""
    cdef Entry entry
    cdef void* generator
    cdef object owner

    def attach(self, size_t entry, bind):
        """`bind(generator)` gives an object whose `address` is the entry's first argument."""
        self.entry, self.owner = <Entry>entry, bind(self.source.generator)
        self.generator = <void*><size_t>self.owner.address
        return self

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        self.source.move_to(rng)
        if self.entry(self.generator, theta, output):
            return 0
        self.source.move_to(rng)
        return self.call(theta, output)

    cdef int log_likelihood(self, const double* theta, double* value) except -1 nogil:
        return 0 if self.entry(self.generator, theta, value) else self.score(theta, value)


@cython.final
cdef class Lookup(Simulator):
    """Simulations made elsewhere. The last entry of theta, at `place`, is the row's number."""
    cdef const double[:, ::1] outputs
    cdef Py_ssize_t place

    def __init__(self, outputs, place):
        self.outputs, self.place, self.size = outputs, place, outputs.shape[1]

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        memcpy(output, &self.outputs[<Py_ssize_t>theta[self.place], 0], self.size * sizeof(double))
        return 0


@cython.final
cdef class FunctionSummary(Summary):
    """A user's summary, which sees each simulation in the form of the observation."""
    cdef object function, given, returned
    cdef tuple shape

    def __init__(self, function, given, returned):
        self.function, self.given, self.returned = function, given, returned
        self.size, self.shape = returned.size, returned.shape

    cdef int apply(self, const double* output, double* summary) except -1 nogil:
        return self.call(output, summary)

    cdef int call(self, const double* output, double* summary) except -1 with gil:
        flat = np.frombuffer(bytearray((<const char*>output)[:self.given.size * sizeof(double)]))
        result = self.function(self.given.build(flat))
        return store(result, self.returned, self.shape, summary, self.size)
