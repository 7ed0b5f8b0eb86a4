"""The training loop: seeded, with random gaps, a held-out set and early stopping."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from oddsocks.core.streams import Purpose, stream_key
from oddsocks.neural.soap import Soap
from oddsocks.runtime.progress import Progress

BATCH = 128
CHECKS = 20  # looks at the held-out set
PATIENCE = 6  # looks without a new best
RATE = 0.015


def with_gaps(rng: np.random.Generator, series: np.ndarray) -> np.ndarray:
    """Hides entries in a third of the rows, so that a network learns to use only what it sees.

    The gaps never depend on the values, so the best prediction is the true conditional one.
    """
    rows, steps, channels = series.shape

    def some(chance: float, *shape: int) -> np.ndarray:
        return rng.random((rows, *(shape or (1, 1)))) < chance

    t = (np.arange(steps)[:, None] + 0.5) / steps
    start, length, rate = rng.random((3, rows, 1, 1))
    # A stretch of gaps is as often at the start, or at the end, as in between.
    length, rate = 0.9 * length, 0.9 * rate**2
    start = (3 * start - 1).clip(0, 1) * (1 - length)
    scattered = rng.random((rows, steps, 1)) < rate
    stretch = (start < t) & (t < start + length)
    gaps = some(0.15) & scattered | some(0.2) & stretch
    if channels > 1:
        gaps = gaps & (some(0.5) | some(0.5, 1, channels))
        gaps |= some(0.1) & (rng.random(series.shape) < rate)
        gaps |= some(0.1) & some(0.3, 1, channels)
    return np.where(gaps, np.nan, series)


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """Leaves PyTorch as it was. On one thread a seed's result does not depend on the cores."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            torch.set_default_dtype(dtype)


def train(
    build: Callable[[], nn.Module], thetas: np.ndarray, series: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights that did best on the held-out rows, and an account of the training.

    `build` makes a module that gives a loss for each row of `thetas` and `series`.
    """
    rng = np.random.default_rng(key := stream_key(seed, Purpose.TRAINING))
    held = min(len(thetas) // 10, 1024)
    checked = with_gaps(rng, series[:held])
    batches = _batches(rng, np.arange(held, len(thetas)))
    stint = _steps(len(thetas)) // CHECKS
    with _isolated(key >> 1), closing(Progress(None)) as progress:
        network = build()
        descent = _Descent(list(network.parameters()), stint * CHECKS)
        best, lowest, waited = {}, math.inf, 0
        for _ in range(CHECKS):
            for rows in islice(batches, stint):
                descent.step(network(thetas[rows], with_gaps(rng, series[rows])).mean())
                progress.update("training", descent.steps / descent.planned)
            with torch.no_grad():
                parts = np.array_split(np.arange(held), -(-held // BATCH))
                loss = sum(float(network(thetas[i], checked[i]).sum()) for i in parts) / held
            waited += 1
            if loss < lowest:
                best = {name: w.numpy().copy() for name, w in network.state_dict().items()}
                lowest, waited = loss, 0
            if waited == PATIENCE:
                break
    if not best:
        raise RuntimeError("training gave no finite loss: check the model's outputs")
    about = {"simulations": len(thetas), "seed": seed, "steps": descent.steps, "loss": lowest}
    return best, about | {
        "range": [f(series, axis=(0, 1)).tolist() for f in (np.nanmin, np.nanmax)]
    }


def _steps(simulations: int) -> int:
    """About 30 passes over a few simulations, 9 over 20,000, and 3 over a great many."""
    one_pass = simulations // BATCH
    return max(min(30 * one_pass, 1400), 3 * one_pass, 200)


def _batches(rng: np.random.Generator, rows: np.ndarray) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rng.permutation(rows), -(-len(rows) // BATCH))


class _Descent:
    """The rate rises briefly, holds, and falls to 0. No gradient may be twice the usual size."""

    def __init__(self, parameters: list[nn.Parameter], planned: int) -> None:
        self.parameters, self.planned, self.steps = parameters, planned, 0
        self.optimisers = [Soap(parameter) for parameter in parameters]
        self.usual = 0.0

    def step(self, loss: torch.Tensor) -> None:
        self.steps += 1
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        size = float(torch.cat([gradient.flatten() for gradient in gradients]).double().norm())
        if not 0 < size < math.inf:
            return
        allowed = min(size, 2 * self.usual or 100)
        self.usual = 0.9 * (self.usual or allowed) + 0.1 * allowed
        rate = RATE * min(self.steps / 30, 1, 1.25 * (1.001 - self.steps / self.planned))
        for optimiser, gradient in zip(self.optimisers, gradients, strict=True):
            optimiser.step(gradient * (allowed / size), rate)
