"""The GRUs' training loop: seeded, with random gaps, a held-out set and early stopping."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from oddsocks.core.streams import Purpose, child_seed, generator
from oddsocks.neural.gaps import with_gaps
from oddsocks.neural.isolation import isolated
from oddsocks.neural.scales import channel_ranges
from oddsocks.neural.soap import Soap
from oddsocks.runtime.progress import Progress

BATCH = 128
HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1024
LOOKS = 20  # at the held-out set
PATIENCE = 6  # looks without a new best

# The length of training: about 30 passes over a few simulations, 9 over 20,000, and 3 over more.
USUAL_STEPS = 1400
FEWEST_STEPS = 200
FEWEST_PASSES = 3
MOST_PASSES = 30

RATE = 0.015
RISING_STEPS = 30
FALLING_SHARE = 0.8  # of the steps
LAST_RATE = 0.001  # keeps the final step from being empty
FIRST_GRADIENT = 100  # the limit on its size, before any size is usual
GRADIENT_LIMIT = 2  # times the usual size
GRADIENT_MEMORY = 0.9


def train(
    build: Callable[[], nn.Module], thetas: np.ndarray, series: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights that did best on the held-out rows, and an account of the training.

    `build` makes a module that gives a loss for each row of `thetas` and `series`.
    """
    rng = generator(seed, Purpose.TRAINING)
    held = min(int(HELD_OUT_SHARE * len(thetas)), MOST_HELD_OUT)
    held_out = thetas[:held], with_gaps(rng, series[:held])
    batches = _batches(rng, np.arange(held, len(thetas)))
    steps_a_look = _planned_steps(len(thetas)) // LOOKS

    best: dict[str, np.ndarray] = {}
    lowest = math.inf
    waited = 0
    with isolated(child_seed(seed, Purpose.INITIAL_WEIGHTS)), closing(Progress(None)) as progress:
        module = build()
        descent = _Descent(list(module.parameters()), steps_a_look * LOOKS)
        for _ in range(LOOKS):
            for rows in islice(batches, steps_a_look):
                descent.step(module(thetas[rows], with_gaps(rng, series[rows])).mean())
                progress.update("training", descent.steps / descent.planned)
            loss = _mean_loss(module, *held_out)
            waited += 1
            if loss < lowest:
                best = {name: w.numpy().copy() for name, w in module.state_dict().items()}
                lowest = loss
                waited = 0
            if waited == PATIENCE:
                break
    if not best:
        raise RuntimeError("training gave no finite loss: check the model's outputs")
    return best, {
        "simulations": len(thetas),
        "seed": seed,
        "steps": descent.steps,
        "loss": lowest,
        "range": channel_ranges(series),
    }


def _mean_loss(module: nn.Module, thetas: np.ndarray, series: np.ndarray) -> float:
    with torch.no_grad():
        batches = _split(np.arange(len(thetas)))
        return sum(float(module(thetas[i], series[i]).sum()) for i in batches) / len(thetas)


def _planned_steps(simulations: int) -> int:
    one_pass = simulations // BATCH
    return max(min(MOST_PASSES * one_pass, USUAL_STEPS), FEWEST_PASSES * one_pass, FEWEST_STEPS)


def _split(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) / BATCH))


def _batches(rng: np.random.Generator, rows: np.ndarray) -> Iterator[np.ndarray]:
    while True:
        yield from _split(rng.permutation(rows))


class _Descent:
    """The rate rises briefly, holds, and falls to 0. Outsized gradients are clipped."""

    def __init__(self, parameters: list[nn.Parameter], planned: int) -> None:
        self.parameters = parameters
        self.planned = planned
        self.steps = 0
        self.optimisers = [Soap(parameter) for parameter in parameters]
        self.usual = 0.0

    def step(self, loss: torch.Tensor) -> None:
        self.steps += 1
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        size = float(torch.cat([gradient.flatten() for gradient in gradients]).double().norm())
        if not 0 < size < math.inf:
            return
        if self.usual:
            allowed = min(size, GRADIENT_LIMIT * self.usual)
            self.usual = GRADIENT_MEMORY * self.usual + (1 - GRADIENT_MEMORY) * allowed
        else:
            allowed = self.usual = min(size, FIRST_GRADIENT)
        rising = self.steps / RISING_STEPS
        falling = (1 + LAST_RATE - self.steps / self.planned) / FALLING_SHARE
        rate = RATE * min(rising, 1, falling)
        for optimiser, gradient in zip(self.optimisers, gradients, strict=True):
            optimiser.step(gradient * (allowed / size), rate)
