from enum import IntEnum

class Kernel(IntEnum):
    UNIFORM = 0
    GAUSSIAN = 1
    EPANECHNIKOV = 2
    TRIANGULAR = 3
    LIKELIHOOD = 4
