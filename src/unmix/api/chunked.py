"""Lets `fit`, `estimate` and `density` take a column of any size, through one merged sketch."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from unmix.api.class_tables import family_of
from unmix.api.condensing import Condensed
from unmix.api.dask_input import computed, dask_column
from unmix.api.options import PER_ROW
from unmix.api.resolution import TOLERANCE, judge
from unmix.data.chunks import Chunked
from unmix.data.observations import Observations
from unmix.data.support import as_recorded
from unmix.families import kernel_named
from unmix.families.interface import Link
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

Function = TypeVar("Function", bound=Callable[..., Any])

FEW_ROWS = 1_000_000
"""Up to this many rows are simply brought into memory."""
_KEPT_ROWS = 100_000
_MOST_FITS = 6


def takes_chunks(function: Function) -> Function:
    @functools.wraps(function)
    def run(*positional: Any, **named: Any) -> Any:
        options = by_name(function, *positional, **named)
        first = next(iter(inspect.signature(function).parameters))
        column = _chunked(options[first])
        is_circular = family_of(options.get("kernel")) == "von-mises"  # a sketch is of values on a line
        if column is None or is_circular or any(_needs_rows(name, options.get(name)) for name in PER_ROW):
            return function(**{name: computed(value) for name, value in options.items()})

        def fit(values: Any, counts: Any = None) -> Any:
            data = {column.name: values} if column.name else values
            return function(**options | {first: data, "counts": counts})

        return _fit_chunks(column, fit, options.get("kernel"))

    return cast(Function, run)


def by_name(function: Callable[..., Any], /, *positional: Any, **named: Any) -> dict[str, Any]:
    """The arguments of a call, all as keywords."""
    signature = inspect.signature(function)
    signature.bind(*positional, **named)
    return dict(zip(signature.parameters, positional, strict=False)) | named


def _needs_rows(name: str, argument: Any) -> bool:
    return argument is not None and not (name in ("trials", "exposure") and np.isscalar(argument))


def _chunked(data: Any) -> Chunked | None:
    name, data = next(iter(data.items())) if isinstance(data, dict) and len(data) == 1 else (None, data)
    return data if isinstance(data, Chunked) else dask_column(data, name)


def _fit_chunks(column: Chunked, fit: Callable[..., Any], kernel: Any) -> Any:
    kernel = kernel if hasattr(kernel, "link") else kernel_named(str(kernel or "normal").strip())
    is_few = column.rows is not None and column.rows <= FEW_ROWS
    if is_few or (sketch := Condensed(column, kernel.on_log_scale)).rows <= FEW_ROWS:
        return fit(np.asarray(column))
    if sketch.n == 0:
        raise ValueError("There is nothing to fit: every value is missing.")

    def fit_rows(values: Array, counts: Any) -> Any:
        try:
            return fit(values, counts)
        except RowError as error:
            raise sketch.blame(values[error.row], error.problem) from None

    is_discrete = kernel.link != Link.SHIFT
    if is_discrete and (broken := sketch.pilot[sketch.pilot % 1 != 0]).size:
        fit_rows(broken[:1], None)  # the kernel refuses it in its own words
    sketch.settle(exactly=is_discrete)
    if is_discrete and not sketch.is_exact:
        raise ValueError("There are too many different counts to tally. Use a continuous kernel for them.")

    floor = sketch.grain
    for _ in range(_MOST_FITS):
        values, counts = sketch.weighted(floor)
        result = fit_rows(values, counts)
        record = {"bins": len(sketch.held.size), "passes": sketch.passes, "resolution": 0.0, "error": 0.0}
        if not sketch.is_exact:
            verdict = judge(sketch.held, result)
            record |= {"resolution": max(verdict.resolution, floor), "error": float(verdict.errors.sum())}
            is_floored = sketch.tie_floor < floor and verdict.narrowest < 2 * floor
            floor = floor / 1000 if is_floored else floor
            if getattr(getattr(result, "diagnostics", None), "stopped", None):
                return _as_of_all_rows(result, values, np.asarray(counts), sketch.rows - sketch.n, record)
            if record["error"] > TOLERANCE and not sketch.divide(verdict.parts):
                break
            if is_floored or record["error"] > TOLERANCE:
                sketch.settle(exactly=False)
                floor = min(floor, sketch.grain)
                continue
        return _as_of_all_rows(result, values, np.asarray(counts), sketch.rows - sketch.n, record)
    raise ValueError(
        f"The data have detail as fine as {verdict.narrowest:.3g}, in more places than a sketch can resolve. "
        "Fit them in memory, or fit a random sample of them."
    )


def _as_of_all_rows(result: Any, values: Array, counts: Array, skipped: int, record: dict[str, Any]) -> Any:
    """The result, with the column's own figures. It keeps evenly spaced quantiles as its rows, to draw."""
    order = np.argsort(values)
    below = np.cumsum(counts[order])
    kept = min(_KEPT_ROWS, int(below[-1]))
    rows = values[order][np.searchsorted(below, (np.arange(kept) + 0.5) * (below[-1] / kept))]
    changes: dict[str, Any] = {"rows_skipped": skipped, "settings": result.settings | {"sketch": record}}
    if hasattr(result, "data"):
        side = None if result.data.side is None else np.full(kept, result.data.side[0])
        data = as_recorded(Observations(rows, rows, side, rows_skipped=skipped), result.settings)
        return replace(result, **changes, data=data)
    # A density takes any count above 1 for a repeated value.
    notes = [note for note in result.notes if not (record["error"] and note.startswith("Repeated values"))]
    notes += [f"Rows left out for a missing value: {skipped:,}."] * (skipped > 0)
    return replace(result, **changes, y=rows, given=np.empty((kept, 0)), notes=tuple(notes))
