"""examples/compiled builds against the contracts, and fits."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import assert_close, assert_mean, assert_moments, assert_same
from scipy import stats

import oddsocks as od

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "compiled"
OBSERVED = [3, 1, 4]
PRIOR = {"rate": stats.gamma(2)}
EXACT = stats.gamma(2 + sum(OBSERVED), scale=1 / (1 + len(OBSERVED)))


def run(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    copy = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("example") / "compiled")
    run(copy, "setup.py", "build_ext", "--inplace")
    return copy


@pytest.fixture(scope="module")
def model(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("arrivals").Arrivals(len(OBSERVED))


def test_its_counts_are_independent_and_poisson(model):
    counts = model.simulate(rate=2.5, size=40_000, seed=1)
    assert_mean(counts, 2.5, near_miss=2.6)
    assert_mean((counts - 2.5) ** 2, 2.5, near_miss=2.75)
    assert_mean(np.prod(counts[:, :2] - 2.5, axis=1), 0, near_miss=0.15)


@pytest.mark.parametrize("method", ["rejection", "smc"])
def test_it_gives_the_conjugate_posterior(model, method):
    sampler = od.Sampler(model, OBSERVED, PRIOR, seed=1)
    post = getattr(sampler, method)(8000, epsilon=0)
    assert_moments(post, "rate", EXACT.mean(), EXACT.std())


def test_its_draws_do_not_depend_on_the_threads(model):
    one, two = (od.Sampler(model, OBSERVED, PRIOR, seed=1, workers=n) for n in (1, 2))
    assert_same(one.rejection(500, epsilon=0), two.rejection(500, epsilon=0))


def test_it_refuses_a_prior_beyond_its_range(model):
    with pytest.raises(ValueError, match="rate must be a finite number above 0"):
        od.Sampler(model, OBSERVED, {"rate": stats.norm()})


def test_it_runs_as_a_script(folder):
    rows = [line.split() for line in run(folder, "arrivals.py").splitlines()]
    mean = next(float(row[1]) for row in rows if row[:1] == ["rate"])
    assert_close(mean, EXACT.mean(), EXACT.std() / np.sqrt(4000), near_miss=EXACT.mean() + 0.15)
