"""The kinds of result that the front ends know."""

from typing import Any

KINDS = {
    "univariate_fit": "UnivariateFit",
    "multivariate_fit": "MultivariateFit",
    "estimate": "Estimate",
    "power_path": "PowerPath",
    "density": "Density",
    "joint_density": "JointDensity",
    "samples_fit": "SamplesFit",
    "varying_weights_fit": "VaryingWeightsFit",
    "regression_fit": "RegressionFit",
    "regression_estimate": "RegressionEstimate",
    "minimum_age": "MinimumAge",
    "fission_tracks": "FissionTrackAges",
    "latent_class_fit": "LatentClassFit",
    "latent_class_estimate": "LatentClassEstimate",
    "profiled_fit": "ProfiledFit",
}
"""Each kind, and the public name of its class. Saved files hold the former, so it can never change."""


POPULATION_CLASSES = {"univariate_fit": "PopulationFit", "multivariate_fit": "MultivariatePopulations"}
"""The subclass that a kind has under kernel="auto", or for one column on a background."""


def class_of(kind: str, settings: dict[str, Any]) -> str:
    """The public name of the class that opens a saved result."""
    own = settings.get("settings", {})
    is_auto = own.get("kernel") == "auto" or ("background" in own and kind == "univariate_fit")
    return POPULATION_CLASSES.get(kind, KINDS[kind]) if is_auto else KINDS[kind]


def kind_of(result: object) -> str:
    """The kind of a result, found without importing the classes of the others."""
    classes = [ancestor.__name__ for ancestor in type(result).__mro__]
    return next(kind for name in classes for kind in KINDS if KINDS[kind] == name)
