"""Which character separates the fields of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from unmix.files.tables.cells import KNOWN_UNIT, is_missing, is_number, is_value, measurement
from unmix.files.tables.layout import Row, is_comment

SPACES = " "
NO_SEPARATOR = "\x1f"  # the file has one column
_UNMISTAKABLE = "\t;|"
_SPACE_IN_A_CELL = re.compile(  # as in 12 mm, 12.3 ± 0.4, < 10 or Age (Ma)
    rf"(?<=\d) +(?=(?:{KNOWN_UNIT})(?!\S))| +(?=±|\+/?- )|(?:(?<=[±<>≤≥])|(?<=\+-|/-|[<>]=)) +(?=[-.\d])"
    r"|(?<=\S) +(?=[(\[][^\d\s]\S*[)\]](?!\S))"
)
_SCORED = 50  # lines at each end of the sample
_ENOUGH = 20_000  # characters of a line; `csv` refuses a much longer field


def split(line: str, separator: str) -> Row:
    """The fields of one line, without their quotes and padding."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
    """The separator that parts numbers from their neighbours on most of these lines."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;]*', lines[0])):  # Excel's convention
        return declared[1]
    lines = [line[:_ENOUGH] for line in lines if line.strip() and not is_comment([line])]
    ends = [*lines[:_SCORED], *lines[_SCORED:][-_SCORED:]]
    scores = {separator: _score(ends, separator) for separator in [*_UNMISTAKABLE, ",", SPACES]}
    if len(ends) > 1 and not any(map(_holds_value, split(ends[0], SPACES))):  # whatever the cells hold
        scores |= {mark: len(ends) for mark in _UNMISTAKABLE + "," if all(mark in line for line in ends)}
    alone = sum(_holds_value(cell) for line in ends for cell in split(line, NO_SEPARATOR))
    best = max(alone, *scores.values())
    if best == 0:  # there are no numbers, so the header alone must tell
        return next((mark for mark in _UNMISTAKABLE + "," if lines and mark in lines[-1]), NO_SEPARATOR)
    likely = [separator for separator, score in scores.items() if 2 * score > best]
    if likely and likely[0] in _UNMISTAKABLE:
        return likely[0]
    without_commas = SPACES if SPACES in likely and not _spaces_lie_within_values(lines) else NO_SEPARATOR
    if scores[","] and (alone or "," in likely or without_commas == SPACES):
        return "," if _commas_separate(lines, without_commas, decimal, "," in likely) else without_commas
    return without_commas


def has_spaces_in_cells(lines: Sequence[str]) -> bool:
    """Whether these space-separated rows fit their header better `with_whole_cells`, and stay as even."""

    def rows_that_fit(lines: Iterable[str]) -> tuple[int, int]:
        heading, body = _heading([line[:_ENOUGH].lstrip("#") for line in lines if line.strip()], SPACES)
        widths = Counter(len(split(line, SPACES)) for line in body)
        return widths[len(split(heading or "", SPACES))], max(widths.values(), default=0)

    if (whole := list(map(with_whole_cells, lines))) == lines:
        return False
    (named, even), (named_if_whole, _) = rows_that_fit(lines), rows_that_fit(whole)
    return named < named_if_whole >= even


def with_whole_cells(text: str) -> str:
    """The text with a no-break space wherever a space seems to lie within a cell."""
    return _SPACE_IN_A_CELL.sub("\u00a0", text)


def _holds_value(cell: str) -> bool:
    return is_value(cell) or measurement(cell) is not None


def _score(lines: Sequence[str], separator: str) -> int:
    rows = (split(line, separator) for line in lines if separator in line.replace("\t", " \t"))
    return sum(len(row) > 1 and any(map(_holds_value, row)) for row in rows)


def _heading(lines: Sequence[str], *separators: str) -> tuple[str | None, Sequence[str]]:
    """The last line before any that holds a value, and the lines after it."""
    heading = None
    for index, line in enumerate(lines):
        cells = [cell for separator in separators for cell in split(line, separator)]
        if any(map(_holds_value, cells)) and not _is_title(line, lines[index + 1 :]):
            return heading, lines[index:]
        if not all(map(is_missing, cells)):
            heading = line
    return heading, []


def _is_title(line: str, later: Sequence[str]) -> bool:
    """Whether a line has words, over lines of which most have none."""
    words = re.compile(r"[^\W\d]{2}").search
    return bool(words(line)) and 2 * sum(bool(words(other)) for other in later) < len(later)


def _spaces_lie_within_values(lines: Sequence[str]) -> bool:
    """Whether each line is one value, such as 3 750, 12 mm or 12.3 ± 0.4."""
    heading, body = _heading(lines, SPACES)
    widths = {len(split(line, SPACES)) for line in body}
    named_as_one = heading is not None and {len(split(heading, SPACES))} != widths
    whole = sum(bool(measurement(line.strip())) or is_missing(line.strip()) for line in body)
    has_errors = heading is None and all("±" in line for line in body)
    return whole >= 0.9 * len(body) and (named_as_one or len(widths) > 1 or has_errors)


def _commas_separate(lines: Sequence[str], rival: str, decimal: str | None, likely: bool) -> bool:
    """Whether the commas part fields, and are not marks inside the numbers that `rival` parts."""
    heading, body = _heading(lines, ",", rival)
    with_commas = [cell for line in body for cell in split(line, rival) if "," in cell]
    inside = [
        cell
        for cell in with_commas
        if (found := measurement(cell)) and is_number(found["value"], decimal or ".,")
    ]
    if heading is not None and len(split(heading, ",")) == 1 and 2 * len(inside) >= len(with_commas):
        return False
    if heading is not None and re.search(r",\S", heading) and len(split(heading, ",")) > 1:
        return True
    if len(inside) < 0.9 * len(with_commas):
        return likely
    uneven = len({line.count(",") for line in body if not is_missing(line.strip())}) > 1
    if not inside or decimal == "," or uneven or any(re.search(r",0\d", cell) for cell in inside):
        return False
    if decimal == ".":
        return True
    raise ValueError(
        f"{inside[0]!r} is ambiguous: it may be one number or two columns. "
        "Give --decimal comma if the comma is a decimal mark, or --decimal point if it separates columns."
    )
