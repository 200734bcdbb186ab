import csv
import io
import json
import multiprocessing
import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import unmix
from unmix.parallel import grouped, splitting

QUICK = {"kernel": "normal", "ess": 40, "k": 2, "seed": 3}


def sample(groups=3, rows=60):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat([f"g{group}" for group in range(groups)], rows))
    return rng.normal(size=len(labels)) + 6 * (rng.random(len(labels)) < 0.4), labels


def as_text(x, labels):
    return "site,x\n" + "".join(f"{label},{value}\n" for label, value in zip(labels, x, strict=True))


def test_each_group_gets_the_fit_of_its_own_rows():
    x, labels = sample()
    errors = np.linspace(0.1, 0.5, len(x))
    groups = unmix.by_group(unmix.fit, x, labels, errors=errors, **QUICK)
    assert list(groups) == ["g0", "g1", "g2"]
    for label, result in groups.items():
        assert result == unmix.fit(x[labels == label], errors=errors[labels == label], **QUICK).to_dict()
    row = groups.table.filter(group="g1", component=2).row(0, named=True)
    component = groups["g1"]["components"][1]
    assert [row["mean_low"], row["mean_high"]] == component["mean_interval"]
    assert row["mswd"] == groups["g1"]["error_statistics"]["mswd"]
    assert (row["weight"], row["n"], len(groups.table)) == (component["weight"], 60, 6)


def test_frames_several_labels_and_missing_labels():
    x, labels = sample(2)
    frame = pd.DataFrame({"x": x, "site": labels, "n": np.arange(120) % 2}, index=np.arange(120)[::-1])
    frame.iloc[:5, 1] = None
    groups = unmix.by_group(unmix.estimate, frame["x"], frame[["site", "n"]], k=1)
    assert groups.rows_without_group == 5
    assert groups.table.columns[:3] == ["site", "by_n", "n"]
    for label, part in frame.groupby(["site", "n"]):
        assert groups[label]["atoms"] == pytest.approx([part["x"].mean()], abs=1e-4)
    other = pl.from_pandas(frame)
    assert unmix.by_group(unmix.estimate, other["x"], other["site", "n"], k=1, seed=groups.seed) == groups


def test_a_bad_row_costs_only_its_group_and_is_named_among_all_rows():
    x, labels = sample()
    groups = unmix.by_group(unmix.estimate, [*x[:100], "oops", *x[101:]], labels, k=1)
    assert list(groups.failures) == [labels[100]]
    assert groups.failures[labels[100]].startswith("Row 101 (index 100): x is the text 'oops'")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"by": ["a"] * 5}, "x has 180 rows, but by has 5"),
        ({"by": [None] * 180}, "every row's label is missing"),
        ({"by": np.arange(180)}, "180 groups, and the limit is 100"),
        ({"out": "fit.nc"}, "must end in .csv or .parquet"),
        ({"method": "guess"}, "No group could be fitted.*no method called 'guess'"),
    ],
)
def test_what_cannot_work_is_refused(changes, message, monkeypatch):
    monkeypatch.setattr(splitting, "MOST_GROUPS", 100)
    x, labels = sample()
    with pytest.raises(ValueError, match=message):
        unmix.by_group(unmix.estimate, x, **{"by": labels} | changes)


@pytest.mark.parametrize(("change", "refits"), [("none", 2), ("row", 3), ("option", 5), ("seed", 5)])
def test_an_interrupted_run_resumes_but_only_with_the_same_data_and_options(tmp_path, change, refits):
    log, stop = tmp_path / "log", tmp_path / "stop"

    def mean(x, shift=0, seed=None):
        if stop.exists() and len(log.read_text().split()) == 3:
            raise KeyboardInterrupt
        log.write_text(f"{log.read_text()} {seed}")
        return SimpleNamespace(to_dict=lambda: {"components": [{"mean": x.mean() + shift, "seed": seed}]})

    (x, labels), out = sample(5), tmp_path / "table.csv"
    log.touch()
    stop.touch()
    with pytest.raises(KeyboardInterrupt):
        unmix.by_group(mean, x, labels, out=out)
    stop.unlink()
    with open(f"{out}.resume", "a") as journal:
        journal.write('\n{"half a li')
    seed = int(log.read_text().split()[0])
    x[0] += change == "row"
    options = {"option": {"shift": 1}, "seed": {"seed": seed + 1}}.get(change, {})
    groups = unmix.by_group(mean, x, labels, out=out, **options)
    assert len(log.read_text().split()) == 3 + refits
    assert groups == unmix.by_group(mean, x, labels, **{"seed": seed} | options)
    assert sorted(os.listdir(tmp_path)) == ["log", "table.csv"]
    assert pl.read_csv(out)["mean"].to_list() == groups.table["mean"].to_list()


def test_a_file_that_is_not_a_journal_is_left_alone(tmp_path):
    (tmp_path / "t.csv.resume").write_text("my notes")
    with pytest.raises(ValueError, match="is in the way"):
        unmix.by_group(unmix.estimate, *sample(), out=tmp_path / "t.csv")
    assert (tmp_path / "t.csv.resume").read_text() == "my notes"


def test_processes_give_the_same_results_and_one_that_dies_costs_only_its_group(monkeypatch):
    x, labels = sample(7)
    victim, parent = "g4", os.getpid()
    poison = x[labels == victim][0]

    def fragile(x, seed):
        if x[0] == poison and os.getpid() != parent:
            os._exit(1)
        return SimpleNamespace(to_dict=lambda: {"draw": np.random.default_rng(seed).choice(x)})

    monkeypatch.setattr(grouped, "_WORTH_PROCESSES", 0)
    alone, shared = (unmix.by_group(fragile, x, labels, seed=1, threads=threads) for threads in (1, 2))
    assert list(shared.failures) == [victim]
    assert dict(shared) | {victim: alone[victim]} == dict(alone)


def test_the_command_writes_one_table_and_names_the_lines_of_failed_groups(command, tmp_path):
    x, labels = sample(2)
    (tmp_path / "a.csv").write_text(
        as_text(x, labels).replace("g0", "=1+1") + "lone,1\n007,1\n007,2\n007,abc\nwild,1\nwild,inf\n,5\n"
    )
    status, out, _ = command("fit a.csv --by site --kernel normal --ess 40 --k 2 --out t.csv")
    rows = {row["site"]: row for row in csv.DictReader(io.StringIO((tmp_path / "t.csv").read_text()))}
    assert status == 1
    assert "Fitted 2 of 5 groups" in out
    assert "1 row had no group" in out
    assert float(rows["'=1+1"]["mean"]) == pytest.approx(6, abs=1)
    assert "only one value" in rows["lone"]["error"]
    assert rows["007"]["error"].startswith("a.csv, line 125: column 'x' has 'abc'")
    assert rows["wild"]["error"].startswith("a.csv, line 127: column 'x' is infinite")


def test_the_commands_print_the_table_or_json(command, tmp_path):
    x, labels = sample(2)
    (tmp_path / "a.csv").write_text(as_text(x, [label[1:] for label in labels]))  # numbers, as x is
    status, out, _ = command("estimate a.csv --by site --k 2")
    assert (status, len(pl.read_csv(out.encode()))) == (0, 4)
    answer = json.loads(command("estimate a.csv --by site --k 2 --json")[1])
    assert [group["group"] for group in answer["groups"]] == ["0", "1"]
    assert answer["groups"][0]["atoms"] == pytest.approx(
        pl.read_csv(out.encode())["mean"].to_list()[:2], abs=1e-4
    )
    table = pl.read_csv(command("density a.csv --by site --ess 20 --effort 0.1 --seed 1")[1].encode())
    assert table["mean"].to_list() == pytest.approx(
        [x[labels == f"g{g}"].mean() for g in table["site"]], abs=0.5
    )


def test_several_columns_get_a_figure_for_each():
    component = {
        "weight": 1.0,
        "mean": [1, 2],
        "covariance": [[4, 3], [3, 5]],
        "mean_interval": [[0, 2], [1, 3]],
        "covariance_interval": [[[3, 5], [2, 4]], [[2, 4], [4, 6]]],
    }
    result = {"columns": ["a", "b"], "components": [component]}
    row = unmix.GroupResults(pl.DataFrame({"site": ["s"]}), [result], 0, 0).table.row(0, named=True)
    assert (row["mean[b]"], row["mean[b]_high"], row["covariance[a, b]_low"]) == (2, 3, 2)


def counted(x, seed=None):
    return SimpleNamespace(to_dict=lambda: {"n": len(x)})


@pytest.mark.parametrize(
    "labels",
    [
        ["-2", "0.5", "9", "10", "S2", "s9b", "S10"],
        [5853498713190525696, 5853498713190525697],
        [0, 1e-11, 1e-10],
    ],
)
def test_groups_are_kept_apart_and_sorted_naturally(labels):
    by = [None, *labels[::-1]]
    for column in (pl.Series(by, strict=False), pd.Series(pd.array(by))):
        assert list(unmix.by_group(counted, np.ones(len(by)), column)) == labels


def test_a_daemonic_process_fits_its_groups_itself(monkeypatch):
    monkeypatch.setattr(grouped, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)  # as in a Pool's worker
    groups = unmix.by_group(counted, *sample(7), threads=2)
    assert [result["n"] for result in groups.values()] == [60] * 7
