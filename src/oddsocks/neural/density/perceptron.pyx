"""A multilayer perceptron in single precision, and its gradient by backpropagation.

Its matrices are too small to share among threads, as BLAS would. With its own product it runs on
one, without the GIL, and gives the same bits at every width.
"""
cimport cython
from libc.math cimport fabsf, isfinite, sqrtf
from libc.string cimport memcpy, memset

from oddsocks.neural.density.loss cimport CHUNK, Loss

import numpy as np

from oddsocks.neural.dense import aligned


cdef extern from *:
    """
    #ifdef __AVX512F__
    #define OD_TILE 32
    #else
    #define OD_TILE 16
    #endif
    """
    # Columns of a product that are summed at once, in four rows: as many as stay in registers.
    enum: TILE "OD_TILE"

cdef enum:
    PADDING = 32  # a layer's inputs are padded to a multiple of this, and so of any TILE
    TILE_ROWS = 4
    LARGEST_PULL = 10  # of one example on the outputs, over the mean of its chunk


ctypedef struct Layer:
    Py_ssize_t first_weight
    Py_ssize_t first_input  # among the units
    Py_ssize_t inputs, padded_inputs, rows


@cython.final
cdef class Perceptron:
    """`depth` hidden layers of `width` units, of which the first is the constant 1.

    A unit gives x (1 + x / sqrt(x^2 + smoothness)) / 2, which at 0 is the rectifier. With `skip`,
    the last layer reads the inputs too. An example is a row of its inputs and then its targets.
    The weights are the caller's, in one flat array. One thread owns a perceptron.
    """
    cdef readonly Py_ssize_t size  # weights
    cdef Loss loss
    cdef Py_ssize_t inputs, width, depth, unit_count
    cdef float smoothness
    cdef Layer* layers
    cdef Py_ssize_t[:, ::1] layer_space
    # For one chunk. The units are those of each hidden layer, then a 1, and then the inputs.
    cdef float[::1] units, units_by_example, slopes, targets, outputs, pulls
    cdef double[CHUNK] losses

    def __init__(self, Py_ssize_t inputs, Loss loss not None, *, Py_ssize_t width, Py_ssize_t depth,
                 bint skip, float smoothness):
        if inputs < 1 or depth < 1 or width < 1 or width % PADDING:
            raise ValueError("these are not the sizes of a perceptron")
        self.loss = loss
        self.inputs = inputs
        self.width = width
        self.depth = depth
        self.smoothness = max(smoothness, 1e-30)
        self.unit_count = depth * width + padded(1 + inputs, PADDING)
        self.layer_space = np.empty((depth + 1, sizeof(Layer) // sizeof(Py_ssize_t)), np.intp)
        self.layers = <Layer*>&self.layer_space[0, 0]
        self.add_layer(0, depth * width, 1 + inputs, width)
        for i in range(1, depth):
            self.add_layer(i, (i - 1) * width, width, width)
        skipped = 1 + inputs if skip else 0
        self.add_layer(depth, (depth - 1) * width, width + skipped, loss.outputs)
        self.units = aligned(self.unit_count * CHUNK)
        self.units_by_example = aligned(self.unit_count * CHUNK)
        self.slopes = aligned(depth * width * CHUNK)
        self.targets = aligned(loss.targets * CHUNK)
        self.outputs = aligned(self.layers[depth].rows * CHUNK)
        self.pulls = aligned(2 * width * CHUNK)

    cdef void add_layer(self, Py_ssize_t i, Py_ssize_t first_input, Py_ssize_t inputs,
                        Py_ssize_t outputs) noexcept:
        self.layers[i] = Layer(
            self.size, first_input, inputs, padded(inputs, PADDING), padded(outputs, TILE_ROWS)
        )
        self.size += self.layers[i].rows * self.layers[i].padded_inputs

    def matrices(self, weights):
        """A view of each layer's weights, as (outputs, inputs). Column 0 is the bias."""
        views = []
        for i in range(self.depth + 1):
            layer = self.layers[i]
            flat = weights[layer.first_weight:layer.first_weight + layer.rows * layer.padded_inputs]
            outputs = self.width if i < self.depth else self.loss.outputs
            views.append(flat.reshape(layer.rows, -1)[:outputs, :layer.inputs])
        return views

    def predict(self, const float[::1] weights, const float[:, ::1] examples):
        """A row of outputs for each example, whose targets play no part."""
        self.check(weights, examples)
        cdef float[:, ::1] outputs = np.empty((examples.shape[0], self.loss.outputs), np.float32)
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(examples.shape[0]):
                if i % CHUNK == 0:
                    self.load(examples, NULL, i, examples.shape[0])
                    self.forward(&weights[0])
                for j in range(outputs.shape[1]):
                    outputs[i, j] = self.outputs[j * CHUNK + i % CHUNK]
        return np.asarray(outputs)

    def evaluate(self, const float[::1] weights, const float[:, ::1] examples):
        """The loss of each example."""
        self.check(weights, examples)
        cdef double[::1] losses = np.empty(examples.shape[0])
        cdef Py_ssize_t i
        with nogil:
            for i in range(examples.shape[0]):
                if i % CHUNK == 0:
                    self.load(examples, NULL, i, examples.shape[0])
                    self.forward(&weights[0])
                    self.loss.evaluate(&self.outputs[0], &self.targets[0], self.losses)
                losses[i] = self.losses[i % CHUNK]
        return np.asarray(losses)

    def gradient(self, const float[::1] weights, const float[:, ::1] examples,
                 const Py_ssize_t[::1] chosen, float[::1] gradient, bint clip=True):
        """Sets that of the total loss of the `chosen` examples, which fill whole chunks."""
        self.check(weights, examples)
        cdef Py_ssize_t i, count = chosen.shape[0]
        if gradient.shape[0] != self.size or count % CHUNK:
            raise ValueError("the gradient or the batch has the wrong size")
        for i in range(count):
            if not 0 <= chosen[i] < examples.shape[0]:
                raise IndexError(f"there is no example {chosen[i]}")
        with nogil:
            memset(&gradient[0], 0, self.size * sizeof(float))
            for i in range(count // CHUNK):
                self.load(examples, &chosen[0], i * CHUNK, count)
                self.forward(&weights[0])
                self.loss.evaluate(&self.outputs[0], &self.targets[0], self.losses)
                self.loss.differentiate(&self.outputs[0])
                if clip:
                    clip_outliers(&self.outputs[0], self.loss.outputs)
                self.backward(&weights[0], &gradient[0])

    cdef int check(self, const float[::1] weights, const float[:, ::1] examples) except -1:
        if weights.shape[0] != self.size or examples.shape[1] != self.inputs + self.loss.targets:
            raise ValueError("the weights or the examples are not those of this network")
        return 0

    cdef void load(self, const float[:, ::1] examples, const Py_ssize_t* chosen, Py_ssize_t first,
                   Py_ssize_t end) noexcept nogil:
        # A short chunk repeats its last example.
        cdef float* constant = &self.units[self.depth * self.width * CHUNK]
        cdef float* targets = &self.targets[0]
        cdef const float* example
        cdef Py_ssize_t i, j, place
        for i in range(CHUNK):
            place = min(first + i, end - 1)
            example = &examples[place if chosen == NULL else chosen[place], 0]
            constant[i] = 1
            for j in range(self.inputs):
                constant[(1 + j) * CHUNK + i] = example[j]
            for j in range(self.loss.targets):
                targets[j * CHUNK + i] = example[self.inputs + j]

    cdef void forward(self, const float* weights) noexcept nogil:
        cdef Py_ssize_t i
        cdef Layer layer
        cdef float* sums
        for i in range(self.depth + 1):
            layer = self.layers[i]
            sums = &self.units[i * self.width * CHUNK] if i < self.depth else &self.outputs[0]
            multiply(sums, CHUNK, False, weights + layer.first_weight, layer.padded_inputs, 1,
                     &self.units[layer.first_input * CHUNK], CHUNK, layer.rows, layer.inputs, CHUNK)
            if i < self.depth:
                activate(sums, &self.slopes[i * self.width * CHUNK], self.width, self.smoothness)

    cdef void backward(self, const float* weights, float* gradient) noexcept nogil:
        # A pull is the derivative of the loss by a layer's sums.
        cdef const float* pull = &self.outputs[0]
        cdef const float* slopes
        cdef float* earlier
        cdef Py_ssize_t i, j
        cdef Layer layer
        transpose(&self.units[0], &self.units_by_example[0],
                  self.depth * self.width + 1 + self.inputs, self.unit_count)
        for i in reversed(range(self.depth + 1)):
            layer = self.layers[i]
            multiply(gradient + layer.first_weight, layer.padded_inputs, True, pull, CHUNK, 1,
                     &self.units_by_example[layer.first_input], self.unit_count, layer.rows, CHUNK,
                     layer.padded_inputs)
            if i == 0:
                break
            earlier = &self.pulls[i % 2 * self.width * CHUNK]
            slopes = &self.slopes[layer.first_input * CHUNK]
            multiply(earlier, CHUNK, False, weights + layer.first_weight, 1, layer.padded_inputs,
                     pull, CHUNK, self.width, layer.rows, CHUNK)
            for j in range(self.width * CHUNK):
                earlier[j] *= slopes[j]
            pull = earlier


cdef inline Py_ssize_t padded(Py_ssize_t count, Py_ssize_t multiple) noexcept:
    return (count + multiple - 1) // multiple * multiple


cdef void multiply(float* c, Py_ssize_t c_step, bint add, const float* a, Py_ssize_t a_step,
                   Py_ssize_t a_stride, const float* b, Py_ssize_t b_step, Py_ssize_t rows,
                   Py_ssize_t terms, Py_ssize_t columns) noexcept nogil:
    # c = a b, or with `add` c += a b. A step leads to a matrix's next row, and a stride along it.
    cdef float[TILE] first, second, third, fourth
    cdef const float* factors
    cdef const float* row
    cdef float* target
    cdef Py_ssize_t i, j, k, tile
    for tile in range(columns // TILE):
        for i in range(0, rows, 4):
            for j in range(TILE):
                first[j] = second[j] = third[j] = fourth[j] = 0
            for k in range(terms):
                factors = a + i * a_step + k * a_stride
                row = b + k * b_step + tile * TILE
                for j in range(TILE):
                    first[j] += factors[0] * row[j]
                    second[j] += factors[a_step] * row[j]
                    third[j] += factors[2 * a_step] * row[j]
                    fourth[j] += factors[3 * a_step] * row[j]
            target = c + i * c_step + tile * TILE
            store(target, first, add)
            store(target + c_step, second, add)
            store(target + 2 * c_step, third, add)
            store(target + 3 * c_step, fourth, add)


cdef inline void store(float* target, const float* sums, bint add) noexcept nogil:
    cdef Py_ssize_t j
    if add:
        for j in range(TILE):
            target[j] += sums[j]
    else:
        memcpy(target, sums, TILE * sizeof(float))


cdef void transpose(const float* units, float* by_example, Py_ssize_t count,
                    Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i, j, tile
    for tile in range(CHUNK // 16):  # a cache line of each unit at a time
        for j in range(count):
            for i in range(16 * tile, 16 * tile + 16):
                by_example[i * step + j] = units[j * CHUNK + i]


cdef void activate(float* units, float* slopes, Py_ssize_t width, float smoothness) noexcept nogil:
    cdef Py_ssize_t i
    cdef float x, inverse, sign, gate, half = 0.5
    for i in range(CHUNK):
        units[i] = 1
        slopes[i] = 0
    for i in range(CHUNK, width * CHUNK):
        x = units[i]
        inverse = <float>1 / sqrtf(x * x + smoothness)
        sign = x * inverse
        gate = half + half * sign
        units[i] = x * gate
        slopes[i] = gate + half * smoothness * inverse * inverse * sign


cdef void clip_outliers(float* pulls, Py_ssize_t outputs) noexcept nogil:
    # One wild example would drown the others. What is left of a tiny pull is only slow.
    cdef float[CHUNK] sizes
    cdef float total = 0, pull
    cdef Py_ssize_t i, j
    memset(sizes, 0, sizeof(sizes))
    for j in range(outputs):
        for i in range(CHUNK):
            sizes[i] += pulls[j * CHUNK + i] * pulls[j * CHUNK + i]
    for i in range(CHUNK):
        sizes[i] = sqrtf(sizes[i])
        total += sizes[i] if isfinite(sizes[i]) else <float>0
    total *= <float>LARGEST_PULL / <float>CHUNK
    for i in range(CHUNK):
        sizes[i] = <float>1 if sizes[i] <= total else total / sizes[i]
    for j in range(outputs):
        for i in range(CHUNK):
            pull = pulls[j * CHUNK + i] * sizes[i]
            pulls[j * CHUNK + i] = pull if fabsf(pull) > <float>1e-12 else <float>0


EXAMPLES_A_CHUNK = CHUNK
