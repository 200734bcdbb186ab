"""Predictors, numeric or categorical, as the columns of a design matrix."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmix.data.columns import as_labels, as_vector, is_missing, named_columns
from unmix.data.labels import coded_labels
from unmix.data.units import predictors_in
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError

MOST_COLUMNS = 60
_MOST_KNOTS = 7
_ROWS_FOR_KNOT = 40
_COLLINEAR = 1e-7  # the share of a column's sd that the earlier columns leave unexplained


@dataclass(frozen=True)
class Term:
    """One predictor. A categorical one has `levels`, and a smooth one has `knots`."""

    name: str
    levels: tuple[Any, ...] = ()
    knots: tuple[float, ...] = ()

    @property
    def labels(self) -> list[str]:
        """Of its linear columns. Each level is compared with the first."""
        return [f"{self.name}={level}" for level in self.levels[1:]] or [self.name]

    def linear(self, coded: Array) -> Array:
        return (
            (coded[:, np.newaxis] == np.arange(1, len(self.levels))) * 1.0 if self.levels else coded[:, None]
        )

    def bends(self, coded: Array) -> Array:
        """Natural cubic splines through cosines of rising frequency. They run on straight past the knots."""
        if not self.knots:
            return np.empty((len(coded), 0))
        from scipy.interpolate import CubicSpline

        count, inside = len(self.knots), np.clip(coded, self.knots[0], self.knots[-1])
        waves = np.cos(np.pi * np.outer(np.arange(count) + 0.5, np.arange(2, count)) / count)
        spline = CubicSpline(self.knots, waves, bc_type="natural")
        return spline(inside) + spline(inside, 1) * (coded - inside)[:, np.newaxis]


@dataclass(frozen=True)
class Design:
    """The predictors of the argument `option`.

    Rows are *coded* as a number for each term, which is a level's place if it has levels, and NaN if it is
    missing. Their `matrix` has the linear columns and then the bends, uncorrelated and with an sd of 1 over
    the fitted rows.
    """

    option: str
    terms: tuple[Term, ...]
    centre: Array
    whitener: Array
    units: tuple[str | None, ...] = ()

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def labels(self) -> list[str]:
        return [label for term in self.terms for label in term.labels]

    @property
    def columns(self) -> int:
        return len(self.centre)

    def matrix(self, coded: Array) -> Array:
        """A row with a missing predictor is NaN."""
        is_known = ~np.isnan(coded).any(axis=1, keepdims=True)
        matrix = (_columns(self.terms, np.nan_to_num(coded)) - self.centre) @ self.whitener
        return np.where(is_known, matrix, np.nan)

    def coefficients(self, level: Array, slopes: Array) -> Array:
        """The intercept and slopes in the user's units, along a last axis, from those of the `matrix`."""
        slopes = slopes @ self.whitener.T
        return np.concatenate([(level - slopes @ self.centre)[..., np.newaxis], slopes], axis=-1)

    def code(self, values: Any) -> Array:
        """New rows: a table with these names among its columns, or the columns in order."""
        values = predictors_in(values, self.names, self.units, self.option)
        named = dict(named_columns(values) or ())
        if named and all(name in named for name in self.names):
            values = {name: named[name] for name in self.names}
        elif named and self.names != _unnamed(self.option, len(self.terms)):
            lacking = next(name for name in self.names if name not in named)
            raise ValueError(f"{self.option} has no column {lacking!r}. Give {', '.join(self.names)}.")
        if isinstance(values, Mapping):
            rows = max(np.size(column) for column in values.values())
            values = {name: [own] * rows if np.ndim(own) == 0 else own for name, own in values.items()}
        elif np.ndim(values) == 0 or (np.ndim(values) == 1 and len(values) == len(self.terms) > 1):
            values = [values]
        columns = list(predictor_columns(values, self.option).values())
        if len(columns) != len(self.terms):
            raise ValueError(f"{self.option} needs these columns: {', '.join(self.names)}.")
        return np.column_stack(
            [_code(term, column) for term, column in zip(self.terms, columns, strict=True)]
        )

    def along(self, name: str, coded: Array, points: Any) -> Array:
        """Coded rows in which one predictor runs through its levels, or else through `points`: a number of
        even steps, or some quantiles. The others have their median or commonest value in `coded`."""
        if name not in self.names:
            raise ValueError(f"{self.option} has no predictor {name!r}. It has: {', '.join(self.names)}.")
        typical = [
            np.bincount(column.astype(np.intp)).argmax() if term.levels else np.median(column)
            for term, column in zip(self.terms, coded.T, strict=False)
        ]
        place = self.names.index(name)
        if levels := self.terms[place].levels:
            values = np.arange(float(len(levels)))
        elif np.ndim(points):
            values = np.unique(np.quantile(coded[:, place], points, method="inverted_cdf"))
        else:
            values = np.linspace(coded[:, place].min(), coded[:, place].max(), points)
        return np.where(np.arange(len(typical)) == place, values[:, np.newaxis], typical)

    def to_json(self) -> dict[str, Any]:
        arrays = {"centre": self.centre.tolist(), "whitener": self.whitener.tolist(), "units": self.units}
        return {"option": self.option, "terms": [asdict(term) for term in self.terms]} | arrays

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        terms = tuple(Term(own["name"], tuple(own["levels"]), tuple(own["knots"])) for own in saved["terms"])
        size = len(saved["centre"])
        centre, whitener = np.array(saved["centre"]), np.reshape(saved["whitener"], (size, size))
        return cls(saved["option"], terms, centre, whitener, tuple(saved.get("units", ())))


def predictor_columns(values: Any, option: str) -> dict[str, NDArray[Any]]:
    """Each predictor by name: as floats, or as objects if it holds text or has a categorical type."""
    if isinstance(values, str | bytes):
        raise ValueError(f"{option} is the text {values!r}. Give the values themselves, not a column's name.")
    read = as_labels(values, option)
    if not isinstance(read, dict):
        if read.ndim not in (1, 2):
            raise ValueError(f"{option} must have a value for each row, or be a table of rows x predictors.")
        table = read.reshape(len(read), -1) if read.size else np.empty((0, 1))
        read = dict(zip(_unnamed(option, table.shape[1]), table.T, strict=True))
    sources = [column for _, column in named_columns(values) or ()] or [values] * len(read)
    if not read or len({np.shape(column) for column in read.values()}) > 1:
        raise ValueError(f"{option} must have at least one column, and its columns must be of one length.")
    columns = {}
    for (name, column), source in zip(read.items(), sources, strict=True):
        is_text = column.dtype.kind in "OUS" and any(isinstance(value, str | bytes) for value in column)
        is_typed = str(getattr(source, "dtype", "")).lower().startswith(("categor", "enum"))
        columns[name] = column.astype(object) if is_text or is_typed else as_vector(column, name)
    return columns


def lacks_a_value(columns: dict[str, NDArray[Any]]) -> NDArray[np.bool_]:
    gaps = (
        np.array([*map(is_missing, column)], bool) if column.dtype == object else np.isnan(column)
        for column in columns.values()
    )
    return np.any([*gaps], axis=0)


def design_of(option: str, columns: dict[str, NDArray[Any]], smooth: bool = False) -> tuple[Design, Array]:
    """The design of rows that have every predictor, and those rows coded. There may be no predictors."""
    terms = tuple(_term(name, column, smooth) for name, column in columns.items())
    if not terms:
        return Design(option, (), np.empty(0), np.empty((0, 0))), np.empty((0, 0))
    labels = [term.name for term in terms for _ in term.labels]
    if len(labels) > MOST_COLUMNS:
        widest = max(terms, key=lambda term: len(term.levels))
        cause = f" {widest.name!r} holds text, so it has {len(widest.levels):,} categories." * bool(
            widest.levels
        )
        raise ValueError(
            f"{option} needs {len(labels):,} coefficients, and the limit is {MOST_COLUMNS}.{cause}"
        )
    coded = np.column_stack(
        [_code(term, column) for term, column in zip(terms, columns.values(), strict=True)]
    )
    if len(coded) <= len(labels):
        raise ValueError(f"{option} needs more than {len(labels)} rows, and there are {len(coded)}.")
    raw = _columns(terms, coded)
    centre, sd = raw.mean(axis=0), raw.std(axis=0)
    factor = np.asarray(np.linalg.qr((raw - centre) / (sd * np.sqrt(len(raw))), mode="r"))
    if len(dependent := np.flatnonzero(np.abs(factor.diagonal()) < _COLLINEAR)) or len(factor) < len(sd):
        if len(dependent) == 0 or dependent[0] >= len(labels):  # the other predictors already give a bend
            return design_of(option, columns)
        last = dependent[0]
        bearing = np.abs(np.linalg.solve(factor[:last, :last], factor[:last, last])) > 1e-6
        others = dict.fromkeys(repr(labels[a]) for a in np.flatnonzero(bearing) if labels[a] != labels[last])
        raise ValueError(
            f"In {option}, {labels[last]!r} is collinear with {' and '.join(others)}, so their effects "
            "cannot be told apart. Leave one out."
        )
    factor *= np.sign(factor.diagonal())[:, np.newaxis]
    return Design(option, terms, centre, np.linalg.inv(factor) / sd[:, np.newaxis]), coded


def _unnamed(option: str, count: int) -> list[str]:
    return [option] if count == 1 else [f"{option} {a + 1}" for a in range(count)]


def _columns(terms: tuple[Term, ...], coded: Array) -> Array:
    parts = [part(term, coded[:, a]) for part in (Term.linear, Term.bends) for a, term in enumerate(terms)]
    return np.hstack([np.empty((len(coded), 0)), *parts])


def _term(name: str, column: NDArray[Any], smooth: bool) -> Term:
    levels = tuple(coded_labels(column, name)[0]) if column.dtype == object else ()
    if len(levels) == 1 or (not levels and np.ptp(column) <= 1e-13 * np.abs(column).max()):
        raise ValueError(f"The predictor {name!r} is constant, so it can explain nothing. Leave it out.")
    if levels or not smooth:
        return Term(name, levels)
    count = min(_MOST_KNOTS, 3 + len(column) // _ROWS_FOR_KNOT)
    knots = np.unique(np.quantile(column, np.linspace(0, 1, count), method="inverted_cdf"))
    return Term(name, knots=tuple(knots.tolist()) if len(knots) > 2 else ())


def _code(term: Term, column: NDArray[Any]) -> Array:
    if not term.levels:
        return as_vector(column, term.name)
    labels, codes = coded_labels(column, term.name)
    return places_among(term.levels, labels, codes, term.name)


def places_among(known: tuple[Any, ...], labels: list[Any], codes: NDArray[np.intp], name: str) -> Array:
    """Each row's place among the `known` labels, or NaN if it has none. The text '3' finds the number 3."""
    places = {str(label): place for place, label in enumerate(known)} | {
        label: place for place, label in enumerate(known)
    }
    found = [places.get(label, places.get(str(label), -1)) for label in labels]
    if -1 in found:
        problem = f"its {name} is {labels[found.index(-1)]!r}, which the fitted rows did not have."
        raise RowError(int(np.argmax(codes == found.index(-1))), problem)
    return np.array([*found, np.nan])[codes]
