# Where a loop gets candidates that do not depend on one another. One thread owns each source.
from libc.stdint cimport int64_t

from oddsocks.core.model cimport Watch


cdef class Candidates:
    cdef readonly Py_ssize_t batch, width, dimensions
    # The latest batch, with one row a candidate.
    cdef const double* thetas
    cdef const double* latent

    # Loads the batch that begins at simulation `first`.
    cdef int load(self, int64_t first, Watch watch) except -1 nogil
