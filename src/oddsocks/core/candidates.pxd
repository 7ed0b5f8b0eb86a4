# Where a loop gets candidates that do not depend on one another. One thread owns each source.
from libc.stdint cimport int64_t

from oddsocks.core.model cimport Watch
from oddsocks.core.vector.batch cimport Batch


cdef class Candidates:
    cdef readonly Py_ssize_t batch, width, dimensions
    cdef Batch thetas, latent  # the latest

    # Loads the batch that begins at simulation `first`.
    cdef int load(self, int64_t first, Watch watch) except -1 nogil
