"""Quotation marks in a text file: those around a field, and those that mean inches or ditto."""

import csv
import io
import re
from collections.abc import Sequence

import polars as pl

from unmix.files.tables.cells import measurement
from unmix.files.tables.layout import Row, is_comment

_QUOTED = '"(?:[^"\n]|"")*"'


def requoted(body: str, separator: str, width: int, numeric: Sequence[int], source: str, first: int) -> str:
    """The rows, which start on line `first`, with quotes only around whole fields, as Polars needs them.

    A quote holds a line break only if the lines would not be whole rows without it.
    """
    mark = f"\\x{ord(separator):02x}" if separator.isascii() else separator
    regular = f'\\A(?:(?:{_QUOTED}|[^"{mark}\n]*)(?:[{mark}\n]|\\z))*\\z'
    if '"' not in body or pl.Series([body]).str.contains(regular).item():
        return body
    field = re.compile(f"(?:^|{mark})(?: *({_QUOTED}) *(?={mark}|$)|([^{mark}\n]*))")

    def literally(line: str) -> Row:
        return [
            quoted[1:-1].replace('""', '"') or bare for quoted, bare in field.findall(separator + line)[1:]
        ]

    def is_whole(line: str) -> bool:
        row = [cell.strip() for cell in literally(line)]
        cells = [row[at] for at in numeric if at < len(row)]
        has_value = any(cell == '"' or measurement(cell) for cell in cells)
        return has_value and len(cells) == len(numeric) and not any(row[width:])

    lines, tidy, at = io.StringIO(body).readlines(), io.StringIO(), 0
    writer = csv.writer(tidy, delimiter=separator, lineterminator="\n")
    while at < len(lines):
        line, taken = lines[at], 1
        if '"' not in line:
            tidy.write(line)
        else:
            later = (lines[index] for index in range(at, len(lines)))
            reader = csv.reader(later, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                row, taken = next(reader), reader.line_num
            except csv.Error:
                row = []
            if not row or taken > 1:
                if is_comment([line]) or (is_whole(line) and is_whole(lines[at + taken - 1])):
                    row, taken = literally(line), 1
                elif not row:
                    problem = (
                        "a quote opens here and does not close at the end of a field. Close it, or remove it."
                    )
                    raise ValueError(f"{source}, line {first + at}: {problem}")
            writer.writerow(row)
        at += taken
    return tidy.getvalue()
