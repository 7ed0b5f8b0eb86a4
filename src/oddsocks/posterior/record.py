"""What a posterior keeps beside its sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsocks.data.forms import Observation
from oddsocks.distances.metric import Metric
from oddsocks.models.base import BaseModel
from oddsocks.priors.base import BasePrior
from oddsocks.runtime.workers import WorkerChoice
from oddsocks.validation import Range

Tolerance = float | np.ndarray  # one number, or one for each summary


class About(NamedTuple):
    """How a posterior was found. All of it is saved."""

    method: str
    seed: int
    simulations: int = 0
    failures: int = 0
    complete: bool = True
    adjusted: bool = False
    chains: int = 0
    summary: str | None = None
    distance: str | None = None
    kernel: str | None = None
    epsilon: Tolerance | None = None
    acceptance_rate: float | None = None
    log_evidence: float | None = None
    history: Sequence[Mapping[str, Any]] = ()
    from_budget: bool = False  # the budget chose the tolerance, and so the evidence too
    failed: Mapping[str, np.ndarray] = {}  # the parameters of some of the failures
    # The sd for each output, if a Gaussian kernel stands for noise that the model leaves out.
    noise: np.ndarray | None = None
    warnings: Sequence[str] = ()


class Matches(NamedTuple):
    """The accepted simulation behind each row of a sample."""

    indices: np.ndarray  # of its random stream, which replays it; negative if there is none
    offsets: np.ndarray  # its summaries less the observed ones; no columns after an exact match
    distances: np.ndarray | None = None
    checksums: np.ndarray | None = None  # of its outputs, to check a replay against


class Support(NamedTuple):
    """Where a free parameter lies."""

    bounds: Range
    simplex: bool  # its entries sum to 1


class Provenance(NamedTuple):
    """What a file records of the model and the prior, which it cannot hold."""

    model: str | None  # a digest
    free: Mapping[str, Support]
    needs_prior: bool  # it had `where` or `derive`
    needs_model: bool  # it derives values of its own
    form: Mapping[str, Any] | None = None  # of a user's observation, as data/header.py writes it


class Context(NamedTuple):
    """The live objects of a fit. A loaded posterior has only those that it was given again."""

    model: BaseModel | None = None
    prior: BasePrior | None = None
    observation: Observation | None = None
    workers: WorkerChoice = None
    saved: Provenance | None = None  # only if it was loaded
    metric: Metric | None = None
