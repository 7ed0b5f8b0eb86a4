# The contract between the loops and a model. A thread makes its own of these objects for each
# block of work, so all may hold scratch space. Failure is an exception, signalled by -1.
# Compile a subclass with Py_LIMITED_API, as these are: examples/compiled shows how.
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.random cimport Rng, Stream


cdef int out_of_memory() except -1 nogil


# What a running simulation may ask of the loop that started it.
cdef class Watch:
    cdef const unsigned char[::1] cancelled
    cdef Py_ssize_t unchecked

    # Whether a simulation whose first `done` outputs are final can no longer be accepted.
    # `done` never falls within a simulation. On True the model may return at once.
    cdef bint lost(self, const double* output, Py_ssize_t done) noexcept nogil
    # The same, knowing also that the outputs from the last `done` to `end` can only rise.
    cdef bint overshot(self, const double* output, Py_ssize_t end) noexcept nogil
    # Reports work, in units of roughly 50 ns. Raises on Ctrl-C, or when the run is over.
    cdef int spend(self, Py_ssize_t work) except -1 nogil


cdef class Simulator:
    cdef readonly Py_ssize_t size  # outputs of one simulation
    cdef readonly bint batched

    # For a batched model, in place of `simulate`: a row of outputs for each point of a batch
    # (vector/batch.pxd), whose indices run on from `index`. They last until the next call.
    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t stride, Py_ssize_t count,
                                      Watch watch) except NULL nogil
    # Writes `size` outputs, drawing from `rng` alone. Stopping early must not change them.
    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil


# Of the observation that it was built with.
cdef class Likelihood:
    cdef readonly bint batched  # whether it has `evaluate_batch`

    # Sets `values` for each point of a batch, as `evaluate` would.
    cdef int evaluate_batch(self, const double* thetas, Py_ssize_t stride, Py_ssize_t count,
                            double* values) except -1 nogil
    # Sets `value` to the log of the likelihood, or of an unbiased estimate that draws from
    # `source` alone. It may give -inf for any value below `least`.
    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil


# A function from the outputs, with NaN at each gap, to `size` summaries.
cdef class Summary:
    cdef readonly Py_ssize_t size

    cdef int apply(self, const double* output, double* summary) except -1 nogil
