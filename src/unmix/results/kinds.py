"""The kinds of result that the front ends know."""

KINDS = {
    "univariate_fit": "UnivariateFit",
    "multivariate_fit": "MultivariateFit",
    "estimate": "Estimate",
    "power_path": "PowerPath",
    "density": "Density",
    "joint_density": "JointDensity",
}
"""Each kind, and the public name of its class. Saved files hold the former, so it can never change."""


def kind_of(result: object) -> str:
    """The kind of a result, found without importing the classes of the others."""
    classes = [ancestor.__name__ for ancestor in type(result).__mro__]
    return next(kind for name in classes for kind in KINDS if KINDS[kind] == name)
