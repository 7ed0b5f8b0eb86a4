"""Minus the log density of a mixture whose parameters are a network's outputs (Bishop 1994)."""
cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from oddsocks.core.vector.batch cimport Batch, fill
from oddsocks.core.vector.maths cimport clamp, exp, log

import numpy as np

cdef enum:
    REACH = 12  # of the log of a precision's root, on either side of 0

LARGEST_LOG_PRECISION = REACH


cdef class Loss:
    cdef void evaluate(self, const float* outputs, const float* targets,
                       double* losses) noexcept nogil:
        pass

    cdef void differentiate(self, float* outputs) noexcept nogil:
        pass


@cython.final
cdef class MixtureLoss(Loss):
    """Gaussians in triangular form. With errors e = y - mean, entry j has the innovation

        t_j = e_j + the sum of coupling_ji e_i over the `band` entries i before it,

    which is normal with sd exp(-s_j). A component's outputs are its logit, the means, each s, and
    the couplings by j and then i. The targets are y and, if any entry is `whole`, how far each
    one's interval reaches below y and then above it. Such an entry has its interval's probability.
    """
    cdef readonly Py_ssize_t per_component
    cdef Py_ssize_t components, size, band
    cdef const unsigned char[::1] whole
    # For each component and entry: e, and the log density's derivatives by t and by s.
    cdef Batch errors, by_innovation, by_precision
    cdef Batch prior_shares, posterior_shares  # of each component, before and after seeing y
    cdef Batch scratch

    def __init__(self, Py_ssize_t components, Py_ssize_t band, const unsigned char[::1] whole):
        self.components = components
        self.size = whole.shape[0]
        self.band = band
        self.whole = whole
        if components < 1 or not 0 <= band < self.size:
            raise ValueError("these are not the sizes of a mixture")
        self.per_component = 1 + 2 * self.size + band * self.size - band * (band + 1) // 2
        self.outputs = components * self.per_component
        self.targets = (3 if np.any(whole) else 1) * self.size
        self.errors = Batch(components * self.size, CHUNK)
        self.by_innovation = Batch(components * self.size, CHUNK)
        self.by_precision = Batch(components * self.size, CHUNK)
        self.prior_shares = Batch(components, CHUNK)
        self.posterior_shares = Batch(components, CHUNK)
        self.scratch = Batch(2, CHUNK)

    cdef void evaluate(self, const float* outputs, const float* targets,
                       double* losses) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const float* own
        for k in range(self.components):
            own = outputs + k * self.per_component * CHUNK
            for i in range(CHUNK):
                self.prior_shares.column(k)[i] = self.posterior_shares.column(k)[i] = own[i]
            self.add_log_density(k, own + CHUNK, targets, self.posterior_shares.column(k))
        fill(losses, 0, CHUNK)
        self.softmax(self.prior_shares, 1, losses)
        self.softmax(self.posterior_shares, -1, losses)

    cdef void add_log_density(self, Py_ssize_t k, const float* means, const float* targets,
                              double* total) noexcept nogil:
        cdef const float* log_precisions = means + self.size * CHUNK
        cdef const float* coupling = log_precisions + self.size * CHUNK
        cdef const float* below = targets + self.size * CHUNK
        cdef const float* above = below + self.size * CHUNK
        cdef double* innovation = self.scratch.column(0)
        cdef double* error
        cdef Py_ssize_t i, j, earlier, entry
        for j in range(self.size):
            entry = k * self.size + j
            error = self.errors.column(entry)
            for i in range(CHUNK):
                error[i] = innovation[i] = targets[j * CHUNK + i] - means[j * CHUNK + i]
            for earlier in range(min(j, self.band), 0, -1):
                error = self.errors.column(entry - earlier)
                for i in range(CHUNK):
                    innovation[i] += coupling[i] * error[i]
                coupling += CHUNK
            if self.whole[j]:
                add_interval(innovation, log_precisions + j * CHUNK, below + j * CHUNK,
                             above + j * CHUNK, total, self.by_innovation.column(entry),
                             self.by_precision.column(entry))
            else:
                add_normal(innovation, log_precisions + j * CHUNK, total,
                           self.by_innovation.column(entry), self.by_precision.column(entry))

    cdef void softmax(self, Batch logits, double sign, double* losses) noexcept nogil:
        # Turns logits into shares, and adds `sign` x the log of their normaliser to the losses.
        cdef double* largest = self.scratch.column(0)
        cdef double* total = self.scratch.column(1)
        cdef double* column
        cdef Py_ssize_t i, k
        fill(largest, -INFINITY, CHUNK)
        fill(total, 0, CHUNK)
        for k in range(self.components):
            column = logits.column(k)
            for i in range(CHUNK):
                largest[i] = max(largest[i], column[i])
        for k in range(self.components):
            column = logits.column(k)
            for i in range(CHUNK):
                column[i] = small_exp(column[i] - largest[i])
                total[i] += column[i]
        for i in range(CHUNK):
            losses[i] += sign * (largest[i] + log(total[i]))
            total[i] = 1 / total[i]
        for k in range(self.components):
            column = logits.column(k)
            for i in range(CHUNK):
                column[i] *= total[i]

    cdef void differentiate(self, float* outputs) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.components):
            self.differentiate_component(k, outputs + k * self.per_component * CHUNK)

    cdef void differentiate_component(self, Py_ssize_t k, float* logit) noexcept nogil:
        cdef float* means = logit + CHUNK
        cdef float* log_precisions = means + self.size * CHUNK
        cdef float* coupling = log_precisions + self.size * CHUNK
        cdef const double* share = self.posterior_shares.column(k)
        cdef const double* prior_share = self.prior_shares.column(k)
        cdef const double* by_precision
        cdef const double* error
        cdef double* by_innovation
        cdef float* mean
        cdef Py_ssize_t i, j, earlier
        for i in range(CHUNK):
            logit[i] = <float>(prior_share[i] - share[i])
        for j in range(self.size):
            by_innovation = self.by_innovation.column(k * self.size + j)
            by_precision = self.by_precision.column(k * self.size + j)
            for i in range(CHUNK):
                by_innovation[i] *= share[i]
                means[j * CHUNK + i] = <float>by_innovation[i]
                log_precisions[j * CHUNK + i] = <float>(-share[i] * by_precision[i])
            for earlier in range(min(j, self.band), 0, -1):
                error = self.errors.column(k * self.size + j - earlier)
                mean = means + (j - earlier) * CHUNK
                for i in range(CHUNK):
                    mean[i] += <float>by_innovation[i] * coupling[i]
                    coupling[i] = <float>(-by_innovation[i] * error[i])
                coupling += CHUNK


cdef inline double small_exp(double x) noexcept nogil:
    # Of x <= 0. It stops short of the numbers near 0 that slow a processor down.
    return exp(-40.0 if x < -40 else x)


cdef void add_normal(const double* innovation, const float* log_precision, double* total,
                     double* by_innovation, double* by_precision) noexcept nogil:
    cdef Py_ssize_t i
    cdef double s, precision, z
    for i in range(CHUNK):
        s = clamp(log_precision[i], -REACH, REACH)
        precision = exp(s)
        z = precision * innovation[i]
        total[i] += s - 0.5 * z * z - 0.9189385332046728  # log sqrt(2 pi)
        by_innovation[i] = -z * precision
        by_precision[i] = 1 - z * z


ctypedef struct Edge:
    double logit  # of the probability below it
    double slope  # of that, by z


cdef inline Edge edge_at(double z) noexcept nogil:
    # The normal distribution function is near the logistic of this, in the bulk and in the tails:
    # it begins as 1.6 z, which has the normal's slope, and ends as about z^2 / 2.
    cdef double stretch = sqrt(2.56 + 0.26 * z * z)
    return Edge(z * stretch, 2 * stretch - 2.56 / stretch)


cdef void add_interval(const double* innovation, const float* log_precision, const float* below,
                       const float* above, double* total, double* by_innovation,
                       double* by_precision) noexcept nogil:
    # logistic(a) - logistic(b) = logistic(a) logistic(-b) (1 - exp(b - a)), which never cancels.
    cdef double[CHUNK] log_chances, by_top, by_bottom, tops, bottoms, precisions
    cdef double top_tail, bottom_tail, overlap, ratio, beyond, beneath
    cdef Edge a, b
    cdef Py_ssize_t i
    for i in range(CHUNK):
        precisions[i] = exp(clamp(log_precision[i], -REACH, REACH))
        tops[i] = precisions[i] * (innovation[i] + above[i])
        bottoms[i] = precisions[i] * (innovation[i] - below[i])
    for i in range(CHUNK):
        a = edge_at(tops[i])
        b = edge_at(bottoms[i])
        top_tail = exp(-min(fabs(a.logit), 700.0))
        bottom_tail = exp(-min(fabs(b.logit), 700.0))
        overlap = exp(clamp(b.logit - a.logit, -700, -1e-12))
        log_chances[i] = min(a.logit, 0.0) + min(-b.logit, 0.0) + log(
            (1 - overlap) / ((1 + top_tail) * (1 + bottom_tail))
        )
        ratio = overlap / (1 - overlap)
        beyond = (top_tail if a.logit > 0 else 1.0) / (1 + top_tail)
        beneath = (1.0 if b.logit > 0 else bottom_tail) / (1 + bottom_tail)
        by_top[i] = a.slope * (ratio + beyond)
        by_bottom[i] = -b.slope * (ratio + beneath)
    for i in range(CHUNK):
        total[i] += log_chances[i]
        by_innovation[i] = (by_top[i] + by_bottom[i]) * precisions[i]
        by_precision[i] = by_top[i] * tops[i] + by_bottom[i] * bottoms[i]
