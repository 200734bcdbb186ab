"""Units, errors and limits reach the fit, whether they come in a file's cells or as quantities."""

import json

import astropy.units as u
import numpy as np
import pint
import pytest
import xlsxwriter
from astropy.table import QTable, Table
from gallery import ERRORS, QUICK, X, Y, result

import unmix

QUANTITIES = pytest.mark.parametrize("quantity", [u.Quantity, pint.Quantity], ids=["astropy", "pint"])


def estimate(x, **options):
    return unmix.estimate(x, k=2, restarts=5, **options)


@QUANTITIES
def test_quantities_are_converted_to_the_unit_of_the_values(quantity, tmp_path):
    plain = estimate(X, errors=ERRORS, sd=0.5, truncated=(0.5, None))
    low, sd = quantity(500, "m/s"), quantity(500, "m/s")
    found = estimate(quantity(X, "km/s"), errors=quantity(1000 * ERRORS, "m/s"), sd=sd, truncated=(low, None))
    assert found.log_likelihood == pytest.approx(plain.log_likelihood)
    found.save(tmp_path / "a.nc")
    found = unmix.load(tmp_path / "a.nc")
    assert found.settings["unit"].replace(" ", "") == "km/s"
    assert found.pdf(quantity([3000.0, 8000], "m/s")) == pytest.approx(plain.pdf([3, 8]), rel=1e-4)
    label = f"value ({found.settings['unit']})"
    assert label in found.summary()
    assert found.plot("density").axes[0].get_xlabel() == label


@pytest.mark.parametrize(("kind", "unit", "other"), [("populations", "km", "m"), ("angles", "deg", "arcmin")])
def test_every_answer_for_a_row_is_the_same_in_another_unit(kind, unit, other):
    fit, x = result(kind), np.array([20.0, 120, 320])
    found = fit.revised(settings=fit.settings | {"unit": unit}).per_row(u.Quantity(x, unit).to(other))
    for name, column in fit.per_row(x).items():
        assert found[name] == pytest.approx(column)


def test_fitted_rows_in_another_unit_keep_their_own_weights():
    fit = result("samples_fit")
    x = fit.data.in_place(fit.data.lower)
    found = fit.revised(settings=fit.settings | {"unit": "km"}).membership(u.Quantity(x / 2, "2 km"))
    assert found == pytest.approx(fit.membership(x))


@QUANTITIES
def test_errors_in_percent_and_units_that_do_not_agree(quantity):
    found = estimate(quantity(X, "m"), errors=quantity(5, "%"), unit="cm")
    assert found.log_likelihood == pytest.approx(estimate(100 * X, errors=5 * X).log_likelihood)
    with pytest.raises(ValueError, match="errors is in s, which cannot be converted to m"):
        estimate(quantity(X, "m"), errors=quantity(1, "s"))
    with pytest.raises(ValueError, match="values have no unit"):
        estimate(X, errors=quantity(1, "s"))


@QUANTITIES
@pytest.mark.filterwarnings("error::pint.UnitStrippedWarning")
def test_later_values_of_a_predictor_are_converted_to_its_unit(quantity, tmp_path):
    depth, metres = quantity(ERRORS, "km"), quantity([300.0, 500], "m")
    estimate(X, given={"depth": depth, "y": Y}, weights_given=depth).save(tmp_path / "a.nc")
    lines = unmix.load(tmp_path / "a.nc")
    assert lines.weights_at(metres) == pytest.approx(lines.weights_at([0.3, 0.5]))
    found = lines.pdf([3, 8], given={"y": [14, 20], "depth": metres}, weights_given=metres)
    assert found == pytest.approx(lines.pdf([3, 8], given=[[0.3, 14], [0.5, 20]], weights_given=[0.3, 0.5]))
    with pytest.raises(ValueError, match="in s, which cannot be converted to km"):
        lines.weights_at(quantity(1, "s"))
    density = unmix.density(Y, depth, **QUICK)
    assert density.quantile(0.5, metres) == pytest.approx(density.quantile(0.5, [0.3, 0.5]))


def test_an_error_is_a_difference_of_temperatures():
    found = estimate(pint.Quantity(X, "degC"), errors=pint.Quantity(ERRORS, "K"))
    assert found.log_likelihood == pytest.approx(estimate(X, errors=ERRORS).log_likelihood)


@pytest.mark.parametrize("kind", [Table, QTable])
def test_an_astropy_table_keeps_its_names_gaps_and_units(kind):
    columns = {"v": np.ma.array(X, mask=X > 9), "r": Y, "site": np.arange(90) % 2}
    table = kind(Table(columns, units={"v": "km", "r": "pc"}))
    found = estimate(table[["v"]])
    assert (found.columns, found.n, found.settings["unit"]) == (("v",), np.sum(X <= 9), "km")
    groups = unmix.by_group(unmix.estimate, table["v"], table["site"], k=1, errors=400 * u.m)
    assert groups.table["unit"].to_list() == ["km", "km"]
    fit = unmix.fit(table["v", "r"], errors=[400 * u.m, 0.5 * u.pc], kernel="normal", **QUICK)
    assert fit.errors[0].tolist() == pytest.approx([0.4, 0.5])
    assert "r (pc)" in fit.summary()
    assert fit.pdf({"r": [14] * u.pc, "v": [3000] * u.m}) == pytest.approx(fit.pdf([3, 14]))


@pytest.mark.parametrize(
    ("row", "options", "arguments"),
    [
        ("{x} ± {e} mm,", "", {"x": X, "errors": ERRORS}),
        ("{x} mm,{e} mm", "--errors e --error-sigma 2", {"x": X, "errors": ERRORS / 2}),
        ("{x},5%", "--errors e", {"x": X, "errors": 0.05 * X}),
        ("{x} ± 5%,", "--error-percent", {"x": X, "errors": 0.05 * X}),
        ("{x}%,{e}%", "--errors e", {"x": X, "errors": ERRORS}),
        ("{limited},", "", {"x": unmix.Intervals.censored(np.maximum(X, 3), left=X < 3)}),
    ],
)
def test_the_command_fits_what_the_cells_say(command, tmp_path, row, options, arguments):
    rows = (row.format(x=x, e=e, limited="<3" if x < 3 else x) for x, e in zip(X, ERRORS, strict=True))
    (tmp_path / "a.csv").write_text("x,e\n" + "\n".join(rows))
    found = json.loads(command(f"estimate a.csv --k 2 --restarts 1 --json --out a.nc {options}")[1])
    assert found["log_likelihood"] == pytest.approx(estimate(**arguments).log_likelihood)
    assert found["settings"].get("unit") == ("mm" if "mm" in row else "%" if "{x}%" in row else None)
    assert command("predict a.nc a.csv" + " --errors e" * ("--errors" in options))[0] == 0


def test_a_percentage_is_the_same_in_excel_as_in_csv(command, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", *X])
        sheet.write_column(0, 1, ["e", *[0.05] * 90], book.add_format({"num_format": "0%"}))
    found = json.loads(command("estimate a.xlsx --errors e --error-percent --k 2 --restarts 1 --json")[1])
    assert found["log_likelihood"] == pytest.approx(estimate(X, errors=0.05 * X).log_likelihood)


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("x\n12 ± 5%\n13 ± 4%\n", "estimate a.csv", "ambiguous"),
        ("x,e\n12 km,300 m\n13 km,200 m\n", "estimate a.csv --errors e", "in 'm', not in 'km'"),
        ("x,e\n12 ± 1,3\n13 ± 1,2\n", "estimate a.csv --errors e", "line 2: column 'x' has an error"),
        ("x,y\n1,3\n<2,2\n", "fit a.csv --all-columns", "line 3: column 'x' has a limit"),
    ],
)
def test_what_the_cells_leave_open_is_refused(command, tmp_path, content, arguments, message):
    (tmp_path / "a.csv").write_text(content)
    status, _, err = command(arguments)
    assert (status, message in err) == (2, True)


def test_below_ten_counts_means_nine_at_most(command, tmp_path):
    (tmp_path / "a.csv").write_text("n\n<10\n12\n11\n>12\n")
    found = json.loads(command("estimate a.csv --kernel poisson --k 1 --json")[1])
    right = unmix.estimate(unmix.Intervals([0, 12, 11, 13], [9, 12, 11, np.inf]), kernel="poisson", k=1)
    assert found["log_likelihood"] == pytest.approx(right.log_likelihood)


def test_all_columns_leaves_out_text_and_row_numbers(command, tmp_path):
    rows = (f"{at},a,{x},{y}" for at, (x, y) in enumerate(zip(X, Y, strict=True)))
    (tmp_path / "a.csv").write_text("no,site,x,y\n" + "\n".join(rows))
    _, out, err = command("fit a.csv --all-columns --kernel normal --ess 20 --effort 0.05 --json")
    assert (json.loads(out)["columns"], "'no'" in err) == (["x", "y"], True)


@QUANTITIES
def test_censored_quantities_keep_their_unit(quantity):
    found = estimate(unmix.Intervals.censored(quantity(X, "m"), right=X > 8), unit="cm")
    right = estimate(unmix.Intervals.censored(100 * X, right=X > 8))
    assert found.log_likelihood == pytest.approx(right.log_likelihood)


def test_the_ends_of_intervals_have_one_unit_and_may_have_errors_in_percent(command, tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,e\n" + "".join(f"{x} mm,{x} mm,{x} cm,5%\n" for x in X))
    found = json.loads(command("estimate a.csv --lower a --upper b --errors e --k 2 --restarts 1 --json")[1])
    assert found["log_likelihood"] == pytest.approx(estimate(X, errors=0.05 * X).log_likelihood)
    assert "in 'cm', not in 'mm'" in command("estimate a.csv --lower a --upper c")[2]
