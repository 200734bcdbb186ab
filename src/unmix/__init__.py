"""How many populations are in these measurements, what are they, and how sure can you be?"""

import importlib
from typing import Any

__version__ = "0.1.0"

# Each name loads its module on first use, so that a command pays only for what it runs.
_HOMES = {
    "fit": "unmix.api.fit",
    "load": "unmix.files.storage",
    "estimate": "unmix.api.estimate",
    "Estimate": "unmix.results.univariate.estimate",
    "Intervals": "unmix.data.observations",
    "Kernel": "unmix.families.interface",
    "Parameter": "unmix.families.interface",
    "PopulationFit": "unmix.results.univariate.populations",
    "UnivariateFit": "unmix.results.univariate.fit",
    "SamplesFit": "unmix.results.varying.samples",
    "VaryingWeightsFit": "unmix.results.varying.predictors",
    "RegressionFit": "unmix.results.regression.fit",
    "RegressionEstimate": "unmix.results.regression.estimate",
    "Mixture": "unmix.measures.mixture",
    "wasserstein": "unmix.measures.transport",
    "wasserstein_to": "unmix.measures.transport",
    "merge_truncate_merge": "unmix.measures.merging",
    "separated_groups": "unmix.measures.separation",
    "minimax_rate": "unmix.measures.rates",
    "posterior_rate": "unmix.measures.rates",
    "higher_order_rate": "unmix.measures.rates",
    "rate_exponent": "unmix.measures.rates",
    "by_group": "unmix.parallel.grouped",
    "GroupResults": "unmix.parallel.results",
    "Fit": "unmix.results.fit",
    "max_entropy": "unmix.latent.maxent",
    "density": "unmix.api.density",
    "Density": "unmix.results.latent.density",
    "JointDensity": "unmix.results.latent.joint",
    "minimum": "unmix.api.minimum",
    "MinimumAge": "unmix.results.dating.minimum",
    "fission_tracks": "unmix.api.fission_tracks",
    "FissionTrackAges": "unmix.results.dating.fission_tracks",
    "power_path": "unmix.api.path",
    "PowerPath": "unmix.results.path",
    "Sensitivity": "unmix.results.sensitivity",
    "OhnLinPrior": "unmix.priors.on_k",
    "KPrior": "unmix.priors.on_k",
    "LatentClassFit": "unmix.results.latent_class.fit",
    "LatentClassEstimate": "unmix.results.latent_class.estimate",
    "ProfiledFit": "unmix.results.latent_class.profiled",
    "MultivariateFit": "unmix.results.multivariate.fit",
    "MultivariatePopulations": "unmix.results.multivariate.populations",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "sklearn":  # not in __all__, since it needs an extra
        return importlib.import_module("unmix.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'unmix' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
