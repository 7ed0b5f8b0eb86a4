"""Tables of a continuous distribution's quantile function, over a standard normal z."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oddsocks.core.polyline import Polyline
from oddsocks.core.prior import TABLE_REACH, QuantileTable
from oddsocks.priors.distribution import Distribution
from oddsocks.priors.tails import BULK, Tail

NODES = np.arange(-2, 4)  # a cell's quintic passes through these neighbouring knots
KNOTS_A_UNIT = 16, 256  # of z: the first that leaves under UNFITTED_MASS is kept
UNFITTED_MASS = 1e-3
CELL_ERROR = 1e-5  # as a share of the cell's width, which is 3e-7 in probability
STRICT_REACH = 4  # standard deviations. Beyond them that share rises, to 0.3% at the table's edge.
SLACKENING = 8  # the power by which it rises
SIXTH_DIFFERENCES = 200  # to one error of central quintic interpolation: about 1024 / 5

# Straight pieces stand in where no quintic fits.
PIECES_A_UNIT = 2**14, 2**9  # within STRICT_REACH, and beyond it
KINK = 0.2  # a change of slope, as a share of it, that a straight piece cannot follow
KINK_KNOTS = 2**14  # are shared among such pieces, in each round of cutting them
MOST_KINKS = 2**10  # in a round, since noise in SciPy's inverse looks like them
FINEST = 2.0**-30  # a piece this short, in z, is not cut again
JUMP = 1000  # a piece that then rises this many times more than its neighbours crosses a hole


class Quantile:
    """The quantile function at any z, however far out."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        lowest, median, highest = self._in_bulk(np.array([-BULK, 0, BULK]))
        self.tails = (
            Tail.of(distribution, -1, median, lowest),
            Tail.of(distribution, 1, median, highest),
        )

    def _in_bulk(self, z: np.ndarray) -> np.ndarray:
        """Each half from its own tail, where the probabilities keep their digits."""
        from scipy.special import ndtr

        values = np.empty_like(z)
        for half, inverse in ((z <= 0, self.distribution.ppf), (z > 0, self.distribution.isf)):
            if half.any():
                values[half] = inverse(ndtr(-abs(z[half])))
        return values

    def __call__(self, z: np.ndarray) -> np.ndarray:
        values = np.empty_like(z)
        bulk = abs(z) <= BULK
        values[bulk] = self._in_bulk(z[bulk])
        for tail in self.tails:
            far = tail.side * z > BULK
            values[far] = tail(abs(z[far]))
        return values


def tabulate_continuous(distribution: Distribution) -> QuantileTable:
    quantile = Quantile(distribution)
    for per_unit in KNOTS_A_UNIT:
        # Three more knots on each side serve the outer cells' quintics and errors.
        z = np.arange(-TABLE_REACH * per_unit - 3, TABLE_REACH * per_unit + 4) / per_unit
        knots = quantile(z)
        quintics, fitted = _fit_quintics(knots, z[3:-4])
        if np.exp(-0.5 * z[3:-4][~fitted] ** 2).sum() / per_unit < UNFITTED_MASS:
            break
    quintics[~fitted] = np.nan
    z, knots = z[3:-3], knots[3:-3]
    polyline = _polyline(quantile, *_bulk_knots(quantile, z, knots, ~fitted))
    ordered = np.fmax.accumulate(np.nan_to_num(knots, nan=-np.inf))
    return QuantileTable(quintics, ordered, (distribution.low, distribution.high), polyline)


def _fit_quintics(knots: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients for the cell at each of `starts`, and whether they are exact enough."""
    windows = np.lib.stride_tricks.sliding_window_view(knots[1:-1], len(NODES))
    left, right = windows[:, 2], windows[:, 3]
    rises = windows - left[:, None]
    quintics = rises @ np.linalg.inv(np.vander(NODES, increasing=True)).T
    quintics[:, 0] = left
    sixth = abs(np.diff(knots, 6))
    error = np.maximum(sixth[:-1], sixth[1:]) / SIXTH_DIFFERENCES
    allowed = CELL_ERROR * np.maximum(abs(starts) / STRICT_REACH, 1) ** SLACKENING
    return quintics, error <= allowed * (right - left) + 2 * np.spacing(abs(left))


def _bulk_knots(
    quantile: Quantile, z: np.ndarray, values: np.ndarray, unfitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The table's knots within the bulk, and finer ones in its `unfitted` cells."""
    width = z[1] - z[0]
    depths = abs(z[:-1] + width / 2)
    wanted = unfitted & (depths < BULK) & (np.isfinite(values[:-1]) | np.isfinite(values[1:]))
    found = [(z[abs(z) <= BULK], values[abs(z) <= BULK])]
    for zone, per_unit in zip(
        (depths < STRICT_REACH, depths > STRICT_REACH), PIECES_A_UNIT, strict=True
    ):
        found += _subdivided(quantile, z[:-1][wanted & zone], width, round(width * per_unit))
    z, first = np.unique(np.concatenate([part[0] for part in found]), return_index=True)
    values = np.concatenate([part[1] for part in found])[first]

    rises = np.diff(values)
    finest = np.diff(z)[1:-1] <= FINEST
    jumps = 1 + np.flatnonzero(finest & (rises[1:-1] > JUMP * (rises[:-2] + rises[2:])))
    z[jumps + 1] = z[jumps]
    return z, values


def _subdivided(
    quantile: Quantile, starts: np.ndarray, width: float, parts: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Knots that cut these cells into `parts`, and then ever finer ones around any kinks."""
    while len(starts) and width > FINEST:
        width /= parts
        z = starts[:, None] + width * np.arange(-1, parts + 2)
        values = quantile(z)
        yield z[:, 1:-2].ravel(), values[:, 1:-2].ravel()
        rises = np.diff(values)
        changes = abs(np.diff(rises))
        bends = changes[:, :-1] + changes[:, 1:] - KINK * rises[:, 1:-1]
        kinked = bends > 4 * np.spacing(abs(values[:, 1:-2]))
        kinked &= abs(z[:, 1:-2]) < STRICT_REACH
        starts = z[:, 1:-2][kinked][np.argsort(bends[kinked])[-MOST_KINKS:]]
        parts = KINK_KNOTS >> (len(starts) - 1).bit_length()


def _polyline(quantile: Quantile, z: np.ndarray, values: np.ndarray) -> Polyline:
    """Joins the tails to these knots of the bulk."""
    distribution, (lower, upper) = quantile.distribution, quantile.tails
    below, above = (_tail_knots(distribution, tail) for tail in (lower, upper))
    knots = np.hstack([below[:, ::-1], [z, values, np.full_like(z, np.nan)], above])
    z, values, anchors = knots[:, np.isfinite(knots[1])]
    if len(z) < 2:
        raise ValueError("SciPy cannot compute its quantiles")
    values = np.maximum.accumulate(values).clip(distribution.low, distribution.high)
    # A piece takes the anchor of its outer knot.
    anchors = np.where(z[1:] > 0, anchors[1:], anchors[:-1])
    before, after = (
        end if tail.bounded else np.nan for tail, end in ((lower, values[0]), (upper, values[-1]))
    )
    return Polyline(np.maximum.accumulate(z), values, anchors, before, after)


def _tail_knots(distribution: Distribution, tail: Tail) -> np.ndarray:
    """Rows of z, values and anchors, going outward. They end on a bound that has any density."""
    depths = tail.depths[1:]
    knots = np.array([tail.side * depths, tail(depths), np.full_like(depths, tail.anchor)])
    if tail.bounded and distribution.log_density(tail.anchor) > -np.inf:
        last = tail.side * (depths.max(initial=BULK) + 1)
        knots = np.column_stack([knots, [last, tail.anchor, np.nan]])
    return knots
