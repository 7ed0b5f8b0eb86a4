# Arithmetic without branches, calls or tables, so that a loop around it can be vectorised.
# `exp` and `log` are within two units in the last place, and the same on every platform.
from libc.math cimport INFINITY, M_LOG2E, M_PI_2, M_SQRT2, NAN, copysign, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #define OD_LN2_HIGH 0x1.62e42feep-1 /* its multiples by any exponent are exact */
    #define OD_LN2_LOW 0x1.a39ef35793c76p-33
    #define OD_WHOLE 0x1.8p52 /* adding it rounds to a whole number, held in the lowest bits */
    """
    const double LN2_HIGH "OD_LN2_HIGH"
    const double LN2_LOW "OD_LN2_LOW"
    const double WHOLE "OD_WHOLE"


ctypedef struct Direction:
    double cos, sin


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, &value, sizeof(word))
    return word


cdef inline double from_bits(uint64_t word) noexcept nogil:
    cdef double value
    memcpy(&value, &word, sizeof(value))
    return value


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    # NaN stays NaN.
    x = low if x < low else x
    return high if x > high else x


cdef inline double nearest_whole(double x) noexcept nogil:
    # For |x| < 2^51.
    return (x + WHOLE) - WHOLE


cdef inline double power_of_two(double exponent) noexcept nogil:
    # For a whole exponent from -1022 to 1023.
    return from_bits(bits_of(exponent + (WHOLE + 1023)) << 52)


cdef inline double exp(double x) noexcept nogil:
    # 2^k exp(r) with |r| <= log(2) / 2, and Taylor's series of exp(r) in pairs of terms.
    x = clamp(x, -746, 710)
    cdef double k = nearest_whole(x * M_LOG2E)
    cdef double r = (x - k * LN2_HIGH) - k * LN2_LOW
    cdef double r2 = r * r
    cdef double series = 1. / 479001600 + r * (1. / 6227020800.)
    series = series * r2 + (1. / 3628800 + r * (1. / 39916800))
    series = series * r2 + (1. / 40320 + r * (1. / 362880))
    series = series * r2 + (1. / 720 + r * (1. / 5040))
    series = series * r2 + (1. / 24 + r * (1. / 120))
    series = series * r2 + (1. / 2 + r * (1. / 6))
    # In two factors, 2^k overflows and underflows only when the result does.
    cdef double half = nearest_whole(0.5 * k)
    return (1 + (r + series * r2)) * power_of_two(half) * power_of_two(k - half)


cdef inline double log(double x) noexcept nogil:
    # With x = 2^k (1 + f) and s = f / (2 + f), log(1 + f) = 2 artanh(s) = f - s (f - 2 s^2 / 3 ...)
    cdef bint subnormal = x < power_of_two(-1022)
    cdef uint64_t word = bits_of(x * (power_of_two(52) if subnormal else 1.0))
    cdef double mantissa = from_bits(word & 0x000FFFFFFFFFFFFFULL | bits_of(1))
    cdef double k = from_bits(bits_of(WHOLE) + (word >> 52)) - (WHOLE + 1023)
    k += (1.0 if mantissa > M_SQRT2 else 0.0) - (52.0 if subnormal else 0.0)
    cdef double f = mantissa * (0.5 if mantissa > M_SQRT2 else 1.0) - 1
    cdef double s = f / (2 + f)
    cdef double s2 = s * s
    cdef double s4 = s2 * s2
    cdef double series = 2. / 19 + s2 * (2. / 21)
    series = series * s4 + (2. / 15 + s2 * (2. / 17))
    series = series * s4 + (2. / 11 + s2 * (2. / 13))
    series = series * s4 + (2. / 7 + s2 * (2. / 9))
    series = series * s4 + (2. / 3 + s2 * (2. / 5))
    cdef double value = k * LN2_HIGH + (f - (s * (f - series * s2) - k * LN2_LOW))
    value = value if x < INFINITY else x
    value = -INFINITY if x == 0 else value
    return NAN if x < 0 else value


cdef inline double asinh(double x) noexcept nogil:
    # Its error is about 1e-16 near 0, where the C library's keeps more digits.
    cdef double size = fabs(x)
    cdef bint square_fits = size < 1e150
    return copysign(log(size + (sqrt(x * x + 1) if square_fits else size)), x)


cdef inline Direction turned(double turns) noexcept nogil:
    # For |turns| <= 1/2, to within 1e-15: Taylor's series at a quarter of the angle, doubled twice.
    cdef double x = M_PI_2 * turns
    cdef double x2 = x * x
    cdef double x4 = x2 * x2
    cdef double sin = 1. / 6227020800. - x2 * (1. / 1307674368000.)
    sin = sin * x4 + (1. / 362880 - x2 * (1. / 39916800))
    sin = sin * x4 + (1. / 120 - x2 * (1. / 5040))
    sin = x * (sin * x4 + (1 - x2 * (1. / 6)))
    cdef double cos = sqrt(1 - sin * sin)
    cos, sin = 1 - 2 * sin * sin, 2 * sin * cos
    return Direction(1 - 2 * sin * sin, 2 * sin * cos)
