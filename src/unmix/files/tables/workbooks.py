"""Workbooks, read as the text that their cells would have in a CSV file."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

import fastexcel
import polars as pl

from unmix.files.tables.cells import UNCALCULATED
from unmix.files.tables.grid import make_grid
from unmix.files.tables.layout import SAMPLE_ROWS, Row, find_layout, holds_names, name_key
from unmix.files.tables.sheet_markup import Cell, Markup, read_markup, with_known_errors
from unmix.files.tables.source import listing
from unmix.files.tables.table import Table


def read_workbook(
    data: bytes, source: str, sheet: str | None, decimal: str | None, wanted: Sequence[str]
) -> Table:
    notes = []
    try:
        book = fastexcel.read_excel(with_known_errors(data) if data.startswith(b"PK") else data)
        if sheet is None:
            sheet = _only_sheet(book, source, wanted)
            if len(book.sheet_names) > 1:
                notes.append(f"this sheet was chosen among {listing(book.sheet_names)}")
        sheet = _named_sheet(book, source, sheet)
        if (markup := read_markup(data, sheet)) is None:
            notes.append("its cell formats could not be read, so a cell shown as 5% is 0.05")
            markup = Markup([], [], [], [])
        text, exact, places = _read_cells(book, sheet, markup)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"{source} cannot be read as a workbook ({reason}). Save it again, or as CSV."
        ) from None
    source = f"{source}, sheet {sheet!r}"
    if text.is_empty():
        raise ValueError(f"{source} is empty. The sheets are {listing(book.sheet_names)}.")
    rows = _first_rows(text)
    layout = find_layout(rows, wanted)
    if hidden := sum(layout.start <= row < len(text) for row in markup.hidden_rows):
        notes.append(f"hidden rows were read like the others ({hidden:,} of them)")
    cells = text.hstack(exact).hstack(_merged(text, markup, places, layout.start)).slice(layout.start)
    cells = cells.with_columns(_flags_as_numbers(name) for name in text.columns)
    grid = make_grid(cells.lazy(), rows, layout, text.width, range(1, len(rows) + 2), decimal)
    return Table(grid._replace(notes=(*notes, *grid.notes)), source, decimal, unit="row")


def _read_cells(
    book: fastexcel.ExcelReader, sheet: str, markup: Markup
) -> tuple[pl.DataFrame, pl.DataFrame, dict[int, str]]:
    """Each cell's text, the numbers that are stored as such, and our name for each of the sheet's columns."""
    text, places = _load(book, sheet, "string")
    # Read as text, a number keeps only nine decimals. Read as floats, text such as 1.234 becomes a
    # number whatever its point means. Read as booleans, text is null.
    floats, stored = _load(book, sheet, "float")[0], _load(book, sheet, "boolean")[0]
    percent, idle = (_by_column(cells, places, len(text)) for cells in (markup.percent, markup.uncalculated))
    texts, numbers = [], []
    for name in text.columns:
        words = text[name]
        is_number = stored[name].is_not_null() & ~words.is_in(["true", "false"]).fill_null(False)
        exact = floats[name].set(~is_number, None)
        if rows := percent[name]:
            exact = exact.scatter(rows, (100 * exact.gather(rows)).round_sig_figs(15))
        shown = exact.cast(pl.String).str.strip_suffix(".0")
        if rows:
            shown = shown.scatter(rows, shown.gather(rows) + "%")
        shown = shown.fill_null(words)
        if rows := idle[name]:
            shown, exact = shown.scatter(rows, UNCALCULATED), exact.scatter(rows, None)
        texts.append(shown.alias(name))
        numbers.append(exact.alias(f"{name} exact"))
    return pl.DataFrame(texts), pl.DataFrame(numbers), places


def _by_column(cells: Iterable[Cell], places: dict[int, str], height: int) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, column in cells:
        if column in places and row < height:
            rows[places[column]].append(row)
    return rows


def _flags_as_numbers(name: str) -> pl.Expr:
    """TRUE and FALSE are 1 and 0 in a column without other numbers. Among numbers they are text."""
    exact = pl.col(f"{name} exact")
    flags = pl.col(name).replace_strict({"true": 1.0, "false": 0.0}, default=None, return_dtype=pl.Float64)
    return pl.when(exact.count() > 0).then(exact).otherwise(flags)


def _merged(text: pl.DataFrame, markup: Markup, places: dict[int, str], start: int) -> list[pl.Series]:
    """A merged cell labels all its rows. As a measurement it counts once, so these columns are kept apart."""
    filled: dict[str, list[str | None]] = {}
    for (top, column), bottom in markup.merged:
        if column in places and start <= top < min(bottom, len(text)):
            if (name := places[column]) not in filled:
                filled[name] = text[name].to_list()
            for row in range(top, min(bottom + 1, len(text))):
                filled[name][row] = filled[name][top]
    return [pl.Series(f"{name} merged", cells, pl.String) for name, cells in filled.items()]


def _load(
    book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType, rows: int | None = None
) -> tuple[pl.DataFrame, dict[int, str]]:
    """The sheet from its row 1, so that rows keep the numbers that Excel shows; and each column's place."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    frame = sheet.to_polars()
    frame.columns = [str(column) for column in range(frame.width)]
    return frame, {column.absolute_index: str(at) for at, column in enumerate(sheet.selected_columns)}


def _first_rows(text: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in text.head(SAMPLE_ROWS).rows()]


def _named_sheet(book: fastexcel.ExcelReader, source: str, sheet: str) -> str:
    names = book.sheet_names
    alike = [name for name in names if name_key(name) == name_key(sheet)]
    if sheet in names or len(alike) == 1:
        return sheet if sheet in names else alike[0]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"{source} has no sheet {sheet!r}. Its sheets are {listing(names)}.")


def _only_sheet(book: fastexcel.ExcelReader, source: str, wanted: Sequence[str]) -> str:
    """The one visible sheet that has numbers or, of several, the one that has the wanted columns."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    with_numbers, with_names = [], []
    for sheet in book.sheet_names:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
        rows = _first_rows(loaded.to_polars()) if loaded.visible == "visible" else []
        layout = find_layout(rows, wanted)
        if layout.numeric:
            with_numbers.append(sheet)
            if layout.header is not None and holds_names(rows[layout.header], wanted):
                with_names.append(sheet)
    choices = (with_names if wanted else []) or with_numbers or book.sheet_names
    if len(choices) > 1:
        raise ValueError(
            f"{source} has several sheets to choose from: {listing(choices)}. Name one with --sheet."
        )
    return choices[0]
