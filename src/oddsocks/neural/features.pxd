# What a network sees of a number. Training and evaluation both come through here.
from libc.math cimport copysign, fabs, isnan, log, sqrt


# A value x has z = (x - centre) / unit, and the angle asinh(z): linear in x near the centre, and
# logarithmic far from it. The other fields summarise the training data.
ctypedef struct AsinhScale:
    double centre, unit
    double mean, sd, low, high  # of the angle
    double spread  # the root mean square of z

# One channel of a series, as far as it has been read.
ctypedef struct Track:
    double last, total

cpdef enum:
    PER_VALUE = 2
    PER_ENTRY = 5  # the latest value, the running total, and whether this entry is a gap
    SCALE_FIELDS = 7

cdef enum:
    FEATURE_LIMIT = 12  # standard deviations
    SPARE_TRACKS = 4  # a cache line, so that no two threads' tracks share one


cdef inline double clamp(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef inline void value_features(const AsinhScale* scale, double value,
                                float* features) noexcept nogil:
    cdef double z = (value - scale.centre) / scale.unit
    cdef double angle = copysign(log(fabs(z) + sqrt(z * z + 1)), z) if z != 0 else 0
    cdef double standard = (angle - scale.mean) / scale.sd
    features[0] = <float>clamp(standard, -<int>FEATURE_LIMIT, <int>FEATURE_LIMIT)
    features[1] = <float>clamp(z / scale.spread, -<int>FEATURE_LIMIT, <int>FEATURE_LIMIT)


cdef inline void entry_features(const AsinhScale* scales, Track* track, double value,
                                float* features) noexcept nogil:
    # `scales` are those of the channel's values and of their total. A gap repeats the last value.
    if not isnan(value):
        track.last = value
    track.total += track.last - scales.centre
    value_features(scales, track.last, features)
    value_features(scales + 1, track.total, features + <int>PER_VALUE)
    features[2 * <int>PER_VALUE] = isnan(value)


cdef inline void restart(const AsinhScale* scales, Track* track) noexcept nogil:
    track.last = scales.centre
    track.total = 0
