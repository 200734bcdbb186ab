"""What the text of a cell means: a number, a missing value, or something else."""

import re
import reprlib
import unicodedata

import polars as pl

from unmix.numerics.errors import RowError

_WORDS = "na n/a n.a. n.a <na> nan -nan null none nil missing \\n"
_SIGNS = ". .. ... - -- --- \u2013 \u2014 ?"
_SPREADSHEET_ERRORS = "#n/a #na #nv #div/0! #value! #num! #ref! #name? #null!"
MISSING = frozenset(["", *f"{_WORDS} {_SIGNS} {_SPREADSHEET_ERRORS}".split()])

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_SPACERS = " '\u2019\u00a0\u202f\u2009"
_MINUSES = "\u2212\u2013"
_SAMPLE = 2000
_MOST_FAULTS = 100_000


def _pattern(mark: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+(?:[{mark}]\d*)?"
    plain = rf"(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[ed][-+{_MINUSES}]?\d+)?"
    return rf"(?i)^[-+{_MINUSES}]?(?:{grouped}|{plain}|inf|infinity|∞)$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_NUMBERS = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
_LIMIT = re.compile(r"(?i)[<>≤≥]=?\s*([-+]?[.,]?\d[\d.,e+-]*|lo[dq]|m?dl)|b\.?d\.?l\.?|n\.d\.?|lo[dq]")


def is_number(cell: str, marks: str = ".,") -> bool:
    cell = unicodedata.normalize("NFKC", cell)
    return any(_NUMBERS[mark].match(cell) for mark in marks)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING and cell != "Na"  # sodium heads many a column


def is_value(cell: str) -> bool:
    """Whether the cell is a measurement, even one such as <0.5 that cannot be used as it stands."""
    return is_number(cell) or bool(_LIMIT.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def to_numbers(
    text: pl.Series,
    name: str,
    decimal: str | None,
    commas_nearby: bool = False,
    faults: dict[int, str] | None = None,
) -> pl.Series:
    """A column's text as floats, null where missing. A cell that is bad or ambiguous raises a RowError.

    `commas_nearby` says that other columns have decimal commas, which makes 1.234 ambiguous as well.
    Given `faults`, bad cells are left null and noted there by row, unless there are very many.
    """
    mark = decimal or _decimal_mark(text, commas_nearby)
    values = _plain(text, mark)
    for attempt in (lambda rest: _plain(rest.str.strip_chars(), mark), lambda rest: _spelled(rest, mark)):
        rows = (values.is_null() & text.is_not_null()).arg_true()
        if rows.is_empty():
            return values
        values = values.scatter(rows, attempt(text.gather(rows)))

    rest = _tidy(text.gather(rows))
    bad = values.gather(rows).is_null() & ~rest.str.to_lowercase().is_in(list(MISSING))
    is_hopeless = bad.sum() > _MOST_FAULTS
    for row, cell in zip(rows.filter(bad), rest.filter(bad), strict=True):
        problem = f"column {name!r} has {_fault(cell, mark)}"
        if faults is None or is_hopeless:
            raise RowError(row, problem)
        faults.setdefault(row, problem)
    rows, rest = rows.filter(~bad), rest.filter(~bad)

    grouped = rest.str.contains(rf"\d[{_OTHER_MARK[mark]}]\d")
    if decimal is None and grouped.any() and not rest.str.contains(r"\d[.,]\d+[.,]").any():
        first = grouped.arg_true()[0]
        cell = rest[first]
        raise RowError(
            rows[first],
            f"{cell!r} in column {name!r} is ambiguous: it may mean {cell.replace(',', '.')} or "
            f"{re.sub('[.,]', '', cell)}. Name the decimal mark: --decimal comma or --decimal point.",
        )
    return values


def _decimal_mark(text: pl.Series, commas_nearby: bool) -> str:
    """The mark that most of the telling values have: those that cannot be read with the other one."""
    if not commas_nearby and not text.str.contains(",", literal=True).any():
        return "."
    for part in (text.head(_SAMPLE), text):
        marked = _tidy(part.filter(part.str.contains_any([".", ","])))
        with_point, with_comma = (int(marked.str.contains(_PATTERNS[mark]).sum()) for mark in ".,")
        if with_point != with_comma:
            return "." if with_point > with_comma else ","
    # Nothing tells, so choose the mark that leaves the doubtful values to be reported.
    return "." if marked.str.contains(",", literal=True).any() else ","


def _plain(text: pl.Series, mark: str) -> pl.Series:
    """The quick reading, which leaves null whatever is not a bare number."""
    if mark == ",":
        text = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars()


def _spelled(text: pl.Series, mark: str) -> pl.Series:
    """The reading of grouped thousands, typographic signs and Fortran's exponents."""
    text = _tidy(text)
    changes = dict.fromkeys(_OTHER_MARK[mark] + _SPACERS, "") | dict.fromkeys(_MINUSES, "-")
    values = text.str.replace_many(changes | {mark: ".", "d": "e", "D": "e", "∞": "inf"})
    return values.cast(pl.Float64, strict=False).set(~text.str.contains(_PATTERNS[mark]), None)


def _fault(cell: str, mark: str) -> str:
    shown = reprlib.repr(cell)
    if is_number(cell):
        return (
            f"{shown}, which is not a number with a decimal {_MARK_NAMES[mark]}. "
            "Use one decimal mark throughout, and if you give --decimal, give that one."
        )
    if is_value(cell):
        return (
            f"{shown}, which is a limit and not a value. Give such rows as intervals, in a column of "
            "lower ends and one of upper ends (--lower and --upper)."
        )
    return f"{shown}, which is not a number. Correct it, or empty the cell if the value is missing."
