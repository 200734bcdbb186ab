"""A large job with errors keeps to its memory. Its time is measured by `benchmarks.columns`."""

import tracemalloc

import numpy as np
import pytest

import unmix


@pytest.mark.usefixtures("few_draws")
def test_twenty_thousand_rows_of_seven_columns_with_errors():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.2, 0.8, (20_000, 7))
    x = rng.normal(5 * rng.integers(3, size=(20_000, 1)), np.hypot(1, errors))
    short = {"ess": 10, "effort": 0.002, "seed": 1, "threads": 1, "progress": False}
    unmix.fit(x[:50], kernel="normal", errors=errors[:50], **short).to_dict()  # loads the code
    tracemalloc.start()
    try:
        components = unmix.fit(x, kernel="normal", errors=errors, **short).components
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6
    means = [component.mean[0] for component in components if component.weight > 0.01]
    np.testing.assert_allclose(means, [0, 5, 10], atol=4 * 1.2 / np.sqrt(20_000 / 3))
