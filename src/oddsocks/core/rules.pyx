"""The rules of a prior: `where`, `derive` and the ranges that only a draw can settle."""
cimport cython
from cpython.object cimport PyObject_Call
from libc.math cimport floor, isfinite

from oddsocks.core.columns cimport Columns
from oddsocks.core.entry cimport Entry, answers


cdef class Rule:
    cdef int apply(self, double* theta) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef Rule chained(rules):
    cdef Rule rule, first = None
    for rule in reversed(rules):
        rule.next = first
        first = rule
    return first


cdef int apply_all(Rule first, double* theta) except -1 nogil:
    if first is None:
        return 1
    if first.compiled:
        return first.apply(theta) and apply_all(first.next, theta)
    with gil:  # it is kept for the later rules, since to take it anew costs as much as a call
        return first.apply(theta) and apply_all(first.next, theta)


cdef class FunctionRule(Rule):
    """A function of the `given` columns, and its entry point if it has one."""
    cdef object function
    cdef Columns given
    cdef Entry entry

    def __init__(self, function, Columns given not None, Entry entry=None):
        self.function = function
        self.given = given
        self.entry = entry
        self.compiled = entry is not None

    cdef object call(self, const double* theta):
        return PyObject_Call(self.function, (), self.given.read(theta))


@cython.final
cdef class Where(FunctionRule):
    cdef int apply(self, double* theta) except -1 nogil:
        cdef double answer
        if answers(self.entry, theta, &answer):
            return answer != 0
        with gil:
            return 1 if self.call(theta) else 0


@cython.final
cdef class Derive(FunctionRule):
    """It fills in the `derived` columns, which follow the given ones."""
    cdef Columns derived

    def __init__(self, function, Columns given, Columns derived not None, Entry entry=None):
        FunctionRule.__init__(self, function, given, entry)
        self.derived = derived

    cdef int apply(self, double* theta) except -1 nogil:
        if not answers(self.entry, theta, theta + self.given.width):
            with gil:
                self.derived.write(self.call(theta), theta)
        return 1


@cython.final
cdef class InRange(Rule):
    """Raises unless the one number of `given` lies in `allowed`, which is a `Range`."""
    cdef Columns given
    cdef object allowed
    cdef Py_ssize_t place
    cdef double low, high
    cdef bint whole, above

    def __init__(self, Columns given not None, allowed):
        self.given = given
        self.allowed = allowed
        [self.place] = given.indices(given.places)
        self.low, self.high, self.whole, self.above = allowed
        self.compiled = True

    cdef int apply(self, double* theta) except -1 nogil:
        cdef double value = theta[self.place]
        cdef bint over_low = value > self.low if self.above else value >= self.low
        if over_low and value <= self.high and isfinite(value):
            if not self.whole or floor(value) == value:
                return 1
        with gil:
            [(name, shown)] = self.given.read(theta).items()
            raise ValueError(f"{name} must be {self.allowed}, but the prior gave {shown}")
