"""The lowest component that holds rows, whatever k is."""

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.fixed import Fixed
from unmix.results.fit import Component
from unmix.results.univariate.mixtures import Mixtures


def lowest_occupied(
    fixed: Fixed, mixtures: Mixtures, size: Array, least_rows: int, levels: list[float]
) -> Component:
    """An empty component is only a draw from the prior, and would drag the lowest one down."""
    counts = size >= least_rows
    draws = np.flatnonzero(counts.any(axis=1))
    if len(draws) == 0:
        raise ValueError(f"No component holds {least_rows:,} rows in any draw. Lower least_rows.")
    chosen = draws, np.where(counts, mixtures.location, np.inf)[draws].argmin(axis=1)
    name = fixed.kernel.location_name
    drawn = {
        name: fixed.describe(mixtures.location[chosen], mixtures.spread[chosen])[name],
        "weight": mixtures.weight[chosen],
        "rows": np.round(size[chosen]),
    }
    lowest = Component()
    for key, values in drawn.items():
        low, lowest[key], high = np.quantile(values, [levels[0], 0.5, levels[1]], method="nearest").tolist()
        lowest[f"{key}_interval"] = [low, high]
    return lowest
