"""The probabilities of a whole number, such as k, as a dictionary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def shares(values: NDArray[Any]) -> dict[int, float]:
    """{whole number: the share of `values` that equal it}."""
    distinct, counts = np.unique(values, return_counts=True)
    return {int(value): float(count / values.size) for value, count in zip(distinct, counts, strict=True)}


def mode_of(probabilities: dict[Any, float]) -> Any:
    """The key with the highest probability."""
    return max(probabilities, key=probabilities.__getitem__)


def text_keys(probabilities: dict[int, float]) -> dict[str, float]:
    return {str(count): p for count, p in probabilities.items()}


def whole_keys(saved: dict[str, float]) -> dict[int, float]:
    """The inverse of `text_keys`."""
    return {int(count): p for count, p in saved.items()}
