"""The recurrent networks in PyTorch, for training. Time is the first axis of their features."""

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
SUMMARY_WIDTH = 64  # of the hidden layers
SURROGATE_WIDTH = 32
# A surrogate starts with weak links and heads, and with components from narrow to wide.
LINK_SD = 0.1
HEAD_SD = 0.02
FIRST_LOG_WIDTHS = -2, -0.5
SATURATED = 20  # 1 - exp(-2x) is 1 beyond this, and its gradient 0


def _clock(steps: int) -> nn.Parameter:
    """It starts smooth, and can learn what is special about a step, such as a change in policy."""
    t = torch.arange(steps)
    ramp = 3 * t / steps - 1.5  # about standard
    onset = 2 / (1 + t)
    return nn.Parameter(torch.stack([ramp, onset, torch.zeros(steps)], dim=1))


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))


class SummaryModule(nn.Module):
    """From a series to the standardised parameters, by least squares (Jiang et al. 2017)."""

    def __init__(self, fixed: dict[str, np.ndarray], steps: int) -> None:
        super().__init__()
        self.scales = fixed["scales"]
        self.parameter_scales = fixed["parameter_scales"]
        self.clock = _clock(steps)
        self.gru = nn.GRU(len(self.scales) * PER_ENTRY + TICKS, STATE)
        self.first = nn.Linear(2 * STATE, SUMMARY_WIDTH)
        self.second = nn.Linear(SUMMARY_WIDTH, SUMMARY_WIDTH)
        self.last = nn.Linear(SUMMARY_WIDTH, len(self.parameter_scales))

    def estimate(self, series: np.ndarray) -> Tensor:
        x = torch.from_numpy(features.of_series(series, self.scales)).flatten(2)
        states = self.gru(torch.cat([x, self.clock[:, None].expand(-1, len(series), -1)], 2))[0]
        pooled = torch.cat([states[-1], states.mean(0)], 1)
        return self.last(relu(self.second(relu(self.first(pooled)))))

    def forward(self, thetas: np.ndarray, series: np.ndarray) -> Tensor:
        """The loss of each row."""
        truth = torch.from_numpy(features.of_values(thetas, self.parameter_scales)[:, :, 0])
        return (self.estimate(series) - truth).square().mean(1)


class SurrogateModule(nn.Module):
    """The density of each entry given those before it. emulator.pyx has the formulas.

    Within a step each channel adds to the hidden layer of the next (Larochelle and Murray 2011).
    """

    def __init__(self, fixed: dict[str, np.ndarray], steps: int, carry: np.ndarray) -> None:
        super().__init__()
        self.scales = fixed["scales"]
        self.parameter_scales = fixed["parameter_scales"]
        self.kinds = fixed["kinds"]
        channels = len(self.scales)
        inputs = channels * PER_ENTRY + TICKS + len(self.parameter_scales) * PER_VALUE
        self.clock = _clock(steps)
        self.gru = nn.GRU(inputs, STATE)
        self.first = nn.Linear(inputs + STATE, SURROGATE_WIDTH)
        self.second = nn.Linear(SURROGATE_WIDTH, SURROGATE_WIDTH)
        self.links = nn.Parameter(LINK_SD * torch.randn(channels, SURROGATE_WIDTH, PER_ENTRY))
        self.heads = nn.Parameter(HEAD_SD * torch.randn(channels, 3 * COMPONENTS, SURROGATE_WIDTH))
        start = [torch.zeros(2 * COMPONENTS), torch.linspace(*FIRST_LOG_WIDTHS, COMPONENTS)]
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
            below = logsigmoid(half - middle) + (-torch.expm1(-2 * half.clamp(max=SATURATED))).log()
            terms = logsigmoid(middle + half) + closed * below
        shares = logits.clamp(-LOG_LIMIT, LOG_LIMIT).log_softmax(0)
        return (shares + terms).logsumexp(0) * _tensor(~np.isnan(x))
