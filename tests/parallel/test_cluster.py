import json
import os
from types import SimpleNamespace
from unittest import mock

import dask.array as da
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import unmix

RNG = np.random.default_rng(0)
X = RNG.normal(size=40_000) + 5 * (RNG.random(40_000) < 0.4)
ROUNDING = 1e-9  # code that Numba has just compiled rounds differently from the same code in its cache


@pytest.fixture(scope="module")
def cluster():
    # Even without a dashboard the scheduler would claim port 8787.
    private = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **private) as cluster:
        yield cluster


def killer(marker):
    """A function that passes its argument on, but first kills the worker that meets `X[20_000]`, once."""
    poison, parent = X[20_000], os.getpid()

    def passed_on(values):
        if poison in values and os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return values

    return passed_on


def test_groups_agree_with_one_process_though_a_worker_is_killed(cluster, tmp_path):
    labels, passed_on = np.arange(len(X)) // 5000, killer(tmp_path / "killed")

    def fit(x, seed, threads=None):
        return unmix.fit(passed_on(x), kernel="normal", k=2, ess=40, seed=seed, threads=threads)

    def one_by_one():
        fits = (unmix.fit(X[labels == label], kernel="normal", k=2, ess=40, seed=1) for label in range(8))
        return dict(enumerate(each.to_dict() for each in fits))

    unmix.fit(
        X[:5000], kernel="normal", k=2, ess=40
    ).to_dict()  # so that every worker runs code from the cache
    with Client(cluster) as client:
        alone = client.submit(one_by_one).result()
        shared = unmix.by_group(fit, X, labels, seed=1)
    assert (tmp_path / "killed").exists()
    assert dict(shared) == alone


@pytest.mark.usefixtures("small_chunks")
def test_a_sketch_agrees_with_one_process_though_a_worker_is_killed(cluster, tmp_path):
    x = da.from_array(X, chunks=3000).map_blocks(killer(tmp_path / "killed"), meta=X[:0])
    alone = unmix.estimate(x, k=2)
    with Client(cluster):
        shared = unmix.estimate(x, k=2)
    assert (tmp_path / "killed").exists()
    assert shared.atoms == pytest.approx(alone.atoms, abs=ROUNDING)
    assert shared.log_likelihood == pytest.approx(alone.log_likelihood, rel=1e-12)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("more", ["", "--by site"])
def test_the_command_uses_a_scheduler(cluster, command, tmp_path, more):
    pl.DataFrame({"x": X, "site": np.arange(len(X)) % 3}).write_parquet(tmp_path / "a.parquet")
    line = f"estimate a.parquet -c x --k 2 --seed 1 --json {more}"

    def atoms(line):
        answer = json.loads(command(line)[1])
        return np.array([group["atoms"] for group in answer.get("groups", [answer])])

    alone, before = atoms(line), cluster.scheduler.n_tasks
    shared = atoms(f"{line} --scheduler {cluster.scheduler_address}")
    assert shared == pytest.approx(alone, abs=ROUNDING)
    assert cluster.scheduler.n_tasks > before


def test_a_scheduler_with_nothing_to_share_out_is_refused(cluster, command, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n")
    assert "--scheduler needs --by" in command(f"fit a.csv --scheduler {cluster.scheduler_address}")[2]


def test_a_task_fits_its_groups_where_it_runs(cluster):
    def task():
        def where(x, seed=None):
            return SimpleNamespace(to_dict=lambda: {"process": os.getpid()})

        with mock.patch("unmix.parallel.grouped._WORTH_PROCESSES", 0):
            groups = unmix.by_group(where, np.ones(20), np.arange(20), threads=2)
        return {result["process"] for result in groups.values()} == {os.getpid()}

    with Client(cluster) as client:
        assert client.submit(task).result(timeout=60)
