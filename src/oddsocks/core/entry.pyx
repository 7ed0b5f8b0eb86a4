"""C entry points of users' compiled functions."""
cimport cython
from cpython.exc cimport PyErr_Occurred


@cython.final
cdef class Entry:
    def __init__(self, size_t address, size_t slot, kept, bint parallel, Entry otherwise):
        self.address = <Address>address
        self.slot = <void*>slot
        self.kept = kept
        self.parallel = parallel
        self.otherwise = otherwise

    cdef Status call(self, const double* given, double* output) noexcept nogil:
        cdef Status status = <Status>self.address(self.slot, given, output)
        if status == UNFIT and self.otherwise is not None:
            return self.otherwise.call(given, output)
        return status


cdef int check_pending() except -1 nogil:
    with gil:
        return -1 if PyErr_Occurred() else 0
