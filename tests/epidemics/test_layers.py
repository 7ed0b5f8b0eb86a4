"""To pass over the layers that a person is not in changes no outbreak."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import oddsocks as od
from oddsocks.epidemics import layers

PEOPLE = 400


def random_layer(rng):
    kind = rng.choice(["edges", "weights", "some mix", "all mix"], p=[0.5, 0.3, 0.15, 0.05])
    if kind == "all mix":
        return PEOPLE
    if kind == "some mix":
        return set(rng.choice(PEOPLE, 30).tolist())
    count = rng.choice([0, 20, 300])
    weights = rng.exponential(size=count) if kind == "weights" else np.ones(count)
    return sparse.csr_array((weights, rng.integers(PEOPLE, size=(2, count))), (PEOPLE, PEOPLE))


def random_case(seed):
    """A model's arguments and its parameters. Some rates are 0, always or from a change on."""
    rng = np.random.default_rng(seed)
    graph = {f"l{i}": random_layer(rng) for i in range(rng.integers(2, 40))}
    graph["base"] = sparse.eye_array(PEOPLE, k=1, format="csr")
    some = list(graph)[::3]
    options = {
        "initial": int(rng.choice([3, 200])),
        "period": str(rng.choice(["exponential", "fixed"])),
        "changes": {"closed": (2.5, some), "eased": 4.0},
    }
    scale = rng.choice([0.3, 3, 1e300])
    parameters = {f"beta_{name}": scale * rng.random() * (rng.random() < 0.8) for name in graph}
    parameters |= {"gamma": 0.5, "sigma": 2.0, "closed": 0.0, "eased": 0.5}
    return graph, options, parameters


@pytest.mark.parametrize("seed", range(20))
def test_outbreaks_are_those_of_visiting_every_layer(seed, monkeypatch):
    graph, options, parameters = random_case(seed)
    runs = []
    for share in 0, 2:
        monkeypatch.setattr(layers, "SPARSE_SHARE", share)
        model = od.NetworkSIR(graph, np.arange(10), **options)
        counts = model.simulate(parameters, size=3, seed=seed)
        runs.append({"counts": counts, **model.outbreak(seed, **parameters)})
        assert model._layers.sparse == bool(share)
    assert runs[0]["counts"].any()
    np.testing.assert_equal(*runs)


def test_a_model_that_has_simulated_can_be_pickled():
    graph, options, parameters = random_case(1)
    model = od.NetworkSIR(graph, np.arange(10), **options)
    counts = model.simulate(parameters, seed=1)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.simulate(parameters, seed=1), counts)
