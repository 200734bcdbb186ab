"""Totals, means and other rows that sum up a table are left out, and rows of data never are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unmix.files.tables import read_table

X = np.random.default_rng(0).normal(12, 1, 60).round(2)
MEAN, SD = X.mean(), X.std(ddof=1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("summaries") / "data.csv"

    def read(*lines):
        path.write_text("\n".join(lines) + "\n")
        return read_table(path)

    return read


def rows(values, form="S{}"):
    return [f"{form.format(at + 1)},{value}" for at, value in enumerate(values)]


@pytest.mark.parametrize("form", ["S{}", "{}", "same"])
@pytest.mark.parametrize(
    "footer",
    [
        "Mean,12\nSD,1",
        f"SD,{SD:.1f}",
        f"SEM,{SD / 60**0.5:.3f}\nn,60",
        f"%RSD,{100 * SD / MEAN:.1f}",
        f",{X.sum():.2f}",
        f"Total,{X.sum():.2f}\nChecked by AB",
        f"\nSummary\nMittelwert,{MEAN:.0f}\nStandardabweichung,{SD:.2f}\nAnzahl,60",
        f"合計,{X.sum():.1f}",
        "SEM,0.2",
        f"x̄,{MEAN:.2f}\nQ1,{np.quantile(X, 0.25):.2f}\nRange,{np.ptp(X):.2f}",
        "Weighted mean,12.7\nMSWD,1.3",
        "Central age,12.7\nPooled age,12.4",
        f"mean,{MEAN}\n25%,{np.quantile(X, 0.25)}\n50%,{np.median(X)}\nmax,{X.max()}",
    ],
)
def test_a_footer_is_left_out_with_a_note(read, form, footer):
    table = read("id,x", *rows(X, form), footer)
    assert_array_equal(table.numbers("x"), X)
    assert "left out" in table.notes[0]


@pytest.mark.parametrize(
    "footer", [f"{X.sum():.2f}", f"{MEAN:.2f}\n{SD:.2f}\n60", f"{MEAN}", "\nn = 60", f"Total\n{X.sum():.2f}"]
)
def test_a_lone_column_needs_no_labels(read, footer):
    assert_array_equal(read("x", *map(str, X), footer).numbers("x"), X)


@pytest.mark.parametrize(
    "summary",
    [
        lambda x: f"Subtotal,{x.sum():.2f}",
        lambda x: f"Zwischensumme,{x.sum():.2f}",
        lambda x: f",{x.sum():.2f}",
        lambda x: f"Mean,{x.mean():.2f}\nSD,{x.std(ddof=1):.2f}\n",
        lambda x: f"Moyenne,{x.mean():.2f}\nÉcart type,{x.std(ddof=1):.2f}",
    ],
)
def test_subtotals_are_left_out(read, summary):
    lines = [
        line for part in np.split(np.arange(60), 5) for line in [*np.array(rows(X))[part], summary(X[part])]
    ]
    assert_array_equal(read("id,x", *lines, f"All,{X.sum():.2f}").numbers("x"), X)


def test_summaries_may_come_first_be_numbered_or_be_labelled_in_any_column(read):
    tables = [
        ["id,x", f"Mean,{MEAN:.2f}", f"SD,{SD:.2f}", *rows(X)],
        ["no,x", *rows(X, "{}"), f"61,{X.sum():.2f}"],
        ["site,id,x", *rows(X, "A,S{}"), "A,Mean,12.4", "A,SD,1.3"],
    ]
    for lines in tables:
        assert_array_equal(read(*lines).numbers("x"), X)


@pytest.mark.parametrize("label", ["Summe", "", "Mean"])
@pytest.mark.parametrize("parts", [1, 2, 100])
def test_a_long_table_loses_its_summaries_too(read, label, parts):
    x = np.random.default_rng(1).normal(12, 1, 3000).round(2)
    summary = np.mean if label == "Mean" else np.sum
    lines = [line for part in np.split(x, parts) for line in [*rows(part), f"{label},{summary(part):.2f}"]]
    assert_array_equal(read("id,x", *lines).numbers("x"), x)


@pytest.mark.parametrize(
    "labels",
    [
        ["Anna", "Ben"] * 29 + ["Min", "Max"],
        ["N", "NE", "E"] * 19 + ["SE", "SD", "CV"],
        ["total", "dissolved"] * 30,
        ["part"] * 57 + ["total"] * 3,
        [f"S{at}" for at in range(59)] + ["STD-1"],
    ],
)
def test_a_label_that_only_sounds_like_a_statistic_is_data(read, labels):
    assert_array_equal(read("id,x", *map("{},{}".format, labels, X)).numbers("x"), X)


def test_summaries_of_small_groups_are_weighed_together(read):
    x = np.random.default_rng(2).poisson(9, (6, 5))
    lines = [line for part in x for line in [*rows(part), f"Media,{part.mean():.1f}", "Casi,5"]]
    assert_array_equal(read("id,x", *lines).numbers("x"), x.ravel())


def test_countries_answers_and_the_cells_of_a_design_are_data(read):
    rng = np.random.default_rng(3)
    counts = rng.poisson(0.2, (40, 6))
    codes = ["CV", "SD", "SE", "CI", *(a + b for a in "ABDFGH" for b in "KLMOPT")]
    answers = rng.choice(["Average", "n", "High"], 40)
    for labels in (np.roll(codes, 20), answers, np.repeat([*"ABCD"], 10)):
        lines = [",".join([label, *map(str, row)]) for label, row in zip(labels, counts, strict=True)]
        assert len(read("id,a,b,c,d,e,f", *lines)) == 40


def test_an_odd_closing_row_that_matches_nothing_is_kept_and_mentioned(read):
    table = read("id,x", *rows(X), "Temperature,21.5")
    assert (len(table), "'Temperature'" in table.notes[0]) == (61, True)


@given(st.integers(0, 2**32), st.integers(0, 3), st.booleans())
def test_rows_of_data_are_never_left_out(read, seed, decimals, is_sorted):
    rng = np.random.default_rng(seed)
    x = np.minimum(rng.lognormal(0, 1, rng.integers(4, 80)), 4).round(decimals)
    x = np.sort(x) if is_sorted else x
    assert_array_equal(read("id,x", *rows(x)).numbers("x"), x)
