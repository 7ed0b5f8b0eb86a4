"""What every topic shares: a row of results, a timer, and checks that both sides agree."""

import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

HERE = Path(__file__).resolve().parent
DATA = HERE.parents[1] / "shared" / "data"
LIMIT = 4.5  # standard errors. A right answer lands beyond this 7 times in a million.


class Row(NamedTuple):
    """`measured` is a ratio to `baseline`, or an absolute figure where `baseline` is empty."""

    job: str
    baseline: str
    measured: float | None
    target: float | None = None
    unit: str = "x"
    detail: str = ""
    at_most: bool = False

    @property
    def met(self) -> bool | None:
        if self.measured is None or self.target is None:
            return None
        return bool(self.measured <= self.target if self.at_most else self.measured >= self.target)


def limit(job: str, measured: float, most: float | None, unit: str, detail: str = "") -> Row:
    return Row(job, "", measured, most, unit, detail, at_most=True)


def skipped(job: str, baseline: str, why: str) -> Row:
    return Row(job, baseline, None, detail=f"skipped: {why}")


def faster(job: str, baseline: str, ours: float, theirs: float, target: float | None, of: str):
    """From two rates, each of which is work a second. `of` names one piece of that work."""
    detail = f"{duration(1 / ours)} against {duration(1 / theirs)} {of}"
    return Row(job, baseline, ours / theirs, target, detail=detail)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


class Laps(NamedTuple):
    seconds: list[float]
    results: list[Any]

    def rate(self, work: Callable[[Any], float] = lambda result: 1) -> float:
        """Work a second in the best lap, since other programs can only slow a lap down."""
        return max(work(result) / seconds for seconds, result in zip(*self, strict=True))


def race(*calls: Callable[[int], Any], laps: int = 3) -> list[Laps]:
    """Times each `call(seed)` in turns, so that a busy spell hits every side alike."""
    records = [Laps([], []) for _ in calls]
    for seed in range(1, laps + 1):
        for call, record in zip(calls, records, strict=True):
            gc.collect(0)
            start = time.perf_counter()
            result = call(seed)
            record.seconds.append(time.perf_counter() - start)
            record.results.append(result)
    return records


class WrongAnswer(Exception):
    pass


def require(right: Any, what: str) -> None:
    if not right:
        raise WrongAnswer(what)


def agree(what: str, estimate: float, exact: float, stderr: float) -> None:
    message = f"{what}: {estimate:.6g} ± {stderr:.2g}, where {exact:.6g} is right"
    require(abs(estimate - exact) <= LIMIT * stderr, message)


def agree_weighted(what: str, values: Any, weights: Any, exact: float) -> None:
    values, weights = np.asarray(values), np.asarray(weights) / np.sum(weights)
    mean = weights @ values
    agree(what, mean, exact, np.sqrt(weights**2 @ (values - mean) ** 2))


def agree_samples(what: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """Equal means in each column. Student's t allows for a slow side that gave only a few rows."""
    chance = stats.ttest_ind(ours, theirs).pvalue
    message = f"{what}: means of {ours.mean(axis=0)} against {theirs.mean(axis=0)}"
    require(np.all(chance > 2 * stats.norm.sf(LIMIT)), message)


def same_draws(what: str, one: Any, other: Any) -> None:
    require(all(np.array_equal(one[n], other[n]) for n in one.names), f"{what}: the draws differ")
