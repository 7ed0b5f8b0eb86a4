"""The functions of maths.pxd on arrays."""
import numpy as np


def exps(const double[::1] x):
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        values[i] = exp(x[i])
    return np.asarray(values)


def logs(const double[::1] x):
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        values[i] = log(x[i])
    return np.asarray(values)
