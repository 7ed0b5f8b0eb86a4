"""Results as lines of text, a Markdown table and JSON."""

import json
import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import chart
from measure import Row, figure

PACKAGES = ("oddsocks", "numpy", "scipy", "numba", "EoN", "scikit-learn", "dask", "torch")
COLUMNS = ("Job", "Against", "Measured", "Target", "Met", "Detail")


def cells(row: Row) -> tuple[str, ...]:
    unit = row.unit if row.unit in ("x", "%", "") else f" {row.unit}"
    measured = "" if row.measured is None else figure(row.measured) + unit
    target = "" if row.target is None else f"{'≤' if row.at_most else '≥'} {figure(row.target)}"
    met = {True: "yes", False: "NO", None: ""}[row.met]
    return row.job, row.baseline, measured, target, met, row.detail


def line(row: Row) -> str:
    job, baseline, measured, target, _, detail = cells(row)
    verdict = target and f"(target {target}{'' if row.met else ', MISSED'})"
    parts = f"{job}:", measured, baseline and f"against {baseline}", verdict
    return " ".join(filter(None, (*parts, detail and f"[{detail}]")))


def machine() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    installed = {package.name.lower(): package.version for package in distributions()}
    return {
        "processor": f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores",
        "system": platform.system(),
        "Python": platform.python_version(),
    } | {name: installed[name.lower()] for name in PACKAGES if name.lower() in installed}


def markdown(results: dict[str, list[Row]], about: dict[str, str], failed: list[str]) -> str:
    lines = ["; ".join(f"{name}: {value}" for name, value in about.items())]
    for topic, rows in results.items():
        lines += ["", f"### {topic.replace('_', ' ').capitalize()}", ""]
        table = COLUMNS, ("---",) * len(COLUMNS), *map(cells, rows)
        lines += [f"| {' | '.join(row)} |" for row in table]
        if topic in failed:
            lines += ["", "**This topic stopped at a wrong answer or a crash.**"]
    return "\n".join(lines) + "\n"


def write(out: Path, results: dict[str, list[Row]], quick: bool, failed: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    about = {"run": "quick" if quick else "full"} | machine()
    rows = [{"topic": t, **row._asdict(), "met": row.met} for t in results for row in results[t]]
    record = {"about": about, "failed": failed, "rows": rows}
    (out / "results.json").write_text(json.dumps(record, indent=1, default=float) + "\n")
    (out / "results.md").write_text(markdown(results, about, failed), encoding="utf-8")
    chart.draw([row for rows in results.values() for row in rows], about, out / "chart.png")
