"""Categories, read counts and angles, from a file to a prediction."""

import json
from pathlib import Path

import numpy as np
import polars as pl

QUICK = "--ess 150 --seed 1"


def test_a_survey_in_words(command):
    is_yes = np.random.default_rng(0).random((120, 4)) < np.resize([0.05, 0.95], (120, 1))
    cells = np.where(is_yes, "yes", "none")
    cells[3, 1] = "NA"
    Path("survey.csv").write_text("a,b,c,d\n" + "".join(",".join(row) + "\n" for row in cells))
    status, out, _ = command(
        f"fit survey.csv --all-columns --json --check --out s.nc --rows rows.csv {QUICK}"
    )
    found = json.loads(out)
    assert (status, found["k"], found["n"]) == (0, 2, 120)
    assert found["checks"]["predictive"]["p_value"] > 0.01
    assert list(found["components"][0]["categories"]["b"]) == ["none", "yes"]
    assert command("predict s.nc survey.csv --out new.csv")[0] == 0
    assert pl.read_csv("new.csv")["component"].equals(pl.read_csv("rows.csv")["component"])
    status, out, _ = command(f"fit survey.csv -c a -c b --categorical C --by d {QUICK} --threads 1")
    assert (status, "p[c = yes]" in out) == (0, True)


def test_reference_and_variant_reads(command):
    variant = np.random.default_rng(0).binomial(100, np.resize([[0.0, 0.3], [0.5, 0.5]], (60, 2)))
    np.savetxt("reads.csv", np.hstack([variant, 100 - variant]), "%d", ",", header="v,w,r,s", comments="")
    for values, failures in (("-c v -c w", "--failures r --failures s"), ("-c v", "--failures r")):
        status, out, _ = command(
            f"fit reads.csv {values} {failures} --kernel beta-binomial --json --out s.nc --rows r.csv {QUICK}"
        )
        assert (status, json.loads(out)["k"]) == (0, 2)
        assert command(f"predict s.nc reads.csv {failures} --out new.csv")[0] == 0
        assert pl.read_csv("new.csv")["component"].to_list() == [1, 2] * 30


def test_hours_of_the_day(command):
    np.savetxt("hours.csv", np.random.default_rng(0).normal(23.5, 1, 80) % 24, header="hour", comments="")
    status, out, _ = command("estimate hours.csv --kernel von-mises --period 24 --json --out s.nc")
    [peak] = json.loads(out)["components"]
    assert (status, abs(peak["mean"] - 23.5) < 0.3) == (0, True)
    assert "log_density" in command("predict s.nc hours.csv")[1]
