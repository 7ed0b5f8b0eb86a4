import numpy as np
import pytest
from harness import assert_mean
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from oddsocks.neural.density.encodings import OutputScale
from oddsocks.neural.density.loss import MixtureLoss
from oddsocks.neural.density.network import Density, Values
from oddsocks.neural.density.perceptron import EXAMPLES_A_CHUNK, Perceptron
from oddsocks.neural.density.series import History, Layout


def shaken(density, rng, by=0.05):
    for matrix in density.perceptron().matrices(density.weights):
        matrix += by * rng.normal(size=matrix.shape)
    return density


def start(values, whole, rng, components=3):
    inputs = rng.normal(size=(len(values.points), 2))
    return Density.start(inputs, values, np.ones(len(inputs)), whole, rng, components=components)


@settings(max_examples=25)
@given(
    st.lists(st.booleans(), min_size=1, max_size=5),
    st.integers(0, 4),
    st.integers(1, 3),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_gradients_match_finite_differences(whole, band, components, skip, seed):
    rng, size = np.random.default_rng(seed), len(whole)
    loss = MixtureLoss(components, min(band, size - 1), np.array(whole, np.uint8))
    perceptron = Perceptron(3, loss, width=32, depth=2, skip=skip, smoothness=2)
    weights, gradient = np.zeros((2, perceptron.size), np.float32)
    for matrix in perceptron.matrices(weights):
        matrix[:] = rng.normal(0, 0.1, matrix.shape)
    examples = rng.normal(size=(EXAMPLES_A_CHUNK, 3 + loss.targets)).astype(np.float32)
    examples[:, 3 + size :] = abs(examples[:, 3 + size :])
    perceptron.gradient(weights, examples, np.arange(len(examples)), gradient, clip=False)

    for layer in range(3):
        step = np.zeros_like(weights)
        matrix = perceptron.matrices(step)[layer]
        matrix[:] = rng.normal(0, 1e-3, matrix.shape)
        up, down = (perceptron.evaluate(weights + sign * step, examples).sum() for sign in (1, -1))
        # The slope along a random direction is about 1e-3 of the layer's gradient's norm.
        typical = 1e-3 * np.linalg.norm(perceptron.matrices(gradient)[layer])
        assert abs((up - down) / 2 - gradient @ step) < 0.01 * typical


@pytest.mark.parametrize("size", [1, 4, 30])
def test_the_density_is_that_of_its_mixture_and_so_are_the_draws(size):
    rng = np.random.default_rng(size)
    points = rng.normal(size=(500, size)).cumsum(axis=1)
    density = shaken(start(Values(points), np.zeros(size, int), rng), rng, 0.02)
    inputs = rng.normal(size=(1, 2))
    mixtures = density.mixtures(inputs)
    [shares], [means], [roots] = mixtures
    terms = [
        np.log(share) + stats.multivariate_normal(mean, root @ root.T).logpdf(points)
        for share, mean, root in zip(shares, means, roots, strict=True)
    ]
    found = density.log_density(inputs, Values(points))
    np.testing.assert_allclose(found, np.logaddexp.reduce(terms), atol=1e-3)

    [draws] = mixtures.sample(40_000, rng)
    squares = shares @ (means**2 + (roots**2).sum(axis=2))
    assert_mean(draws**2, squares, near_miss=1.1 * squares)


@pytest.mark.parametrize("law", [stats.bernoulli(0.2), stats.nbinom(0.5, 0.02)])
def test_the_chances_of_whole_numbers_sum_to_one(law):
    rng = np.random.default_rng(1)
    counts = law.rvs((2000, 1), random_state=rng).astype(float)
    scale = OutputScale.of(counts, np.ones(2000))
    density = shaken(start(scale.values(counts), scale.whole, rng), rng)
    every = scale.values(np.arange(counts.max() + 1)[:, None])
    assert np.exp(density.log_density(np.ones((1, 2)), every)).sum() == pytest.approx(1, abs=1e-4)


def test_skewed_columns_alone_are_compressed():
    z = np.random.default_rng(1).normal(size=3000)
    scale = OutputScale.of(np.c_[z, np.exp(3 * z), 0 * z, z > 0], np.ones(3000))
    assert scale.columns.tolist() == [0, 1, 3]
    assert (scale.units > 0).tolist() == [False, True, False]
    assert scale.whole.tolist() == [0, 0, 1]


@given(st.lists(st.booleans(), min_size=12, max_size=12).filter(any), st.data())
def test_an_entry_sees_only_those_before_it(present, data):
    present = np.array(present)
    layout = Layout.of([np.arange(6), np.arange(6, 12)], present)
    outputs = np.random.default_rng(1).normal(size=(50, present.sum()))
    history = History(layout, OutputScale.of(outputs.reshape(-1, 1), np.ones(outputs.size)))
    entry = data.draw(st.integers(0, present.sum() - 1))
    changed = outputs.copy()
    changed[:, entry] += 1
    sees_it = (history(changed) != history(outputs)).any(axis=(0, 2))
    order = 2 * layout.steps + layout.channels
    np.testing.assert_array_equal(sees_it, order > order[entry])
