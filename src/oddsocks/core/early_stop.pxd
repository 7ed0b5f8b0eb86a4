# A watch that measures a simulation while it runs, and tells it once it is lost.
from oddsocks.core.distance cimport ScaledNorm
from oddsocks.core.model cimport Watch
from oddsocks.core.summary cimport SeriesSummary


cdef class EarlyStop(Watch):
    cdef SeriesSummary summary  # None if the outputs are the summaries
    cdef ScaledNorm distance
    cdef double[::1] summaries
    cdef void* outer  # the loop's own Watch, which hears of the work that is done
    cdef Py_ssize_t done
    cdef double total, ceiling
    cdef bint stopped

    # Starts on a simulation that is lost if its distance exceeds `bound`.
    cdef void begin(self, double bound, Watch outer) noexcept nogil
    cdef double total_to(self, const double* output, Py_ssize_t end,
                         bint excess_only) noexcept nogil
