"""Bayesian inference for models that can be simulated: approximate Bayesian computation."""

from oddsocks.checking.calibrate import calibrate
from oddsocks.checking.compare import compare
from oddsocks.checks import SamplingWarning
from oddsocks.models.function import Model
from oddsocks.models.sir.model import NetworkSIR
from oddsocks.models.socks import Socks, socks_log_likelihood
from oddsocks.models.table import Table
from oddsocks.posterior.posterior import Posterior
from oddsocks.posterior.storage import load
from oddsocks.priors.prior import Prior
from oddsocks.sampler import Sampler

__version__ = "0.1.0"
__all__ = [
    "Model",
    "NetworkSIR",
    "Posterior",
    "Prior",
    "Sampler",
    "SamplingWarning",
    "Socks",
    "Table",
    "calibrate",
    "compare",
    "load",
    "socks_log_likelihood",
]
