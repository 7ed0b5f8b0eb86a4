# The built-in summaries of a series. Each entry depends only on the outputs up to it, so they can
# be computed while a simulation runs. A gap counts as 0.
from oddsocks.core.model cimport Summary


cdef class SeriesSummary(Summary):
    cdef const unsigned char[::1] present
    cdef const Py_ssize_t[::1] previous  # the entry that each one adds to, or -1
    cdef bint root

    # Writes the entries from `start` to `end`. Those before `start` must be there already.
    cdef void extend(self, const double* output, double* summary, Py_ssize_t start,
                     Py_ssize_t end) noexcept nogil
