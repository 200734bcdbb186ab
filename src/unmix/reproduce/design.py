"""What the experiments after Ohn & Lin (2020, section 5) share: sd 1, and atoms uniform on [-6, 6]."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

import unmix
from unmix.measures.mixture import Mixture
from unmix.numerics.arrays import Array
from unmix.results.text import aligned
from unmix.results.univariate.fit import UnivariateFit

Job = TypeVar("Job")

MODEL: dict[str, Any] = {"kernel": "normal", "sd": 1, "bounds": (-6, 6)}
FINITE_PRIORS = {"MFM vary": "ohn-lin", "MFM const": "poisson:1"}


def equally(atoms: Any) -> Mixture:
    return Mixture(np.full(len(atoms), 1 / len(atoms)), atoms)


def simulate(truth: Mixture, n: int, *key: int) -> tuple[Array, int]:
    """Rows, and a seed for fitting them. Both depend only on n and the key, not on what else is run."""
    rng = np.random.default_rng([*key, n])
    x = np.repeat(truth.atoms, rng.multinomial(n, truth.weights)) + rng.standard_normal(n)
    return x, int(rng.integers(2**31))


def posterior(x: Array, prior_k: str | None, seed: int, **options: Any) -> UnivariateFit:
    return unmix.fit(x, **MODEL, prior_k=prior_k, seed=seed, progress=False, **options)


def tracked(jobs: Sequence[Job], title: str) -> Iterator[Job]:
    from rich.console import Console
    from rich.progress import track

    yield from track(
        jobs, title, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


def print_table(title: str, table: pl.DataFrame, fits: pl.Series | None = None) -> None:
    """`fits` says whether each posterior converged."""
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in table.rows()
    ]
    ending = "" if fits is None else f"  {fits.sum():,} of {fits.count():,} posteriors converged.\n"
    print(title, *aligned([table.columns, *cells]), ending, sep="\n", flush=True)
