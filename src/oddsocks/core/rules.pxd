# What a prior does with a point once it is drawn: derive values, restrict it, or check ranges.
# Rules never change once chained, so threads share them.


cdef class Rule:
    cdef readonly bint compiled  # it needs no GIL, as a rule
    cdef Rule next  # a chain, which can be followed without the GIL

    # 1 if the prior holds theta, whose derived values may be filled in, else 0.
    cdef int apply(self, double* theta) except -1 nogil


# The first of these rules, which leads to the others. None if there are none.
cdef Rule chained(rules)
# As `apply`, for each rule of a chain until one refuses.
cdef int apply_all(Rule first, double* theta) except -1 nogil
