# Writes `result`, which must have the given `Form`, to `output`. Needs the GIL.
cdef int store(result, form, double* output) except -1
