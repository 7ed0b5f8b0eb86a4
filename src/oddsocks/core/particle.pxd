# The loops record a particle as a row of doubles: these fields, then theta, and then the latent
# point and the summaries if they are asked for.
cpdef enum Field:
    INDEX  # of the simulation, which names its random stream
    DISTANCE  # as the scorer gave it
    LEAST_TOLERANCE  # the smallest that accepts the particle, given its acceptance uniform
    CHECKSUM  # of the simulation's outputs, by which a replay is recognised
    THETA
