"""Users' code behind the model contract: Python functions, compiled ones and tables."""
cimport cython
from cpython.object cimport PyObject_Call, PyObject_CallObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from oddsocks.core.columns cimport Columns
from oddsocks.core.entry cimport DONE, FAILED, Entry, Status, check_pending
from oddsocks.core.model cimport Likelihood, Simulator, Watch
from oddsocks.core.random cimport NumpyStream, Rng, Stream, stream
from oddsocks.core.vector.batch cimport rows_of
from oddsocks.data._forms cimport store

from types import FunctionType

import numpy as np

from oddsocks.runtime import turns


def blame(error, parameters):
    """Notes on a simulator's exception the parameters that caused it."""
    error.add_note(f"while simulating with the parameters {parameters}")


cdef class Function(Simulator):
    """`simulate(rng, **parameters)` and `log_likelihood(observed, **parameters)`."""
    cdef object function, form, observed
    cdef Columns columns, in_order
    cdef NumpyStream source

    def __init__(self, function, Columns columns, form, observed=None, NumpyStream source=None):
        self.function = function
        self.columns = columns
        self.form = form
        self.observed = observed
        self.size = form.size
        self.source = NumpyStream() if source is None else source
        # A call by position is quicker, where the function's own code takes just these first.
        if isinstance(function, FunctionType):
            code = function.__code__
            names = code.co_varnames[1:min(code.co_argcount, 1 + len(columns.places))]
            if set(names) == set(columns.places):
                self.in_order = Columns([columns.places[name] for name in names], columns.width)

    cdef object apply(self, first, const double* theta):
        if self.in_order is not None:
            return PyObject_CallObject(self.function, self.in_order.arguments(first, theta))
        return PyObject_Call(self.function, (first,), self.columns.read(theta))

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        self.source.move_to(rng)
        return self.call(theta, output)

    cdef int call(self, const double* theta, double* output) except -1 with gil:
        try:
            return store(self.apply(self.source.generator, theta), self.form, output)
        except Exception as error:
            blame(error, self.columns.read(theta))
            raise

    cdef int log_likelihood(self, const double* theta, Watch watch, double* value) except -1 nogil:
        return self.score(theta, value)

    cdef int score(self, const double* theta, double* value) except -1 with gil:
        try:
            result = self.apply(self.observed, theta)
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
cdef class FunctionLikelihood(Likelihood):
    cdef Function function

    def __init__(self, Function function):
        self.function = function

    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil:
        return self.function.log_likelihood(theta, watch, value)


@cython.final
cdef class Batched(Function):
    """A function of arrays of parameters, which returns one row a simulation."""
    cdef const double[:, ::1] outputs

    def __cinit__(self):
        self.batched = True

    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t stride, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        cdef Rng rng = stream(key, index)
        self.source.move_to(&rng)
        self.call_batch(thetas, stride, count)
        return &self.outputs[0, 0]

    cdef int call_batch(self, const double* thetas, Py_ssize_t stride,
                        Py_ssize_t count) except -1 with gil:
        rows = rows_of(thetas, stride, self.columns.width, count)
        try:
            result = self.function(self.source.generator, **self.columns.split(rows))
            self.outputs = self.form.flatten_rows(result, count)
        except Exception as error:
            with np.printoptions(threshold=10):
                blame(error, self.columns.split(rows))
            raise
        return 0


@cython.final
cdef class Compiled(Function):
    """A function with an entry point, which holds the generator of `source` or the data."""
    cdef Entry entry

    def __init__(self, function, Columns columns, form, observed, NumpyStream source not None,
                 Entry entry not None):
        Function.__init__(self, function, columns, form, observed, source)
        self.entry = entry

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        self.source.move_to(rng)
        cdef Status status = self.entry.call(theta, output)
        if status == DONE:
            return 0
        self.raise_pending(theta)
        self.source.move_to(rng)
        self.call(theta, output)
        return self.raise_unrepeatable(theta) if status == FAILED else 0

    cdef int log_likelihood(self, const double* theta, Watch watch, double* value) except -1 nogil:
        if self.entry.call(theta, value) == DONE:
            return 0
        self.raise_pending(theta)
        return self.score(theta, value)

    cdef int raise_pending(self, const double* theta) except -1 with gil:
        try:
            check_pending()
        except Exception as error:
            blame(error, self.columns.read(theta))
            raise
        return 0

    cdef int raise_unrepeatable(self, const double* theta) except -1 with gil:
        # To keep the second attempt would hide the failure, and bias the posterior.
        error = ValueError(
            "the Numba function returned the wrong shape, but not when it was called again: "
            "observed and every simulation must have one shape"
        )
        blame(error, self.columns.read(theta))
        raise error


@cython.final
cdef class OneAtATime(Function):
    """A function that never runs while another thread is in one of these.

    A block may be cancelled while it waits for its turn, and must not start then.
    """
    cdef Function inner

    def __init__(self, Function inner not None):
        self.inner = inner
        self.size = inner.size
        self.batched = inner.batched

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        with gil, turns.turn, nogil:
            watch.spend(0)
            return self.inner.simulate(rng, theta, output, watch)

    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t width, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        with gil, turns.turn, nogil:
            watch.spend(0)
            return self.inner.simulate_batch(key, index, thetas, width, count, watch)

    cdef int log_likelihood(self, const double* theta, Watch watch, double* value) except -1 nogil:
        with gil, turns.turn, nogil:
            watch.spend(0)
            return self.inner.log_likelihood(theta, watch, value)


@cython.final
cdef class Lookup(Simulator):
    """Simulations made elsewhere. The last entry of theta, at `place`, is the row's number."""
    cdef const double[:, ::1] outputs
    cdef Py_ssize_t place

    def __init__(self, const double[:, ::1] outputs, Py_ssize_t place):
        self.outputs = outputs
        self.place = place
        self.size = outputs.shape[1]

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        memcpy(output, &self.outputs[<Py_ssize_t>theta[self.place], 0], self.size * sizeof(double))
        return 0
