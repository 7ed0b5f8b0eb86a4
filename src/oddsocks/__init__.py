"""Bayesian inference for models that can be simulated: approximate Bayesian computation."""

from oddsocks.checks import SamplingWarning
from oddsocks.models.function import Model
from oddsocks.models.socks import Socks, socks_log_likelihood
from oddsocks.models.table import Table
from oddsocks.posterior.posterior import Posterior
from oddsocks.priors.prior import Prior
from oddsocks.sampler import Sampler

__version__ = "0.1.0"
__all__ = [
    "Model",
    "Posterior",
    "Prior",
    "Sampler",
    "SamplingWarning",
    "Socks",
    "Table",
    "socks_log_likelihood",
]
