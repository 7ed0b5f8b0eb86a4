"""Saves a run's journal, and restores it for the same call."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oddsocks.core.trial import Field
from oddsocks.files.archive import read_archive, write_archive
from oddsocks.files.fingerprint import digest
from oddsocks.runtime.job import Walk
from oddsocks.runtime.selection import Tally
from oddsocks.validation import SamplingWarning

Journal = dict[int, Tally | tuple[Walk, ...]]
INTERVAL = 2.0  # seconds between saves, unless they would then take over 1% of the time
WITNESSES = 8


class Checkpoint:
    def __init__(self, path: Any, call: Mapping[str, Any], seed: int, seeded: bool) -> None:
        """`call` names all that decides the result. Unless `seeded`, a file's own seed is used."""
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {path!r}")
        self.path, self.seed = path, seed
        self.call = {name: digest(value) for name, value in call.items()}
        self.surroundings = digest(list(call.values()), surroundings=True)
        self.journal: Journal = {}
        self.trusted = self.same_surroundings = True
        self.due = time.monotonic() + INTERVAL
        self.saved: Journal = {}
        # An empty file is one that the caller only reserved, as `tempfile` does.
        if not os.path.isfile(path) or not os.path.getsize(path):
            self._write()
            return

        (call_then, surroundings, self.seed), self.journal = read_archive(
            path, {"checkpoint": _read}
        )
        self.saved = dict(self.journal)
        for name, value in self.call.items():
            if call_then.get(name) != value:
                raise self._refusal(name)
        if seeded and seed != self.seed:
            raise self._refusal("seed")
        self.same_surroundings = surroundings == self.surroundings
        self.trusted = not any(isinstance(e, Tally) and e.held for e in self.journal.values())
        if self.trusted and not self.same_surroundings and self.journal:
            raise self._refusal("model")

    def _refusal(self, name: str) -> ValueError:
        return ValueError(
            f"checkpoint {self.path} is from a run with another {name}: "
            "repeat that call to resume it, or choose another path"
        )

    def verify(self, tally: Tally, replay: Callable[[int], list[float]]) -> None:
        """Code can be the same while the data that it reads are not, so rerun a few simulations."""
        if self.trusted:
            return
        deadline = time.monotonic() + 1
        for row in tally.merged()[:WITNESSES]:
            again = replay(int(row[Field.TICKET]))
            if not (again and math.isclose(again[0], row[Field.DISTANCE], rel_tol=1e-9)):
                repeats = all(replay(int(row[Field.TICKET])) == again for _ in range(WITNESSES))
                if repeats or not self.same_surroundings:
                    raise self._refusal("model")
                break  # the simulator ignores its `rng`, so only its code can vouch for it
            if time.monotonic() > deadline:
                break
        self.trusted = True

    def save_if_due(self) -> None:
        if time.monotonic() >= self.due:
            self.save()

    def save(self) -> None:
        """A failure to save does not end the run, whose work is still safe in memory."""
        if not self.trusted or all(self.saved.get(n) is e for n, e in self.journal.items()):
            return
        start = time.monotonic()
        try:
            self._write()
        except (OSError, ValueError) as error:
            message = f"could not update checkpoint {self.path}, which is left as it was: {error}"
            warnings.warn(message, SamplingWarning, stacklevel=2)
        self.due = time.monotonic() + max(INTERVAL, 100 * (time.monotonic() - start))

    def _write(self) -> None:
        stages: dict[int, Any] = {}
        arrays = {}
        for number, entry in self.journal.items():
            if isinstance(entry, Tally):
                stages[number] = entry._replace(rows=())._asdict()
                if entry.rows:
                    arrays[f"{number}.rows"] = entry.merged()
                continue
            stages[number] = len(entry)
            for field in ("current", "scales", "counts"):
                arrays[f"{number}.{field}"] = np.array([getattr(walk, field) for walk in entry])
            arrays[f"{number}.lengths"] = np.array([sum(map(len, walk.rows)) for walk in entry])
            if rows := [rows for walk in entry for rows in walk.rows]:
                arrays[f"{number}.rows"] = np.concatenate(rows)
        header = {"call": self.call, "surroundings": self.surroundings, "seed": self.seed}
        write_archive(self.path, "checkpoint", header | {"stages": stages}, arrays)
        self.saved = dict(self.journal)


def _read(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[Any, Journal]:
    journal: Journal = {}
    for number, entry in header["stages"].items():
        rows = arrays.get(f"{number}.rows")
        if isinstance(entry, dict):
            journal[int(number)] = Tally(**entry)._replace(rows=() if rows is None else (rows,))
            continue
        parts = np.split(
            np.empty(0) if rows is None else rows, arrays[f"{number}.lengths"].cumsum()
        )
        states = (arrays[f"{number}.{field}"] for field in ("current", "scales", "counts"))
        journal[int(number)] = tuple(
            Walk(current, scales, counts, (part,) if len(part) else ())
            for current, scales, counts, part in zip(*states, parts, strict=False)
        )
    return (dict(header["call"]), header["surroundings"], int(header["seed"])), journal
