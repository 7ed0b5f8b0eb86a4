"""The sock-drawing simulator and its exact likelihood."""
cimport cython
from libc.math cimport INFINITY, M_LN2, M_PI, fabs, log, log1p, rint
from libc.stdint cimport int64_t, uint64_t

from oddsocks.core.model cimport Likelihood, Simulator, Watch
from oddsocks.core.random cimport Rng, Stream, bits, next_digit, stream
from oddsocks.core.rows cimport Rows

import math

import numpy as np

cdef enum:
    TABULATED = 2048  # log-factorials
    DIGITS_A_WORD = 4
    LARGEST_DIGIT = 255
    SOCKS_A_WORK_UNIT = 32  # see Watch.spend
    QUICK_DRAW = 256  # socks, which are not worth reporting as work
    SHORT_SUM = 32  # terms, which cannot overflow from any start
    STIRLING_FROM = 40  # where three terms of his series are exact
    DEVIANCE_TERMS = 10

cdef double NEGLIGIBLE = 1e-20  # a term, beside the largest
cdef double CANCELLING = 0.1  # a relative difference, below which the deviance needs its series
cdef double[TABULATED] log_factorial
log_factorial = [math.lgamma(n + 1) for n in range(TABULATED)]


cdef inline int64_t count_pairs(int64_t n, double proportion, bint nearest) noexcept nogil:
    if nearest:
        return min(<int64_t>rint(0.5 * n * proportion), n >> 1)
    return <int64_t>rint((n >> 1) * proportion)


cdef inline int64_t draw_socks(Rng* rng, uint64_t n, uint64_t pairs, uint64_t drawn) noexcept nogil:
    # Returns the pairs among `drawn` socks. The wash is kept in order: the `whole` pairs, then
    # partners of socks already drawn, which make `paired` socks in all, and then the odd socks.
    cdef uint64_t whole = pairs, paired = 2 * pairs, word, sock
    # Multiplying by the count left takes one digit from a word, and leaves the rest uniform.
    # Four digits below 256 use half of it, so every outcome's chance is right to 1 in 2^32.
    cdef uint64_t last = n - drawn
    while n > last:
        word = bits(rng)
        for _ in range(<int>DIGITS_A_WORD):
            sock = next_digit(&word, n)
            paired -= sock < paired
            whole -= sock >> 1 < whole
            n -= 1
            if n == last or n >= LARGEST_DIGIT:
                break
    return (2 * pairs - paired) - (pairs - whole)


@cython.final
cdef class Urn(Simulator):
    """`n_socks` and `prop_pairs` are places in theta."""
    cdef int64_t picked
    cdef Py_ssize_t n_socks, prop_pairs
    cdef bint nearest
    cdef Rows outputs

    def __init__(self, int64_t picked, bint nearest, Py_ssize_t n_socks, Py_ssize_t prop_pairs):
        self.size = 2
        self.picked = picked
        self.nearest = nearest
        self.n_socks, self.prop_pairs = n_socks, prop_pairs
        self.batched = True
        self.outputs = Rows(2)

    cdef const double* simulate_batch(self, uint64_t key, int64_t index, const double* thetas,
                                      Py_ssize_t width, Py_ssize_t count,
                                      Watch watch) except NULL nogil:
        cdef Py_ssize_t i
        cdef int64_t n, drawn, pairs
        cdef Rng rng
        self.outputs.count = 0
        cdef double* outputs = self.outputs.extend(count)
        # Two passes, so that the rounding's long latency does not hold up each draw.
        for i in range(count):
            n = <int64_t>thetas[i * width + self.n_socks]
            outputs[2 * i] = n
            outputs[2 * i + 1] = count_pairs(n, thetas[i * width + self.prop_pairs], self.nearest)
        for i in range(count):
            rng = stream(key, index + i)
            n = <int64_t>outputs[2 * i]
            drawn = min(self.picked, n)
            pairs = draw_socks(&rng, n, <int64_t>outputs[2 * i + 1], drawn)
            outputs[2 * i], outputs[2 * i + 1] = drawn - 2 * pairs, pairs
            if drawn > QUICK_DRAW:
                watch.spend(drawn // SOCKS_A_WORK_UNIT)
        return outputs


@cython.final
cdef class UrnLikelihood(Likelihood):
    """An observed count of -1 is a gap."""
    cdef int64_t picked, singles, pairs
    cdef Py_ssize_t n_socks, prop_pairs
    cdef bint nearest

    def __init__(self, Urn urn, int64_t singles, int64_t pairs):
        self.picked = urn.picked
        self.nearest = urn.nearest
        self.n_socks, self.prop_pairs = urn.n_socks, urn.prop_pairs
        self.singles, self.pairs = singles, pairs

    cdef int evaluate(self, Stream source, const double* theta, double least, Watch watch,
                      double* value) except -1 nogil:
        cdef int64_t n = <int64_t>theta[self.n_socks], drawn = min(self.picked, n)
        cdef int64_t whole = count_pairs(n, theta[self.prop_pairs], self.nearest)
        cdef int64_t pairs = self.pairs if self.pairs >= 0 else (drawn - self.singles) >> 1
        cdef int64_t singles = self.singles if self.singles >= 0 else drawn - 2 * pairs
        value[0] = -INFINITY
        if singles >= 0 and pairs >= 0 and singles + 2 * pairs == drawn:
            value[0] = log_chance(singles, pairs, whole, n - 2 * whole)
        return 0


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


def pairs_in_wash(const int64_t[:] n_socks, const double[:] prop_pairs, bint nearest):
    cdef Py_ssize_t i
    cdef int64_t[::1] pairs = np.empty(n_socks.shape[0], np.int64)
    for i in range(n_socks.shape[0]):
        pairs[i] = count_pairs(n_socks[i], prop_pairs[i], nearest)
    return np.asarray(pairs)
