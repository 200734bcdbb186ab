"""Excel workbooks."""

from collections.abc import Sequence

import fastexcel
import polars as pl

from unmix.files.tables.grid import make_grid
from unmix.files.tables.layout import SAMPLE_ROWS, Row, find_layout, name_key
from unmix.files.tables.table import Table, listing


def read_workbook(
    data: bytes, source: str, sheet: str | None, decimal: str | None, wanted: Sequence[str]
) -> Table:
    try:
        book = fastexcel.read_excel(data)
        sheet = _only_sheet(book, source, wanted) if sheet is None else _named_sheet(book, source, sheet)
        text = _load(book, sheet, "string")
        # Read as text, a number keeps only nine decimals. Read as floats, text such as 1.234 becomes a
        # number whatever its point means. Read as booleans, only the true numbers are not null.
        floats, stored = _load(book, sheet, "float"), _load(book, sheet, "boolean")
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"{source} cannot be read as a workbook ({reason}). Save it again, or as CSV."
        ) from None
    source = f"{source}, sheet {sheet!r}"
    if text.is_empty():
        raise ValueError(f"{source} is empty. The sheets are {listing(book.sheet_names)}.")
    rows = _first_rows(text)
    layout = find_layout(rows, wanted)
    exact = [floats[name].set(stored[name].is_null(), None).alias(f"{name} exact") for name in text.columns]
    cells = text.hstack(exact).slice(layout.start).lazy()
    grid, _ = make_grid(cells, rows, layout, text.width, range(1, len(rows) + 2), misfit=pl.lit(False))
    return Table(grid, source, decimal, unit="row")


def _load(
    book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType, rows: int | None = None
) -> pl.DataFrame:
    """The sheet from its row 1, so that rows keep the numbers that Excel shows."""
    frame = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype).to_polars()
    return frame.rename({name: str(column) for column, name in enumerate(frame.columns)})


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
    """The one sheet that has numbers or, of several, the one that has the wanted columns."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    with_numbers, with_names = [], []
    for sheet in book.sheet_names:
        rows = _first_rows(_load(book, sheet, "string", SAMPLE_ROWS))
        layout = find_layout(rows, wanted)
        if layout.numeric:
            with_numbers.append(sheet)
            if layout.header is not None and set(map(name_key, wanted)) <= set(
                map(name_key, rows[layout.header])
            ):
                with_names.append(sheet)
    choices = (with_names if wanted else []) or with_numbers or book.sheet_names
    if len(choices) > 1:
        raise ValueError(
            f"{source} has several sheets to choose from: {listing(choices)}. Name one with --sheet."
        )
    return choices[0]
