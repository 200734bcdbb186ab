"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from unmix.files.tables.cells import is_missing, is_number, is_text, is_value

Row = list[str]

SAMPLE_ROWS = 500
_MOST_SETTINGS = 60
COMMENT = r"^(#+(\s|$)|```)"
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d]*[/%‰°²³][^ ]*|[pnµμumcdkMG]?(m|g|s|l|L|a|V|A|W|J|N|M|Pa|Hz|Gy|Bq|eV|mol|pc|Jy)[23]?"
    r"|(?i:pp[mbt]|deg|mag|K|min|sec|h|hrs?|yrs?|(second|minute|hour|day|week|month|year|count|unit)s?)"
)


class Layout(NamedTuple):
    """Rows are counted from 0. `header` is None when the columns have no names."""

    header: int | None
    start: int
    numeric: list[int]


def name_key(name: str) -> str:
    """A name without the differences that people overlook: case, spacing, and a leading #."""
    return re.sub(r"^#|[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold at least as many values as text, in the rows that hold any value."""
    values: dict[int, int] = {}
    texts: dict[int, int] = {}
    for row in rows:
        kinds = [(column, is_value(cell)) for column, cell in enumerate(row) if not is_missing(cell)]
        if any(valued for _, valued in kinds) and not is_comment(row):
            for column, valued in kinds:
                tally = values if valued else texts
                tally[column] = tally.get(column, 0) + 1
    return sorted(column for column, count in values.items() if count >= texts.get(column, 0))


def has_decimal_commas(rows: Sequence[Row]) -> bool:
    return any(
        "," in cell and is_number(cell, ",") and not is_number(cell, ".") for row in rows for cell in row
    )


def is_comment(row: Row) -> bool:
    return bool(row and re.match(COMMENT, row[0]))


def find_layout(rows: Sequence[Row], wanted: Sequence[str] = (), words: bool = False) -> Layout:
    """Tell titles, the header and a row of units from the data. `wanted` names help to find the header.

    `words` says that the cells were parted at spaces, so that a title has as many cells as it has words.
    """
    numeric = numeric_columns(rows)
    first = _first_data_row(rows, numeric)
    header = _row_naming(rows[: first + 1], wanted)
    if header is None:
        header = _last_heading(rows, first) if words else _header(rows, first, numeric)
    if header is None and _is_numbered_header(rows[first:], numeric):
        header = first
    if header is None:
        while first and any(cell and is_missing(cell) for cell in rows[first - 1]):
            first -= 1
        return Layout(None, first, numeric_columns(rows[first:]))
    start = header + 1
    if start < len(rows) and _is_units(rows[start]) and _is_units(_cells(rows[start], numeric)):
        start += 1
    return Layout(header, start, numeric_columns(rows[start:]))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _cells(row: Row, columns: list[int]) -> Row:
    return [row[column] for column in columns if column < len(row)]


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if not is_missing(cell)]
    return bool(cells) and all(_UNIT.fullmatch(cell) for cell in cells)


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
    keys = {name_key(name) for name in wanted if not (name.isdecimal() and 1 <= int(name) <= width)}
    naming = [index for index, row in enumerate(rows) if keys and keys <= set(map(name_key, row))]
    return max(naming, key=lambda index: (_filled(rows[index]), index), default=None)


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
        rank = (_filled(row), not _is_setting(row), not _is_units(row) or best != index - 1)
        if rank > best_rank or (rank == best_rank and _is_title_over(rows[best : index + 1])):
            best, best_rank = index, rank
    return best


def _is_title_over(rows: Sequence[Row]) -> bool:
    """Whether the first of these rows is a title and the last a header, not a header and a bad data row."""
    if _is_setting(rows[0]) or not all(map(_filled, rows)):
        return True
    is_phrase = _filled(rows[0]) == 1 and " " in "".join(rows[0])
    return is_phrase and not any(map(is_value, " ".join(rows[-1]).split()))
