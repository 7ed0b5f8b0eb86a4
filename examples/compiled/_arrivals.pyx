"""A Poisson process, written against the contract in oddsocks/core/model.pxd."""
from oddsocks.core.model cimport Simulator, Watch
from oddsocks.core.random cimport Rng, exponential


cdef class ArrivalSimulator(Simulator):
    """Counts the arrivals in each unit of time. Each thread has its own."""
    cdef Py_ssize_t rate_place  # in theta

    def __init__(self, Py_ssize_t intervals, Py_ssize_t rate_place):
        self.size = intervals
        self.rate_place = rate_place

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        cdef double rate = theta[self.rate_place]
        cdef double time = exponential(rng) / rate
        cdef Py_ssize_t interval
        for interval in range(self.size):
            output[interval] = 0
            while time < interval + 1:
                output[interval] += 1
                time += exponential(rng) / rate
                watch.spend(1)  # so that Ctrl-C can end a long simulation
            if watch.lost(output, interval + 1):  # the counts so far are too far from the data
                break
        return 0
