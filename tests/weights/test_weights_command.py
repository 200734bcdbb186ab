"""Samples, predictors and weights from the command, and `predict` on what it saves."""

import io
import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import unmix
from unmix.command.cli import app

RUN = {"kernel": "normal", "k": 2, "seed": 1, "ess": 50, "threads": 1}
FLAGS = [text for name, value in RUN.items() for text in (f"--{name}", value)]


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, site = rng.uniform(0, 1, 120), rng.choice(["<b>north", "south"], 120)
    y = rng.normal(8.0 * (rng.random(120) < age) + age)
    return pl.DataFrame({"y": y, "age": age, "site": site, "w": rng.uniform(1, 2, 120)})


@pytest.mark.parametrize(
    ("flags", "options", "extra"),
    [
        (["--samples", "site"], {"samples": "site"}, "p_2"),
        (
            ["--weights-given", "age", "--weights-given", "site"],
            {"weights_given": ["age", "site"]},
            "weight_2",
        ),
        (
            ["--given", "age", "--weights-given", "site"],
            {"given": ["age"], "weights_given": ["site"]},
            "mean_2",
        ),
        (["--row-weights", "w", "--samples", "site"], {"row_weights": "w", "samples": "site"}, "p_2"),
    ],
)
def test_the_command_agrees_with_python(table, tmp_path, flags, options, extra):
    path, saved, rows = (tmp_path / name for name in ("rows.csv", "fit.nc", "answers.csv"))
    table.write_csv(path)
    printed = run("fit", path, "-c", "y", *flags, *FLAGS, "--json", "--out", saved, "--rows", rows)
    fit = unmix.fit(table["y"], **{name: table[columns] for name, columns in options.items()}, **RUN)
    assert json.loads(printed) == fit.to_dict()
    predicted = pl.read_csv(io.StringIO(run("predict", saved, path)))
    assert extra in predicted.columns
    for found in (predicted, pl.read_csv(rows)):
        assert found["p_1"].to_numpy() == pytest.approx(fit.per_row()["p_1"], abs=1e-4)


def test_groups_get_a_column_for_each_coefficient(table):
    found = unmix.by_group(
        unmix.estimate, table["y"], by=table["site"], given=table[["age"]], k=2, restarts=0, threads=1
    )
    assert {"coefficients[intercept]", "coefficients[age]"} <= set(found.table.columns)
