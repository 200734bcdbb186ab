"""The type of an array of floats, and a way to thin any array."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spaced positions among `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
