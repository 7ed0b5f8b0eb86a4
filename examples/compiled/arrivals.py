"""A compiled model. Build it here with `python setup.py build_ext --inplace`, then run this."""

from _arrivals import ArrivalSimulator
from scipy import stats

import oddsocks as od
from oddsocks.core.columns import Columns
from oddsocks.data.forms import Form
from oddsocks.models.protocols import Simulates
from oddsocks.validation import Range


class Arrivals(Simulates):
    """The counts of a Poisson process in `intervals` units of time."""

    counts = True

    def __init__(self, intervals: int) -> None:
        self.form = Form([intervals], whole=True)
        self.ranges = {"rate": Range(0, above=True)}

    def identity(self) -> object:
        return self.form.size

    def simulator(self, columns: Columns, form: Form) -> ArrivalSimulator:
        return ArrivalSimulator(form.size, columns.places["rate"].start)


if __name__ == "__main__":
    observed = [3, 1, 4]
    sampler = od.Sampler(Arrivals(len(observed)), observed, {"rate": stats.gamma(2)}, seed=1)
    print(sampler.rejection(4000, epsilon=0))
    exact = stats.gamma(2 + sum(observed), scale=1 / (1 + len(observed)))
    print(f"exact: mean {exact.mean():.2f}, sd {exact.std():.2f}")
