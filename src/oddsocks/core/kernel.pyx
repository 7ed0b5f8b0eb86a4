"""The kernels on columns. The formulas are inline, in kernel.pxd."""
from oddsocks.core.vector.batch cimport fill
from oddsocks.core.vector.streams cimport first_log_uniforms

import numpy as np

INCLUSIVE = inclusive(1)


cdef void draw_radii(Kernel kernel, uint64_t key, int64_t first, double* radii,
                     Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if kernel == UNIFORM or kernel == LIKELIHOOD:
        fill(radii, 1, count)
        return
    first_log_uniforms(key, first, radii, count)
    for i in range(count):
        radii[i] = radius(kernel, radii[i])


def log_kernels(Kernel kernel, const double[:] distances, double tolerance):
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(distances.shape[0])
    for i in range(distances.shape[0]):
        values[i] = log_kernel(kernel, distances[i], tolerance)
    return np.asarray(values)
