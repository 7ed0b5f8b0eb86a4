# The C entry point of a user's compiled function: see jit/entries.py. It reads its arguments from
# one row of doubles, and writes its result to another. Threads may share one that has no slot.


cpdef enum Status:
    FAILED  # it has set an exception, or met a result that only a call from Python can judge
    DONE
    UNFIT  # it met types or keys that it was not compiled for, so Python must make the call

ctypedef int (*Address)(void* slot, const double* given, double* output) noexcept nogil


cdef class Entry:
    cdef Address address
    cdef void* slot  # holds an argument that is not in the row
    cdef object kept  # whatever must live for those two addresses to hold
    cdef readonly bint parallel  # it starts threads of its own
    cdef Entry otherwise  # for arguments of other types, or None

    cdef Status call(self, const double* given, double* output) noexcept nogil


# Raises any exception that an entry point has set.
cdef int check_pending() except -1 nogil


# Whether `entry`, which may be None, gave the result. If not, call the function from Python.
cdef inline bint answers(Entry entry, const double* given, double* output) except -1 nogil:
    if entry is None:
        return False
    if entry.call(given, output) == DONE:
        return True
    check_pending()
    return False
