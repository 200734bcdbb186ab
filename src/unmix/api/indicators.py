"""Which tables need a latent class model, and what kind each of their columns is."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.api.class_tables import PLAIN_KERNELS, family_of
from unmix.api.row_weights import weights_as_counts
from unmix.data.angles import read_circle
from unmix.data.categories import declared_order, holds_text, may_be_binary, read_categories, split_table
from unmix.data.columns import as_vector
from unmix.data.missing_codes import codes_note, missing_codes
from unmix.data.observations import Intervals
from unmix.data.rounding import spread_floor, tally
from unmix.data.row_weights import as_counts
from unmix.families import kernel_named
from unmix.families.interface import Link
from unmix.families.von_mises import VonMises
from unmix.models.latent_class.indicators import Angle, Category, Count, Indicator, Measurement
from unmix.models.latent_class.model import ClassModel, IndicatorRows
from unmix.models.latent_class.reading import read_rows
from unmix.numerics.arguments import number
from unmix.results.asked import places_of

_FULL_TURN = 360.0  # an angle within it, or within the period, is never a code
_ROWS_TO_DOUBT_DEGREES = 5
_FEW_CLASSES = 6


@dataclass(frozen=True)
class IndicatorTable:
    """`names` is empty for a lone column that has none. `settings` and `notes` go in the result."""

    model: ClassModel
    names: tuple[str, ...]
    settings: dict[str, Any]
    notes: list[str]

    def worth(self, effective_n: float) -> "IndicatorTable":
        """This table of weighted rows, as if that had been given."""
        rows = self.model.rows._replace(counts=as_counts(self.model.rows.counts, effective_n))
        settings = self.settings | {"row_weights": "given", "effective_n": rows.n}
        return replace(self, model=replace(self.model, rows=rows), settings=settings)


def read_indicators(
    x: Any,
    *,
    kernel: Any = "normal",
    categorical: Any = None,
    ordinal: Any = None,
    period: float | None = None,
    rounded: float | None = None,
    sd: Any = None,
    counts: Any = None,
    trials: Any = None,
    failures: Any = None,
    exposure: Any = None,
    literal: bool = False,
    errors: Any = None,
    row_weights: Any = None,
    effective_n: float | None = None,
) -> IndicatorTable | None:
    """None unless the table has angles, several columns of counts, or categories among several columns."""
    family = family_of(kernel)
    if period is not None and family != VonMises.name:
        raise ValueError("period is for angles. Give kernel='von-mises' too, or leave it out.")
    columns, labels = ([x], None) if isinstance(x, Intervals) else split_table(x)
    names = labels or tuple(f"x{a + 1}" for a in range(len(columns)))
    nominal, ordered = ([] if given is None else places_of(given, names) for given in (categorical, ordinal))
    if len(columns) < 2 and (nominal or ordered):
        raise ValueError("One column of categories cannot show classes. Give at least two columns.")
    if len(columns) < 2 and family != VonMises.name:
        return None
    if isinstance(x, Intervals):
        raise ValueError("The von-mises kernel takes no intervals. Give their middles, and rounded=STEP.")
    is_plain = family in PLAIN_KERNELS
    if not (is_plain or family == VonMises.name or _is_for_counts(family)):
        return None

    is_category = [a in nominal + ordered or holds_text(column) for a, column in enumerate(columns)]
    is_refused = categorical is not None and not nominal  # an empty list of categories
    seeks_binary = is_plain and errors is None and not is_refused and any(map(may_be_binary, columns))
    is_category = is_category if len(columns) > 1 else [False]
    gaps: list[dict[float, int]] = [{} for _ in columns]
    levels = [0] * len(columns)
    for a, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not is_category[a]:
            values = as_vector({name: column} if len(columns) > 1 else column)
            gaps[a] = {} if literal else _codes(values, family, period)
            levels[a] = len(np.setdiff1d(values[~np.isnan(values)], list(gaps[a])))
    if seeks_binary and (any(is_category) or 2 in levels):
        is_category = [is_so or count <= 2 for is_so, count in zip(is_category, levels, strict=True)]
    if is_plain and not any(is_category):
        return None

    if errors is not None:
        raise ValueError("errors cannot be combined with angles, counts or categories. Leave it out.")

    indicators: list[Indicator] = []
    for a, (name, column) in enumerate(zip(names, columns, strict=True)):
        if is_category[a]:
            is_ordinal = a in ordered or (a not in nominal and declared_order(column) is not None)
            indicators.append(_category(name, column, is_ordinal, gaps[a], literal))
        elif family == VonMises.name:
            turn = getattr(kernel, "period", _FULL_TURN) if period is None else period
            indicators.append(Angle(name, gaps=tuple(gaps[a]), period=VonMises(turn).period))
        elif is_plain:
            indicators.append(Measurement(name, gaps=tuple(gaps[a])))
        else:
            indicators.append(Count(name, gaps=tuple(gaps[a]), family=family))
    _check_options(family, indicators, rounded, sd)
    rows = read_rows(
        indicators, columns, {"trials": trials, "failures": failures, "exposure": exposure}, counts
    )
    settings: dict[str, Any] = {"kernel": family, "sd": sd}
    weights = rows.counts.copy()
    if row_weights is not None or effective_n is not None:
        weights[rows.has_value], recorded = weights_as_counts(
            row_weights, effective_n, rows.has_value, counts is not None, False
        )
        rows = rows._replace(counts=np.sign(weights))  # a heavy row is no tie
        settings |= recorded
    indicators = [_scaled(indicator, rows, a, rounded) for a, indicator in enumerate(indicators)]
    notes = [
        codes_note(codes, name if labels else None) for name, codes in zip(names, gaps, strict=True) if codes
    ]
    if categories := [each.name for each in indicators if isinstance(each, Category)]:
        settings["categorical"] = categories
    if angles := [each for each in indicators if isinstance(each, Angle)]:
        settings["period"] = angles[0].period
    if len(columns) == 1 and angles[0].step:
        settings["rounded"] = float(f"{angles[0].step * angles[0].kernel.radian:.10g}")
    model = ClassModel(tuple(indicators), rows._replace(counts=weights), sd == "shared")
    notes += _notes(indicators, rows.take(rows.counts > 0))
    return IndicatorTable(model, names if labels or len(names) > 1 else (), settings, notes)


def _is_for_counts(family: str) -> bool:
    return kernel_named(family).link != Link.SHIFT


def _codes(values: Any, family: str, period: float | None) -> dict[float, int]:
    codes = missing_codes(values)
    if family == VonMises.name:
        reach = max(_FULL_TURN, VonMises(_FULL_TURN if period is None else period).period)
        return {code: rows for code, rows in codes.items() if abs(code) > reach}
    return {code: rows for code, rows in codes.items() if code < 0 or family in PLAIN_KERNELS}


def _category(name: str, column: Any, is_ordinal: bool, gaps: dict[float, int], literal: bool) -> Category:
    """Codes that a named column turns out to hold are added to `gaps`."""
    labels, codes = read_categories(column, name, is_ordinal)
    scores = Category(name, labels=labels).scores
    if not (literal or gaps):
        gaps |= missing_codes(scores[codes[~np.isnan(codes)].astype(np.intp)])
    kept = tuple(label for label, score in zip(labels, scores, strict=True) if score not in gaps)
    return Category(name, gaps=tuple(gaps), labels=kept, is_ordinal=is_ordinal)


def _check_options(family: str, indicators: list[Indicator], rounded: Any, sd: Any) -> None:
    what = f"the {family} kernel in several columns" if _has(indicators, Count) else "columns of categories"
    if rounded is not None and not _has(indicators, Angle):
        raise ValueError(f"rounded cannot be combined with {what}. Leave it out.")
    if sd is not None and not (_has(indicators, Angle) or _has(indicators, Measurement)):
        raise ValueError(f"sd has no meaning for {what}. Leave it out.")
    if sd is not None and not (isinstance(sd, str) and sd == "shared"):
        raise ValueError(f"With angles or categories, sd can only be 'shared', not {sd!r}.")


def _has(indicators: list[Indicator], kind: type) -> bool:
    return any(isinstance(indicator, kind) for indicator in indicators)


def _scaled(indicator: Indicator, rows: IndicatorRows, a: int, rounded: float | None) -> Indicator:
    """The indicator, with what it learns from its column."""
    values, sides, counts = rows.take(~np.isnan(rows.values[:, a]) & (rows.counts > 0))
    values = values[:, a]
    if len(values) == 0:
        subject = f"Column {indicator.name!r} has no value. Leave it out"
        raise ValueError(
            f"{subject if sides.shape[1] > 1 else 'There is nothing to fit: every value is missing'}."
        )
    if isinstance(indicator, Count):
        return replace(indicator, side=float(np.median(sides[:, a])))
    if isinstance(indicator, Category):
        return indicator
    if np.ptp(indicator.working(values)) == 0 and not rounded:
        raise ValueError(f"Every value of {indicator.name!r} is the same, so no spread can be learned.")
    if isinstance(indicator, Angle):
        radian = indicator.kernel.radian
        step = (
            None if rounded is None else number("rounded", rounded or 0, least=0, most=indicator.period / 4)
        )
        origin, cell, width, floor = read_circle(values / radian, counts, step and step / radian)
        return replace(indicator, origin=origin * radian, step=cell, bin_width=width, floor=floor)
    order, centre = np.argsort(values), float(np.median(values))
    unit = float(np.abs(values - centre).mean())
    floor = spread_floor(*tally(values[order], counts[order])) / unit
    return replace(indicator, centre=centre, unit=unit, floor=floor)  # type: ignore[call-arg]


def _notes(indicators: list[Indicator], rows: IndicatorRows) -> list[str]:
    notes = []
    for indicator, values in zip(indicators, rows.values.T, strict=True):
        if not isinstance(indicator, Angle):
            continue
        subject = "Values" if len(indicators) == 1 else f"The values of {indicator.name!r}"
        if indicator.step:
            notes.append(f"{subject} were read as rounded to {indicator.step * indicator.kernel.radian:.6g}.")
        is_small = len(values) >= _ROWS_TO_DOUBT_DEGREES and np.nanmax(np.abs(values)) <= 2 * math.pi + 0.01
        if indicator.period == _FULL_TURN and is_small:
            notes.append(f"{subject} were read as degrees. If they are radians, set period to 6.283185.")
    if gaps := round(rows.counts @ np.isnan(rows.values).sum(axis=1)):
        notes.append(f"Missing values: {gaps:,}. Their rows are used, and the gaps taken to fall at random.")
    levels = [len(each.labels) for each in indicators if isinstance(each, Category)]
    if len(levels) == len(indicators):
        # The table's free cells must number at least the parameters of the classes (Goodman 1974).
        most = math.prod(levels) // (1 + sum(levels) - len(levels))
        if most < _FEW_CLASSES:
            notes.append(f"So few categories cannot identify k above {most}, however many rows there are.")
    return notes
