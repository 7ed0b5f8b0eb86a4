"""Bayesian inference for models that can be simulated: approximate Bayesian computation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddsocks.amortised.learn import learn_posterior as learn_posterior
    from oddsocks.assessment.calibrate import calibrate as calibrate
    from oddsocks.assessment.compare import compare as compare
    from oddsocks.epidemics.model import NetworkSIR as NetworkSIR
    from oddsocks.loading import load as load
    from oddsocks.models.function import Model as Model
    from oddsocks.models.reference_table import Table as Table
    from oddsocks.models.socks import Socks as Socks
    from oddsocks.models.socks import socks_log_likelihood as socks_log_likelihood
    from oddsocks.neural.summary import learn_summary as learn_summary
    from oddsocks.neural.surrogate import learn_surrogate as learn_surrogate
    from oddsocks.posterior.posterior import Posterior as Posterior
    from oddsocks.priors.prior import Prior as Prior
    from oddsocks.sampler import Sampler as Sampler
    from oddsocks.validation import SamplingWarning as SamplingWarning

__version__ = "0.1.0"

# A name is imported when it is first used, so that a program pays only for what it calls.
_HOMES = {
    "Model": "models.function",
    "NetworkSIR": "epidemics.model",
    "Posterior": "posterior.posterior",
    "Prior": "priors.prior",
    "Sampler": "sampler",
    "SamplingWarning": "validation",
    "Socks": "models.socks",
    "Table": "models.reference_table",
    "calibrate": "assessment.calibrate",
    "compare": "assessment.compare",
    "learn_posterior": "amortised.learn",
    "learn_summary": "neural.summary",
    "learn_surrogate": "neural.surrogate",
    "load": "loading",
    "socks_log_likelihood": "models.socks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsocks' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"oddsocks.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
