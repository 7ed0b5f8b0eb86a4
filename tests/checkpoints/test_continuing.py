"""A checkpoint goes on to more draws, a larger budget or a smaller tolerance."""

import time

import numpy as np
import pytest
from harness import assert_moments, assert_same, grid_moments
from scipy import stats

import oddsocks as od

PRIOR = {"mu": stats.norm()}
OBSERVED = np.array([1.5, 50.0])
UNITS = np.array([1.0, 100.0])
GRID = np.linspace(-5, 5, 201)
STEPS = np.linspace(-5, 5, 500)


class Counted:
    """Two readings of mu, in unlike units."""

    def __init__(self, batch=False):
        self.calls = [0]
        self.model = od.Model(self.simulate, log_likelihood=self.score, batch=batch)

    def simulate(self, rng, mu):
        self.calls[0] += np.size(mu)
        return UNITS * (np.asarray(mu)[..., None] + rng.standard_normal((*np.shape(mu), 2)))

    def score(self, observed, mu):
        self.calls[0] += np.size(mu)
        return -0.5 * ((np.asarray(mu)[..., None] - observed / UNITS) ** 2).sum(axis=-1)

    def sampler(self, **options):
        return od.Sampler(self.model, OBSERVED, PRIOR, seed=4, **options)


def kernel_of(sampler, post):
    """Its value on a fine grid of the two readings' offsets."""
    offsets = np.stack(np.meshgrid(STEPS, STEPS), axis=-1).reshape(-1, 2) * UNITS
    if hasattr(post.epsilon, "scaling"):
        distances = sampler.metric.distances(OBSERVED + offsets, post.epsilon.scaling)
        distances /= float(post.epsilon)
    else:
        scale = 1 if sampler.scale is None else sampler.scale
        distances = np.linalg.norm(offsets / (post.epsilon * scale), axis=1)
    kernel = np.exp(-(distances**2) / 2) if post.about.kernel == "gaussian" else distances <= 1
    return kernel.reshape(len(STEPS), -1)


def joint_density(sampler, post):
    """Of mu and of being accepted, under the fit's own target."""
    first, second = (stats.norm.pdf(x + STEPS, GRID[:, None]) for x in OBSERVED / UNITS)
    return stats.norm.pdf(GRID) * (second @ kernel_of(sampler, post) * first).sum(axis=1)


def reach(sampler, post):
    """How much of the prior a target accepts, which is comparable between distances."""
    return joint_density(sampler, post).sum()


def exact_moments(sampler, post):
    if post.epsilon is None:
        return 2 / 3, np.sqrt(1 / 3)
    return grid_moments(GRID, joint_density(sampler, post))


def assert_right(sampler, post):
    miss = 11 / np.sqrt(post.ess("mu"))
    assert miss < 0.7
    assert_moments(post, "mu", *exact_moments(sampler, post), miss=miss)


WIDE, NARROW = [2, 200], [0.8, 80]
GAUSSIAN = {"kernel": "gaussian"}
# The method, its first call, and what the second call changes.
CASES = {
    "rejection, draws": ("rejection", {"draws": 300, "epsilon": WIDE}, {"draws": 900}),
    "rejection, vector": ("rejection", {"draws": 600, "epsilon": WIDE}, {"epsilon": NARROW}),
    "rejection, number": ("rejection", {"draws": 600, "epsilon": 2, **GAUSSIAN}, {"epsilon": 0.7}),
    "rejection, budget": ("rejection", {"draws": 400, "simulations": 4000}, {"simulations": 9000}),
    "rejection, both": (
        "rejection",
        {"draws": 200, "simulations": 4000},
        {"draws": 600, "simulations": 9000},
    ),
    "rejection, learned": ("rejection", {"draws": 400, "simulations": 3000}, {"epsilon": 0.5}),
    "smc, draws": ("smc", {"draws": 300, "epsilon": NARROW}, {"draws": 900}),
    "smc, vector": ("smc", {"draws": 600, "epsilon": WIDE}, {"epsilon": NARROW}),
    "smc, number": ("smc", {"draws": 600, "epsilon": 2, **GAUSSIAN}, {"epsilon": 0.7}),
    "smc, budget": ("smc", {"draws": 500, "simulations": 5000}, {"simulations": 8000}),
    "smc, large budget": ("smc", {"draws": 500, "simulations": 3000}, {"simulations": 12_000}),
    "smc, double budget": ("smc", {"draws": 500, "simulations": 3000}, {"simulations": 6500}),
    "smc, both": (
        "smc",
        {"draws": 200, "simulations": 5000},
        {"draws": 500, "simulations": 12_000},
    ),
    "smc, learned": ("smc", {"draws": 400, "simulations": 3000}, {"epsilon": 0.5}),
    "mcmc, draws": ("mcmc", {"draws": 600, "epsilon": WIDE}, {"draws": 1800}),
    "mcmc, vector": ("mcmc", {"draws": 3000, "epsilon": WIDE}, {"epsilon": NARROW}),
    "mcmc, number": ("mcmc", {"draws": 1500, "epsilon": 2, **GAUSSIAN}, {"epsilon": 0.7}),
    "mcmc, budget": ("mcmc", {"draws": 500, "simulations": 8000}, {"simulations": 14_000}),
    "mcmc, large budget": ("mcmc", {"draws": 500, "simulations": 4000}, {"simulations": 20_000}),
    "mcmc, learned": ("mcmc", {"draws": 4000, "simulations": 25_000}, {"epsilon": 0.5}),
    "metropolis, draws": ("metropolis", {"draws": 300}, {"draws": 1000}),
}
LIKE_THE_DIRECT_CALL = {
    "rejection, draws",
    "rejection, vector",
    "rejection, number",
    "metropolis, draws",
}


@pytest.mark.filterwarnings("ignore:the tolerance that the budget allowed")
@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_goes_on_to_more(case, batch, tmp_path):
    method, call, changes = CASES[case]
    source, path = Counted(batch), tmp_path / "fit"
    sampler = source.sampler(scale=UNITS if "number" in case else None)
    fit = getattr(sampler, method)
    first = fit(**call, checkpoint=path)
    if "learned" in case:
        changes = {"epsilon": first.epsilon * changes["epsilon"], "simulations": None}
    call, source.calls[0] = call | changes, 0
    post = fit(**call, checkpoint=path)

    assert len(post) == call["draws"] * max(post.about.chains, 1)
    assert first.simulations <= post.simulations <= (call.get("simulations") or np.inf)
    if not batch:  # which may run to the end of its batch, and replays a whole one
        assert 0 <= source.calls[0] - (post.simulations - first.simulations) <= 64
    if "epsilon" in call:
        np.testing.assert_allclose(post.epsilon, call["epsilon"])
    if case == "mcmc, budget":
        assert post.epsilon == first.epsilon
    elif "budget" in case:
        assert reach(sampler, post) < reach(sampler, first)
    assert_right(sampler, post)
    if case in LIKE_THE_DIRECT_CALL and not batch:
        assert_same(post, fit(**call))
    assert_same(post, fit(**call, checkpoint=path))


@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_more_draws_keep_the_earlier_ones(method, tmp_path):
    fit = getattr(Counted().sampler(), method)
    first, more = (fit(n, epsilon=WIDE, checkpoint=tmp_path / "fit") for n in (400, 600))
    assert np.isin(first.matches.indices, more.matches.indices).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"draws": 100, "epsilon": WIDE}, {"draws": 300, "epsilon": NARROW}),
        ({"draws": 100, "simulations": 2500}, {"draws": 300}),
        ({"draws": 100, "simulations": 2500}, {"draws": 100, "epsilon": 0.8}),
    ],
)
def test_a_table_goes_on_to_its_nearest_rows(first, second, tmp_path):
    rng = np.random.default_rng(1)
    mu = rng.standard_normal(8000)
    table = od.Table({"mu": mu}, Counted().simulate(rng, mu))
    sampler, path = od.Sampler(table, OBSERVED, seed=1), tmp_path / "fit"
    earlier = sampler.rejection(**first, checkpoint=path)
    if np.isscalar(second.get("epsilon")):
        second = second | {"epsilon": second["epsilon"] * earlier.epsilon}
    post = sampler.rejection(**second, checkpoint=path)
    direct = sampler.rejection(second["draws"], epsilon=post.epsilon)
    np.testing.assert_array_equal(post["mu"], direct["mu"])
    assert direct.simulations <= post.simulations <= len(mu)


@pytest.mark.parametrize(
    ("method", "first", "second", "refusal"),
    [
        *(
            (method, first, second, refusal)
            for method in ("rejection", "smc", "mcmc")
            for first, second, refusal in [
                ({"epsilon": 80}, {"draws": 199}, "draws"),
                ({"epsilon": 80}, {"epsilon": 81}, "epsilon"),
                ({"epsilon": 80}, {"epsilon": None, "simulations": 9000}, "epsilon"),
                ({"epsilon": 80}, {"epsilon": 70, "kernel": "gaussian"}, "kernel"),
                ({"epsilon": WIDE}, {"epsilon": [1, 200]}, "epsilon or scale"),
                ({"epsilon": WIDE}, {"epsilon": [3, 300]}, "epsilon"),
                ({"epsilon": WIDE}, {"simulations": 10}, "more than the budget of 10"),
                ({"simulations": 2500}, {"simulations": 2400}, "simulations"),
                ({"simulations": 2500}, {"epsilon": 0.1}, "epsilon or scale"),
            ]
        ),
        ("mcmc", {"epsilon": 80}, {"draws": 300, "thin": 2}, "thin"),
        ("metropolis", {}, {"draws": 199}, "draws"),
        ("metropolis", {}, {"draws": 300, "chains": 5}, "chains"),
    ],
)
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
def test_asking_for_less_or_for_something_else_is_refused(method, first, second, refusal, tmp_path):
    fit, path = getattr(Counted(batch=True).sampler(), method), tmp_path / "fit"
    first = {"draws": 200} | first
    fit(**first, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"(another|already,) {refusal}"):
        fit(**first | second, checkpoint=path)
    assert path.read_bytes() == content


@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_a_much_wider_tolerance_than_the_budget_gave_is_refused(method, tmp_path):
    fit, path = getattr(Counted(batch=True).sampler(), method), tmp_path / "fit"
    first = fit(100, simulations=20_000, checkpoint=path)
    with pytest.raises(ValueError, match="another epsilon"):
        fit(100, epsilon=first.epsilon * 20, checkpoint=path)


@pytest.mark.parametrize("budget", [30, 400, 2500])
@pytest.mark.parametrize("method", ["rejection", "smc", "mcmc"])
def test_the_advice_to_raise_simulations_works(method, budget, tmp_path):
    source = Counted()
    sampler, path = source.sampler(), tmp_path / "fit"
    fit, draws = getattr(sampler, method), 3000 if method == "mcmc" else 1000
    with pytest.raises((od.SamplingWarning, RuntimeError), match=r"simulations"):
        fit(draws, epsilon=NARROW, simulations=budget, checkpoint=path)
    post = fit(draws, epsilon=NARROW, simulations=40_000, checkpoint=path)
    assert 0 <= source.calls[0] - post.simulations <= 64
    np.testing.assert_array_equal(post.epsilon, NARROW)
    assert_right(sampler, post)


def test_more_draws_than_the_kept_work_holds_need_a_larger_budget(tmp_path):
    sampler, path = Counted().sampler(), tmp_path / "fit"
    sampler.smc(200, simulations=5000, checkpoint=path)
    with pytest.warns(od.SamplingWarning, match="900 wanted: raise simulations"):
        assert sampler.smc(900, simulations=5000, checkpoint=path).simulations == 5000
    post = sampler.smc(900, simulations=20_000, checkpoint=path)
    assert post.ess("mu") >= 900
    assert_right(sampler, post)


@pytest.mark.parametrize("method", ["smc", "mcmc"])
def test_a_smooth_kernel_goes_on_down_where_most_of_its_mass_is_an_exact_match(method, tmp_path):
    sampler = od.Sampler(lambda rng, mu: rng.poisson(np.exp(mu)), 2, PRIOR, seed=1)
    call = {"kernel": "triangular", "simulations": 150_000, "checkpoint": tmp_path / "fit"}
    for epsilon in (1.5, 0.9):
        post = getattr(sampler, method)(1500, epsilon=epsilon, **call)
    assert post.simulations < 25_000
    density = stats.norm.pdf(GRID) * stats.poisson.pmf(2, np.exp(GRID))
    assert_moments(post, "mu", *grid_moments(GRID, density), miss=0.5)


def test_a_failed_check_is_not_forgotten_when_no_other_can_be_paid_for(tmp_path):
    sampler = od.Sampler(lambda rng, mu: rng.normal(mu, 1, 2), [-9, 9], PRIOR, seed=1)
    for simulations in (4000, 4010):
        with pytest.warns(od.SamplingWarning, match="does not reproduce"):
            post = sampler.rejection(100, simulations=simulations, checkpoint=tmp_path / "fit")
        assert post.simulations <= simulations


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")
@pytest.mark.parametrize(
    ("method", "call"),
    [
        ("rejection", {"draws": 400}),
        ("rejection", {"draws": 5000, "epsilon": NARROW}),
        ("smc", {"draws": 400}),
        ("smc", {"draws": 5000, "epsilon": NARROW}),
        ("mcmc", {"draws": 600}),
        ("mcmc", {"draws": 9000, "epsilon": WIDE}),
        ("metropolis", {"draws": 9000}),
    ],
)
def test_a_timed_fit_goes_on_when_it_is_called_again(method, call, tmp_path, monkeypatch):
    source = Counted()
    monkeypatch.setattr(time, "monotonic", lambda: source.calls[0] / 1000)
    monkeypatch.setattr(time, "perf_counter", time.monotonic)
    sampler = source.sampler()
    fit, path = getattr(sampler, method), tmp_path / "fit"
    first = fit(**call, seconds=8, checkpoint=path)
    post = fit(**call, seconds=8, checkpoint=path)
    assert 6000 < first.simulations <= 8000
    assert 6000 < post.simulations - first.simulations <= 8000
    assert np.isin(first["mu"], post["mu"]).any()
    assert 0 <= source.calls[0] - post.simulations <= 64
    assert_right(sampler, post)
