"""One fit: from its start or its checkpoint, through a method's steps, to a checked posterior."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oddsocks.core.streams import Purpose, child_seed
from oddsocks.distances.scaling import Scaling
from oddsocks.loops.budget import Budget
from oddsocks.loops.run import Run, open_run
from oddsocks.methods.base import MethodState, NoDraws, Result
from oddsocks.methods.call import Call
from oddsocks.models.protocols import Simulates
from oddsocks.posterior.check import REPLICATES, Verdict, check_fit
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.record import Context
from oddsocks.posterior.tolerance_warnings import out_of_reach, too_wide

if TYPE_CHECKING:
    from oddsocks.checkpoints.checkpoint import Checkpoint, Path

SECONDS_SHARE = 0.9  # for the steps. The rest is for the posterior and its check
FEWEST_CHECKED = 3000  # simulations, below which a fit is not checked
CHECK_SHARE = 0.05  # of a budget, at most


@dataclass(eq=False)
class Fit:
    call: Call
    context: Context
    progress: bool | None
    checkpoint: Checkpoint | None = None
    partial: Posterior | None = None  # what was sampled before an error or Ctrl-C

    @classmethod
    def of(cls, call: Call, context: Context, progress: bool | None, path: Path | None) -> Fit:
        if path is None:
            return cls(call, context, progress)
        from oddsocks.checkpoints.checkpoint import Checkpoint

        checkpoint = Checkpoint(path, call)
        context = context._replace(model=checkpoint.call.problem.model)
        return cls(checkpoint.call, context, progress, checkpoint)

    def run(self) -> Posterior:
        """Its warnings are in `about.warnings`, for the caller to give."""
        problem, budget = self.call.problem, self._budget()
        with open_run(problem, self.context.workers, self.progress, budget) as run:
            state = None if self.checkpoint is None else self.checkpoint.resume(run)
            if isinstance(state, Result):
                return self._as_finished(state)
            state, result = self._advance(run, state or self.call.method.start(run))

        self.partial = self._posterior(result, complete=False)
        verdict = self._check(result, budget)
        if self.checkpoint is not None:
            self.checkpoint.save(run, state, verdict)
        result = self._with_warnings(result, state.scaling, verdict)
        self.partial = None
        return self._posterior(result, complete=True)

    def _as_finished(self, result: Result) -> Posterior:
        """Of a finished checkpoint of format 1, which is neither checked nor written to."""
        assert self.checkpoint is not None and self.checkpoint.journal is not None
        result = self._with_warnings(result, self.checkpoint.journal.scaling, Verdict())
        return self._posterior(result, complete=True)

    def _advance(self, run: Run, state: MethodState) -> tuple[MethodState, Result]:
        """To the end of the method or of the time. Whatever stops it, its last state is saved."""
        method = self.call.method
        try:
            with closing(method.steps(run, state)) as steps:
                for state in steps:
                    if self.checkpoint is not None:
                        self.checkpoint.save_if_due(run, state)
                    if run.budget.out_of_time:
                        break
            self._save(run, state)
            return state, method.result(run, state)
        except BaseException:
            self._save(run, state)
            self._keep_partial(run, state)
            raise

    def _save(self, run: Run, state: MethodState) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save(run, state)

    def _keep_partial(self, run: Run, state: MethodState) -> None:
        try:
            self.partial = self._posterior(self.call.method.result(run, state), complete=False)
        except NoDraws:
            self.partial = None

    def _posterior(self, result: Result, complete: bool) -> Posterior:
        about = result.about._replace(complete=complete)
        return Posterior(result.sample, about, result.matches, self.context)

    # The check of a fit from a budget

    @property
    def _earlier(self) -> Verdict:
        return Verdict() if self.checkpoint is None else self.checkpoint.contents.earlier

    def _replicates(self, simulations: int) -> int:
        """How many of so many simulations go to the check."""
        if self.checkpoint is not None and self.checkpoint.contents.migrated:
            return 0
        method = self.call.method
        simulates = isinstance(self.call.problem.model, Simulates)
        if not method.spends_a_budget or not simulates or simulations < FEWEST_CHECKED:
            return 0
        count = min(REPLICATES, int(CHECK_SHARE * simulations))
        return count if simulations - count >= method.draws else 0

    def _budget(self) -> Budget:
        simulations, seconds = self.call.simulations, self.call.seconds
        if simulations is not None:
            simulations -= self._replicates(simulations) + self._earlier.simulations
        return Budget(simulations, None if seconds is None else SECONDS_SHARE * seconds)

    def _check(self, result: Result, for_steps: Budget) -> Verdict:
        if self.checkpoint is not None and self.checkpoint.contents.verdict is not None:
            return self.checkpoint.contents.verdict
        budget = self.call.simulations
        spent = result.about.simulations + self._earlier.simulations
        count = self._replicates(spent if budget is None or for_steps.out_of_time else budget)
        if not count:
            return Verdict()
        if budget is not None and spent + count > budget:  # it went on with too little to spend
            return Verdict(0, self._earlier.warning)
        seed = child_seed(result.about.seed, Purpose.CHECK)
        check = check_fit(result.sample, result.about, self.context, seed, count)
        return Verdict(count, None if check.ok else check.warning())

    def _with_warnings(self, result: Result, scaling: Scaling | None, verdict: Verdict) -> Result:
        about = result.about
        found = [result.warning, verdict.warning]
        if about.from_budget and result.matches is not None and verdict.warning is None:
            assert scaling is not None
            sample, matches = result.sample, result.matches
            beyond = None
            if not verdict.simulations:  # the check would have seen it
                beyond = out_of_reach(matches, sample.row_weights, scaling)
            metric, free = self.call.problem.abc_metric, self.call.problem.prior.free
            found.append(beyond or too_wide(sample, matches, free, metric.observed[metric.present]))
        if about.failures:
            found.append(
                f"{about.failures:,} of {about.simulations:,} simulations gave NaN or infinity, "
                "and were rejected: post.failed has the parameters of some"
            )
        about = about._replace(
            simulations=about.simulations + verdict.simulations + self._earlier.simulations,
            warnings=tuple(warning for warning in found if warning is not None),
        )
        return result._replace(about=about)
