# What a perceptron is trained to lower. One thread owns each loss.
#
# Examples come a chunk at a time, as columns: entry j of example i is at `data[j * CHUNK + i]`.
cdef enum:
    CHUNK = 128


cdef class Loss:
    cdef readonly Py_ssize_t outputs  # of the network
    cdef readonly Py_ssize_t targets  # numbers that an example has beside its inputs

    # Sets the loss of each of the CHUNK examples.
    cdef void evaluate(self, const float* outputs, const float* targets,
                       double* losses) noexcept nogil
    # After `evaluate`, overwrites each output with the derivative of its example's loss.
    cdef void differentiate(self, float* outputs) noexcept nogil
