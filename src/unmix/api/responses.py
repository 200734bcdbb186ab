"""Reads and checks the data and options of `unmix.density`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmix.data.columns import as_columns, per_row
from unmix.data.missing_codes import without_codes
from unmix.data.units import plain_predictors
from unmix.latent.centers import UNBOUNDED, Bounds, Center, as_center
from unmix.numerics.arguments import limits
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MODELS = ("adaptive", "paper")
MAX_PREDICTORS = 12
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class DensityResponse:
    """One response with everything that its fit needs. The arrays still hold the rows that are skipped."""

    name: str
    values: Array
    given_names: tuple[str, ...]
    given: Array
    errors: Array | None
    counts: Array | None
    center: Center
    bounds: Bounds
    given_units: list[str | None]
    notes: list[str]

    @property
    def walls(self) -> Bounds:
        """The bounds, narrowed to the centre's support."""
        return max(self.bounds[0], self.center.support[0]), min(self.bounds[1], self.center.support[1])


def read_responses(
    y: Any, given: Any, center: Any, bounds: Any, errors: Any, counts: Any, model: str, literal: bool
) -> list[DensityResponse]:
    """One for each column of `y`."""
    if not (isinstance(model, str) and model in MODELS):
        raise ValueError(f"model must be {' or '.join(map(repr, MODELS))}, not {model!r}.")
    values, names = _named(y, "y")
    rows, width = values.shape
    given, units = plain_predictors(given, "given")
    predictors, given_names = (np.empty((rows, 0)), ()) if given is None else _named(given, "given", "x")
    if len(predictors) != rows:
        raise ValueError(f"given has {len(predictors):,} rows, but y has {rows:,}. Give one for each.")
    if len({*names, *given_names}) < width + len(given_names):
        raise ValueError(
            f"A column appears twice among {', '.join(names + given_names)}. Drop or rename one."
        )
    _refuse_what_cannot_apply(width + len(given_names) - 1, model, errors, bounds)
    counts = None if counts is None else _side(counts, values, "counts")
    notes: list[str] = []
    if not literal:
        table, notes = without_codes(np.hstack([values, predictors]), names + given_names, counts)
        values, predictors = np.hsplit(table, [width])
    errors = None if errors is None else _side(errors, values, "errors")

    responses = []
    for name, column, family, ends in zip(
        names, values.T, _each(center, width, "center"), _all_bounds(bounds, width), strict=True
    ):
        own = DensityResponse(
            name, column, given_names, predictors, errors, counts, as_center(family, ends), ends, units, notes
        )
        _check_support(own)
        responses.append(own)
    return responses


def _named(data: Any, argument: str, stem: str = "y") -> tuple[Array, tuple[str, ...]]:
    values, names = as_columns(data, argument)
    if np.any(np.abs(values) > _LARGEST_VALUE):
        row = int(np.argmax(np.any(np.abs(values) > _LARGEST_VALUE, axis=1)))
        raise RowError(row, f"{argument} is past {_LARGEST_VALUE:g}. Correct it, or change the units.")
    numbered = tuple(f"{stem}{place + 1}" for place in range(values.shape[1]))
    return values.copy(), names or (numbered if len(numbered) > 1 else (stem,))


def _refuse_what_cannot_apply(predictors: int, model: str, errors: Any, bounds: Any) -> None:
    if predictors > MAX_PREDICTORS:
        raise ValueError(
            f"The responses and predictors make {predictors + 1:,} columns, and the most is "
            f"{MAX_PREDICTORS + 1}. Choose fewer, or check that the table is rows x columns."
        )
    if predictors and errors is not None:
        raise ValueError(
            "errors applies to one response without predictors. Leave out errors, or the other columns."
        )
    if predictors and model == "paper":
        raise ValueError("model='paper' applies to one response without predictors. Leave out model.")
    if model == "paper" and bounds is not None:
        raise ValueError(
            "bounds cannot apply to model='paper', whose noise crosses any bound. Leave out model."
        )


def _side(data: Any, values: Array, name: str) -> Array:
    """Errors or counts: one for each row, of which those of rows without a value are not looked at."""
    side = np.where(np.isnan(values).all(axis=1), 0.0, per_row(data, len(values), name))
    bad = ~((side >= 0) & (side <= _LARGEST_VALUE)) | ((side != np.round(side)) & (name == "counts"))
    if bad.any():
        wanted = "a whole number" if name == "counts" else "a standard error"
        raise RowError(int(bad.argmax()), f"{name} is {side[bad.argmax()]:g}. Give {wanted}, 0 or more.")
    return side


def _each(option: Any, width: int, name: str) -> list[Any]:
    if not isinstance(option, list | tuple):
        return [option] * width
    if len(option) != width:
        raise ValueError(
            f"{name} has {len(option)} entries for {width} responses. Give one, or one for each."
        )
    return list(option)


def _all_bounds(bounds: Any, width: int) -> list[Bounds]:
    bounds = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    nested = isinstance(bounds, list | tuple) and any(isinstance(each, list | tuple) for each in bounds)
    pairs = _each(bounds, width, "bounds") if nested else [bounds] * width
    return [UNBOUNDED if pair is None else limits("bounds", pair, may_be_open=True) for pair in pairs]


def _check_support(response: DensityResponse) -> None:
    """An error may carry a row out of bounds; nothing else can."""
    exact = np.ones(len(response.values), bool) if response.errors is None else response.errors == 0
    exact &= True if response.counts is None else response.counts > 0
    ranges = (
        (response.bounds, "the bounds", "Correct the value or the bounds."),
        (
            response.center.support,
            f"the range of a {response.center.name}",
            "Choose another center, or give bounds.",
        ),
    )
    for (lower, upper), what, advice in ranges:
        outside = exact & ((response.values < lower) | (response.values > upper))
        if outside.any():
            value = response.values[outside.argmax()]
            problem = f"{response.name} is {value:g}, outside {what} ({lower:g} to {upper:g}). {advice}"
            raise RowError(int(outside.argmax()), problem)
