"""Peak memory grows no faster than the rows."""

import tracemalloc

import numpy as np
import pytest

import unmix


def peak(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)) + 6 * rng.integers(2, size=(rows, 1))
    tracemalloc.start()
    try:
        unmix.fit(x, kernel="normal", seed=0, ess=20, effort=0.05, threads=1).to_dict()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("rows", "columns"), [(500_000, 1), (2000, 3)])
def test_peak_memory_is_linear_in_the_rows(rows, columns):
    unmix.fit(
        np.random.default_rng(0).normal(size=(50, columns)), kernel="normal", ess=20
    ).to_dict()  # loads the code
    assert peak(4 * rows, columns) < 4.5 * peak(rows, columns)
