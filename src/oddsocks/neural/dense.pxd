# Trained layers, in single precision. They never change once built, so threads share them.
# The caller owns every buffer.


cdef class Dense:
    cdef readonly Py_ssize_t inputs, outputs
    cdef readonly Py_ssize_t padded  # the room that `y` needs
    cdef object source
    cdef const float[::1] weights, bias

    # y = W x + b
    cdef void apply(self, const float* x, float* y) noexcept nogil
    # y += W x
    cdef void add(self, const float* x, float* y) noexcept nogil


cdef class Cell:
    cdef readonly Py_ssize_t inputs, size, room
    cdef Dense feed, hold

    # One step of a GRU, which updates `state`. `scratch` holds `room` numbers.
    cdef void step(self, const float* x, float* state, float* scratch) noexcept nogil


cdef inline void relu(const float* x, float* y, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        y[i] = max(x[i], <float>0)
