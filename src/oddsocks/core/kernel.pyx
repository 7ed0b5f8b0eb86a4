"""The kernels, for Python. The formulas are inline, in kernel.pxd."""
import numpy as np

INCLUSIVE = inclusive(1)


def log_kernels(Kernel kernel, const double[:] distances, double tolerance):
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(distances.shape[0])
    for i in range(distances.shape[0]):
        values[i] = log_kernel(kernel, distances[i], tolerance)
    return np.asarray(values)
