"""Weekly counts, a school closure on a known day, and a forecast of the next four weeks.

Give a file name, such as forecast.png, to save a plot too. This example needs pandas.
"""

import sys

import numpy as np
import pandas as pd
from scipy import sparse, stats

import oddsocks as od


def cliques(members, size, people):
    """Everyone in `members` meets the others in their block of `size`."""
    belongs = sparse.coo_array(
        (np.ones(len(members)), (members, np.arange(len(members)) // size)),
        shape=(people, len(members)),
    )
    return belongs @ belongs.T


people = 6000
pupils = np.random.default_rng(1).permutation(np.arange(0, people, 4))
layers = {
    "home": cliques(np.arange(people), 4, people),
    "school": cliques(pupils, 25, people),
    "town": people,
}
weeks = pd.date_range("2026-01-11", periods=9, freq="7D")
settings = {"initial": 20, "changes": {"closure": ("2026-01-25", "school")}}

# Nature runs for nine weeks, and we have seen five.
truth = {"beta_home": 0.06, "beta_school": 0.012, "beta_town": 0.14, "gamma": 0.25, "closure": 0.2}
nature = pd.Series(od.NetworkSIR(layers, weeks, **settings).simulate(truth, seed=1), weeks)
reported = nature[:5]

prior = truth | {
    "beta_school": stats.uniform(0, 0.03),
    "beta_town": stats.uniform(0, 0.3),
    "closure": stats.uniform(0, 1),
}
model = od.NetworkSIR(layers, reported.index, **settings)
post = od.Sampler(model, reported, prior, summary="sqrt", seed=1).smc(1000, simulations=100_000)
print(post, end="\n\n")

forecast = post.forecast(weeks[5:])
table = pd.DataFrame(forecast.bands(0.9)._asdict(), weeks[5:]).assign(actual=nature[5:])
print(f"Weekly cases, with 90% bands:\n{table}")
if len(sys.argv) > 1:
    forecast.plot().savefig(sys.argv[1], dpi=150)
