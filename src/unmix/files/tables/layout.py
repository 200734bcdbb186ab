"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from unmix.files.tables.cells import KNOWN_UNIT, is_missing, is_number, is_text, is_value, measurement

Row = list[str]

SAMPLE_ROWS = 500
_MOST_SETTINGS = 60
COMMENT = r"^(#+(\s|$|---)|```)"
RULE = r"^\s*[-=_+:]{4,}\s*$"
"""A line that is drawn across a table."""
_NUMBER_SIGN = re.compile(r"# ?\d+\w?")
_BRACKETS = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_UNIT = re.compile(rf"[(\[].*[)\]]|[^\d]*[/%‰°²³]\S*|(?:{KNOWN_UNIT})(?: (?:{KNOWN_UNIT}))*")
_COMMENT = re.compile(COMMENT)


class Layout(NamedTuple):
    """Rows are counted from 0. `header` is None when the columns have no names.

    `has_hashed_ids` says that rows of numbers which start with # are data, and not comments.
    """

    header: int | None
    start: int
    numeric: list[int]
    has_hashed_ids: bool = False


def name_key(name: str) -> str:
    """A name without the differences that people overlook: case, spacing, and a leading #."""
    return re.sub(r"^#|[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def stem_key(name: str) -> str:
    """As `name_key`, and without a closing unit: Age (Ma) is age."""
    return name_key(_BRACKETS.sub("", name))


def holds_names(row: Row, names: Sequence[str]) -> bool:
    return set(map(name_key, names)) <= {key(cell) for cell in row for key in (name_key, stem_key)}


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold at least as many values as text, in the rows that hold any value."""
    data = [row for row in rows if any(map(is_value, row)) and not is_comment(row)]
    return [
        column
        for column, cells in enumerate(zip_longest(*data, fillvalue=""))
        if sum(map(is_value, cells)) >= max(sum(map(is_text, cells)), 1)
    ]


def has_decimal_commas(rows: Sequence[Row]) -> bool:
    return any(
        "," in cell and is_number(cell, ",") and not is_number(cell, ".") for row in rows for cell in row
    )


def is_comment(row: Row) -> bool:
    return bool(row and _COMMENT.match(row[0]))


def find_layout(rows: Sequence[Row], wanted: Sequence[str] = (), words: bool = False) -> Layout:
    """Tell titles, the header and a row of units from the data. `wanted` names help to find the header.

    `words` says that the cells were parted at spaces, so that a title has as many cells as it has words.
    """
    hashed = _hashed_ids(rows)
    rows = _without_units([["id", *row[1:]] if at in hashed else row for at, row in enumerate(rows)])
    return _layout(rows, wanted, words)._replace(has_hashed_ids=bool(hashed))


def _hashed_ids(rows: Sequence[Row]) -> set[int]:
    """The rows that start like comments but are data, since they have ids like # 1 or are so many."""
    filled = [at for at, row in enumerate(rows) if any(map(measurement, row[1:]))]
    plain = [at for at in filled if not is_comment(rows[at])]
    widths = {len(rows[at]) for at in plain or filled[-1:]}
    alike = {at for at in filled if is_comment(rows[at]) and len(rows[at]) in widths}
    numbered = {at for at in alike if _NUMBER_SIGN.fullmatch(rows[at][0])}
    if numbered and not any(is_number(rows[at][0]) for at in plain):
        return numbered
    first = next((at for at, row in enumerate(rows) if any(row) and not is_comment(row)), len(rows))
    below = {at for at in alike if at > first and (at in numbered or not plain or at > plain[0])}
    return below if len(below) > 1 and 3 * len(below) >= len(below) + len(plain) else set()


def _without_units(rows: Sequence[Row]) -> list[Row]:
    """12 mm is a value in a column where most numbers are in mm."""
    parts = [list(map(measurement, row)) for row in rows]
    usual = set()
    for column, found in enumerate(zip_longest(*parts)):
        units = Counter(each["unit"] for each in found if each)
        if any(unit and 2 * uses > units.total() > 1 for unit, uses in units.items()):
            usual.add(column)
    return [
        [own[at]["value"] if at in usual and own[at] else cell for at, cell in enumerate(row)]  # type: ignore[index]
        for row, own in zip(rows, parts, strict=True)
    ]


def _layout(rows: Sequence[Row], wanted: Sequence[str], words: bool) -> Layout:
    numeric = numeric_columns(rows)
    first = _first_data_row(rows, numeric)
    header = _row_naming(rows[: first + 1], wanted)
    if header is None:  # it may head a later table
        header = _row_naming([[] if any(map(is_value, row)) else row for row in rows], wanted)
    if header is None:
        header = _row_over_rule(rows[:first])
    if header is None:
        header = _last_heading(rows, first) if words else _header(rows, first, numeric)
    if header is None and _is_numbered_header(rows[first:], numeric):
        header = first
    if header is None:
        while first and any(cell and is_missing(cell) for cell in rows[first - 1]):
            first -= 1
        return Layout(None, first, numeric_columns(rows[first:]))
    start = header + 1
    rules = [at for at in range(start, min(start + 2, len(rows))) if _is_rule(rows[at])]
    if rules and not any(is_value(cell) for row in rows[start : rules[0]] for cell in row):
        start = rules[0] + 1
    if start < len(rows):  # a row of units, or of other words over several columns of numbers
        row, cells = rows[start], _cells(rows[start], numeric)
        start += (_is_units(row) and _is_units(cells)) or (len(cells) > 1 and all(map(is_text, cells)))
    return Layout(header, start, numeric_columns(rows[start:]))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _cells(row: Row, columns: list[int]) -> Row:
    return [row[column] for column in columns if column < len(row)]


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if not is_missing(cell)]
    if len(cells) > 1 and cells == [f"({column + 1})" for column in range(len(cells))]:
        return True  # as journals number their columns
    return bool(cells) and all(_UNIT.fullmatch(cell) and not is_value(cell) for cell in cells)


def _is_rule(row: Row) -> bool:
    return bool(re.fullmatch(r"#?[-=_+:]*[-=_]{3}[-=_+:]*", "".join(row))) and max(map(len, row)) > 1


def _row_over_rule(rows: Sequence[Row]) -> int | None:
    """The names above a line of dashes that is parted into columns. A row of units may come between."""
    rule = max((at for at, row in enumerate(rows) if _is_rule(row) and _filled(row) > 1), default=0)
    above = [at for at in range(max(rule - 2, 0), rule) if _filled(rows[at]) == _filled(rows[rule])]
    above = [at for at in above if not _is_rule(rows[at])]
    return next((at for at in above if not is_comment(rows[at])), above[0] if above else None)


def _first_data_row(rows: Sequence[Row], numeric: list[int]) -> int:
    def is_data(row: Row) -> bool:
        cells = _cells(row, numeric)
        return any(map(is_value, cells)) and not any(map(is_text, cells)) and not is_comment(row)

    first = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    # Settings such as "Samples, 12" look like data, until a row of names fuller than all before it.
    fullest = max(map(_filled, rows[:first]), default=0)
    headed = fullest > 1 and first < len(rows) and not _is_setting(rows[first])
    for index in range(first, min(len(rows) - 1, first + _MOST_SETTINGS)):
        row = rows[index]
        set_off = not _filled(rows[index - 1]) and not headed
        is_fullest = _filled(row) > fullest or (_filled(row) == fullest and set_off)
        if is_fullest and _filled(row) > 1 and all(is_text(cell) for cell in row if cell):
            later = next((after for after in range(index + 1, len(rows)) if is_data(rows[after])), first)
            return later if len(rows[later]) == len(row) and not is_comment(row) else first
        if is_data(row) and not is_text(row[0]):
            break
        fullest = max(fullest, _filled(row))
    return first


def _is_setting(row: Row) -> bool:
    return bool(row) and (row[0].startswith(("#", "```")) or row[0].endswith((":", "=")))


def _row_naming(rows: Sequence[Row], wanted: Sequence[str]) -> int | None:
    """The last row that holds every wanted name. A small whole number may be a position, and is no clue."""
    width = max(map(len, rows), default=0)
    names = [name for name in wanted if not (name.isdecimal() and 1 <= int(name) <= width)]
    naming = [index for index, row in enumerate(rows) if names and holds_names(row, names)]
    return max(naming, key=lambda at: (not _is_setting(rows[at]), _filled(rows[at]), at), default=None)


def _is_numbered_header(rows: Sequence[Row], numeric: list[int]) -> bool:
    """Whether the first row holds rising whole numbers, such as years, over columns of fractions."""
    if len(rows) < 3:
        return False
    if len(rows[0]) > 1 and rows[0] == ["", *map(str, range(len(rows[0]) - 1))] and rows[1][:1] == ["0"]:
        return True  # how pandas writes columns without names
    names = _cells(rows[0], numeric)
    if len(names) < 2 or not all(map(str.isdecimal, names)) or names != sorted(set(names), key=int):
        return False
    below = [cell for row in rows[1:] for cell in _cells(row, numeric) if is_number(cell)]
    return len(rows) > 10 and sum(cell.lstrip("-").isdecimal() for cell in below) < 0.03 * len(below)


def _last_heading(rows: Sequence[Row], first: int) -> int | None:
    """The last row of names above the data with as many cells, but for a # more or a row label fewer."""
    width = len(rows[first]) if first < len(rows) else None
    found = None
    for index, row in enumerate(rows[:first]):
        fits = width is None or len(row) - is_comment(row) in (width, width - 1)
        # Under a row of names, a row of units or one with any value or gap is no header.
        is_body = _is_units(row) or not all(map(is_text, row))
        if fits and any(map(is_text, row)) and (found is None or not is_body):
            found = index
    return found


def _header(rows: Sequence[Row], first: int, numeric: list[int]) -> int | None:
    """The fullest row above the data that has text over a numeric column."""
    width = _filled(rows[first]) if first < len(rows) else 0
    best, best_rank = None, (0, False, False)
    for index, row in enumerate(rows[:first]):
        is_title = 2 * _filled(row) <= width and not (row and row[-1] and not row[0])
        if is_title or not any(map(is_text, _cells(row, numeric) if numeric else row)):
            continue
        is_wider_remark = _is_setting(row) and first < len(rows) and len(row) > len(rows[first]) + 1
        rank = (
            1 if is_wider_remark else _filled(row),
            not _is_setting(row),
            not _is_units(row) or best != index - 1,
        )
        if rank > best_rank or (rank == best_rank and _is_title_over(rows[best : index + 1])):
            best, best_rank = index, rank
    return best


def _is_title_over(rows: Sequence[Row]) -> bool:
    """Whether the first of these rows is a title and the last a header, not a header and a bad data row."""
    if _is_setting(rows[0]) or not all(map(_filled, rows)):
        return True
    is_phrase = _filled(rows[0]) == 1 and " " in "".join(rows[0])
    return is_phrase and not any(map(is_value, " ".join(rows[-1]).split()))
