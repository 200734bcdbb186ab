"""Experiment 2 of Ohn & Lin (2020): the posterior of the number of components, or of clusters."""

import itertools
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from unmix.files.export import write_table
from unmix.reproduce.design import FINITE_PRIORS, equally, posterior, print_table, simulate, tracked

TRUTH = equally([-2, 0, 2])
PRIORS = FINITE_PRIORS | {"DP vary": "dp:ohn-lin", "DP const": "dp:0.4"}
SIZES = (50, 100, 250, 1000, 2500)
REPEATS = 5
_SHOWN = 8  # the last column holds this k and all above it


def run(folder: Path, quick: bool, seed: int) -> None:
    sizes, repeats = (SIZES[:3:2], 1) if quick else (SIZES, REPEATS)
    rows = []
    for prior, n, repeat in tracked(list(itertools.product(PRIORS, sizes, range(repeats))), "Experiment 2"):
        x, fit_seed = simulate(TRUTH, n, seed, 2, repeat)
        fit = posterior(x, PRIORS[prior], fit_seed)
        shares = [
            sum(p for k, p in fit.p_k.items() if min(k, _SHOWN) == shown) for shown in range(1, _SHOWN + 1)
        ]
        rows.append((prior, n, repeat, fit.diagnostics.converged, *map(float, shares)))
    labels = [*map(str, range(1, _SHOWN)), f"{_SHOWN}+"]
    runs = pl.DataFrame(rows, ["prior", "n", "repeat", "converged", *labels], orient="row")
    means = runs.group_by("prior", "n", maintain_order=True).agg(pl.col(labels).mean())
    write_table(folder / "experiment2_runs.csv", runs)
    write_table(folder / "experiment2.csv", means)
    _figure(runs, labels).savefig(folder / "experiment2.png", dpi=150)
    print_table(
        "Experiment 2: mean posterior probability of each k; the truth is 3", means, runs["converged"]
    )


def _figure(runs: pl.DataFrame, labels: list[str]) -> Figure:
    figure = Figure((9, 7), layout="constrained")
    for axes, prior in zip(figure.subplots(2, 2, sharey=True).flat, PRIORS, strict=True):
        for number, ((n,), part) in enumerate(runs.filter(prior=prior).group_by("n", maintain_order=True)):
            shares = part.select(labels).to_numpy()
            axes.plot(labels, shares.T, color=f"C{number}", alpha=0.25, linewidth=0.8)
            axes.plot(labels, shares.mean(axis=0), color=f"C{number}", marker="o", label=f"n = {n:,}")
        counted = "clusters" if prior.startswith("DP") else "components"
        axes.set(title=prior, xlabel=counted, ylabel="posterior probability")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure
