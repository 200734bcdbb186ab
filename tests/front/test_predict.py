import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gallery import ERRORS, QUICK, X, Y, result

import unmix


@pytest.fixture
def predict(command):
    def run(saved, options=""):
        (result(saved) if isinstance(saved, str) else saved).save("a.nc")
        status, out, err = command(f"predict a.nc {options}")
        return pl.read_csv(io.StringIO(out)) if status == 0 and out else (status, err)

    return run


def test_rows_keep_their_lines_and_ids_and_an_empty_one_gets_no_component(predict):
    fit = unmix.fit({"x": X}, kernel="normal", k=2, **QUICK)
    Path("new.csv").write_text("Title\n\n=id,other,x\n=1+1,5,3.1\n007,6,NA\nc,7,7.9\n")
    table = predict(fit, "new.csv --id =id")
    assert table.columns == ["line", "'=id", "component", "p_1", "p_2", "log_density", "group", "p_group"]
    assert table[:, :3].rows() == [(4, "'=1+1", 1), (5, "007", None), (6, "c", 2)]
    np.testing.assert_allclose(table[::2, 3:5], fit.membership([3.1, 7.9]))
    np.testing.assert_allclose(table["log_density"], fit.logpdf([3.1, np.nan, 7.9]))
    assert predict(fit, "new.csv --id =id --out b.csv")[0] == 0
    assert pl.read_csv("b.csv").equals(table)


def test_errors_are_read_as_they_were_in_the_fit(predict):
    fit = unmix.fit(
        {"x": X}, kernel="normal", errors=ERRORS * 20, error_sigma=2, error_percent=True, k=2, **QUICK
    )
    Path("new.csv").write_text("x,se\n5,60\n6,10\n")
    table = predict(fit, "new.csv --errors se")
    np.testing.assert_allclose(table["p_1", "p_2"], fit.membership([5, 6], errors=[60, 10]))
    assert 5 < table["true_mean"][1] < 8


def test_each_kind_of_result_gives_its_own_answers(predict):
    def close(found, expected):
        np.testing.assert_allclose(found, expected, atol=2e-3)  # the file has five decimals

    rows = np.column_stack([X, Y])
    table = predict("multivariate_fit", "data.csv -c x -c y")
    close(table["p_1"], result("multivariate_fit").membership(rows)[:, 0])
    close(predict("joint_density", "data.csv -c x -c y")["log_density"], result("joint_density").logpdf(rows))
    close(predict("density", "data.csv -c x")["cdf"], result("density").cdf(X))
    table = predict("conditional_density", "data.csv --given x")
    close(table["median"], result("conditional_density").quantile(0.5, X))
    close(table["log_density"], result("conditional_density").logpdf(Y, X))
    Path("new.csv").write_text("a,b\n7,inf\n")
    assert predict("censored", "new.csv --lower a --upper b")["p_1"][0] < 0.05
    assert predict("conditional_density", "new.csv --given a").columns[1:] == [
        "quantile_05",
        "median",
        "quantile_95",
    ]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("univariate_fit", "data.csv", "has no column"),
        ("univariate_fit", "data.csv -c x --given y", "takes no --given"),
        ("univariate_fit", "data.csv -c x --trials y", "--trials has no meaning"),
        ("univariate_fit", "data.csv -c x --out a.nc", "would overwrite the input"),
        ("estimate", "data.csv -c x --errors se --k 3", "--k has no meaning"),
        ("errors", "data.csv -c x", "Give those of the new rows with --errors"),
        ("errors", "bad.csv -c x --errors se", "bad.csv, line 3"),
        ("counts", "bad.csv -c se", "bad.csv, line 3"),
        ("estimate", "bad.csv -c x --errors se", "bad.csv, line 3"),
        ("multivariate_fit", "data.csv -c x", "takes 2 of --column"),
        ("power_path", "data.csv -c x", "set of fits"),
    ],
)
def test_rows_that_do_not_suit_the_result_are_refused(predict, name, options, message):
    Path("bad.csv").write_text("x,se\n1,1\n2,-1\n")
    status, err = predict(name, options)
    assert status == 2
    assert message in err


def test_a_file_that_is_no_result_is_named(command):
    assert command("show data.csv")[::2] == (
        2,
        "unmix: 'data.csv' is not a result that unmix saved. Give a file written by --out or save().\n",
    )


def test_a_wholly_missing_row_among_several_columns_gets_no_component(command):
    with open("data.csv", "a") as file:
        file.write("NA,NA,0.3\n3.1,NA,0.3\n")
    assert command("fit data.csv -c x -c y --ess 20 --effort 0.05 --seed 1 --rows rows.csv")[0] == 0
    assert pl.read_csv("rows.csv", null_values="NA")["component"][-2:].to_list() == [None, 1]
