# A list of rows of doubles that grows without the GIL. One thread owns it.
cdef class Rows:
    cdef double* data
    cdef readonly Py_ssize_t count, width
    cdef Py_ssize_t capacity

    # The first of `count` new rows. Earlier pointers into the list are then stale.
    cdef double* extend(self, Py_ssize_t count) except NULL nogil
