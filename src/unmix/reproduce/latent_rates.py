"""Pati, Bhattacharya & Dunson (2011): how fast the latent model's Hellinger error falls with n."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy import stats

from unmix.api.density import density
from unmix.files.export import write_table
from unmix.numerics.arrays import Array
from unmix.reproduce.design import print_table


class Case(NamedTuple):
    """A true density, the centre that it is fitted with, and the slope that the paper proves."""

    name: str
    pdf: Callable[[Array], Array]
    draw: Callable[[int, np.random.Generator], Array]
    mesh: Array
    center: str
    claimed: float


def _of(name: str, law: Any, center: str, claimed: float) -> Case:
    mesh = np.linspace(law.ppf(1e-9), law.isf(1e-9), 3001)
    return Case(name, law.pdf, lambda size, generator: law.rvs(size, generator), mesh, center, claimed)


def _spline() -> Case:
    """The sum of four uniforms has two continuous derivatives and no third, and compact support."""

    def pdf(y: Array) -> Array:
        return (np.maximum(2 - np.abs(y), 0) ** 3 - 4 * np.maximum(1 - np.abs(y), 0) ** 3) / 6

    def draw(size: int, generator: np.random.Generator) -> Array:
        return generator.random((4, size)).sum(axis=0) - 2

    return Case("twice differentiable", pdf, draw, np.linspace(-2, 2, 3001), "normal", -0.4)


def _convolution() -> Case:
    """N(0, 0.6^2) noise on two normals of sd 0.5, each cut off 2 sd from its mean."""
    weights, means, spread, noise, cut = np.array([0.4, 0.6]), np.array([-1.2, 1.2]), 0.5, 0.6, 2.0
    total = math.hypot(spread, noise)

    def pdf(y: Array) -> Array:
        gaps = y[:, np.newaxis] - means
        source = stats.norm(gaps * (spread / total) ** 2, spread * noise / total)
        kept = (source.cdf(cut * spread) - source.cdf(-cut * spread)) / math.erf(cut / math.sqrt(2))
        return stats.norm.pdf(gaps, 0, total) * kept @ weights

    def draw(size: int, generator: np.random.Generator) -> Array:
        sources = stats.truncnorm.rvs(
            -cut, cut, generator.choice(means, size, p=weights), spread, size, random_state=generator
        )
        return generator.normal(sources, noise)

    return Case("normal * truncated normals", pdf, draw, np.linspace(-6, 6, 3001), "normal", -0.5)


def cases() -> list[Case]:
    return [
        _spline(),
        _of("normal, within the centre", stats.norm(1, 2), "normal", -0.5),
        _of("gamma, within the centre", stats.gamma(4), "gamma", -0.5),
        _convolution(),
    ]


def hellinger(case: Case, size: int, generator: np.random.Generator) -> float:
    """Between the truth and the posterior mean density from one sample."""
    y, seed = case.draw(size, generator), int(generator.integers(2**31))
    fit: Any = density(y, center=case.center, ess=100, seed=seed, progress=False)
    inside = np.trapezoid((np.sqrt(fit.pdf(case.mesh)) - np.sqrt(case.pdf(case.mesh))) ** 2, case.mesh)
    return math.sqrt((inside + fit.cdf(case.mesh[0]) + fit.exceedance(case.mesh[-1])) / 2)


def run(folder: Path, quick: bool, seed: int) -> None:
    """Write `latent_rates.csv` (every fit), `latent_slopes.csv` and `latent_rates.png` into `folder`."""
    sizes, samples = (
        ((300, 3000, 30_000), 2) if quick else ((300, 1000, 3000, 10_000, 30_000, 100_000, 300_000), 8)
    )
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    axes = figure.subplots()
    tables, slopes = [], []
    for case, generator in zip(cases(), np.random.default_rng(seed).spawn(4), strict=True):
        n = np.repeat(sizes, samples)
        errors = np.array([hellinger(case, size, generator) for size in n.tolist()])
        line = stats.linregress(np.log(n), np.log(errors))
        tables.append(pl.DataFrame({"truth": case.name, "n": n, "hellinger": errors}))
        slopes.append(
            {"truth": case.name, "slope": line.slope, "standard_error": line.stderr, "claimed": case.claimed}
        )
        label = f"{case.name}: {line.slope:.2f} ± {line.stderr:.2f} (paper: {case.claimed})"
        (drawn,) = axes.loglog(n, np.exp(line.intercept) * n**line.slope, label=label)
        axes.plot(n, errors, ".", color=drawn.get_color(), alpha=0.4)
    axes.set(xlabel="rows", ylabel="Hellinger distance from the truth", title="Latent model: error against n")
    axes.legend(title="Fitted slope", fontsize="small", loc="lower left")
    write_table(folder / "latent_rates.csv", pl.concat(tables))
    write_table(folder / "latent_slopes.csv", pl.DataFrame(slopes))
    print_table("Latent model: the slope of log Hellinger error on log n", pl.DataFrame(slopes))
    figure.savefig(folder / "latent_rates.png", dpi=150)
