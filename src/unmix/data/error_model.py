"""Whether errors scale with the values, or are added to them whatever their size."""

import math

import numpy as np

from unmix.data.observations import Observations

_SAMPLED = 10_000
_STANDARD_ERRORS = 2.0


def are_additive(rows: Observations) -> bool:
    """Whether the slope of log error on log value is nearer 0 than 1, and is clearly below 1."""
    assert rows.side is not None
    step = 1 + len(rows.side) // _SAMPLED
    values, errors = rows.values[::step], rows.side[::step]
    is_usable = (values > 0) & (errors > 0)
    x, y = np.log(values[is_usable]), np.log(errors[is_usable])
    if len(x) < 3 or np.ptp(x) == 0:
        return False
    x, y = x - x.mean(), y - y.mean()
    slope = (x @ y) / (x @ x)
    standard_error = math.sqrt(np.sum((y - slope * x) ** 2) / ((len(x) - 2) * (x @ x)))
    return bool(slope < min(0.5, 1 - _STANDARD_ERRORS * standard_error))
