"""The warnings of a fit, for a comparison."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from oddsocks.assessment.choice.contender import UNIFORM, Contender
from oddsocks.core.streams import Purpose, child_seed
from oddsocks.distances.scaling import Scaling
from oddsocks.fitting import CHECK_SHARE, FEWEST_CHECKED
from oddsocks.methods.results import about_run, matches_of, values_of
from oddsocks.posterior.check import LEVEL, REPLICATES, check_fit
from oddsocks.posterior.record import Context
from oddsocks.posterior.sample import WeightedSample
from oddsocks.posterior.tolerance_warnings import out_of_reach


def replicates_for_each(simulations: int, models: int) -> int:
    """That a check may take from this budget, or 0 if they would be too few to fail it."""
    count = min(REPLICATES, int(CHECK_SHARE * simulations / models))
    return count if simulations >= FEWEST_CHECKED and count >= 1 / LEVEL else 0


def failure_warnings(contenders: Mapping[Hashable, Contender]) -> Iterator[str]:
    for name, contender in contenders.items():
        spent = contender.spent
        if spent.failures.count:
            yield (
                f"{spent.failures.count:,} of {spent.simulations:,} simulations of {name!r} gave "
                "NaN or infinity. They were rejected, which counts against that model"
            )


def misfit_warning(
    ranked: Mapping[Hashable, Contender],
    contexts: Mapping[Hashable, Context],
    scaling: Scaling,
    replicates: int,
) -> tuple[str | None, int]:
    """Checks the models in turn, until one reproduces the data. Also returns what that spent."""
    findings, spent = [], 0
    for name, contender in ranked.items():
        posterior, problem = contender.posterior, contender.run.problem
        if not posterior:
            continue
        weights = posterior.weights(UNIFORM, contender.tolerance)
        if replicates and contender.simulates:
            sample = WeightedSample(values_of(problem, [posterior.particles]), weights)
            about = about_run(problem, "compare", contender.spent)
            seed = child_seed(problem.seed, Purpose.CHECK)
            check = check_fit(sample, about, contexts[name], seed, replicates)
            finding = None if check.ok else check.warning()
            spent += replicates
        else:
            matches = matches_of(problem, [posterior.particles], contender.tolerance)
            finding = out_of_reach(matches, weights, scaling)
        if finding is None:
            return None, spent
        findings.append(f"A fit of {name!r} would warn: {finding}")
    if not findings:
        return None, spent
    verdict = "no model reproduces the data, so the probabilities tell only which misses least"
    return f"{verdict}. {findings[0]}", spent
