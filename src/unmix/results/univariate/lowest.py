"""The lowest component that holds rows, whatever k is."""

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.result import Component


def lowest_occupied(
    name: str, location: Array, weight: Array, size: Array, least_rows: int, levels: list[float]
) -> Component:
    """An empty component is only a draw from the prior, and would drag the lowest one down."""
    counts = size >= least_rows
    draws = np.flatnonzero(counts.any(axis=1))
    if len(draws) == 0:
        raise ValueError(f"No component holds {least_rows:,} rows in any draw. Lower least_rows.")
    chosen = draws, np.where(counts, location, np.inf)[draws].argmin(axis=1)
    drawn = {
        name: location[chosen],
        "weight": weight[chosen],
        "rows": np.round(size[chosen]),
    }
    lowest = Component()
    for key, values in drawn.items():
        low, lowest[key], high = np.quantile(values, [levels[0], 0.5, levels[1]], method="nearest").tolist()
        lowest[f"{key}_interval"] = [low, high]
    return lowest
