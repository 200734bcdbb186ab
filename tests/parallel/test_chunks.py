import json

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unmix
from unmix.data import bins, chunks
from unmix.data.bins import Bins, merged
from unmix.numerics.errors import RowError

RNG = np.random.default_rng(0)
ROWS = 200_000
X = RNG.normal(size=ROWS) + 5 * (RNG.random(ROWS) < 0.4)
QUICK = {"kernel": "normal", "k": 2, "ess": 40, "effort": 0.05, "seed": 1}


@pytest.fixture(autouse=True)
def one_thread(small_chunks):
    with dask.config.set(scheduler="sync"):
        yield


def lazy(x):
    return da.from_array(x, chunks=len(x) // 6 + 1)


def starting_with(values):
    return np.concatenate([values, X[len(values) :]])


@given(st.lists(st.floats(-1e12, 1e12) | st.integers(0, 3), min_size=1, max_size=300), st.integers(0, 300))
def test_merged_tallies_keep_the_count_extremes_mean_and_variance(values, cut):
    # With its extremes far off, no node is held back at the column's ends.
    x = np.array([*values, -1e14, 1e14], float)
    plan = Bins.suited_to(x[:2])  # so poor a pilot that rows share bins
    nodes, counts = plan.held(merged(plan.tally(x[:cut]), plan.tally(x[cut:]))).rows()
    assert (counts.sum(), nodes[0], nodes[-1]) == (len(x), x.min(), x.max())
    assert (counts == np.round(counts)).all()
    scale = max(np.abs(x[:-2]).max(), 1e-200)
    for power in (1, 2):
        expected = np.sum((x[:-2] / scale) ** power)
        assert counts[1:-1] @ (nodes[1:-1] / scale) ** power == pytest.approx(expected, abs=1e-6)


SHAPES = {
    "plain": (X, {}),
    "sorted": (np.sort(X), {}),
    "far from zero": (X + 1e7, {}),
    "tiny": (X * 1e-9, {}),
    "wild": (starting_with([1e4, -1e4]), {"k": 4, "sd": 1}),
    "lognormal": (np.exp(2 * X), {"kernel": "lognormal"}),
    "laplace": (RNG.laplace(size=ROWS) + 9 * (X > 2.5), {"kernel": "laplace"}),
    "truncated": (X[X > 0], {"truncated": (0, None)}),
    "far and narrow": (starting_with(40 + 1e-3 * RNG.normal(size=20_000)), {"k": 3}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_log_likelihood_is_that_of_every_row(shape):
    x, options = SHAPES[shape]
    found = unmix.estimate(lazy(x), **{"k": 2, "restarts": 0} | options)
    assert found.n == len(x)
    assert found.log_likelihood == pytest.approx(found.logpdf(x).sum(), abs=0.01)
    assert 0 < found.settings["sketch"]["resolution"] <= found.spreads.min()


def test_a_fit_that_needs_finer_detail_reads_the_data_again():
    x = starting_with(60 + 2e-3 * np.random.default_rng(1).normal(size=90))  # too few to crowd their bin
    found, exact = (unmix.estimate(data, k=3, restarts=0) for data in (lazy(x), x))
    assert found.settings["sketch"]["passes"] > 1
    assert found.spreads == pytest.approx(exact.spreads, rel=1e-4)
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (X.round(1), {}),
        (np.append(X.round(), 1e-9), {}),
        (RNG.poisson(40 + 30 * (X > 2.5)), {"kernel": "poisson"}),
    ],
)
def test_rounded_values_and_counts_give_the_very_same_fit(x, options):
    found, exact = (unmix.fit(data, **QUICK | options) for data in (lazy(x), x))
    assert found.notes == exact.notes
    assert found.components == exact.components


def test_a_tie_among_exact_values_meets_the_same_floor():
    x = starting_with(np.full(20_000, 20.0))
    found, exact = (unmix.estimate(data, k=3, restarts=0) for data in (lazy(x), x))
    assert found.weights == pytest.approx(exact.weights, abs=1e-5)
    assert found.spreads == pytest.approx(exact.spreads, rel=0.2)


def test_a_frame_with_gaps_and_an_empty_partition():
    x = starting_with(np.full(60_000, np.nan))
    frame = dd.from_pandas(pd.DataFrame({"size": x, "row": np.arange(ROWS)}), npartitions=8)
    fit = unmix.fit(frame[frame["row"] >= 30_000][["size"]], **QUICK)
    assert (fit.n, fit.rows_skipped, fit.columns, fit.notes) == (140_000, 30_000, ("size",), ())
    exact = unmix.estimate(x, k=2, restarts=0)
    assert [c.mean for c in fit.components] == pytest.approx(exact.atoms, abs=0.004)  # a posterior sd
    assert fit.data.lower.mean() == pytest.approx(np.nanmean(x), abs=1e-3)


def test_a_density():
    x = starting_with([np.nan])
    found = unmix.density(lazy(x), ess=20, effort=0.05, seed=1)
    assert (found.n, found.rows_skipped) == (ROWS - 1, 1)
    assert found.notes == ("Rows left out for a missing value: 1.",)
    assert found.cdf([0, 2.5, 5]) == pytest.approx([np.mean(x < at) for at in (0, 2.5, 5)], abs=0.003)


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (np.inf, {}),
        (-1e-9, {"kernel": "lognormal"}),
        (0.5, {"kernel": "poisson"}),
        (99.5, {"truncated": (0, 99)}),
    ],
)
def test_a_bad_row_is_named_as_in_memory(value, options):
    x = RNG.integers(1, 100, 5000) if options.get("kernel") == "poisson" else RNG.uniform(0, 99, 5000)
    x = np.insert(x.astype(float), 4321, value)
    messages = []
    for data in (lazy(x), x):
        with pytest.raises(RowError) as caught:
            unmix.fit(data, **options)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_what_needs_its_rows_is_brought_into_memory_up_to_a_limit(monkeypatch):
    x, errors = X[:300], np.linspace(0.1, 1, 300)
    assert unmix.estimate(lazy(x), k=2, errors=lazy(errors)).bic == unmix.estimate(x, k=2, errors=errors).bic
    monkeypatch.setattr(chunks, "MOST_GATHERED", 299)
    with pytest.raises(ValueError, match="at most 299 values"):
        unmix.estimate(lazy(x), k=2, errors=lazy(errors))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "runs").mkdir()
    pl.DataFrame({"site": "a", "x": X[:20_000]}).write_parquet(tmp_path / "runs/1.parquet")
    pl.DataFrame({"x": X[20_000:30_000], "site": "b"}).write_csv(tmp_path / "runs/2.csv")
    (tmp_path / "runs/_log.txt").write_text("done")
    return tmp_path / "runs"


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("files", ["runs", "runs/[12].*", "runs/1.parquet runs/2.csv ./runs/2.csv"])
def test_files_are_read_as_one_column(command, files):
    answer = json.loads(command(f"estimate {files} --k 1 --json")[1])
    assert (answer["n"], answer["columns"], answer["settings"]["sketch"]["passes"]) == (30_000, ["x"], 1)
    assert answer["atoms"] == pytest.approx([X[:30_000].mean()], abs=1e-6)


def test_a_bad_row_is_named_by_its_file(command, folder):
    pl.DataFrame({"x": np.insert(X[:9000], 8000, np.inf), "site": "c"}).write_parquet(folder / "3.parquet")
    assert "runs/3.parquet, row 8001: column 'x' is infinite" in command("fit runs")[2]
    (folder / "4.csv").write_text("site,x\nd,1\nd,2\n\nd,one\n")
    answer = json.loads(command("estimate runs --by site --k 1 --json")[1])
    causes = [group.get("error", "").partition(":")[0] for group in answer["groups"]]
    assert causes == ["", "", "runs/3.parquet, row 8001", "runs/4.csv, line 5"]
    assert "no table that matches" in command("fit runs/*.xls")[2]


def test_no_component_sits_on_a_made_up_value(monkeypatch):
    """A tie lowers the floor on spreads far below the width of a bin."""
    monkeypatch.setattr(bins, "_BINS_FOR_ALL", 2048)  # as many rows to a bin as in a large column
    fit = unmix.fit(lazy(starting_with(np.zeros(10_000))), kernel="normal", ess=20, effort=0.02, seed=1)
    assert fit.k == 3
    assert fit.components[0].weight + fit.components[1].weight == pytest.approx(0.62, abs=0.01)
    assert min(component.sd for component in fit.components) < 1e-4


def test_skewed_populations_are_those_found_in_memory():
    x = np.exp(X / 2)
    found, exact = (unmix.fit(rows, ess=40, effort=0.02, seed=1, threads=1) for rows in (lazy(x), x))
    assert (found.noun, found.n, found.k, exact.k) == ("population", ROWS, 2, 2)
    for ours, theirs in zip(found.components, exact.components, strict=True):
        for name in ("weight", "mean", "sd"):
            low, high = theirs[f"{name}_interval"]
            assert ours[name] == pytest.approx(theirs[name], abs=high - low)


def test_a_ceiling_is_seen_in_a_sketch():
    x = np.minimum(np.random.default_rng(0).normal(4.4, 0.25, ROWS), 4.5)
    fit = unmix.fit(lazy(x), ess=40, effort=0.02, seed=1, threads=1)
    assert (fit.k, fit.settings["ceiling"], "floor" in fit.settings) == (1, 4.5, False)
    assert fit.components[0].mean == pytest.approx(4.4, abs=4 * 0.3 / ROWS**0.5)


def test_a_folder_may_be_partitioned_and_have_empty_parts(command, tmp_path):
    for part, x in [("site=007/0", []), ("site=007/1", [1.0, 3]), ("site=a%20b/0", [5.0, 9])]:
        (tmp_path / "set" / part).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"x": x}, {"x": float}).write_parquet(tmp_path / "set" / f"{part}.parquet")
    groups = json.loads(command("estimate set --by site --k 1 --json")[1])["groups"]
    assert [(group["group"], round(group["atoms"][0])) for group in groups] == [("007", 2), ("a b", 7)]


def test_no_file_of_a_folder_is_passed_over_or_misread_in_silence(command, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.csv").write_text("id,x\na,1 mm\nb,2 mm\n")
    pl.DataFrame({"id": ["c", "d", "Total"], "x": [4, 5, 9]}).write_excel(tmp_path / "set/b.xlsm")
    (tmp_path / "set/c.pdf").touch()
    _, out, err = command("estimate set --k 1 --json")
    assert (json.loads(out)["n"], "c.pdf" in err, "'Total'" in err) == (4, True, True)
    (tmp_path / "set/d.csv").write_text("id,x\ne,1 cm\nf,2 cm\n")
    assert "'mm' in one file, but 'cm' in another" in command("estimate set --k 1")[2]
