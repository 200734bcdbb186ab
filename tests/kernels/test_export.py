import csv

import numpy as np

from unmix.files.export import write_table


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", " -2+3", "\tx", "-1.5e3", "-inf", "007", 'a,"b"\nc', None]
    write_table(tmp_path / "t.csv", {"=id": cells, "x": np.array([-1.0] * 8 + [np.nan]), "^é.*$": cells})
    with open(tmp_path / "t.csv", newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    assert names == ["'=id", "x", "^é.*$"]
    ids, x, again = map(list, zip(*rows, strict=True))
    assert ids == again == ["'=1+1", "'@SUM(A1)", "' -2+3", "'\tx", *cells[4:8], ""]
    assert x == ["-1.0"] * 8 + [""]
