"""Input past a stated limit is refused through every interface, before any chain runs."""

import numpy as np
import polars as pl
import pytest

import unmix
from unmix.files.tables import read_table
from unmix.samplers import driver
from unmix.sklearn import DensityEstimator, DensityRegressor, MixtureEstimator

WIDE = np.random.default_rng(0).normal(size=(30, 101))
LONG = np.random.default_rng(0).normal(size=200_001)


@pytest.fixture(autouse=True)
def no_chains(monkeypatch):
    monkeypatch.setattr(driver, "ThreadPoolExecutor", lambda *_: pytest.fail("A chain started."))


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: unmix.fit(LONG, k=65), "1 to 64"),
        (lambda: unmix.fit(WIDE[:, :2], prior_k="uniform:65"), "1 to 64"),
        (lambda: unmix.estimate(LONG, k=65), "1 to 64"),
        (lambda: MixtureEstimator(65).fit(WIDE[:, :1]), "1 to 64"),
        (lambda: unmix.fit(WIDE), "limit is 100"),
        (lambda: MixtureEstimator().fit(WIDE), "limit is 100"),
        (lambda: unmix.density(WIDE[:, :14]), "most is 13"),
        (lambda: DensityEstimator().fit(WIDE[:, :14]), "most is 13"),
        (lambda: DensityRegressor().fit(WIDE[:, :13], WIDE[:, 13]), "most is 13"),
        (lambda: unmix.density(LONG, LONG[::-1]), "to 200,000"),
        (lambda: unmix.by_group(unmix.fit, LONG, np.arange(len(LONG)) // 2), "limit is 100,000"),
        (lambda: unmix.by_group(unmix.fit, LONG, np.arange(len(LONG)) // 10, k=65), "200 tried.*1 to 64"),
    ],
)
def test_in_python(call, limit):
    with pytest.raises(ValueError, match=limit):
        call()


@pytest.mark.parametrize(
    ("rows", "columns", "arguments", "limit"),
    [
        (30, 1, "fit --k 65", "1 to 64"),
        (30, 101, "fit" + "".join(f" -c {a + 1}" for a in range(101)), "limit is 100"),
        (30, 14, "density" + "".join(f" -c {a + 1}" for a in range(14)), "most is 13"),
        (100_001, 2, "fit -c 1 --by 2", "limit is 100,000"),
        (3, 20_001, "fit -c 1", "over 20,000 columns"),
    ],
    ids=["components", "columns", "responses", "groups", "columns of a file"],
)
def test_in_the_command(command, rows, columns, arguments, limit):
    pl.from_numpy(np.resize(LONG, (rows, columns))).write_csv("large.csv")
    status, _, errors = command(f"{arguments} large.csv")
    assert status == 2
    assert limit in errors


def test_a_file_with_very_long_lines_is_within_the_limit(tmp_path):
    values = np.resize(LONG, (3, 8000))
    pl.from_numpy(values).write_csv(tmp_path / "wide.csv")
    found = list(read_table(tmp_path / "wide.csv").columns(["column_7999", "column_3"]).values())
    np.testing.assert_array_equal(found, values.T[[7999, 3]])


def test_many_failed_groups_do_not_cost_the_one_that_can_be_fitted():
    labels = np.append(np.arange(1200), [7] * 20)
    groups = unmix.by_group(unmix.estimate, LONG[: len(labels)], labels, k=1, threads=1)
    assert groups[7]["n"] == 21
    assert len(groups.failures) == 1199
