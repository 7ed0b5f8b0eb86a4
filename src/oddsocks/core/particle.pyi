from enum import IntEnum

class Field(IntEnum):
    INDEX = 0
    DISTANCE = 1
    LEAST_TOLERANCE = 2
    CHECKSUM = 3
    THETA = 4
