"""A proposal over the latent space, as plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from oddsocks.core.mixture import Mixture
from oddsocks.core.prior import Space


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Over the `active` coordinates. It leaves the others to the prior."""

    active: np.ndarray
    mean: np.ndarray
    root: np.ndarray  # the Cholesky factor of the covariance

    @property
    def key(self) -> bytes:
        """Equal for equal Gaussians."""
        return self.mean.tobytes() + self.root.tobytes() + self.active.tobytes()


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture. What the shares leave of 1 goes to the prior."""

    gaussians: tuple[Gaussian, ...] = ()
    shares: tuple[float, ...] = ()

    def compile(self, space: Space) -> Mixture:
        return Mixture(
            space,
            self.shares,
            [gaussian.active for gaussian in self.gaussians],
            [gaussian.mean for gaussian in self.gaussians],
            [gaussian.root for gaussian in self.gaussians],
        )

    def is_same(self, other: Proposal) -> bool:
        pairs = zip(self.gaussians, other.gaussians, strict=True)
        return self.shares == other.shares and all(one.key == two.key for one, two in pairs)

    def log_ratios(self, space: Space, latent: np.ndarray) -> np.ndarray:
        """log(proposal / prior) at each point."""
        return -self.compile(space).log_weights(latent)


PRIOR = Proposal()


def log_prior(space: Space, latent: np.ndarray) -> np.ndarray:
    """Up to a constant. Each coordinate is uniform or standard normal."""
    return -0.5 * (latent[:, ~space.is_flat] ** 2).sum(axis=1)


def blend(parts: Iterable[tuple[float, Proposal]], least_share: float = 0) -> Proposal:
    """The mixture of proposals in these shares. The prior takes the rest, and any tiny share."""
    gaussians: dict[bytes, Gaussian] = {}
    shares: dict[bytes, float] = {}
    for weight, proposal in parts:
        for gaussian, share in zip(proposal.gaussians, proposal.shares, strict=True):
            # Successive proposals have Gaussians in common, and each need be evaluated only once.
            key = gaussian.key
            gaussians[key] = gaussian
            shares[key] = shares.get(key, 0) + float(weight * share)
    kept = [key for key, share in shares.items() if share > least_share]
    return Proposal(tuple(gaussians[key] for key in kept), tuple(shares[key] for key in kept))
