"""SOAP: Adam in the eigenvectors of a matrix's gradient covariances (Vyas et al. 2024)."""

from __future__ import annotations

import math

import torch
from torch import Tensor

WIDEST = 256  # a longer side of a matrix is left as it is
REFRESH = 20  # steps between eigendecompositions
FIRST_REFRESH = 5
# What each running average keeps at a step.
MEAN_DECAY = 0.9
SQUARE_DECAY = 0.98
COVARIANCE_DECAY = 0.97
EPSILON = 1e-10  # Adam's
# A ridge moves no eigenvector, and keeps the solver clear of dead units' denormals.
RELATIVE_RIDGE = 1e-9
LEAST_RIDGE = 1e-30


class Soap:
    """Optimises one parameter in place. Its leading axes are the matrix's rows."""

    def __init__(self, parameter: Tensor) -> None:
        self.values = parameter.detach().view(-1, parameter.shape[-1])
        self.mean = torch.zeros_like(self.values)
        self.square = torch.zeros_like(self.values)
        self.covariances = [torch.zeros(n, n) if n <= WIDEST else None for n in self.values.shape]
        self.bases: list[Tensor | None] = [None, None]
        self.steps = 0

    def step(self, gradient: Tensor, rate: float) -> None:
        self.steps += 1
        gradient = gradient.reshape(self.values.shape)
        for side, rows in enumerate((gradient, gradient.T)):
            covariance = self.covariances[side]
            if covariance is not None:
                covariance.addmm_(rows, rows.T, beta=COVARIANCE_DECAY)
                if self.steps % REFRESH == FIRST_REFRESH:
                    self._rebase(side, covariance)
        self.mean.lerp_(gradient, 1 - MEAN_DECAY)
        self.square.lerp_(self._turn(gradient).square(), 1 - SQUARE_DECAY)
        rate *= math.sqrt(1 - SQUARE_DECAY**self.steps) / (1 - MEAN_DECAY**self.steps)
        direction = self._turn(self.mean) / (self.square.sqrt() + EPSILON)
        self.values.sub_(self._turn(direction, back=True), alpha=rate)

    def _rebase(self, side: int, covariance: Tensor) -> None:
        """The variances move to the new basis as if they were independent in the old one."""
        ridge = (RELATIVE_RIDGE * covariance.trace() + LEAST_RIDGE) * torch.eye(len(covariance))
        basis = torch.linalg.eigh((covariance + ridge).double()).eigenvectors.float()
        old = self.bases[side]
        overlap = (basis.T if old is None else basis.T @ old).square()
        self.square = self.square @ overlap.T if side else overlap @ self.square
        self.bases[side] = basis

    def _turn(self, x: Tensor, back: bool = False) -> Tensor:
        left, right = self.bases
        if left is not None:
            x = (left if back else left.T) @ x
        return x if right is None else x @ (right.T if back else right)
