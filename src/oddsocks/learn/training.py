"""The training loop: seeded, with random gaps, a held-out set and early stopping."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from oddsocks.checks import stream_key

BATCH = 128
CHECKS = 20  # looks at the held-out set
PATIENCE = 6  # looks without a new best
RATE = 0.015
STEPS = 1500
EPOCHS = 30


def with_gaps(rng: np.random.Generator, series: np.ndarray) -> np.ndarray:
    """Hides entries in a third of the rows, so that a network learns to use only what it sees.

    The gaps never depend on the values, so the best prediction is the true conditional one.
    """
    rows, steps, channels = series.shape

    def some(chance: float, *shape: int) -> np.ndarray:
        return rng.random((rows, *(shape or (1, 1)))) < chance

    t = (np.arange(steps)[:, None] + 0.5) / steps
    start, length, rate = rng.random((3, rows, 1, 1))
    start, length, rate = 1.2 * start - 0.2, length**2, 0.9 * rate**2
    scattered = rng.random((rows, steps, 1)) < rate
    stretch = (start < t) & (t < start + length)
    gaps = some(0.15) & scattered | some(0.15) & stretch
    if channels > 1:
        gaps = gaps & (some(0.5) | some(0.5, 1, channels))
        gaps |= some(0.1) & (rng.random(series.shape) < rate)
        gaps |= some(0.1) & some(0.3, 1, channels)
    return np.where(gaps, np.nan, series)


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """One thread is as fast as several on layers this small, and keeps a seed's result the same."""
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


class Soap:
    """Adam in the eigenvectors of each matrix's gradient covariances (Vyas et al. 2024).

    It needs several times fewer steps than Adam, and on small layers costs little more.
    """

    def __init__(self, parameter: nn.Parameter) -> None:
        self.values = parameter.detach().view(-1, parameter.shape[-1])
        self.mean, self.square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self.covariances = [torch.zeros(n, n) if n <= 256 else None for n in self.values.shape]
        self.bases: list[torch.Tensor | None] = [None, None]

    def _turn(self, x: torch.Tensor, back: bool = False) -> torch.Tensor:
        left, right = self.bases
        if left is not None:
            x = (left if back else left.T) @ x
        return x if right is None else x @ (right.T if back else right)

    def step(self, gradient: torch.Tensor, step: int, rate: float) -> None:
        gradient = gradient.reshape(self.values.shape)
        for side, (covariance, g) in enumerate(zip(self.covariances, (gradient, gradient.T))):
            if covariance is not None:
                covariance.addmm_(g, g.T, beta=0.97)
                if step % 20 == 5:
                    basis = torch.linalg.eigh(covariance.double())[1].float()
                    old = self.bases[side]
                    overlap = (basis.T if old is None else basis.T @ old).square()
                    self.square = self.square @ overlap.T if side else overlap @ self.square
                    self.bases[side] = basis
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(self._turn(gradient).square(), 0.02)
        rate *= math.sqrt(1 - 0.98**step) / (1 - 0.9**step)
        direction = self._turn(self.mean) / (self.square.sqrt() + 1e-10)
        self.values.sub_(self._turn(direction, back=True), alpha=rate)


def train(
    build: Callable[[], nn.Module], thetas: np.ndarray, series: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights that did best on the held-out rows, and an account of the training."""
    key = stream_key(seed, "training")
    steps = CHECKS * max(min(EPOCHS * len(thetas) // BATCH, STEPS) // CHECKS, 10)
    rng = np.random.default_rng(key)
    held = min(len(thetas) // 10, 1024)
    checked = with_gaps(rng, series[:held])
    with _isolated(key >> 1):
        network = build()
        parameters = list(network.parameters())
        optimisers = [Soap(parameter) for parameter in parameters]
        best, lowest, waited, usual = {}, math.inf, 0, math.inf
        for step, rows in zip(range(1, steps + 1), _batches(rng, held, len(thetas))):
            loss = network(thetas[rows], with_gaps(rng, series[rows])).mean()
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            size = float(torch.cat([g.flatten() for g in gradients]).norm())
            if 0 < size < math.inf:
                allowed = min(size, 2 * usual)
                usual = allowed if usual == math.inf else 0.9 * usual + 0.1 * allowed
                rate = RATE * min(step / 30, 1, 1.25 * (1.001 - step / steps))
                for optimiser, gradient in zip(optimisers, gradients, strict=True):
                    optimiser.step(gradient * (allowed / size), step, rate)
            if step % (steps // CHECKS) == 0:
                with torch.no_grad():
                    score = float(network(thetas[:held], checked).mean())
                waited += 1
                if score < lowest:
                    best = {name: w.numpy().copy() for name, w in network.state_dict().items()}
                    lowest, waited = score, 0
                if waited == PATIENCE:
                    break
    return best, {"simulations": len(thetas), "seed": seed, "steps": step, "loss": lowest}


def _batches(rng: np.random.Generator, first: int, count: int) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(first + rng.permutation(count - first), -((first - count) // BATCH))
