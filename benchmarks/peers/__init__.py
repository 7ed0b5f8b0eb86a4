"""Other inference packages, each run in an environment of its own, which install.sh makes.

A module `with_<peer>` here times one job, and prints its seconds and its result as JSON.
"""

import json
import os
import subprocess
from pathlib import Path

from measure import HERE, Laps, Row, faster, skipped

ENVIRONMENTS = Path(os.environ.get("ODDSOCKS_PEERS", HERE.parent / ".venv-peers")).absolute()
ABSENT = "run benchmarks/peers/install.sh first"


def ask(peer: str, *job: str) -> Laps | None:
    python = ENVIRONMENTS / peer.lower() / "bin" / "python"
    if not python.exists():
        return None
    command = python, HERE / "peers" / f"with_{peer.lower()}.py", *job
    environment = os.environ | {"PYTHONPATH": str(HERE)}
    ran = subprocess.run(command, env=environment, text=True, capture_output=True)
    if ran.returncode:
        raise RuntimeError(f"{peer} failed:\n{ran.stderr}")
    seconds, result = json.loads(ran.stdout.splitlines()[-1])
    return Laps([seconds], [result])


def versus(job: str, peer: str, task: str, ours: float, rate, of: str) -> Row:
    """`rate(peer, laps)` checks the peer's answer, and gives its work a second."""
    if (laps := ask(peer, task)) is None:
        return skipped(job, peer, ABSENT)
    return faster(job, peer, ours, rate(peer, laps), None, of)
