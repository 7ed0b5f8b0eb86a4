"""Runs the benchmarks, and writes a table, JSON and a chart.

A topic is a module here whose `run(quick)` yields rows: see `measure.Row`. Only a wrong answer or
a crash fails the run. A missed target is reported.
"""

import argparse
import os
import sys
import time
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

# The jobs are measured on one core, so no library may bring threads of its own.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import report
from measure import HERE, Row, skipped

TOPICS = (
    "laundry",
    "epidemics",
    "summaries",
    "own_models",
    "overheads",
    "sequential",
    "sbibm",
    "battery",
    "neural_battery",
    "amortised",
    "model_choice",
    "scaling",
    "long_runs",
    "footprint",
    "networks",
)


def rows_of(topic: str, quick: bool):
    if topic == "networks" and not (find_spec("torch") and find_spec(topic)):
        yield skipped("Learned summaries and surrogates", "", "needs PyTorch")
    else:
        yield from (Row(*row) for row in import_module(topic).run(quick))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, and no slow peers")
    parser.add_argument("--only", action="append", choices=TOPICS, help="may be repeated")
    parser.add_argument("--out", type=Path, default=HERE / "results", metavar="DIR")
    options = parser.parse_args()

    results: dict[str, list[Row]] = {}
    failed = []
    for topic in options.only or TOPICS:
        print(f"\n{topic}", flush=True)
        results[topic], start = [], time.monotonic()
        try:
            for row in rows_of(topic, options.quick):
                results[topic].append(row)
                print(f"  {report.line(row)}", flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(topic)
        print(f"  ({time.monotonic() - start:.0f} s)", flush=True)

    report.write(options.out, results, options.quick, failed)
    verdicts = [row.met for rows in results.values() for row in rows if row.met is not None]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met; results are in {options.out}")
    if failed:
        print(f"A wrong answer or a crash in: {', '.join(failed)}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
