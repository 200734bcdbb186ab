"""The priors that were set from the rows, as a result's settings record them for its methods paragraph."""

import math
from collections.abc import Mapping
from typing import Any

from unmix.priors.components import ColumnPrior
from unmix.priors.multinormal import NormalWishartPrior, mean_variance
from unmix.priors.one_column import LogNormalSpreads, NormalLocations, Prior

Laws = dict[str, dict[str, Any]]
"""For each parameter: it is normal about a level with one of `sds`, and the level about `centre`."""


def recorded(priors: Mapping[str, ColumnPrior], centre: float, unit: float) -> Laws:
    """The normal ones among these priors, on the scale where a standard x is `centre` + `unit` x."""
    changes = {"location": (centre, unit), "log spread": (math.log(unit), 1.0), "slope": (0.0, unit)}
    laws = {}
    for name, prior in priors.items():
        shift, factor = changes.get(name, (0.0, 1.0))
        laws[name] = {
            "centre": float(shift + factor * prior.centre),
            "level_sd": float(factor * prior.sd),
            "sds": [float(factor * sd) for sd in prior.scatters],
            "chances": list(prior.chances),
        }
    return {name: law for name, law in laws.items() if priors[name].reach == math.inf}


def recorded_defaults(prior: Prior, centre: float, unit: float) -> Laws:
    """As `recorded`, for those laws of a one-column prior that the user has not replaced."""
    priors = {}
    if isinstance(locations := prior.locations, NormalLocations) and prior.location is None:
        priors["location"] = ColumnPrior(locations.centre, 0.0, (locations.sd,))
    if isinstance(spreads := prior.spreads, LogNormalSpreads):
        priors["log spread"] = ColumnPrior(spreads.centre, spreads.sd, spreads.scatters, spreads.chances)
    laws = recorded(priors, centre, unit)
    if isinstance(locations, NormalLocations) and locations.reach and "location" in laws:
        laws["location"]["tail"] = unit * locations.reach
    return laws


def recorded_for_table(prior: NormalWishartPrior, covariance: str) -> dict[str, Any]:
    """The numbers in the prior for several columns, whose scale is the covariance of the rows."""
    return (
        {
            "covariance": covariance,
            "mean_variance": mean_variance(len(prior.rounding)),
            "wild_share": prior.mean.wild_share,
            "pooling": [prior.least_pooling, prior.most_pooling],
            "shape_df": prior.shape_df,
            "block": prior.block,
        }
        | ({"df": [prior.least_df, prior.most_df]} if prior.most_df < math.inf else {})
        | ({"strays": prior.stray_concentration} if prior.stray_concentration else {})
    )
