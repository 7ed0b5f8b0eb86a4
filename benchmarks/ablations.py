"""Switches each heuristic off in turn, to show the problem that needs it.

Run it by itself: `python benchmarks/ablations.py [words of a heuristic's name]`.
"""

import sys
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
from battery import cost, score
from scipy import stats

import oddsocks as od


def lost_tail(seeds=60):
    """A fit that has found the tail runs out of this budget, and warns."""
    fits = [score("2% tail", seed, simulations=50_000) for seed in range(seeds)]
    return f"2% tail: fits of {seeds} that lose it", sum(not fit.warnings for fit in fits)


def error(name, seeds=6, **changes):
    """The worst quantity's shift plus the log of its width, both against the exact sd."""
    fits = [score(name, seed, **changes) for seed in range(seeds)]
    return f"{name}: mean error", np.mean(
        [(abs(f.shifts) + abs(np.log(f.widths))).max() for f in fits]
    )


def simulations(name, seeds=6):
    return f"{name}: simulations a draw", cost([score(name, seed) for seed in range(seeds)])


def uninformed(seeds=3):
    """One parameter of 40 matters."""
    model = od.Model(lambda rng, x: rng.normal(x[:, 0], 0.05), batch=True)
    samplers = [
        od.Sampler(model, 0.5, {"x": stats.uniform([0] * 40)}, seed=s) for s in range(seeds)
    ]
    spent = [s.smc(1000, epsilon=0.02, simulations=300_000).simulations for s in samplers]
    return "39 idle parameters: simulations a draw", np.mean(spent) / 1000


TIMES = np.linspace(0, 6, 25)
CYCLE = np.cos(3 * TIMES)
LIKELIHOODS = {
    "ridge": (lambda _, x: -0.5 * ((x[1] - x[0] ** 2) / 0.05) ** 2, 2),
    "modes": (lambda _, x: -0.5 * np.sum((abs(x) - 3) ** 2) / 0.1**2, 3),
    "cycle": (lambda _, x: -200 * np.sum((CYCLE - x[1] * np.cos(np.exp(x[0]) * TIMES)) ** 2), 2),
    "heavy": (lambda _, x: -2 * np.log1p(400 * x @ x), 3),
}


def likelihoods(name, seeds=4):
    log_likelihood, size = LIKELIHOODS[name]
    model, prior = od.Model(log_likelihood=log_likelihood), {"x": stats.norm([0] * size, 3)}
    posts = [od.Sampler(model, None, prior, seed=s).metropolis(4000) for s in range(seeds)]
    # Chains that all miss a mode agree, so that counts as no effective draws.
    lost = [name == "modes" and len(np.unique(p["x"] > 0, axis=0)) < 8 for p in posts]
    sizes = [4 if missed else p.ess("x").min() for p, missed in zip(posts, lost, strict=True)]
    return f"{name}: likelihoods a draw", np.mean([p.simulations for p in posts] / np.array(sizes))


# For each heuristic: the constant that holds it, the value that switches it off, and a measure.
HEURISTICS = {
    "a search for tails": ("adaptation.tolerances.TAIL_SEARCH", 1, lost_tail),
    "a firm floor": ("adaptation.tolerances.FLOOR_FIRMNESS", 0, lost_tail),
    "the last proposal's share": ("adaptation.importance_proposal.LAST_SHARE", 0, lost_tail),
    "a narrow proposal in many dimensions": (
        "adaptation.importance_proposal.FEW_DIMENSIONS",
        1000,
        partial(simulations, "30 parameters", 2),
    ),
    "several Gaussians": (
        "adaptation.importance_proposal.MOST_GAUSSIANS",
        1,
        partial(simulations, "narrow mode", 2),
    ),
    "uninformed coordinates left to the prior": (
        "adaptation.mixtures.INFORMED_SCORE",
        0,
        uninformed,
    ),
    "learning from several batches": (
        "methods.pilots.updates.WINDOW",
        1,
        partial(error, "regression in mixed units"),
    ),
    "learning near the proposal": ("adaptation.relearning.FAR", 0, partial(error, "vague prior")),
    "order statistics": (
        "distances.robust.FEWEST_IN_A_SAMPLE",
        np.inf,
        partial(error, "bounded sample"),
    ),
    "slices of the parameters": ("adaptation.distance.MOST_SLICED", 0, partial(error, "frequency")),
    "lagged products": ("distances.features.LAGS", 0, partial(error, "raw autoregression", 3)),
    "aiming past a plateau": (
        "methods.pilots.updates.PLATEAU",
        np.inf,
        partial(error, "sparse counts", simulations=20_000, draws=300),
    ),
    "metropolis: many short chains": (
        "methods.metropolis.MOST_EXPLORERS",
        1,
        partial(likelihoods, "modes", 8),
    ),
    "metropolis: regrouping stranded chains": (
        "methods.metropolis.STRANDED",
        (np.inf, 0),
        partial(likelihoods, "cycle"),
    ),
    "metropolis: wider copies": (
        "adaptation.warmup.COPIES_SHARE",
        1e-9,
        partial(likelihoods, "ridge"),
    ),
    "metropolis: one wide Gaussian": (
        "adaptation.warmup.WIDE_SHARE",
        1e-9,
        partial(likelihoods, "heavy"),
    ),
    "metropolis: rounds of refitting": (
        "methods.metropolis.MOST_ROUNDS",
        1,
        partial(likelihoods, "ridge"),
    ),
}


def main():
    warnings.simplefilter("ignore", od.SamplingWarning)
    print("| Heuristic | Measure | With | Without |\n| --- | --- | --- | --- |")
    for name, (constant, off, measure) in HEURISTICS.items():
        if " ".join(sys.argv[1:]) in name:
            unit, kept = measure()
            with patch(f"oddsocks.{constant}", off):
                _, dropped = measure()
            print(f"| {name} | {unit} | {kept:.3g} | {dropped:.3g} |", flush=True)


if __name__ == "__main__":
    main()
