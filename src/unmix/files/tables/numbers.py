"""A column of text as numbers, with its decimal mark judged by the column itself."""

import re
import reprlib

import polars as pl

from unmix.files.tables import cells
from unmix.files.tables.cells import MINUSES, NUMBER, OTHER_MARK, SPACERS, SUPERSCRIPTS
from unmix.numerics.errors import RowError

_MARK_NAMES = {".": "point", ",": "comma"}
_SAMPLE = 2000


def to_numbers(
    text: pl.Series, name: str, decimal: str | None, commas_nearby: bool = False
) -> tuple[pl.Series, pl.Series, str]:
    """The floats, the rows that are neither numbers nor missing, and the decimal mark that was used.

    A cell that could be either of two numbers raises a RowError. `commas_nearby` says that other columns
    have decimal commas, which makes 1.234 ambiguous as well.
    """
    mark = decimal or _decimal_mark(text, commas_nearby)
    values = _plain(text, mark)
    for attempt in (lambda rest: _plain(rest.str.strip_chars(), mark), lambda rest: _spelled(rest, mark)):
        rows = (values.is_null() & text.is_not_null()).arg_true()
        if not rows.is_empty():
            values = values.scatter(rows, attempt(text.gather(rows)))

    rest = tidy(text.gather(rows))
    bad = values.gather(rows).is_null() & ~rest.str.contains(cells.MISSING)
    if decimal is None:
        grouped = ~bad & rest.str.contains(rf"\d[{OTHER_MARK[mark]}]\d")
        if grouped.any() and not rest.filter(~bad).str.contains(r"\d[.,]\d+[.,]").any():
            raise _ambiguous(text, rows.filter(grouped)[0], name)
        if mark == "." and (row := _thousands(text, values.abs())) is not None:
            raise _ambiguous(text, row, name)
    return values, rows.filter(bad), mark


def _thousands(text: pl.Series, sizes: pl.Series) -> int | None:
    """The first row like 1.006, if every point has three digits after it and larger values have no point.

    Then 1.006, 985 and 1.049 may well lie on either side of a thousand. Nines alone are a code for a gap.
    """
    for part in (text.head(_SAMPLE), text):
        has_point = part.str.contains(".", literal=True) & sizes[: len(part)].is_not_null()
        if not part.filter(has_point).str.contains(r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$").all():
            return None
    whole = sizes.filter(~has_point & ~sizes.is_in([9.0, 99.0, 999.0, 9999.0, 99999.0]))
    is_doubtful = has_point.any() and 2 * sizes.filter(has_point).min() < (whole.max() or 0) < 1000  # type: ignore[operator]
    return has_point.arg_true()[0] if is_doubtful else None


def _ambiguous(text: pl.Series, row: int, name: str) -> RowError:
    cell = text[row].strip()
    return RowError(
        row,
        f"{cell!r} in column {name!r} is ambiguous: it may mean {cell.replace(',', '.')} or "
        f"{re.sub('[.,]', '', cell)}. Name the decimal mark: --decimal comma or --decimal point.",
    )


def _decimal_mark(text: pl.Series, commas_nearby: bool) -> str:
    """The mark that most of the telling values have: those that cannot be read with the other one."""
    if not commas_nearby and not text.str.contains(",", literal=True).any():
        return "."
    for part in (text.head(_SAMPLE), text):
        marked = tidy(part.filter(part.str.contains_any([".", ","])))
        with_point, with_comma = (int(marked.str.contains(NUMBER[mark]).sum()) for mark in ".,")
        if with_point != with_comma:
            return "." if with_point > with_comma else ","
    # Nothing tells, so choose the mark that leaves the doubtful values to be reported.
    return "." if marked.str.contains(",", literal=True).any() else ","


def _plain(text: pl.Series, mark: str) -> pl.Series:
    """The quick reading, which leaves null whatever is not a bare number."""
    if mark == ",":
        text = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def tidy(text: pl.Series) -> pl.Series:
    return text.str.replace_many(cells.ASCII_FORMS).str.strip_chars()


def _spelled(text: pl.Series, mark: str) -> pl.Series:
    """The reading of grouped thousands, typographic signs, powers of ten and Fortran's exponents."""
    text = tidy(text)
    changes = dict.fromkeys(OTHER_MARK[mark] + SPACERS + "±", "") | dict.fromkeys(MINUSES, "-")
    changes |= dict(zip(SUPERSCRIPTS, "0123456789+-", strict=True))
    changes |= {mark: ".", "d": "e", "D": "e", "∞": "inf"}
    values = text.str.replace(rf"{cells.TIMES_TEN}\^?", "e").str.replace_many(changes)
    return values.cast(pl.Float64, strict=False).set(~text.str.contains(NUMBER[mark]), None)


def fault(cell: str, mark: str) -> str:
    """Why a cell is no number, as the end of a sentence that starts "column 'x' has"."""
    shown = reprlib.repr(cell)
    if cell == cells.UNCALCULATED:
        return "a formula that was never calculated. Open the workbook in a spreadsheet program and save it."
    if cells.measurement(cell) and cells.is_value(cell):
        return (
            f"{shown}, which is not a number with a decimal {_MARK_NAMES[mark]}. "
            "Use one decimal mark throughout, and if you give --decimal, give that one."
        )
    if cells.NAMED_LIMIT.fullmatch(cell):
        return f"{shown}, which is a limit without its number. Write the number, as in <0.5."
    if cell[-1] in SUPERSCRIPTS:
        return f"{shown}, which may be a power or have a footnote mark. Write it as a plain number."
    return f"{shown}, which is not a number. Correct it, or empty the cell if the value is missing."
