"""A finished checkpoint of format 1 gives its result, and a stopped one gives today's state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from oddsocks.checkpoints.format1.chains import migrate_mcmc, migrate_metropolis
from oddsocks.checkpoints.format1.identity import arguments_of
from oddsocks.checkpoints.format1.importance import migrate_rejection, migrate_smc
from oddsocks.checkpoints.format1.journal import Journal, read_journal
from oddsocks.checkpoints.soundness import check_records
from oddsocks.files.fingerprint import digest
from oddsocks.loops.run import Run
from oddsocks.methods.base import MethodState, Result
from oddsocks.methods.call import Call

MIGRATIONS: Mapping[str, Callable[[Run, Any, Journal], MethodState | Result]] = {
    "rejection": migrate_rejection,
    "smc": migrate_smc,
    "mcmc": migrate_mcmc,
    "metropolis": migrate_metropolis,
}


class Format1(NamedTuple):
    seed: int
    difference: str | None  # the first argument in which the call is another one
    same_surroundings: bool = False
    journal: Journal | None = None  # if the call is the same, and had done any work


def read_format1(call: Call, header: Mapping[str, Any], arrays: dict[str, np.ndarray]) -> Format1:
    seed, digests = int(header["seed"]), header["call"]
    arguments = arguments_of(call, digests)
    for name, argument in arguments.items():
        if digests.get(name) != digest(argument):
            return Format1(seed, name)
    surroundings = digest(list(arguments.values()), surroundings=True)
    journal = read_journal(call, header["stages"], arrays)
    check_records(journal, call.problem)
    has_work = journal.sweeps or journal.walks
    return Format1(
        seed, None, surroundings == header["surroundings"], journal if has_work else None
    )


def migrate(run: Run, call: Call, journal: Journal) -> MethodState | Result:
    return MIGRATIONS[call.method.name](run, call.method, journal)
