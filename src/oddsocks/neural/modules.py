"""The networks in PyTorch, for training. Time is the first axis of their features."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, relu

from oddsocks.neural import features
from oddsocks.neural.emulator import COMPONENTS, LOG_LIMIT, Kind
from oddsocks.neural.features import PER_ENTRY, PER_VALUE

STATE = 32  # of a GRU
TICKS = 3  # numbers that tell a network the time


def _clock(steps: int) -> nn.Parameter:
    """It starts smooth, and can learn what is special about a step, such as a change in policy."""
    t = torch.arange(steps)
    return nn.Parameter(torch.stack([3 * t / steps - 1.5, 2 / (1 + t), 0.0 * t], dim=1))


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))


class Estimator(nn.Module):
    """From a series to the standardised parameters, by least squares (Jiang et al. 2017)."""

    def __init__(self, fixed: dict[str, np.ndarray], steps: int, recurrent: bool) -> None:
        super().__init__()
        self.scales, self.targets = fixed["scales"], fixed["parameter_scales"]
        inputs, self.recurrent = len(self.scales) * PER_ENTRY, recurrent
        if recurrent:
            self.clock, self.gru = _clock(steps), nn.GRU(inputs + TICKS, STATE)
        self.first = nn.Linear(2 * STATE if recurrent else inputs, 64)
        self.second, self.last = nn.Linear(64, 64), nn.Linear(64, len(self.targets))

    def estimate(self, series: np.ndarray) -> Tensor:
        x = torch.from_numpy(features.of_series(series, self.scales)).flatten(2)
        if self.recurrent:
            states = self.gru(torch.cat([x, self.clock[:, None].expand(-1, len(series), -1)], 2))[0]
            x = torch.cat([states[-1:], states.mean(0, keepdim=True)], 2)
        return self.last(relu(self.second(relu(self.first(x[0])))))

    def forward(self, thetas: np.ndarray, series: np.ndarray) -> Tensor:
        """The loss of each row."""
        truth = torch.from_numpy(features.of_values(thetas, self.targets)[:, :, 0])
        return (self.estimate(series) - truth).square().mean(1)


class Emulator(nn.Module):
    """The density of each entry given those before it. emulator.pyx has the formulas.

    Within a step each channel adds to the hidden layer of the next (Larochelle and Murray 2011).
    """

    def __init__(self, fixed: dict[str, np.ndarray], steps: int, carry: np.ndarray) -> None:
        super().__init__()
        self.scales, self.parameter_scales = fixed["scales"], fixed["parameter_scales"]
        self.kinds, channels = fixed["kinds"], len(self.scales)
        inputs = channels * PER_ENTRY + TICKS + len(self.parameter_scales) * PER_VALUE
        self.clock, self.gru = _clock(steps), nn.GRU(inputs, STATE)
        self.first, self.second = nn.Linear(inputs + STATE, 32), nn.Linear(32, 32)
        self.links = nn.Parameter(0.1 * torch.randn(channels, 32, PER_ENTRY))
        self.heads = nn.Parameter(0.02 * torch.randn(channels, 3 * COMPONENTS, 32))
        start = [torch.zeros(2 * COMPONENTS), torch.linspace(-2, -0.5, COMPONENTS)]
        self.biases = nn.Parameter(torch.cat(start).repeat(channels, 1))
        self.carry = nn.Parameter(_tensor(carry))

    def forward(self, thetas: np.ndarray, series: np.ndarray) -> Tensor:
        """Minus the log-likelihood of each row."""
        rows, steps, channels = series.shape
        now = torch.from_numpy(features.of_series(series, self.scales))
        before = torch.cat([torch.zeros_like(now[:1]), now[:-1]])
        given = torch.from_numpy(features.of_values(thetas, self.parameter_scales)).flatten(1)
        clock = self.clock[:, None].expand(-1, rows, -1)
        x = torch.cat([before.flatten(2), clock, given.expand(steps, -1, -1)], 2)
        base = self.first(torch.cat([x, self.gru(x)[0]], 2)).flatten(0, 1)
        total = torch.zeros(steps * rows)
        for c in range(channels):
            mixture = self.heads[c] @ relu(self.second(relu(base))).T + self.biases[c, :, None]
            carried = self.carry[c] * before[:, :, c, 0].flatten()
            total = total + self._score(c, mixture, carried, series[:, :, c].T.ravel())
            if c + 1 < channels:
                base = base + now[:, :, c].flatten(0, 1) @ self.links[c].T
        return -total.view(steps, rows).sum(0)

    def _score(self, c: int, mixture: Tensor, carried: Tensor, x: np.ndarray) -> Tensor:
        centre, unit, mean, sd, least, most, _ = self.scales[c, 0].tolist()
        logits, locations, log_widths = mixture.split(COMPONENTS)
        rise = (mean + sd * (locations + carried)).clamp(least - sd, most + sd).exp()
        fall = rise.reciprocal()
        sharpness = 2 / sd * (-log_widths.clamp(-LOG_LIMIT, LOG_LIMIT)).exp() / (rise + fall)
        middle = (_tensor(np.nan_to_num((x - centre) / unit)) - 0.5 * (rise - fall)) * sharpness
        half = 0.5 / unit * sharpness
        if self.kinds[c] == Kind.REAL:
            terms = logsigmoid(middle) + logsigmoid(-middle) + (2 * half).log()
        else:
            closed = _tensor((x != 0) | (self.kinds[c] != Kind.COUNT))
            below = logsigmoid(half - middle) + (-torch.expm1(-2 * half.clamp(max=20))).log()
            terms = logsigmoid(middle + half) + closed * below
        shares = logits.clamp(-LOG_LIMIT, LOG_LIMIT).log_softmax(0)
        return (shares + terms).logsumexp(0) * _tensor(~np.isnan(x))
