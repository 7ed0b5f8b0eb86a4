import numpy as np
import pytest
from scipy import stats

import oddsocks as od

U = stats.uniform()


def socks(observed=(11, 0), prior=None, **options):
    return od.Sampler(od.Socks(11), observed, prior, **options)


def own(observed=(1.0, 2.0), prior=None, **options):
    return od.Sampler(lambda rng, mu: rng.normal(mu, 1, 2), observed, prior or {"mu": U}, **options)


BAD_CALLS = [
    (lambda: od.Socks(-1), "picked"),
    (lambda: od.Socks(2.5), "picked"),
    (lambda: od.Socks(3, "up"), "rounding"),
    (lambda: od.Sampler(od.Socks, (11, 0)), "model must be"),
    (lambda: socks((-1, 0)), "observed"),
    (lambda: socks((1.5, 0)), "whole numbers"),
    (lambda: socks((8, 2)), "only 11 were picked"),
    (lambda: socks((1, 2, 3)), "shape"),
    (lambda: socks("11"), "observed must hold numbers"),
    (lambda: socks({"single": 11, "pairs": 0}), "did you mean 'singles'"),
    (lambda: socks((np.nan, np.nan)), "all gaps"),
    (lambda: socks(prior={"n_sock": U}), "did you mean 'n_socks'"),
    (lambda: socks(prior={"n_socks": stats.gamma(3)}), "n_socks must be a whole number"),
    (lambda: socks(prior={"n_socks": stats.randint(-5, 9)}), "n_socks must be"),
    (lambda: socks(prior={"n_socks": 2.5}), "n_socks must be"),
    (lambda: socks(prior={"prop_pairs": stats.norm()}), "prop_pairs must be"),
    (lambda: socks(prior={"prop_pairs": stats.uniform(0.5, 1)}), "from 0.5 to 1.5"),
    (lambda: socks(prior={"prop_pairs": (0, 1)}), "SciPy distribution"),
    (lambda: socks(prior={"prop_pairs": stats.beta}), "its parameters"),
    (lambda: socks(prior={"prop_pairs": stats.beta(-1, 1)}), "not valid"),
    (lambda: socks(prior={"prop_pairs": stats.beta([1, 2], 1)}), "one number"),
    (lambda: socks(prior=[U]), "prior must be a dict"),
    (lambda: socks(prior=od.Prior({}, where=lambda n_socks: n_socks < 0)), "where"),
    (lambda: socks(prior=od.Prior({}, where=lambda m: m)), "where needs 'm'"),
    (lambda: socks(prior=od.Prior({}, derive=lambda n_socks: 3)), "derive must return"),
    (
        lambda: socks(prior=od.Prior({"x": U}, derive=lambda x: {"prop_pairs": 9 * x})),
        "prop_pairs must",
    ),
    (lambda: socks(seed=-1), "seed"),
    (lambda: socks(seed=0.5), "seed"),
    (lambda: socks(workers=0), "workers"),
    (lambda: socks(workers="all"), "workers"),
    (lambda: socks(summary="mean"), "summary.* must be one of"),
    (lambda: socks(distance="l2"), "distance must be one of"),
    (lambda: socks(scale=0), "scale"),
    (lambda: socks(scale=[1, 2, 3]), "each of the 2 summaries"),
    (lambda: socks().rejection(0), "draws"),
    (lambda: socks().rejection(10**11), "draws"),
    (lambda: socks().rejection(10, epsilon=-1), "epsilon"),
    (lambda: socks().rejection(10, epsilon=np.nan), "epsilon"),
    (lambda: socks().rejection(10, kernel="box"), "kernel"),
    (lambda: socks().rejection(10, simulations=5), "simulations"),
    (lambda: socks().mcmc(10, chains=0), "chains"),
    (lambda: socks().mcmc(10, thin=0), "thin"),
    (lambda: socks().mcmc(10, warmup=-1), "warmup"),
    (lambda: socks().mcmc(10, screen=print), "screen"),
    (lambda: socks().mcmc(10, start={"n_socks": 30}), "needs 'prop_pairs'"),
    (lambda: socks().mcmc(10, start={"n_socks": 30, "prop_pairs": 2}), "outside the prior"),
    (lambda: socks().mcmc(10, start={"n_socks": 3.5, "prop_pairs": 0.5}), "whole"),
    (lambda: socks().mcmc(10, start=[{}]), "1 points for 4 chains"),
    (lambda: socks().metropolis(10, start={"n_socks": 5, "prop_pairs": 0.5}), "cannot produce"),
    (lambda: socks().metropolis(10, proposal=lambda rng, x: x), "proposal must return"),
    (lambda: socks().metropolis(10, proposal=lambda rng, x: (x | {"n_socks": 0.5}, 0)), "whole"),
    (lambda: socks(prior={"n_socks": 30, "prop_pairs": 0.5}).metropolis(10), "fixes every"),
    (lambda: socks(prior={"n_socks": stats.randint(0, 10**9)}).exact(), "limit"),
    (lambda: od.Socks(3).simulate(n_socks=4), "needs 'prop_pairs'"),
    (lambda: od.Socks(3).simulate(n_socks=4.5, prop_pairs=1), "n_socks must be"),
    (lambda: od.Socks(3).simulate(n_socks=[4, 5], prop_pairs=[0, 1, 1]), "broadcast"),
    (lambda: od.socks_log_likelihood(1, -1, 2, 2), "pairs"),
    (lambda: od.socks_log_likelihood(1, 1, 2.5, 2), "n_pairs"),
    (lambda: od.Model(), "simulate"),
    (lambda: od.Model(lambda: 0), "rng"),
    (lambda: od.Sampler(lambda mu, sigma: 0, 0, {"mu": U, "sigma": U}), "rng"),
    (lambda: od.Sampler(lambda rng, mu: 0, 0), "needs 'mu'"),
    (lambda: own(prior={"mu": U, "sigma": U}), "has 'sigma'"),
    (lambda: own([1, np.inf]), "infinity"),
    (lambda: own([]), "observed"),
    (lambda: own([1, np.nan], summary=np.mean), "skip the gaps"),
    (lambda: own(distance=lambda a, b: a - b), "one number"),
    (lambda: own([1, 2, 3]).rejection(5, epsilon=1), "shape"),
    (lambda: own().metropolis(5), "log_likelihood"),
    (lambda: own().exact(), "no exact"),
    (lambda: od.Sampler(lambda rng, mu: None, 0, {"mu": U}).rejection(1), "must hold numbers"),
    (
        lambda: od.Sampler(od.Model(lambda rng, mu: 1.0, batch=True), 0, {"mu": U}).rejection(
            1, epsilon=1
        ),
        "one row",
    ),
    (lambda: od.Table({"a": [1, 2]}, [1, 2, 3]), "rows"),
    (lambda: od.Table({"a": [1, np.nan]}, [1, 2]), "NaN"),
    (lambda: od.Sampler(od.Table({"a": [1, 2]}, [1, 2]), 1, {"a": U}), "rows are its prior"),
    (lambda: socks().rejection(5).interval("n_socks", 95), "level"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[message for _, message in BAD_CALLS])
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
@pytest.mark.parametrize("budget", [{}, {"epsilon": 0, "simulations": 20_000}])
def test_an_impossible_observation_ends_with_the_smallest_distance(method, budget, monkeypatch):
    monkeypatch.setattr("oddsocks.loops.budget.PATIENCE", 100_000)
    sampler = socks(
        (11, 0), {"n_socks": stats.randint(4, 9), "prop_pairs": stats.uniform(0, 0.01)}, seed=1
    )
    if method == "smc" and budget:  # it returns what the budget could reach
        with pytest.warns(od.SamplingWarning, match="wider tolerance"):
            assert sampler.smc(100, **budget).epsilon == 3
        return
    with pytest.raises(RuntimeError, match=r"smallest distance was 3\b"):
        getattr(sampler, method)(100, **budget)


def test_an_impossible_observation_under_the_likelihood(monkeypatch):
    monkeypatch.setattr("oddsocks.loops.budget.PATIENCE", 100_000)
    sampler = socks(prior={"n_socks": stats.randint(4, 9)})
    with pytest.raises(RuntimeError, match="-inf"):
        sampler.metropolis(10)
    with pytest.raises(RuntimeError, match="no wash"):
        sampler.exact()


@pytest.mark.parametrize("method", ["rejection", "mcmc", "smc"])
def test_a_simulator_that_always_fails(method):
    sampler = od.Sampler(lambda rng, mu: [np.nan, 0], [0, 0], {"mu": U})
    with pytest.raises(RuntimeError, match="NaN or infinity"):
        getattr(sampler, method)(10, simulations=1000)


def test_an_unknown_name_suggests_the_right_one():
    with pytest.raises(KeyError, match="did you mean 'n_socks'"):
        socks().rejection(5)["nsocks"]
