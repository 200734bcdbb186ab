"""Hands each option of an entry point to the steps that name it in their own signatures.

So a new option of `fit` is written in its signature and in that of the step which uses it, and nowhere
in between.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

PER_ROW = (
    "given", "errors", "counts", "trials", "failures", "exposure", "samples", "weights_given", "row_weights",
    "induced", "zeta", "zeta_error", "rho_d", "rho_d_error", "dosimeter_tracks",
)  # fmt: skip
"""The options that may hold something for each row. They are cut along with the rows, as into groups."""

_signature = functools.cache(inspect.signature)


def taken_by(step: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `step` has a parameter for."""
    return {name: value for name, value in options.items() if name in _signature(step).parameters}


def left_over(entry: Callable[..., Any], options: Mapping[str, Any], *steps: Callable[..., Any]) -> list[str]:
    """The options that are not at their default in `entry`, and that none of the steps would see."""
    taken = {name for step in steps for name in _signature(step).parameters}
    defaults = {name: parameter.default for name, parameter in _signature(entry).parameters.items()}
    return [
        name
        for name, value in options.items()
        if name not in taken
        and value is not None
        and not (np.isscalar(value) and value == defaults.get(name))
    ]
