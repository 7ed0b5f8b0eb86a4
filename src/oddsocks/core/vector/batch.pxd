# A batch holds many points as columns: entry j of point i is at `data[j * stride + i]`. A loop down
# a column does the same to each point, and so can be vectorised. A lone point, held as a row, is a
# batch with a stride of 1.
cimport cython


cdef enum:
    LANES = 256  # points at a time, which keeps a loop's columns in the fastest cache
    # A long sum runs in this many parts at every width, so its order never depends on the width.
    PARTS = 32


# Room for a batch, filled with zeros. Each column begins a cache line. One thread owns it.
@cython.final
cdef class Batch:
    cdef double* data
    cdef Py_ssize_t width, stride
    cdef void* memory

    cdef inline double* column(self, Py_ssize_t j) noexcept nogil:
        return self.data + j * self.stride

    # Copy point i to a row, and from one.
    cdef inline void get(self, Py_ssize_t i, double* row) noexcept nogil:
        copy_point(row, 1, self.data + i, self.stride, self.width)

    cdef inline void put(self, Py_ssize_t i, const double* row) noexcept nogil:
        copy_point(self.data + i, self.stride, row, 1, self.width)


# A new array, with one row a point.
cdef object rows_of(const double* data, Py_ssize_t stride, Py_ssize_t width, Py_ssize_t count)


cdef inline void copy_point(double* target, Py_ssize_t target_stride, const double* source,
                            Py_ssize_t source_stride, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        target[j * target_stride] = source[j * source_stride]


cdef inline void fill(double* column, double value, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        column[i] = value


cdef inline void add_columns(double* total, const double* data, Py_ssize_t stride,
                             const Py_ssize_t* chosen, const double* factors, Py_ssize_t terms,
                             Py_ssize_t count) noexcept nogil:
    # total += factors[j] x column chosen[j], for each term j. Four at a time save loads and stores.
    cdef Py_ssize_t i, j = 0
    cdef const double* a
    cdef const double* b
    cdef const double* c
    cdef const double* d
    cdef double fa, fb, fc, fd
    while j + 4 <= terms:
        a, b = data + chosen[j] * stride, data + chosen[j + 1] * stride
        c, d = data + chosen[j + 2] * stride, data + chosen[j + 3] * stride
        fa, fb, fc, fd = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        for i in range(count):
            total[i] += (fa * a[i] + fb * b[i]) + (fc * c[i] + fd * d[i])
        j += 4
    for j in range(j, terms):
        a, fa = data + chosen[j] * stride, factors[j]
        for i in range(count):
            total[i] += fa * a[i]


cdef inline double dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j, k = 0
    cdef double[PARTS] parts
    cdef double total = 0
    if count >= PARTS:
        fill(parts, 0, PARTS)
        while k + PARTS <= count:
            for j in range(<Py_ssize_t>PARTS):
                parts[j] += x[k + j] * y[k + j]
            k += PARTS
        for j in range(<Py_ssize_t>PARTS):
            total += parts[j]
    for j in range(k, count):
        total += x[j] * y[j]
    return total
