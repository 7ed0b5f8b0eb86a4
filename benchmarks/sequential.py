"""How few simulations `smc` needs, and how close it comes to sbibm's reference posteriors."""

import numpy as np
import peers
from measure import DATA, Row, agree_weighted, limit, skipped
from numpy.random import default_rng
from problems import PROBLEMS, crescent
from scipy import stats

import oddsocks as od
from oddsocks.posterior.weights import effective_sizes

COST = "simulations an effective draw"


def fit(problem, observed, seed, draws, **settings):
    def simulate(rng, **theta):
        return problem.simulate(rng, np.column_stack([theta[name] for name in problem.names]))

    prior = dict.fromkeys(problem.names, stats.uniform(-problem.bound, 2 * problem.bound))
    sampler = od.Sampler(od.Model(simulate, batch=True), observed, prior, seed=seed, progress=False)
    post = sampler.smc(draws, **settings)
    thetas = np.column_stack([post.particles[name] for name in problem.names])
    return thetas, post.weights, post.simulations


def exact_square(name):
    """E |theta|^2 for an observation of zeros: the output is uniform in a ball, less the noise."""
    problem = PROBLEMS[name]
    ball = problem.epsilon**2 * problem.width / (problem.width + 2)
    if name == "four_means":
        return ball + problem.width * 0.5**2
    return ball + np.square(crescent(default_rng(0), 10**6)).sum(axis=0).mean()


def cost(who, name, fits):
    """The check pools the fits, so a posterior that is a few percent too narrow fails it."""
    thetas, weights, simulations = zip(*fits, strict=True)
    weights = [np.asarray(w) / np.sum(w) for w in weights]
    squares = np.square(np.concatenate(thetas)).sum(axis=1)
    agree_weighted(f"{who}, {name}", squares, np.concatenate(weights), exact_square(name))
    sizes = [effective_sizes(x, w).min() for x, w in zip(thetas, weights, strict=True)]
    return sum(simulations) / sum(sizes)


def efficiency(name, most, quick, kernels):
    problem, job = PROBLEMS[name], f"smc, {name.replace('_', ' ')}"
    seeds, zeros = range(3 if quick else 20), np.zeros(problem.width)
    fits = [fit(problem, zeros, seed, 2000, epsilon=problem.epsilon) for seed in seeds]
    ours = cost("oddsocks", name, fits)
    yield limit(job, ours, most, COST, f"2,000 draws, {len(seeds)} seeds")
    for kernel in () if quick else kernels:
        baseline = f"pyABC, {kernel} kernel"
        if (laps := peers.ask("pyABC", name, kernel)) is None:
            yield skipped(job, baseline, peers.ABSENT)
            continue
        theirs = cost(baseline, name, laps.results)
        detail = f"{ours:.0f} against {theirs:.0f} {COST}"
        yield Row(job, baseline, theirs / ours, detail=detail)


def c2st(reference, draws):
    """The held-out accuracy of a classifier between two samples, with sbibm's settings."""
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.neural_network import MLPClassifier

    points = (np.vstack([reference, draws]) - reference.mean(0)) / reference.std(0, ddof=1)
    labels = np.repeat([0, 1], len(reference))
    network = MLPClassifier((10 * points.shape[1],) * 2, max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    return cross_val_score(network, points, labels, cv=folds, n_jobs=-1).mean()


def accuracy(name, budget, most, observations):
    job, folder = f"C2ST, {name.replace('_', ' ')}, {budget:,} simulations", DATA / "sbibm" / name
    if not folder.exists():
        return skipped(job, "", "needs sbibm in ../shared/data")
    scores, draws = [], round(3 * budget**0.5)
    for i in observations:
        observed, reference = (
            np.loadtxt(folder / f"{kind}_{i}.csv", delimiter=",", skiprows=1)
            for kind in ("observation", "reference")
        )
        thetas, weights, _ = fit(PROBLEMS[name], observed, i, draws, simulations=budget)
        scores.append(c2st(reference, default_rng(i).choice(thetas, len(reference), p=weights)))
    each = ", ".join(f"{score:.3f}" for score in scores)
    detail = f"{draws} draws resampled to {len(reference):,}; by observation: {each}"
    return limit(job, np.mean(scores), most, "", detail)


def run(quick):
    yield from efficiency("two_moons", 44, quick, ("default", "local"))
    yield from efficiency("four_means", 290, quick, ("local",))
    if quick:
        return
    for budget, most in {10_000: 0.60, 100_000: 0.54}.items():
        yield accuracy("two_moons", budget, most, (1, 2, 3))
        yield accuracy("gaussian_mixture", budget, None, (1,))
        yield accuracy("slcp", budget, None, (1,))
