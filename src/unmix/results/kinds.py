"""The kinds of result that the front ends know."""

from typing import Any, NamedTuple

import unmix
from unmix.results.result import Parts


class Kind(NamedTuple):
    """The public name of its class, and the modules that draw it in `plots` and describe it in `report`."""

    name: str
    plots: str
    report: str


KINDS = {
    "univariate_fit": Kind("UnivariateFit", "univariate", "fits"),
    "multivariate_fit": Kind("MultivariateFit", "multivariate", "fits"),
    "estimate": Kind("Estimate", "estimate", "estimates"),
    "power_path": Kind("PowerPath", "path", "paths"),
    "density": Kind("Density", "density", "densities"),
    "joint_density": Kind("JointDensity", "joint_density", "densities"),
    "samples_fit": Kind("SamplesFit", "varying", "varying"),
    "varying_weights_fit": Kind("VaryingWeightsFit", "varying", "varying"),
    "regression_fit": Kind("RegressionFit", "regression", "regression"),
    "regression_estimate": Kind("RegressionEstimate", "regression", "regression"),
    "minimum_age": Kind("MinimumAge", "dating", "dating"),
    "fission_tracks": Kind("FissionTrackAges", "dating", "dating"),
    "latent_class_fit": Kind("LatentClassFit", "latent_class", "latent_class"),
    "latent_class_estimate": Kind("LatentClassEstimate", "latent_class", "latent_class"),
    "profiled_fit": Kind("ProfiledFit", "latent_class", "latent_class"),
}
"""Saved files hold the keys, so those can never change."""


POPULATION_CLASSES = {"univariate_fit": "PopulationFit", "multivariate_fit": "MultivariatePopulations"}
"""The subclass that a kind has under kernel="auto", or for one column on a background."""


def opened(kind: str, parts: Parts) -> Any:
    """The result of that kind whose `to_parts` gave these."""
    own = parts.settings.get("settings", {})
    is_auto = own.get("kernel") == "auto" or ("background" in own and kind == "univariate_fit")
    name = POPULATION_CLASSES.get(kind, KINDS[kind].name) if is_auto else KINDS[kind].name
    return getattr(unmix, name).from_parts(parts)


def kind_of(result: object) -> str:
    """The kind of a result, found without importing the classes of the others."""
    classes = [ancestor.__name__ for ancestor in type(result).__mro__]
    return next(kind for name in classes for kind in KINDS if KINDS[kind].name == name)
