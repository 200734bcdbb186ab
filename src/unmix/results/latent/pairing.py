"""Pairs the points at which a latent density is asked for with their rows of predictors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unmix.data.units import predictors_in
from unmix.numerics.arrays import Array
from unmix.results.asked import as_points, as_rows


def paired(at: Any, given: Any, rows: Array, answer: Callable[[Array, Array], Array]) -> Array:
    """Call `answer(row of predictors, its points)` for each distinct row; it returns figures x points.

    `rows` is `given` as `read_given` reads it. The result is figures x the shape of the input, and
    NaN wherever an input is missing.
    """
    points = _points(at)
    shape = points.shape
    if len(rows) > 1 or np.ndim(given) > 0:
        if len(rows) != points.size and 1 not in (len(rows), points.size):
            raise ValueError(
                f"There are {points.size:,} values but {len(rows):,} rows of given. Rows are paired: "
                "give the same number of each, or a single one of either."
            )
        shape = (len(rows),) if len(rows) > 1 else shape or (1,)
    points = np.broadcast_to(points.ravel(), int(np.prod(shape)))
    distinct, which = np.unique(rows, axis=0, return_inverse=True) if len(rows) > 1 else (rows, None)
    places = np.arange(len(points))
    groups = (
        [places]
        if which is None
        else np.split(np.argsort(which.ravel()), np.cumsum(np.bincount(which.ravel()))[:-1])
    )
    answers = []
    for row, group in zip(distinct, groups, strict=True):
        missing = np.isnan(points[group]) | np.isnan(row).any()
        answers.append(np.where(missing, np.nan, answer(np.nan_to_num(row), points[group])))
    result = np.empty((len(answers[0]), len(points)))
    result[:, np.concatenate(groups)] = np.hstack(answers)
    return result.reshape(len(result), *shape)


def read_given(given: Any, density: Any) -> Array:
    """Rows x predictors, in the order and units of the fit. A table with their names is matched by name."""
    columns = density.given_columns
    if not columns:
        if given is not None:
            raise ValueError(
                "This density was fitted without predictors, so given cannot apply. Leave it out."
            )
        return np.empty((1, 0))
    if given is None:
        raise ValueError(f"This density depends on {', '.join(columns)}. Pass their values as given.")
    return as_rows(
        predictors_in(given, columns, density.settings.get("given_units", ()), "given"), columns, "given"
    )


def _points(at: Any) -> Array:
    """Numbers in their own shape, except that a single column counts as 1-D."""
    if isinstance(at, np.ndarray) and at.ndim > 1 and at.shape[1:] != (1,):
        return as_points(at.ravel(), "the points").reshape(at.shape)
    return as_points(at, "the points")
