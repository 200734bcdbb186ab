"""`background=True`: the window that a flat background covers."""

import math

import numpy as np

from unmix.api.column import Column


def background_window(column: Column) -> tuple[float, float]:
    """The limits of truncation. An open one is put one mean gap past the rows, its unbiased estimate."""
    ends = np.append(column.rows.lower, column.rows.upper)
    low, high = column.predictor.truncated or (-math.inf, math.inf)
    ends = ends.clip(low, high)
    if not np.isfinite(ends).all():
        raise ValueError("With censored values, a background needs its window. Give truncated=(low, high).")
    margin = np.ptp(ends) / max(column.rows.n - 1, 1)
    return (
        low if math.isfinite(low) else float(ends.min() - margin),
        high if math.isfinite(high) else float(ends.max() + margin),
    )
