"""Saves a method's state, and gives it back to the same call or to one that asks for more."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsocks.checkpoints.format1.identity import witnesses_of
from oddsocks.checkpoints.format1.journal import Journal
from oddsocks.checkpoints.format1.migration import Format1, migrate, read_format1
from oddsocks.checkpoints.identity import Identity, Request, in_saved_units
from oddsocks.checkpoints.replay import is_same_model
from oddsocks.checkpoints.soundness import check_chains, check_records, check_state
from oddsocks.files.archive import checksum, read_archive, write_archive
from oddsocks.files.fingerprint import digest
from oddsocks.files.records import decode, encode
from oddsocks.loops.run import Run
from oddsocks.loops.witnesses import Witness, takes_witnesses
from oddsocks.methods.base import AbcMethod, MethodState, Result
from oddsocks.methods.call import Call
from oddsocks.posterior.check import Verdict
from oddsocks.warning import warn

INTERVAL = 2.0  # seconds between saves
LARGEST_SAVING_SHARE = 0.01  # of the time, to which a longer interval holds the saves

Path = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Contents:
    """All of a file but the method's state, whose type depends on the method."""

    seed: int
    identity: Identity
    request: Request
    witnesses: tuple[Witness, ...] = ()
    verdict: Verdict | None = None
    # Of the fits that were since continued: what their checks spent, and what the last one found.
    earlier: Verdict = field(default_factory=Verdict)
    migrated: bool = False  # from format 1, whose plan for the budget leaves nothing for a check


class Checkpoint:
    """Opening one refuses a call that it cannot serve. A refused file is never written to."""

    def __init__(self, path: Path, call: Call) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {path!r}")
        self.path = path
        self.call = call  # with the file's seed, and its target in the file's units
        self.contents = Contents(call.problem.seed, Identity.of(call), Request.of(call))
        self.state: MethodState | None = None
        self.journal: Journal | None = None  # in place of a state, if the file is of format 1
        # A file that lists no constants has one digest of all the numbers that the functions see.
        self._same_surroundings = True
        self._asks_for_more = False
        self._due = time.monotonic() + INTERVAL
        # An empty file is one that the caller only reserved, as `tempfile` does.
        if not os.path.isfile(path) or not os.path.getsize(path):
            self._write(self.contents, None)
        elif isinstance(saved := read_archive(path, {"checkpoint": self._read}), Format1):
            self._adopt_format1(saved)
        else:
            self._adopt(*saved)

    def resume(self, run: Run) -> MethodState | Result | None:
        """The state to go on from, if there is one. A finished fit of format 1 gives its result."""
        run.witnesses = list(self.contents.witnesses) if takes_witnesses(run.problem) else []
        if self.state is None and self.journal is None:
            return None
        is_same = is_same_model(run, run.witnesses)
        if is_same is None:  # if the functions read no constants, only a counter can differ
            is_same = self._same_surroundings or not self.contents.identity.constants
        if not is_same:
            raise self._changed_model("the data or the code that its functions use have changed")
        if self.journal is not None:
            run.budget.earlier = self.journal.spent.simulations
            return migrate(run, self.call, self.journal)
        assert self.state is not None
        run.budget.earlier = self.state.total_spent.simulations
        if not self._asks_for_more:
            return self.state
        reopened = self.call.method.reopened(run, self.state)
        if reopened is None:
            raise self._refusal("epsilon")
        return reopened

    def save_if_due(self, run: Run, state: MethodState) -> None:
        if time.monotonic() >= self._due:
            self.save(run, state)

    def save(self, run: Run, state: MethodState, verdict: Verdict | None = None) -> None:
        """A failure to save does not end the run, whose work is still safe in memory."""
        if state is self.state and verdict in (None, self.contents.verdict):
            return
        start = time.monotonic()
        contents = replace(self.contents, witnesses=tuple(run.witnesses or ()), verdict=verdict)
        try:
            self._write(contents, state)
        except (OSError, ValueError) as error:
            warn(f"could not update checkpoint {self.path}, which is left as it was: {error}")
        seconds = time.monotonic() - start
        self._due = time.monotonic() + max(INTERVAL, seconds / LARGEST_SAVING_SHARE)

    def _write(self, contents: Contents, state: MethodState | None) -> None:
        arrays: dict[str, np.ndarray] = {}
        header = {
            "contents": encode(contents, "contents", arrays),
            "state": encode(state, "state", arrays),
        }
        header["checksum"] = checksum([header["contents"], header["state"]], arrays)
        write_archive(self.path, "checkpoint", header, arrays)
        self.contents, self.state = contents, state

    def _read(
        self, header: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> tuple[Contents, MethodState | None] | Format1:
        if header["version"] == 1:
            self._keep_saved_model(header["call"].get("model"))
            return read_format1(self.call, header, arrays)
        # A wrong state can look like any other.
        if header["checksum"] != checksum([header["contents"], header["state"]], arrays):
            raise ValueError("the checksum differs")
        saved = decode(Contents, header["contents"], arrays)
        for trait in saved.identity.traits:
            if trait.name == "model":
                self._keep_saved_model(trait.digest)
        identity, problem = self.contents.identity, self.call.problem
        if header["state"] is None or identity.difference(saved.identity):
            return saved, None  # another method's state is of another type
        if identity.changed_constant(saved.identity):
            return saved, None  # and other constants may give other shapes
        state: MethodState = decode(self.call.method.state_type, header["state"], arrays)
        check_records((saved.request, saved.witnesses, saved.verdict, saved.earlier), problem)
        check_state(state, problem)
        check_chains(self.call.method, state)
        return saved, state

    def _keep_saved_model(self, saved: str | None) -> None:
        """A fit goes on with the version of the model that it began with."""
        earlier = self.call.problem.model.earlier_version()
        if earlier is not None and digest(earlier) == saved:
            self.call = replace(self.call, problem=replace(self.call.problem, model=earlier))
            self.contents = replace(self.contents, identity=Identity.of(self.call))

    def _adopt(self, saved: Contents, state: MethodState | None) -> None:
        identity = self.contents.identity
        if name := identity.difference(saved.identity):
            raise self._refusal(name)
        if name := identity.changed_constant(saved.identity):
            raise self._changed_model(f"{name} has changed")
        if not identity.summarises_alike(saved.identity):
            raise self._refusal("summary")
        call = self._with_seed(saved.seed)
        if isinstance(call.method, AbcMethod) and state is not None and state.scaling is not None:
            target = in_saved_units(call.method.target, state.scaling, saved.request.tolerance)
            if target is None:
                raise self._refusal("epsilon or scale")
            call = replace(call, method=replace(call.method, target=target))
        request = Request.of(call)
        if state is not None and (name := request.shortfall(saved.request)):
            raise self._refusal(name)

        if saved.identity.constants is None:
            self._same_surroundings = identity.surroundings == saved.identity.surroundings
        self._asks_for_more = request != saved.request or request.timed
        if self._asks_for_more and saved.verdict is not None:
            checked = saved.earlier.simulations + saved.verdict.simulations
            saved = replace(saved, verdict=None, earlier=Verdict(checked, saved.verdict.warning))
        if state is not None and call.simulations is not None:
            spent = state.total_spent.simulations + saved.earlier.simulations
            if spent > call.simulations:
                raise ValueError(
                    f"checkpoint {self.path} has spent {spent:,} simulations already, more than "
                    f"the budget of {call.simulations:,}: raise simulations, or choose another path"
                )
        if request != saved.request:
            saved = replace(saved, request=request, migrated=False)
        self.call, self.contents, self.state = call, replace(saved, identity=identity), state

    def _adopt_format1(self, saved: Format1) -> None:
        if saved.difference is not None:
            raise ValueError(
                f"checkpoint {self.path} is from a run of oddsocks 0.1.0 with another "
                f"{saved.difference}: repeat that call to resume it, or choose another path"
            )
        self.call, self.journal = self._with_seed(saved.seed), saved.journal
        self.contents = replace(self.contents, seed=saved.seed)
        self._same_surroundings = saved.same_surroundings
        if saved.journal is not None:
            witnesses = tuple(witnesses_of(self.call, saved.journal))
            self.contents = replace(self.contents, witnesses=witnesses, migrated=True)

    def _with_seed(self, seed: int) -> Call:
        if self.call.seeded and self.call.problem.seed != seed:
            raise self._refusal("seed")
        return replace(self.call, problem=replace(self.call.problem, seed=seed))

    def _changed_model(self, cause: str) -> ValueError:
        return ValueError(
            f"checkpoint {self.path} is from a run with another model, for {cause}: undo that to "
            "resume it, or choose another path"
        )

    def _refusal(self, name: str) -> ValueError:
        return ValueError(
            f"checkpoint {self.path} is from a run with another {name}: repeat that call to resume "
            "it, or choose another path. To go on from it, change only draws or the budget, to "
            "more, or epsilon, to less: once a call has given an epsilon, each later one must"
        )
