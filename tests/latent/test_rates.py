import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

from unmix.reproduce import latent_rates


@pytest.mark.parametrize("case", latent_rates.cases(), ids=lambda case: case.name)
def test_each_truth_is_the_density_of_its_draws(case):
    below = integrate.cumulative_trapezoid(case.pdf(case.mesh), case.mesh, initial=0)
    assert below[-1] == pytest.approx(1, abs=1e-5)
    drawn = case.draw(20_000, np.random.default_rng(1))
    assert stats.kstest(drawn, lambda y: np.interp(y, case.mesh, below)).pvalue > 1e-3


@pytest.mark.calibration
def test_a_quick_run_writes_slopes_that_keep_the_papers_claims(tmp_path):
    latent_rates.run(tmp_path, quick=True, seed=1)
    slopes = pl.read_csv(tmp_path / "latent_slopes.csv")
    assert (slopes["slope"] < slopes["claimed"] + 4 * slopes["standard_error"]).all()
    assert (tmp_path / "latent_rates.png").read_bytes().startswith(b"\x89PNG")
