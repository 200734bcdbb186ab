"""What a workbook shows that fastexcel does not report: percent formats, merged cells and idle formulas."""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

Cell = tuple[int, int]
"""A row and a column, counted from 0."""

_BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"}  # ECMA-376, part 1, 18.8.30
# The records of an .xlsb file, as [MS-XLSB] numbers them in section 2.3.2.
_ROW, _FORMAT, _STYLE, _SHEET, _MERGED, _CELL_STYLES = 0, 44, 47, 156, 176, 617
_NUMBERS, _HIDDEN_BIT = (2, 5, 9), 0x10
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
    """None if the markup cannot be followed, though the values can."""
    if not data.startswith(b"PK"):
        return _of_xls(data, sheet)
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        readers = {"xl/workbook.xml": _of_xlsx, "xl/workbook.bin": _of_xlsb, "content.xml": _of_ods}
        return next((read(book, sheet) for part, read in readers.items() if part in book.namelist()), None)


def _percent_styles(format_of_style: Iterable[int], codes: Mapping[int, str]) -> set[int]:
    """A % that is quoted or escaped is only a label, and does not scale the number."""
    bare = {key: re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", code) for key, code in codes.items()}
    bare = _BUILT_IN_FORMATS | bare
    return {style for style, key in enumerate(format_of_style) if "%" in bare.get(key, "")}


def _of_xls(data: bytes, name: str) -> Markup | None:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        sheet = book.sheet_by_name(name)
    except Exception:  # xlrd has no one error for a file that it cannot follow, and fastexcel could
        return None
    codes = {key: form.format_str or "" for key, form in book.format_map.items()}
    percent = _percent_styles((style.format_key for style in book.xf_list), codes)
    cells = ((row, column) for row in range(sheet.nrows) for column in range(sheet.row_len(row)))
    return Markup(
        [cell for cell in cells if sheet.cell_xf_index(*cell) in percent],
        [],
        [((top, left), bottom - 1) for top, bottom, left, _ in sheet.merged_cells],
        [row for row, info in sheet.rowinfo_map.items() if info.hidden],
    )


def _of_xlsx(book: zipfile.ZipFile, name: str) -> Markup:
    index, styles = (
        ElementTree.fromstring(book.read(part) if part in book.namelist() else "<none/>")
        for part in ("xl/workbook.xml", "xl/styles.xml")
    )
    entry = next(sheet for sheet in index.iterfind("{*}sheets/*") if sheet.get("name") == name)
    content = _linked(book, "xl/_rels/workbook.xml.rels", _attributes(entry)["id"])
    percent = _percent_styles(
        (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/*")),
        {
            int(form.attrib["numFmtId"]): form.get("formatCode", "")
            for form in styles.iterfind("{*}numFmts/*")
        },
    )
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
                if int(cell.get("s") or 0) in percent:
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


def _of_xlsb(book: zipfile.ZipFile, name: str) -> Markup:
    sheets = (_strings(body[8:]) for kind, body in _records(book.read("xl/workbook.bin")) if kind == _SHEET)
    link = next(link for link, own, *_ in sheets if own == name)
    codes, formats = {}, list[int]()
    for kind, body in _records(book.read("xl/styles.bin") if "xl/styles.bin" in book.namelist() else b""):
        if kind == _FORMAT:
            codes[int.from_bytes(body[:2], "little")] = next(_strings(body[2:]))
        elif kind == _STYLE:
            formats.append(int.from_bytes(body[2:4], "little"))
        elif kind == _CELL_STYLES:  # the earlier ones were those of named styles
            formats.clear()
    percent, markup, row = _percent_styles(formats, codes), Markup([], [], [], []), 0
    for kind, body in _records(_linked(book, "xl/_rels/workbook.bin.rels", link)):
        if kind == _ROW:
            row = int.from_bytes(body[:4], "little")
            markup.hidden_rows.extend([row] * bool(body[11] & _HIDDEN_BIT))
        elif kind in _NUMBERS and int.from_bytes(body[4:7], "little") in percent:
            markup.percent.append((row, int.from_bytes(body[:4], "little")))
        elif kind == _MERGED:
            top, bottom, left = struct.unpack_from("<3I", body)
            markup.merged.append(((top, left), bottom))
    return markup


def _of_ods(book: zipfile.ZipFile, name: str) -> Markup:
    sheets = ElementTree.fromstring(book.read("content.xml")).iterfind("{*}body/*/{*}table")
    sheet = next(sheet for sheet in sheets if _attributes(sheet)["name"] == name)
    markup, rows = Markup([], [], [], []), range(0)
    for row in sheet.iterfind(".//{*}table-row"):
        own, columns = _attributes(row), range(0)
        rows = range(rows.stop, rows.stop + int(own.get("number-rows-repeated", 1)))
        markup.hidden_rows.extend(rows if own.get("visibility", "visible") != "visible" else ())
        for own in map(_attributes, row):
            columns = range(columns.stop, columns.stop + int(own.get("number-columns-repeated", 1)))
            if own.get("value-type") == "percentage":
                markup.percent.extend((at, column) for at in rows for column in columns)
            if "number-rows-spanned" in own:
                markup.merged.append(((rows[0], columns[0]), rows[0] + int(own["number-rows-spanned"]) - 1))
    return markup


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def _linked(book: zipfile.ZipFile, links: str, key: str) -> bytes:
    target = next(
        link.attrib["Target"] for link in ElementTree.XML(book.read(links)) if link.get("Id") == key
    )
    return book.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))


def _records(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each record's kind and body. Its kind and its length come first, at seven bits to a byte."""
    stream = io.BytesIO(content)

    def number() -> int:
        byte = int.from_bytes(stream.read(1))
        return byte if byte < 0x80 else byte - 0x80 + 0x80 * number()

    while stream.tell() < len(content):
        yield number(), stream.read(number())


def _strings(body: bytes) -> Iterator[str]:
    while body:
        end = 4 + 2 * int.from_bytes(body[:4], "little")
        yield body[4:end].decode("utf-16-le", "replace")
        body = body[end:]


def _cell(reference: str) -> Cell:
    """B3 is (2, 1)."""
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column - 1
