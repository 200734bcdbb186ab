"""How fast the error falls with n, beside the rates that Ohn & Lin (2020) prove."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from unmix.files.export import write_table
from unmix.measures.mixture import Mixture
from unmix.measures.rates import higher_order_rate, minimax_rate
from unmix.measures.transport import wasserstein
from unmix.numerics.arrays import Array
from unmix.reproduce.design import equally, posterior, print_table, simulate, tracked

SIZES = tuple(10**power for power in range(3, 8))
REPEATS = 5
_ESS = 200  # the estimate then varies far less between runs than between data sets
_UNIFORM = equally(np.linspace(-3, 3, 4001))


class Setting(NamedTuple):
    truth: Callable[[int], Mixture]
    rate: Callable[[Any], Array]
    prior_k: str | None = None
    sizes: tuple[int, ...] = SIZES


def _closing_in(k: int) -> Setting:
    """Any fixed atoms are separated in the end. The slow rates belong to atoms that close in as n grows."""
    rate = functools.partial(minimax_rate, k=k)
    return Setting(lambda n: equally(2.5 * rate(n) * np.linspace(-1, 1, k)), rate)


def _growing(n: int) -> Mixture:
    return equally(np.linspace(-4, 4, math.ceil(1.5 / higher_order_rate(n))))


SETTINGS = {
    "3 separated": Setting(lambda n: equally([-4, 0, 4]), functools.partial(minimax_rate, k=3, separated=3)),
    "2 overlapping": _closing_in(2),
    "3 overlapping": _closing_in(3),
    "k grows with n": Setting(_growing, higher_order_rate),
    "continuous": Setting(lambda n: _UNIFORM, higher_order_rate),
    "continuous, DP": Setting(lambda n: _UNIFORM, higher_order_rate, "dp:0.4", (30, 100, 300, 1000)),
}


def run(folder: Path, quick: bool, seed: int) -> None:
    jobs = [
        (number, name, n, repeat)
        for number, (name, setting) in enumerate(SETTINGS.items())
        for n in setting.sizes[: 2 if quick else None]
        for repeat in range(2 if quick else REPEATS)
    ]
    rows = []
    for number, name, n, repeat in tracked(jobs, "Rates"):
        truth = SETTINGS[name].truth(n)
        x, fit_seed = simulate(truth, n, seed, 3, number, repeat)
        fit = posterior(x, SETTINGS[name].prior_k, fit_seed, ess=_ESS)
        rows.append(
            (name, n, repeat, fit.k, wasserstein(fit.measure.estimate(), truth), fit.diagnostics.converged)
        )
    runs = pl.DataFrame(rows, ["setting", "n", "repeat", "k", "w1", "converged"], orient="row")
    columns = ["setting", "largest n", "error there", "slope", "standard error", "theory"]
    slopes = pl.DataFrame(
        [_slopes(name, runs.filter(setting=name)) for name in SETTINGS], columns, orient="row"
    )
    write_table(folder / "rates_runs.csv", runs)
    write_table(folder / "rates.csv", slopes)
    _figure(runs, slopes).savefig(folder / "rates.png", dpi=150)
    print_table("Rates: the slope of log error on log n", slopes, runs["converged"])


def _slopes(name: str, runs: pl.DataFrame) -> tuple[str, int, float, float, float, float]:
    n, errors = runs["n"].to_numpy(), runs["w1"].to_numpy()
    (slope, _), covariance = np.polyfit(np.log(n), np.log(errors), 1, cov=True)
    theory = np.polyfit(np.log(n), np.log(SETTINGS[name].rate(n)), 1)[0]
    return name, int(n.max()), errors[n == n.max()].mean(), slope, math.sqrt(covariance[0, 0]), theory


def _figure(runs: pl.DataFrame, slopes: pl.DataFrame) -> Figure:
    figure = Figure((11, 6.5), layout="constrained")
    for axes, row in zip(figure.subplots(2, 3).flat, slopes.iter_rows(named=True), strict=False):
        n, errors = runs.filter(setting=row["setting"]).select("n", "w1").to_numpy().T
        rate, offsets = SETTINGS[row["setting"]].rate(n), np.log(n) - np.log(n).mean()
        level = np.exp(np.log(errors).mean())
        axes.loglog(n, errors, "o", markersize=3, alpha=0.6)
        axes.plot(n, level * np.exp(row["slope"] * offsets), "C0", label=f"fitted slope {row['slope']:.2f}")
        axes.plot(n, level * rate / np.exp(np.log(rate).mean()), "k--", label=f"theory {row['theory']:.2f}")
        axes.set(title=row["setting"], xlabel="n", ylabel="$W_1$ error")
        axes.legend(frameon=False)
    return figure
