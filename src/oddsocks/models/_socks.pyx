"""The sock-drawing simulator and its exact likelihood."""
cimport cython
from libc.math cimport INFINITY, M_LN2, M_PI, fabs, floor, log, log1p, rint
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.model cimport Likelihood, Simulator, Watch
from oddsocks.core.random cimport Rng, Stream, stream, uniform
from oddsocks.core.rows cimport Rows
from oddsocks.core.vector.batch cimport LANES, Batch
from oddsocks.core.vector.streams cimport Streams

import math

import numpy as np

cdef enum:
    TABULATED = 2048  # log-factorials
    PASSES_A_LOOK = 32  # between looks for Ctrl-C, and for washes that still have a paired sock
    # A pass costs about as much as drawing so many socks alone, and one more for so many lanes.
    PASS_COST = 4
    LANES_A_SOCK = 8
    REMEMBERED = 2048  # likelihoods
    SPREAD = 97  # places between those of washes that differ by one odd sock
    SHORT_SUM = 32  # terms, which cannot overflow from any start
    STIRLING_FROM = 40  # where three terms of his series are exact
    DEVIANCE_TERMS = 10

cdef double NEGLIGIBLE = 1e-20  # a term, beside the largest
cdef double CANCELLING = 0.1  # a relative difference, below which the deviance needs its series
cdef double[TABULATED] log_factorial
log_factorial = [math.lgamma(n + 1) for n in range(TABULATED)]


cdef inline double count_pairs(double n, double proportion, bint nearest) noexcept nogil:
    cdef double most = floor(0.5 * n)
    return min(rint(0.5 * n * proportion), most) if nearest else rint(most * proportion)


@cython.final
cdef class Urn(Simulator):
    """`n_socks` and `prop_pairs` are places in theta."""
    cdef int64_t picked
    cdef Py_ssize_t n_socks, prop_pairs
    cdef bint nearest
    cdef Streams streams
    cdef Batch wash
    cdef Rows outputs

    def __init__(self, int64_t picked, bint nearest, Py_ssize_t n_socks, Py_ssize_t prop_pairs):
        self.size = 2
        self.picked = picked
        self.nearest = nearest
        self.n_socks, self.prop_pairs = n_socks, prop_pairs
        self.batched = True
        self.streams = Streams()
        self.wash = Batch(4, LANES)
        self.outputs = Rows(2)

    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t stride, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        cdef const double* n_socks = thetas + self.n_socks * stride
        cdef const double* prop_pairs = thetas + self.prop_pairs * stride
        cdef Py_ssize_t lanes, first = 0
        self.outputs.count = 0
        cdef double* outputs = self.outputs.extend(count)
        while first < count:
            lanes = min(count - first, <Py_ssize_t>LANES)
            self.draw(Stream(key, index + first), n_socks + first, prop_pairs + first, lanes,
                      outputs + 2 * first, watch)
            first += lanes
        return outputs

    cdef int draw(self, Stream first, const double* n_socks, const double* prop_pairs,
                  Py_ssize_t count, double* outputs, Watch watch) except -1 nogil:
        # A wash is kept in order: first the socks of `untouched` pairs, then the partners of socks
        # in hand, which make `paired` socks in all, and then the odd socks. A uniform has 52 bits,
        # so each chance is right to 2^-52.
        cdef double* pairs = self.wash.column(0)
        cdef double* untouched = self.wash.column(1)
        cdef double* paired = self.wash.column(2)
        cdef double matched, picked = self.picked
        cdef bint nearest = self.nearest
        cdef Py_ssize_t i
        for i in range(count):
            pairs[i] = count_pairs(n_socks[i], prop_pairs[i], nearest)
            untouched[i] = paired[i] = 2 * pairs[i]
        if self.draw_together(first, n_socks, count, watch) < self.picked:
            for i in range(count):
                if paired[i] > 0:
                    self.draw_alone(first, i, <int64_t>n_socks[i], watch)
        for i in range(count):
            matched = (2 * pairs[i] - paired[i]) - (pairs[i] - 0.5 * untouched[i])
            outputs[2 * i] = min(picked, n_socks[i]) - 2 * matched
            outputs[2 * i + 1] = matched
        return 0

    cdef int64_t draw_together(self, Stream first, const double* n_socks, Py_ssize_t count,
                               Watch watch) except -1 nogil:
        # Takes one sock from every wash in each pass, while that pays. Returns the passes made.
        cdef double* untouched = self.wash.column(1)
        cdef double* paired = self.wash.column(2)
        cdef double* uniforms = self.wash.column(3)
        cdef double sock
        cdef int64_t drawn = 0
        cdef Py_ssize_t i, unfinished = count
        self.streams.start(first.key, first.index, count)
        while drawn < self.picked and unfinished > PASS_COST + count // LANES_A_SOCK:
            self.streams.uniforms(uniforms, count)
            for i in range(count):
                sock = uniforms[i] * max(n_socks[i] - drawn, 0.0)
                untouched[i] -= 2.0 if sock < untouched[i] else 0.0
                paired[i] -= 1.0 if sock < paired[i] else 0.0
            drawn += 1
            if drawn % PASSES_A_LOOK == 0:
                watch.spend(count)
                unfinished = 0
                for i in range(count):
                    unfinished += paired[i] > 0
        return drawn

    cdef int draw_alone(self, Stream first, Py_ssize_t i, int64_t n, Watch watch) except -1 nogil:
        # Wash i from its start, with the draws that the passes would have made.
        cdef Rng rng = stream(first.key, first.index + i)
        cdef int64_t drawn, sock, untouched = 2 * <int64_t>self.wash.column(0)[i]
        cdef int64_t paired = untouched
        for drawn in range(min(self.picked, n)):
            sock = <int64_t>(uniform(&rng) * (n - drawn))
            untouched -= 2 * (sock < untouched)
            paired -= sock < paired
            if (drawn + 1) % (PASSES_A_LOOK * LANES) == 0:
                watch.spend(LANES)
        self.wash.column(1)[i], self.wash.column(2)[i] = untouched, paired
        return 0


ctypedef struct Remembered:
    int64_t n_socks_plus_one, n_pairs  # so that zeros match no wash
    double log_likelihood


@cython.final
cdef class UrnLikelihood(Likelihood):
    """An observed count of -1 is a gap.

    A posterior covers few distinct washes, so looking one up beats any way of computing it.
    """
    cdef int64_t picked, singles, pairs
    cdef Py_ssize_t n_socks, prop_pairs
    cdef bint nearest
    cdef Remembered[REMEMBERED] known

    def __init__(self, Urn urn, int64_t singles, int64_t pairs):
        self.picked = urn.picked
        self.nearest = urn.nearest
        self.n_socks, self.prop_pairs = urn.n_socks, urn.prop_pairs
        self.singles, self.pairs = singles, pairs
        self.batched = True

    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil:
        return self.evaluate_batch(theta, 1, 1, value)

    cdef int evaluate_batch(self, const double* thetas, Py_ssize_t stride, Py_ssize_t count,
                            double* values) except -1 nogil:
        cdef const double* n_socks = thetas + self.n_socks * stride
        cdef const double* prop_pairs = thetas + self.prop_pairs * stride
        cdef bint nearest = self.nearest
        cdef Py_ssize_t i
        for i in range(count):
            values[i] = count_pairs(n_socks[i], prop_pairs[i], nearest)
        for i in range(count):
            values[i] = self.look_up(<int64_t>n_socks[i], <int64_t>values[i])
        return 0

    cdef inline double look_up(self, int64_t n, int64_t whole) noexcept nogil:
        cdef Remembered* entry = &self.known[<uint64_t>(n + SPREAD * (n - 2 * whole)) % REMEMBERED]
        if entry.n_socks_plus_one != n + 1 or entry.n_pairs != whole:
            entry[0] = Remembered(n + 1, whole, self.of_wash(n, whole))
        return entry.log_likelihood

    cdef double of_wash(self, int64_t n, int64_t whole) noexcept nogil:
        cdef int64_t drawn = min(self.picked, n)
        cdef int64_t pairs = self.pairs if self.pairs >= 0 else (drawn - self.singles) >> 1
        cdef int64_t singles = self.singles if self.singles >= 0 else drawn - 2 * pairs
        if singles < 0 or pairs < 0 or singles + 2 * pairs != drawn:
            return -INFINITY
        return log_chance(singles, pairs, whole, n - 2 * whole)


cdef double log_chance(int64_t s, int64_t p, int64_t g, int64_t f) noexcept nogil:
    # C(g, p) sum_k C(f, k) C(g - p, s - k) 2^(s - k) / C(2g + f, s + 2p), where k of the s singles
    # are odd socks. One term is computed in logs, and the rest by their ratios to it.
    cdef int64_t low = max(<int64_t>0, s - (g - p)), high = min(f, s), m = 2 * g + f
    cdef int64_t k, anchor = low, top = high
    cdef double total = 1, term = 1
    if p > g or low > high:
        return -INFINITY
    if m >= TABULATED or high - low > SHORT_SUM:  # from the largest term, so that none overflows
        while anchor < top:
            k = (anchor + top) >> 1
            if next_ratio(k, s, g - p, f) > 1:
                anchor = k + 1
            else:
                top = k
    for k in range(anchor, high):
        term *= next_ratio(k, s, g - p, f)
        total += term
        if term < NEGLIGIBLE:
            break
    term = 1
    k = anchor
    while k > low and term >= NEGLIGIBLE:
        k -= 1
        term /= next_ratio(k, s, g - p, f)
        total += term
    if m < TABULATED:
        term = (log_choose(g, p) + log_choose(f, anchor) + log_choose(g - p, s - anchor)
                + (s - anchor) * M_LN2 - log_choose(m, s + 2 * p))
    else:
        term = log_large_term(anchor, s, p, g, f)
    return min(term + log(total), 0.0)


cdef inline double next_ratio(int64_t k, int64_t s, int64_t unmatched, int64_t f) noexcept nogil:
    return <double>(f - k) * (s - k) / (2.0 * (k + 1) * (unmatched - s + k + 1))


cdef inline double log_choose(int64_t n, int64_t k) noexcept nogil:
    return log_factorial[n] - log_factorial[k] - log_factorial[n - k]


cdef double log_large_term(int64_t k, int64_t s, int64_t p, int64_t g, int64_t f) noexcept nogil:
    # Log-factorials of a billion cancel to six digits. Instead pick each sock with chance q and
    # condition on the total: every factor is then a binomial probability of modest size.
    cdef int64_t m = 2 * g + f, drawn = s + 2 * p
    cdef double q = <double>drawn / m, rest = <double>(m - drawn) / m
    return (log_binomial(k, f, q, rest)
            + log_binomial(p, g, q * q, rest * (1 + q))
            + log_binomial(s - k, g - p, 2 * q / (1 + q), rest / (1 + q))
            - log_binomial(drawn, m, q, rest))


cdef double log_binomial(int64_t k, int64_t n, double q, double rest) noexcept nogil:
    # The saddle-point form of Loader (2000). `rest` is 1 - q, free of cancellation.
    if n == 0:
        return 0
    if k == 0:
        return n * (log1p(-q) if q < 0.5 else log(rest))
    if k == n:
        return n * (log1p(-rest) if rest < 0.5 else log(q))
    return (stirling_error(n) - stirling_error(k) - stirling_error(n - k)
            - deviance(k, n * q) - deviance(n - k, n * rest)
            - 0.5 * log(2 * M_PI * k * (<double>(n - k) / n)))


cdef double stirling_error(int64_t n) noexcept nogil:
    cdef double inverse = 1.0 / n, square = inverse * inverse
    if n < STIRLING_FROM:
        return log_factorial[n] - (n + 0.5) * log(n) + n - 0.5 * log(2 * M_PI)
    return inverse * (1.0 / 12 - square * (1.0 / 360 - square / 1260))


cdef double deviance(double x, double mean) noexcept nogil:
    # x log(x / mean) + mean - x, by its series where those terms cancel.
    cdef double v = (x - mean) / (x + mean), total = (x - mean) * v, power = 2 * x * v
    cdef int j
    if fabs(v) > CANCELLING:
        return x * log(x / mean) + mean - x
    for j in range(1, <int>DEVIANCE_TERMS):
        power *= v * v
        total += power / (2 * j + 1)
    return total


def log_chances(const int64_t[:] singles, const int64_t[:] pairs, const int64_t[:] n_pairs,
                const int64_t[:] n_odd):
    cdef Py_ssize_t i
    cdef double[::1] values = np.empty(singles.shape[0])
    with nogil:
        for i in range(singles.shape[0]):
            values[i] = log_chance(singles[i], pairs[i], n_pairs[i], n_odd[i])
    return np.asarray(values)


def pairs_in_wash(const int64_t[::1] n_socks, const double[::1] prop_pairs, bint nearest):
    cdef Py_ssize_t i
    cdef int64_t[::1] pairs = np.empty(n_socks.shape[0], np.int64)
    for i in range(n_socks.shape[0]):
        pairs[i] = <int64_t>count_pairs(n_socks[i], prop_pairs[i], nearest)
    return np.asarray(pairs)
