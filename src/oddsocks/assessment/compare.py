"""Model choice: checks a call once, runs its steps, and reports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsocks.adaptation.distance import most_rows
from oddsocks.assessment.choice.confusion import Confusion, confusion_of
from oddsocks.assessment.choice.contender import Contender, total_spent
from oddsocks.assessment.choice.joint_pilots import run_pilots
from oddsocks.assessment.choice.local_regression import at_observation, by_rejection
from oddsocks.assessment.choice.misfit import failure_warnings, misfit_warning, replicates_for_each
from oddsocks.assessment.choice.neighbours import gather_neighbours
from oddsocks.core.streams import Purpose, child_seed
from oddsocks.distances.metric import Metric, PerSummary
from oddsocks.distances.target import as_epsilon, choose_target
from oddsocks.files.fingerprint import digest, full_digest
from oddsocks.float_errors import lenient, lenient_methods
from oddsocks.loops.budget import Budget
from oddsocks.loops.run import open_run
from oddsocks.methods.exact_match import refuse_real_values
from oddsocks.methods.results import nothing_accepted
from oddsocks.posterior.posterior import Seed
from oddsocks.posterior.record import Tolerance
from oddsocks.posterior.report import tolerance_text
from oddsocks.printing import Printable, PrintedTable
from oddsocks.sampler import Sampler
from oddsocks.validation import listing, resolve_seed, whole_number
from oddsocks.warning import warn

FEWEST_FOR_A_MODEL = 20  # simulations
CONFUSION_FOR_A_MODEL = 6000  # simulations, unless the comparison had fewer


@dataclass(frozen=True, eq=False)
class Entries:
    """The models of a comparison, checked."""

    samplers: dict[Any, Sampler]
    metric: Metric  # which they all share
    odds: np.ndarray
    seed: int

    def budget(self, simulations: int) -> int:
        return whole_number("simulations", simulations, FEWEST_FOR_A_MODEL * len(self.samplers))

    @contextmanager
    def contenders(self, purpose: Purpose, simulations: int) -> Iterator[list[Contender]]:
        with ExitStack() as stack:
            contenders = []
            for i, sampler in enumerate(self.samplers.values()):
                problem = replace(sampler._problem(), seed=child_seed(self.seed, purpose, i))
                share = Budget(simulations // len(self.samplers))
                run = open_run(problem, sampler.workers, sampler.progress, share)
                contenders.append(Contender(stack.enter_context(run), self.odds[i]))
            yield contenders


@lenient_methods
class Comparison(Printable, dict[Any, float]):
    """The posterior probability of each model.

    Attributes:
        stderr: of each probability. Unless `epsilon` was given, it includes the tolerance's bias.
        accepted: each model's simulations within `epsilon`, on which the estimate rests.
        epsilon: the tolerance. Passed to `compare`, it brings its distance along.
        summary: the name of the summary.
        simulations: how many were spent in all.
    """

    stderr: dict[Any, float]
    accepted: dict[Any, int]
    epsilon: Tolerance
    summary: str
    simulations: int
    _regressed = False
    _entries: Entries | None = None

    def confusion(self, simulations: int | None = None) -> Confusion:
        """How often each model's own data are given to each model, as `[true][chosen]`.

        It runs fresh `simulations` from the priors, shared equally: by default as many as the
        comparison spent, up to 6,000 a model. A table gives its rows. Two thirds train a
        classifier of the summaries, under the prior odds. Each of the rest goes to the model that
        it finds most probable. So the table does not depend on `observed` or on `epsilon`, and a
        perfect classifier would err somewhat less.
        """
        entries = self._entries
        if entries is None:
            raise ValueError("a pickled comparison has lost its models: run compare again")
        if simulations is None:
            each = min(self.simulations // len(self), CONFUSION_FOR_A_MODEL)
            each = min(each, most_rows(entries.metric))
        else:
            each = entries.budget(simulations) // len(self)
        with entries.contenders(Purpose.CONFUSION, each * len(self)) as contenders:
            return confusion_of(list(self), contenders, each)

    def table(self) -> PrintedTable:
        within = tolerance_text(self.epsilon)
        if self._regressed:
            within = f"by regression within {within}"
        heading = [
            f"Model probabilities given the {self.summary} summary, {within}",
            f"{sum(self.accepted.values()):,} of {self.simulations:,} simulations accepted",
        ]
        rows = [[str(name), f"{p:.4f}", f"{self.stderr[name]:.4f}"] for name, p in self.items()]
        return PrintedTable(heading, ["", "probability", "stderr"], rows)

    def __getstate__(self) -> dict[str, object]:
        """The numbers can be pickled, even if the models cannot."""
        return vars(self) | {"_entries": None}


@lenient
def compare(
    samplers: Mapping[Any, Sampler],
    *,
    simulations: int,
    epsilon: PerSummary | None = None,
    prior: Mapping[Any, float] | None = None,
    seed: Seed = None,
) -> Comparison:
    """The probability of each sampler's model at the observation, on one distance for all.

    The probabilities are those given the summary, which may hide what tells the models apart
    (Robert et al. 2011).

    Args:
        samplers: by name, with the same observed data, summary, distance and scale.
        simulations: the budget of all the models together.
        epsilon: asks instead for the ratio of the models' acceptance rates at this tolerance.
        prior: each model's prior odds.
        seed: by default the first sampler's.
    """
    first = _check_alike(samplers)
    assert first.metric is not None
    seed = resolve_seed(first.seed if seed is None else seed)
    entries = Entries(dict(samplers), first.metric, _odds(samplers, prior), seed)
    simulations = entries.budget(simulations)
    target = choose_target(
        entries.metric,
        epsilon=epsilon,
        kernel="uniform",
        scale=first.scale,
        budgeted=True,
        counts=all(sampler.model.counts for sampler in samplers.values()),
    )
    given = target.tolerance is not None
    replicates = 0 if given else replicates_for_each(simulations, len(samplers))
    budget = simulations - replicates * len(samplers)

    with entries.contenders(Purpose.COMPARE, budget) as contenders:
        contenders[0].spent = refuse_real_values(contenders[0].run, target)
        scaling, tolerance = run_pilots(contenders, target, budget)
        models, tolerance = gather_neighbours(contenders, scaling, tolerance, budget, given)
    spent = total_spent(contenders)
    if not any(model.accepted for model in models):
        raise nothing_accepted(spent, scaling, min(contender.closest for contender in contenders))
    estimate = by_rejection(models, tolerance) if given else at_observation(models, tolerance)

    result = Comparison(zip(samplers, estimate.probabilities.tolist(), strict=True))
    result.stderr = dict(zip(samplers, estimate.errors.tolist(), strict=True))
    accepted = [model.within(estimate.tolerance).accepted for model in models]
    result.accepted = dict(zip(samplers, accepted, strict=True))
    result.epsilon = as_epsilon(estimate.tolerance, scaling, entries.metric)
    result.summary = entries.metric.summary_name
    result.simulations = spent
    result._regressed = not given and estimate.tolerance > 0
    result._entries = entries

    by_name = dict(zip(samplers, contenders, strict=True))
    messages = list(failure_warnings(by_name))
    if not given:
        ranked = {name: by_name[name] for name in sorted(result, key=lambda name: -result[name])}
        contexts = {name: sampler._context() for name, sampler in samplers.items()}
        misfit, checked = misfit_warning(ranked, contexts, scaling, replicates)
        result.simulations += checked
        messages += [] if misfit is None else [misfit]
    for message in messages:
        warn(message)
    return result


def _check_alike(samplers: Mapping[Any, Sampler]) -> Sampler:
    if not isinstance(samplers, Mapping) or not all(
        isinstance(s, Sampler) for s in samplers.values()
    ):
        raise TypeError("compare takes a dict from names to Samplers")
    if len(samplers) < 2:
        raise ValueError("compare needs at least two samplers")
    traits = {}
    for name, sampler in samplers.items():
        if sampler.metric is None:
            raise TypeError(f"the model of {name!r} cannot simulate")
        traits[name] = {
            "observed data": digest(sampler.observation.flat + 0.0),
            "summary": full_digest([sampler.metric.summary, sampler.metric.observed + 0.0]),
            "distance": full_digest(sampler.metric.distance),
            "scale": digest(sampler.scale),
        }
    (name, expected), *others = traits.items()
    for other, found in others:
        for trait in expected:
            if found[trait] != expected[trait]:
                raise ValueError(
                    f"{name!r} and {other!r} differ in their {trait}: "
                    "give both the same, in the same order"
                )
    return samplers[name]


def _odds(samplers: Mapping[Any, Sampler], prior: Mapping[Any, float] | None) -> np.ndarray:
    if prior is None:
        return np.ones(len(samplers))
    if not isinstance(prior, Mapping) or set(prior) != set(samplers):
        raise ValueError(f"prior must be a dict with the odds of each of {listing(samplers)}")
    odds = np.array([prior[name] for name in samplers], float)
    if not ((odds > 0) & (odds < np.inf)).all():
        raise ValueError(f"prior odds must be positive, not {prior!r}")
    return odds / odds.max()
