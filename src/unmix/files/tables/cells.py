"""What the text of one cell means: a measurement, a missing value, or something else.

The patterns are written so that Python and Polars read them alike.
"""

import functools
import re

_WORDS = r"na|n/a|n\.a\.?|<na>|-?nan|null|none|nil|missing|\\n"
_SIGNS = "\\.{1,3}|-{1,3}|[\u2013\u2014?]"
_SPREADSHEET_ERRORS = "#(?:n/a|na|nv|[^# ]+[!?])"
MISSING = f"(?i)^(?:{_WORDS}|{_SIGNS}|{_SPREADSHEET_ERRORS}|)$"
UNCALCULATED = "(a formula with no result)"
"""What a workbook's reader puts in such a cell."""

OTHER_MARK = {".": ",", ",": "."}
SPACERS = " '\u2019"
MINUSES = "\u2212\u2013"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
TIMES_TEN = " ?[x\u00d7·*] ?10"
# Unicode's own compatibility forms would also turn 10³ into 103, and a footnote mark into a digit.
ASCII_FORMS = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | dict.fromkeys(
    "\u00a0\u2007\u2009\u202f\u3000", " "
)


def _number(mark: str) -> str:
    """A number with this decimal mark, whose thousands may be grouped."""
    sign = f"[-+{MINUSES}]?"
    grouped = rf"[1-9]\d{{0,2}}(?:[{OTHER_MARK[mark]}{SPACERS}]\d{{3}})+(?:[{mark}]\d*)?"
    plain = r"\d+\.?\d*|\.\d+" if mark == "." else r"\d+(?:,\d+)?|,\d+"
    power = rf"[edED]{sign}\d+|{TIMES_TEN}(?:\^{sign}\d+|[{SUPERSCRIPTS}]+)"
    return rf"(?:± ?|{sign})(?:{grouped}|(?:{plain})(?:{power})?|(?i:infinity|inf)|∞)"


NUMBER = {mark: f"^{_number(mark)}$" for mark in ".,"}
_EITHER = f"(?:{_number('.')}|{_number(',')})"
_UNIT_WORD = "/?[A-Za-zµÅ%‰°\u0370-\u052f\u2103\u2126\u212b\u3040-\u9fff][^\\s,;|±()]{0,15}"
_UNIT = f"{_UNIT_WORD}(?: {_UNIT_WORD})?|[\u2032\u2033\"']"
KNOWN_UNIT = (
    r"[^\d\s]*[/%‰°²³]\S*|[pnµμumcdkMG]?(?:m|g|s|l|L|a|V|A|W|J|N|M|Pa|Hz|Gy|Bq|eV|mol|pc|Jy)(?:\^?-\d|[23])?"
    r"|(?i:pp[mbt]|deg|mag|K|min|sec|h|hrs?|yrs?|(?:second|minute|hour|day|week|month|year|count|unit)s?)"
)
"""A word that is a unit even where it stands apart from its number."""
MEASUREMENT = (
    rf"^(?P<limit>[<>]=?|[≤≥])? *\(?(?P<value>{_EITHER}) ?(?P<unit>{_UNIT})??"
    rf"(?: *(?:±|\+/?-) *(?P<error>{_EITHER})(?: ?(?P<error_unit>{_UNIT})|\) ?(?P<both_units>{_UNIT}))?)?$"
)
"""Such as 12.3, <10, 12 mm, 12.3 ± 0.4 or (12.3 ± 0.4) mm."""

# Meant as a value, though it cannot be read as one: <LOD, n.d., ~12, (12), 12.5* or 12.5¹.
_DECORATION = f"[~≈$€£*†‡?()\\[\\] {SUPERSCRIPTS}]*"
NAMED_LIMIT = re.compile(r"(?i)(?:[<>≤≥]=?\s*)?(?:lo[dq]|m?dl)|b\.?d\.?l\.?|n\.d\.?")
_DECORATED = re.compile(f"{_DECORATION}{_EITHER}-?{_DECORATION}|{re.escape(UNCALCULATED)}")

_MISSING, _MEASUREMENT = re.compile(MISSING), re.compile(MEASUREMENT)
_NUMBERS = {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}
_TO_ASCII = str.maketrans(ASCII_FORMS)
_LONGEST = 100  # characters of a measurement
_remembered = functools.lru_cache(1 << 13)  # each of a file's first cells is asked about many times


def _plainly(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_TO_ASCII)


def is_number(cell: str, marks: str = ".,") -> bool:
    cell = _plainly(cell)
    return len(cell) <= _LONGEST and any(_NUMBERS[mark].match(cell) for mark in marks)


@_remembered
def is_missing(cell: str) -> bool:
    return bool(_MISSING.match(cell)) and cell != "Na"  # sodium heads many a column


@_remembered
def measurement(cell: str) -> re.Match[str] | None:
    """The parts of a measurement, if the cell holds one."""
    found = _MEASUREMENT.match(_plainly(cell)) if len(cell) <= _LONGEST else None
    return found if found and not (found["unit"] and found["value"][-1].isalpha()) else None  # "infant"


@_remembered
def is_value(cell: str) -> bool:
    """Whether the cell is meant as a value. One with only a unit is not, since 2s or 24h may be a name."""
    if found := measurement(cell):
        return bool(found["limit"] or found["error"] or not found["unit"])
    return len(cell) <= _LONGEST and bool(NAMED_LIMIT.fullmatch(cell) or _DECORATED.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)
