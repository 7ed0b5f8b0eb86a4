"""More problems with exact answers, which played no part in choosing the networks' settings."""

import numpy as np
from exact_problems import Problem, by_quadrature
from numpy.random import default_rng
from scipy import special, stats


def made(simulate, log_likelihood, prior, truth, seed, size=400, **ranges):
    """Its data are simulated at `truth`, and `log_likelihood` takes them first."""
    [y] = simulate(default_rng(seed), **{name: np.array([x]) for name, x in truth.items()})
    exact = by_quadrature(lambda **theta: log_likelihood(y, **theta), prior, size=size, **ranges)
    return Problem(simulate, y, prior, {}, exact)


def dose_response():
    doses = np.linspace(-2, 2, 7)

    def simulate(rng, a, b):
        return rng.binomial(6, special.expit(a[:, None] + b[:, None] * doses))

    def log_likelihood(y, a, b):
        return stats.binom.logpmf(y, 6, special.expit(a + b * doses))

    prior = {"a": stats.norm(0, 5), "b": stats.norm(0, 5)}
    return made(simulate, log_likelihood, prior, {"a": 0.5, "b": 1.2}, 1, a=(-5, 6), b=(-2, 9))


def overdispersed_counts():
    def simulate(rng, mean, k):
        return rng.negative_binomial(k, k / (k + mean), (24, len(k))).T

    def log_likelihood(y, mean, k):
        return stats.nbinom.logpmf(y, k, k / (k + mean))

    prior = {"mean": stats.loguniform(0.1, 1000), "k": stats.loguniform(0.1, 10)}
    return made(
        simulate, log_likelihood, prior, {"mean": 40, "k": 0.8}, 2, mean=(1, 250), k=(0.1, 4)
    )


def censored_survival():
    """Times beyond 2 are recorded as 2."""

    def simulate(rng, shape, scale):
        return (scale * rng.weibull(shape, (20, len(shape)))).T.clip(max=2)

    def log_likelihood(y, shape, scale):
        law = stats.weibull_min(shape, scale=scale)
        return np.where(y < 2, law.logpdf(y), law.logsf(y))

    prior = {"shape": stats.uniform(0.3, 4), "scale": stats.uniform(0.1, 6)}
    truth = {"shape": 1.4, "scale": 1.8}
    return made(simulate, log_likelihood, prior, truth, 3, shape=(0.3, 4.3), scale=(0.1, 6.1))


def contaminated_sample():
    def simulate(rng, share, shift):
        size = 15, len(share)
        return rng.normal(shift * (rng.random(size) < share), 1).T

    def log_likelihood(y, share, shift):
        return np.log((1 - share) * stats.norm.pdf(y) + share * stats.norm.pdf(y, shift))

    prior = {"share": stats.beta(2, 2), "shift": stats.uniform(-8, 16)}
    truth = {"share": 0.3, "shift": 3}
    return made(simulate, log_likelihood, prior, truth, 4, share=(0, 1), shift=(-8, 8))


def chain_binomial():
    """Reed and Frost's generations of cases among 200 people."""

    def simulate(rng, r):
        left, cases = np.full(len(r), 197), [np.full(len(r), 3)]
        for _ in range(10):
            cases.append(rng.binomial(left, -np.expm1(-r * cases[-1] / 200)))
            left -= cases[-1]
        return np.transpose(cases[1:])

    def log_likelihood(y, r):
        return stats.binom.logpmf(y, 197 + y - y.cumsum(), -np.expm1(-r * np.r_[3, y[:-1]] / 200))

    return made(simulate, log_likelihood, {"r": stats.expon(0, 3)}, {"r": 1.7}, 5, r=(0.5, 4))


def product_ridge():
    """Only the product of the two is seen."""

    def simulate(rng, rate, reporting):
        return rng.poisson(100 * rate * reporting, (3, len(rate))).T

    def log_likelihood(y, rate, reporting):
        return stats.poisson.logpmf(y, 100 * rate * reporting)

    prior = {"rate": stats.gamma(3), "reporting": stats.beta(2, 3)}
    truth = {"rate": 3, "reporting": 0.4}
    return made(simulate, log_likelihood, prior, truth, 6, 1500, rate=(0.5, 16), reporting=(0, 1))


def saturating_curve():
    amounts = np.geomspace(0.1, 30, 12)

    def simulate(rng, top, half, noise):
        return rng.normal(top[:, None] * amounts / (half[:, None] + amounts), noise[:, None])

    def log_likelihood(y, top, half, noise):
        return stats.norm.logpdf(y, top * amounts / (half + amounts), noise)

    prior = {
        "top": stats.uniform(0, 500),
        "half": stats.loguniform(0.01, 100),
        "noise": stats.expon(0, 10),
    }
    truth, ranges = (
        {"top": 80, "half": 2, "noise": 4},
        {"top": (55, 110), "half": (0.5, 5), "noise": (0.5, 14)},
    )
    return made(simulate, log_likelihood, prior, truth, 7, 70, **ranges)


def mean_reverting_path():
    def simulate(rng, level, memory):
        path = [np.zeros(len(level))]
        for _ in range(40):
            path.append(rng.normal(level + memory * (path[-1] - level), 1))
        return np.transpose(path[1:])

    def log_likelihood(y, level, memory):
        return stats.norm.logpdf(y, level + memory * (np.r_[0, y[:-1]] - level), 1)

    prior = {"level": stats.norm(0, 20), "memory": stats.uniform(0, 0.95)}
    truth = {"level": 12, "memory": 0.7}
    return made(simulate, log_likelihood, prior, truth, 8, level=(5, 25), memory=(0, 0.95))


PROBLEMS = {
    maker.__name__.replace("_", " "): maker
    for maker in (
        dose_response,
        overdispersed_counts,
        censored_survival,
        contaminated_sample,
        chain_binomial,
        product_ridge,
        saturating_curve,
        mean_reverting_path,
    )
}
