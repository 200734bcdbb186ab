import datetime
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unmix.files.tables import read_table

NAN = np.nan


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data [1]"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return file.getvalue()


def only(table):
    (values,) = table.columns().values()
    return values


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("id,x\na,1.5\nb,-2\nc,30\n", [2, 3, 4]),
        ("id;x\r\na;1,5\r\nb;-2\r\nc;30", [2, 3, 4]),
        ("id\tx\ra a\t1.5\r\t-2\rc\t30\r", [2, 3, 4]),
        ("id|x\na|1.5\nb|-2\nc|3e1\n", [2, 3, 4]),
        ('  id    x\n  "a b"   1.5\n\n b \t -2 \n c 30\n', [2, 4, 5]),
        ("id x\na 1,5\nb -2\nc 30,0\n", [2, 3, 4]),
        ('id,x\na,"1,5"\nb,\u22122\nc, 30 \n', [2, 3, 4]),
        ('id, x\n"a", "1.5"\n"b", -2\nc, 3.0D+01\n', [2, 3, 4]),
        ('id,x\n"two\nlines",1.5\n5" nail,-2\nc,30\n', [2, 4, 5]),
        ("sep=;\nid;x\na;1.5\nb;-2\nc;30\n", [3, 4, 5]),
        ("Run 7, May 2020\n\nid,x\na,1.5\n,\nb,-2\n  \nc,30\n,\n\n", [4, 6, 8]),
        ("Operator:,Kim\nSamples:,3\n\nid,x\na,1.5\nb,-2\nc,30\n", [5, 6, 7]),
        ("Samples,3\nid,site,x\na,p,1.5\nb,q,-2\nc,r,30\n", [3, 4, 5]),
        ("id,x\n-,mm\na,1.5\n# checked, twice\nb,-2\nc,30\nTotal,29.5\nMean,9.8\n", [3, 5, 6]),
        ("Details,,Values\nid,site,x,\na,p,1.5,\nb,q,-2,\nc,r,30,\n", [3, 4, 5]),
        ("x\n1,5\n-2\n30\n\n", [2, 3, 4]),
        ("x\n1,5\n-2,0\n30,0\n", [2, 3, 4]),
        ("Lengths in 2020\nx\n(mm)\n1.5\n-2\n30\n", [4, 5, 6]),
        ("# made by hand\n# id x\na 1.5\nb -2\nc 30\n", [3, 4, 5]),
        ('"x"\n"1" 1.5\n"2" -2\n"3" 30\n', [2, 3, 4]),
        (",x\n0,1.5\n1,-2\n2,30\n", [2, 3, 4]),
        ("```csv\nx\n\uff11\uff0e\uff15\n-2\n30\n```\n", [3, 4, 5]),
        ("A title of many words\nid x\na 1.5\nb -2\nc 30\n", [3, 4, 5]),
        ("id,x\n# 1,1.5\n# 2,-2\n# checked\n#10,30\n", [2, 3, 5]),
        ("id,x\n# 1,1.5\n# 2,-2\n# 3,30\n", [2, 3, 4]),
        ("id,x\na,1.5\n# b,7\nc,-2\nd,30\n", [2, 4, 5]),
        ('x,site\n1.5,"\n-2,"\n30,"\n', [2, 3, 4]),
        ('site,x\n"a, b",1.5\n",-2\n",30\n', [2, 3, 4]),
        ('id\tx\n5" nail\t1.5\n6" nail\t-2\n"7" nail\t30\n', [2, 3, 4]),
        ('x,note\n1.5,"one\ntwo, three"\n-2,\n30,\n', [2, 4, 5]),
        ("id\tx\n \t10-3 furlong\n--\t------\na\t1.5\nb\t-2\nc\t30\n", [4, 5, 6]),
        ("id  x\n--- -----\na 1.5\nb -2\nc 30\n---------\n", [3, 4, 5]),
        ("| id | x |\n|---|---|\n| a | 1.5 |\n| b | -2 |\n| c | 30 |\n", [3, 4, 5]),
        ("x\n1.5 mm\n-2 mm\n30mm\n", [2, 3, 4]),
        ("id;x\na;1,5 mg/L\nb;-2 mg/L\nc;30 mg/L\n", [2, 3, 4]),
        ("x\n1,5 %\n-2 %\n30 %\n", [2, 3, 4]),
        ("id,x\na,15\u00d710⁻¹\nb,-2\nc,3 x 10^1\n", [2, 3, 4]),
        ("id x\na 1.5 mm\nb -2 mm\nc 30 mm\n", [2, 3, 4]),
        ("# id x site\na 1.5 km/s A\nb -2 km/s B\nc 30 km/s C\n", [2, 3, 4]),
        ("x sex\n1 1.5 m\n2 -2 f\n3 30 f\n", [2, 3, 4]),
        ("id,x\n,µg kg-1\na,1.5\nb,-2\nc,30\n", [3, 4, 5]),
        ("id,x\na,±1.5\nb,-2\nc,± 30\n", [2, 3, 4]),
        ("id,x\na,1.5\nb,-2\nc,30\nNote: errors are 2 sigma, 95% conf.\n", [2, 3, 4]),
        ("x^2,x\na,1.5\nb,-2\nc,30\n", [2, 3, 4]),
    ],
)
def test_layouts_give_the_same_column(read, content, lines):
    table = read(content)
    assert list(table.columns()) == ["x"]
    assert_array_equal(only(table), [1.5, -2, 30])
    assert list(table.lines) == lines


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("9.172\n9.350\n", [9.172, 9.35]),
        ("7\n", [7]),
        ("sex,x\nm,NA\nf,2\n", [NAN, 2]),
        ('x\n""\n1\n', [NAN, 1]),
        ("NA\n1,5\n2\n", [NAN, 1.5, 2]),
        ("a,NA\nb,1.5\n", [NAN, 1.5]),
        ("1,50\n2,05\n", [1.5, 2.05]),
        (",0\n0,1.5\n1,2.5\n", [1.5, 2.5]),
        ("Na\n1\n\n2\nNA\nn/a\n#DIV/0!\n-\n.\nNULL\nNaN\n\n", [1, NAN, 2] + [NAN] * 7),
        ("x\n1,234\n0,125\n", [1.234, 0.125]),
        ("x\n1,234\n1234,567\n", [1.234, 1234.567]),
        ("x\n1,234.5\n2,000\n12\n", [1234.5, 2000, 12]),
        ("id;x\na;1.234,5\nb;2.000\n", [1234.5, 2000]),
        ("id;x\na;1\u00a0234,5\nb;2'000\n", [1234.5, 2000]),
        ("mass\n3 750\n4 100\n", [3750, 4100]),
        ("x\n" + "1,234\n" * 3000 + "1,5\n", [1.234] * 3000 + [1.5]),
        ("kind,x\npart,1\ntotal,2\ntotal,3\n", [1, 2, 3]),
        ("x\n1.006\n2\n1.049\n999\n", [1.006, 2, 1.049, 999]),
        ("x\n1.006\n985\n1.04\n", [1.006, 985, 1.04]),
        ("x\n1\n#SPILL!\n2\n", [1, NAN, 2]),
        ("x\n-inf\nInfinity\n", [-np.inf, np.inf]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values(read, content, expected):
    assert_array_equal(only(read(content)), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\n12\n1,234\n", "line 3: '1,234' in column 'x' is ambiguous.*--decimal"),
        ("id;x\na;9.172\nb;9,35\n", "line 2: '9.172'.*ambiguous"),
        ("id;x\na;1.5\nb;2.5\nc;3,5\n", "line 4: .*'3,5'.*one decimal mark"),
        ("1,5\n2,7\n", "one number or two columns"),
        ("Length, mm\n1,5\n2,7\n", "one number or two columns"),
        ("x\n<0.5\n1\n2\n", "line 2: .*a limit"),
        ("x\noops\n1\n2\n", "line 2: .*'oops'"),
        ("Body mass\nabout 3\n1\n2\n", "line 2: .*'about 3'"),
        ("1 2\n3 4\nthe sensor failed\n5 6\n", "line 3: "),
        ("<0.5\n1\n2\n", "line 1: .*limit"),
        ("x\n1,5\n<0,5\n2,5\n", "line 3: .*limit"),
        ("id,x\na,oops\nb,1\nc,2\n", "line 2: .*'oops'"),
        ("x\n1\n2\nabout 3\n4\n", "line 4: .*'about 3'"),
        ("id,x\na,1\nb,2\n\nid,x\nc,3\n", "line 5: .*'x'"),
        ("id,x\na,1.5\nb,2,5\nc,3.5\n", "line 3: this row has more"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", "line 3: this row does not have"),
        ('id,x\na,1\n"b\nc,3\n', "line 3: a quote opens"),
        ("id;len\na;1.006\nb;985\nc;1.049\n", "line 2: '1.006'.*ambiguous"),
        ("x\n985\n12.500\n", "line 3: '12.500'.*ambiguous"),
        ("x\n(8.5)\n9\n10\n", "line 2: .*not a number"),
        ("x\n9\n10³\n", "line 3: .*power or have a footnote"),
        ("x\n12.5¹\n9\n", "line 2: .*power or have a footnote"),
        ("x\n9\n12.5①\n", "line 3: .*not a number"),
        ("x\n9\n12.5a\n11\n", "line 3: .*most of its values are bare"),
        ("x\n9 mm\n1.2 cm\n11 mm\n", "line 3: .*are in 'mm'"),
        ("x\n9\n<LOD\n11\n", "line 3: .*limit without its number"),
        ("id,mass,note\na,980.5,\nb,1,234.5,\nc,7,\n", "line 3: this row has more"),
        ("id,mass,note\na,2,\nb,1,5,\nc,7,\n", "line 3: this row has more"),
        ("id,mass,note\na,1,204.5,\nb,1,034.5,\n", "line 3: this row has more"),
        ("id,mass,note\na,980.5\nb,1,234.5\nc,7\n", "line 3: this row has more"),
        ("id;x\na;1\nb;2;;7\nc;3\n", "line 3: this row has more"),
        ("no,len\n1,12.13 mm\n2,12.4 mm\n", "several numeric columns"),
        ("no,len\n1,12.13*\n2,12.4*\n", "several numeric columns"),
        ("no,len\n" + "".join(f"{i},ca. 1{i}\n" for i in range(6)), "seems to number the rows"),
        (b"FCS3.0" + b"/$P1N/FSC-A" * 300 + np.random.default_rng(0).bytes(4000), "not text"),
        ("a,b\n1,2\n", "several numeric columns: 'a', 'b'"),
        ("a,b\np,q\n", "no numeric column"),
        ("id,x\na,9.6 +1.2/-0.8\nb,9.9 +1.1/-0.7\n", "no numeric column. Its columns are 'id', 'x'"),
        ("id;x\na;9.6 (1.2)\nb;9.9 (1.1)\n", "no numeric column. Its columns are 'id', 'x'"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        (bytes(range(256)), "not text"),
        (gzip.compress(b"x\n1\n", mtime=0)[:-5], "damaged"),
        (b"PAR1\x15\x00", "damaged"),
        (b"PK\x03\x04junk", "cannot be read as a workbook"),
    ],
)
def test_what_is_unclear_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content).columns()


def test_the_decimal_option_settles_ambiguity(read):
    assert only(read("x\n1,234\n", decimal="comma")) == 1.234
    assert only(read("x\n1,234\n", decimal="point")) == 1234
    assert_array_equal(only(read("1,5\n2,7\n", decimal="comma")), [1.5, 2.7])
    assert_array_equal(read("1,5\n2,7\n", decimal="point").numbers("2"), [5, 7])
    with pytest.raises(ValueError, match="ambiguous"):
        read("a;x\n1,5;3.750\n").numbers("x")
    assert read("a;x\n1,5;3.750\n", decimal="comma").numbers("x") == 3750


def test_choosing_columns(read):
    table = read("ID,Body mass,se,se\n007,1,2,3\n,4,5,6\n")
    assert table.text("id").to_list() == ["007", None]
    assert list(table.columns(["body_mass", "3", "4"])) == ["Body mass (2)", "se (3)", "se (4)"]
    assert list(table.columns(besides=["ID", None, "3", "4"])) == ["Body mass"]
    for name, message in [("Body mas", "mean 'Body mass'.*are 'ID', 'Body mass'"), ("se", "3 and 4")]:
        with pytest.raises(ValueError, match=message):
            table.numbers(name)
    assert_array_equal(read("id,2019,2020\na,1,2\nb,3,4\n", wanted=["2020"]).numbers("2020"), [2, 4])
    assert read("2019,2020\n" + "1.5,2.5\n" * 20).names == ["2019", "2020"]


def test_rows_passed_over_are_mentioned(read):
    assert read("id,x\na,1\n").notes == []
    titles, totals = read("Title\nid,x\na,1\nb,2\nSum,3\n").notes
    assert "from line 3" in titles
    assert "'Sum'" in totals


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_text(read, encoding):
    content = "Größe (µm)\tsite\r\n1,5\tSão\r\n".encode(encoding)
    for table in (read(content), read(gzip.compress(content))):
        assert table.numbers("Größe (µm)") == 1.5
        assert table.text("site").to_list() == ["São"]


@given(
    st.lists(st.tuples(*[st.floats(allow_infinity=False)] * 2), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("  ", "."), (" ", ",")]),
)
def test_numbers_survive_exactly(read, rows, style):
    separator, mark = style
    lines = [["a", "b"], ["0" + mark + "5"] * 2, *([repr(v).replace(".", mark) for v in row] for row in rows)]
    table = read("\n".join(separator.join(line) for line in lines))
    assert_array_equal(table.numbers("b")[1:], [b for _, b in rows])


def test_workbooks(read):
    rows = [[], ["Title"], ["id", "x"], [7, 1.234e-12], [], ["b", "2,5"], ["c", "NA"], ["d", 1.234]]
    content = workbook(notes=[["Read me"]], empty=[], data=rows)
    table = read(content)
    assert_array_equal(table.numbers("x"), [1.234e-12, 2.5, NAN, 1.234])
    assert table.text("id").to_list() == ["7", "b", "c", "d"]
    assert list(table.lines) == [4, 6, 7, 8]
    with pytest.raises(ValueError, match="sheets are 'notes', 'empty', 'data'"):
        read(content, sheet="dat")

    content = workbook(one=[["x"], ["1.234"], [1.234]], two=[["y"], [1], [datetime.date(2020, 1, 1)]])
    assert_array_equal(only(read(content, wanted=["x"], decimal="comma")), [1234, 1.234])
    with pytest.raises(ValueError, match="--sheet"):
        read(content)
    with pytest.raises(ValueError, match=r"sheet 'two', row 3: .*'2020-01-01"):
        read(content, sheet="two").columns()


def test_parquet(read):
    file = io.BytesIO()
    day = datetime.date(2020, 1, 1)
    pl.DataFrame({"^id$": ["a", "b"], "day": [day, day], "0": [1, None]}).write_parquet(file)
    for content in (gzip.compress(file.getvalue()), file.getvalue()):
        table = read(content)
        assert_array_equal(only(table), [1, NAN])
        assert table.text("^id$").to_list() == ["a", "b"]
    with pytest.raises(ValueError, match="holds Date"):
        table.numbers("day")
    with pytest.raises(ValueError, match="--sheet does not apply"):
        read(content, sheet="a")


@pytest.mark.parametrize(
    ("file", "column", "rows", "observed", "first"),
    [
        ("BATSE_4B_catalogue.xls", "t90", 2702, 2037, 5.184),
        ("ExampleDataset_1.xlsx", "BestAge", 1184, 1184, 42.969195946),
        ("FT1.csv", "Ns", 25, 25, 38),
        ("vizier.tsv", "mu", 31, 31, 32.9539),
        ("penguins_raw.csv", "Flipper Length (mm)", 344, 342, 181),
    ],
)
def test_files_as_published(data_dir, file, column, rows, observed, first):
    values = read_table(data_dir / "raw" / file, wanted=[column]).numbers(column)
    assert (len(values), np.isfinite(values).sum()) == (rows, observed)
    assert values[0] == pytest.approx(first)


@pytest.mark.parametrize(
    ("content", "unit", "errors", "limits"),
    [
        ("x\n12.3 ± 0.4\n10±1\n", None, [0.4, 1], None),
        ("12.3 ± 0.4\n10 ± 1\n", None, [0.4, 1], None),
        ("id;x\na;12,3 +/- 0,4 Ma\nb;(10 +- 1) Ma\n", "Ma", [0.4, 1], None),
        ("id,x\na,12.3 mm ± 0.4 mm\nb,<10 mm\n", "mm", [0.4, NAN], [0, -2]),
        ("id age (Ma)\na 12.3 ± 0.4\nb < 10\n", None, [0.4, NAN], [0, -2]),
        ("x\n≥ 12.3\n10\n", None, None, [1, 0]),
    ],
)
def test_a_cell_may_give_a_unit_an_error_or_a_limit(read, content, unit, errors, limits):
    (found,) = read(content).observed().values()
    assert (found.values.tolist(), found.unit) == ([12.3, 10], unit)
    assert_array_equal(found.errors, errors)
    assert_array_equal(found.limits, limits)


def test_a_name_like_a_value_with_a_unit_is_still_a_name(read):
    assert read("24h,2s,206Pb/238U\n1.5,2,3\n4,5,6\n").names == ["24h", "2s", "206Pb/238U"]


def test_words_under_the_names_of_several_numeric_columns_are_passed_over_with_a_note(read):
    table = read("id,a,b\ntext,cps,per mil\np,1,2\nq,3,4\n")
    assert (table.numbers("b").tolist(), "from line 3" in table.notes[0]) == ([2, 4], True)


def test_a_ditto_mark_labels_a_row_like_the_one_above(read):
    table = read('x,site\n1,A\n2,"\n3,\n4,B\n5,"\n')
    assert table.labels("site").to_list() == ["A", "A", None, "B", "B"]


def built(fill):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        fill(book, book.add_worksheet("data"))
    return file.getvalue()


def test_a_workbook_is_read_as_it_shows(read):
    def fill(book, sheet):
        sheet.write_row("B2", ["site", "x", "se", "label", "flag", "mixed", "sum", "spill"])
        sheet.merge_range("B3:B4", "A")
        sheet.write("B5", "B")
        sheet.write_column("C3", [1.213e-9, 7, 5])
        sheet.write_column("D3", [0.05, 0.07, 0.125], book.add_format({"num_format": "0.0%"}))
        sheet.write_column("E3", [0, 1e-10, 1e-11], book.add_format({"num_format": '0"%"'}))
        sheet.write_column("F3", [True, False, True])
        sheet.write_column("G3", [1.5, False, 2])
        sheet.write_column("H3", ["=C3+1", "=C4+1", "=C5+1"])
        for row, result in enumerate([0, "#NUM!", 3], 2):
            sheet.write_formula(row, 8, "=Z1", None, result)

    with zipfile.ZipFile(io.BytesIO(built(fill))) as book, zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b"#NUM!", b"#SPILL!"))
    table = read(file.getvalue())
    assert [text.to_list() for text in table.texts(["site", "x", "se", "label"])] == [
        ["A", "A", "B"], ["1.213e-9", "7", "5"], ["5%", "7%", "12.5%"], ["0", "1e-10", "1e-11"],
    ]  # fmt: skip
    [errors] = table.measured(["se"])
    assert (errors.values.tolist(), errors.unit) == ([5, 7, 12.5], "%")
    assert_array_equal([table.numbers("flag"), table.numbers("spill")], [[1, 0, 1], [0, NAN, 3]])
    for name, message in [("mixed", "row 4: .*'false'"), ("sum", "row 3: .*never calculated")]:
        with pytest.raises(ValueError, match=message):
            table.numbers(name)


@pytest.mark.parametrize("kind", ["xls", "xlsb", "ods"])
def test_other_kinds_of_workbook_are_read_as_they_show(kind):
    """Each file has a sheet of notes, and the cells B2:E5 of the test above with row 5 hidden."""
    table = read_table(Path(__file__).parent / "workbooks" / f"shown.{kind}")
    assert [text.to_list() for text in table.texts(["site", "x", "se", "label"])] == [
        ["A", "A", "B"], ["1.213e-9", "7", "5"], ["5%", "7%", "12.5%"], ["0", "1e-10", "1e-11"],
    ]  # fmt: skip
    assert table.numbers("se").tolist() == [5, 7, 12.5]
    assert "hidden rows were read like the others (1 " in table.notes[1]


def test_a_hidden_sheet_is_read_only_when_named(read):
    def fill(book, sheet):
        sheet.write_column(0, 0, ["Age (Ma)", 1, 2])
        hidden = book.add_worksheet("old")
        hidden.write_column(0, 0, ["age", 8, 9])
        hidden.hide()

    table = read(built(fill), wanted=["age"])
    assert (table.numbers("age").tolist(), "sheet 'data'" in table.notes[0]) == ([1, 2], True)
    assert read(built(fill), sheet="old").numbers("age").tolist() == [8, 9]


def test_any_column_of_a_parquet_file_can_lie_unused_or_be_copied(read):
    times = pd.date_range("2020", periods=2, tz="+05:30")
    frame = pd.DataFrame(
        {"x": [1, 2], "at": times, "for": pd.to_timedelta([1, 90], "s"), "all": [[1], [2, 3]]}
    )
    table = read(frame.assign(bin=pd.interval_range(0, 2)).to_parquet())
    assert table.text("bin")[1] == "{'left': 1, 'right': 2}"
    assert_array_equal(only(table), [1, 2])
    at, lasted, listed = table.texts(["at", "for", "all"])
    assert (pd.Timestamp(at[1]), lasted[1], listed[1]) == (times[1], "0:01:30", "[2, 3]")
