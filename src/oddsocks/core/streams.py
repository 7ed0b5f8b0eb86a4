"""Named random streams.

A stream is a function of the seed, a purpose and an index. No two purposes share one, so a fit
never replays data that were simulated from its own seed, and noise never echoes a parameter.
"""

from __future__ import annotations

import hashlib
from enum import StrEnum, unique
from functools import lru_cache

import numpy as np


@unique
class Purpose(StrEnum):
    """The text is hashed into the key. That of FIT is frozen, because forecasts replay it."""

    FIT = "fit"
    CANDIDATES = "candidates"
    ACCEPTANCE = "acceptance"
    SCREENING = "screening"
    RANDOM_WALK = "random walk"
    INDEPENDENCE = "independence proposals"
    INDEPENDENCE_BATCH = "independence proposals, simulated together"
    MASS_INSIDE = "a proposal's mass inside the prior"
    CLUSTERING = "clustering"
    THINNING_PILOTS = "thinning the pilots"
    THINNING_SAMPLE = "thinning the sample"
    STARTS = "starts"
    CURVATURE = "curvature"
    RESAMPLING = "resampling"
    REHEARSAL = "rehearsal"

    SIMULATE = "simulate"
    PREDICT = "predict"
    FORECAST = "forecast"
    FORECAST_PILOTS = "a forecast's pilots"
    FORECAST_SEARCH = "a forecast's search"
    CHECK = "check"
    ADJUST = "adjust"
    COMPARE = "compare"
    CONFUSION = "confusion"
    CALIBRATION_TRUTHS = "truths"
    CALIBRATION_DATA = "calibrate"
    CALIBRATION_TIES = "ties"

    TRAINING_PARAMETERS = "training parameters"
    TRAINING_DATA = "training data"
    TRAINING = "training"
    NEURAL_DRAWS = "draws from networks"
    INITIAL_WEIGHTS = "initial weights"


@lru_cache(maxsize=64)  # each block of a fit asks for several
def stream_key(seed: int, purpose: Purpose) -> int:
    """The key that the core combines with an index. See random.pxd."""
    return int.from_bytes(hashlib.blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest())


def generator(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    """For the choices that are made in Python."""
    return np.random.default_rng([stream_key(seed, purpose), index])


def child_seed(seed: int, purpose: Purpose, index: int = 0) -> int:
    """The seed of a whole run within another, which needs every purpose for itself."""
    return int(generator(seed, purpose, index).integers(2**63))
