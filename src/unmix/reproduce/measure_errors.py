"""Experiment 1 of Ohn & Lin (2020): how far each estimator lies from the true mixing measure."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

import unmix
from unmix.files.export import write_table
from unmix.measures.mixture import Mixture
from unmix.numerics.arrays import Array
from unmix.reproduce.design import (
    FINITE_PRIORS,
    MODEL,
    equally,
    posterior,
    print_table,
    simulate,
    tracked,
)

CASES = {
    "1 separated": equally([-3, -1, 1, 3]),
    "2 overlapping": equally([-1.5, -1, 1, 3]),
    "3 weak": Mixture([0.4, 0.1, 0.25, 0.25], [-3, -1, 1, 3]),
    "4 higher order": equally(range(-6, 7, 2)),
}
SIZES = (250, 500, 1000, 1500, 2000)
REPEATS = 20


def estimates(x: Array, k: int, seed: int) -> Iterator[tuple[str, Mixture, Any]]:
    """The paper's five estimators, then ours, each with its posterior if it has one."""
    fits = {name: posterior(x, prior_k, seed) for name, prior_k in FINITE_PRIORS.items()}
    for name, fit in fits.items():
        yield name, fit.measure.mode(), fit
    yield "DMM", unmix.estimate(x, "dmm", k, extra_moments=0, **MODEL), None
    yield "MAP exact", unmix.estimate(x, "em", k, seed=seed, **MODEL), None
    yield "MAP over", unmix.estimate(x, "em", 2 * k, seed=seed, **MODEL), None
    yield "DMM extra", unmix.estimate(x, "dmm", k, **MODEL), None
    fit = posterior(x, None, seed)
    yield "median default", fit.measure.estimate(), fit
    yield "median const", fits["MFM const"].measure.estimate(), None


def run(folder: Path, quick: bool, seed: int) -> None:
    sizes, repeats = ((SIZES[0], SIZES[-1]), 1) if quick else (SIZES, REPEATS)
    rows = []
    jobs = list(itertools.product(enumerate(CASES.items()), sizes, range(repeats)))
    for (number, (case, truth)), n, repeat in tracked(jobs, "Experiment 1"):
        x, fit_seed = simulate(truth, n, seed, 1, number, repeat)
        for name, found, fit in estimates(x, truth.k, fit_seed):
            checks = (fit.diagnostics.converged, truth in fit.measure.ball(0.9)) if fit else (None, None)
            rows.append((case, n, repeat, name, unmix.wasserstein(found, truth), *checks))
    runs = pl.DataFrame(
        rows, ["case", "n", "repeat", "estimator", "w1", "converged", "in_ball"], orient="row"
    )
    means = runs.pivot("estimator", index=["case", "n"], values="w1", aggregate_function="mean")
    write_table(folder / "experiment1_runs.csv", runs)
    write_table(folder / "experiment1.csv", means)
    _figure(means).savefig(folder / "experiment1.png", dpi=150)
    print_table("Experiment 1: mean Wasserstein error of order 1", means, runs["converged"])
    held = runs.filter(estimator="median default").pivot(
        "n", index="case", values="in_ball", aggregate_function="mean"
    )
    print_table("How often the 90% ball holds the truth under the default prior, at each n", held)


def _figure(means: pl.DataFrame) -> Figure:
    figure = Figure((9, 7), layout="constrained")
    for axes, case in zip(figure.subplots(2, 2).flat, CASES, strict=True):
        part = means.filter(case=case)
        for name in means.columns[2:]:
            style = {"color": "black", "linewidth": 2.5} if name == "median const" else {}
            axes.plot(part["n"], part[name], marker="o", markersize=3, label=name, **style)
        axes.set(title=f"Case {case}", xlabel="n", ylabel="mean $W_1$ error", ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
