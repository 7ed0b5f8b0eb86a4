# Where each named parameter lies in a row of doubles, called `theta` throughout the core.
# The methods need the GIL.
cdef class Columns:
    cdef readonly dict places  # name -> Place
    cdef readonly Py_ssize_t width  # of the whole row, also when `places` is a selection
    cdef list entries

    # Whole-number parameters become ints, and vector parameters arrays.
    cdef dict read(self, const double* theta)
    cdef tuple arguments(self, first, const double* theta)  # the same values, after `first`
    cdef int write(self, values, double* theta) except -1


# A copy of these doubles as an array.
cdef object vector(const double* values, Py_ssize_t size)
