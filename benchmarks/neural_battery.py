"""`fit` on problems with exact answers, over several seeds: is it right, or does it warn?"""

import exact_problems
import further_problems
import numpy as np
from battery import score_of
from measure import limit

BUDGET = 40_000
LARGEST_SHIFT, LARGEST_FACTOR = 0.5, 1.5
QUICK = "dose response", "product ridge"


def problems():
    for name in exact_problems.PROBLEMS:
        if "epsilon" not in (problem := exact_problems.problem(name)).call:
            yield name, problem
    for name, maker in further_problems.PROBLEMS.items():
        yield name, maker()


def row(name, problem, seeds):
    scores = [score_of(problem._replace(call={"simulations": BUDGET}), s, "fit") for s in seeds]
    shifts = np.array([abs(s.shifts).max() for s in scores])
    factors = np.array([np.exp(abs(np.log(s.widths)).max()) for s in scores])
    warned = np.array([bool(s.warnings) for s in scores])
    wrong = (shifts > LARGEST_SHIFT) | (factors > LARGEST_FACTOR)
    detail = (
        f"{len(scores)} seeds: at worst a mean is {shifts.max():.2f} sd off and an sd off by a "
        f"factor of {factors.max():.2f}; {warned.sum()} warned"
    )
    return limit(
        f"fit, {name}: wrong without a warning", int((wrong & ~warned).sum()), 0, "fits", detail
    )


def run(quick):
    if quick:
        yield from (row(name, further_problems.PROBLEMS[name](), [0]) for name in QUICK)
    else:
        yield from (row(name, problem, range(3)) for name, problem in problems())
