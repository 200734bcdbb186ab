"""What a workbook shows that fastexcel does not report: percent formats, merged cells and idle formulas."""

import io
import posixpath
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

Cell = tuple[int, int]
"""A row and a column, counted from 0."""

_BUILT_IN_PERCENT = {"9", "10"}  # the ids of 0% and 0.00% in ECMA-376, part 1, 18.8.30
_NEWER_ERROR = re.compile(rb"(?<=v>)#(?!N/A<|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)[A-Z_]+[!?]?(?=</)")
_WORTH_READING = re.compile(rb'[<:](?:mergeCell |f[ >/])| hidden="(?:1|true)"')


class Markup(NamedTuple):
    """`merged` has each merged range's first cell and its last row."""

    percent: list[Cell]
    uncalculated: list[Cell]
    merged: list[tuple[Cell, int]]
    hidden_rows: list[int]


def with_known_errors(data: bytes) -> bytes:
    """The workbook with #N/A for newer errors such as #SPILL!, at which fastexcel gives up on the sheet."""
    with zipfile.ZipFile(io.BytesIO(data)) as book, zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for name in book.namelist():
            content = book.read(name)
            mended.writestr(name, _NEWER_ERROR.sub(b"#N/A", content) if "worksheets/" in name else content)
    return copy.getvalue()


def read_markup(data: bytes, sheet: str) -> Markup | None:
    """None for the formats whose markup is not read, which are .xlsb and .ods."""
    if not data.startswith(b"PK"):
        return _of_xls(data, sheet)
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        return _of_xlsx(book, sheet) if "xl/workbook.xml" in book.namelist() else None


def _shows_percent(code: str) -> bool:
    """A % that is quoted or escaped is only a label, and does not scale the number."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", code)


def _of_xls(data: bytes, name: str) -> Markup | None:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        sheet = book.sheet_by_name(name)
    except Exception:  # xlrd has no one error for a file that it cannot follow, and fastexcel could
        return None
    formats = {key for key, form in book.format_map.items() if _shows_percent(form.format_str or "")}
    styles = {index for index, style in enumerate(book.xf_list) if style.format_key in formats}
    cells = ((row, column) for row in range(sheet.nrows) for column in range(sheet.row_len(row)))
    return Markup(
        [cell for cell in cells if sheet.cell_xf_index(*cell) in styles],
        [],
        [((top, left), bottom - 1) for top, bottom, left, _ in sheet.merged_cells],
        [row for row, info in sheet.rowinfo_map.items() if info.hidden],
    )


def _of_xlsx(book: zipfile.ZipFile, name: str) -> Markup:
    index, links, styles = (
        ElementTree.fromstring(book.read(part) if part in book.namelist() else "<none/>")
        for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml")
    )
    entry = next(sheet for sheet in index.iterfind("{*}sheets/*") if sheet.get("name") == name)
    link_id = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(link.get("Target", "") for link in links if link.get("Id") == link_id)
    content = book.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
    formats = _BUILT_IN_PERCENT | {
        form.get("numFmtId")
        for form in styles.iterfind("{*}numFmts/*")
        if _shows_percent(form.get("formatCode", ""))
    }
    percent = {
        str(at)
        for at, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if style.get("numFmtId") in formats
    }

    markup = Markup([], [], [], [])
    if not (percent or _WORTH_READING.search(content)):
        return markup
    formulas: dict[int, list[tuple[Cell, str | None]]] = {}
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if element.tag.endswith("}mergeCell"):
            first, _, last = element.get("ref", "").partition(":")
            markup.merged.append((_cell(first), _cell(last or first)[0]))
        elif element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            if element.get("hidden") in ("1", "true"):
                markup.hidden_rows.append(row)
            for cell in element:
                column = _cell(place)[1] if (place := cell.get("r")) else column + 1
                if cell.get("s", "0") in percent:
                    markup.percent.append((row, column))
                if len(cell) and cell[0].tag.endswith("}f"):
                    result = cell.findtext("{*}v") or ("" if cell.get("t") in ("str", "inlineStr") else None)
                    formulas.setdefault(column, []).append(((row, column), result))
            element.clear()
    # A program that writes formulas leaves their results out, or puts 0 and asks for a calculation.
    is_due = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in index.iterfind("{*}calcPr"))
    for cells in formulas.values():
        are_stand_ins = is_due and all(result in ("0", "", None) for _, result in cells)
        markup.uncalculated.extend(cell for cell, result in cells if result is None or are_stand_ins)
    return markup


def _cell(reference: str) -> Cell:
    """B3 is (2, 1)."""
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column - 1
