"""Populations on a flat background, and shares of the rows that were seen."""

import numpy as np
import pytest

import unmix

RUN = {"ess": 200, "seed": 1, "progress": False}


@pytest.mark.parametrize("kernel", ["auto", "normal"])
def test_a_cluster_on_a_flat_field_is_one_population(kernel, tmp_path):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(3, 0.2, 100), rng.uniform(0, 10, 400))
    fit = unmix.fit(x, kernel=kernel, background=True, **RUN)
    [cluster] = fit.components
    assert (fit.background, cluster.observed_share) == pytest.approx((0.8, 0.2), abs=0.04)
    assert (cluster.mean, cluster.sd) == pytest.approx((3, 0.2), abs=0.06)
    assert fit.pdf([0.5, 9.5, 11]) == pytest.approx([fit.background / 10, fit.background / 10, 0], rel=0.05)
    assert fit.pdf(np.arange(-1, 11, 0.002)).sum() * 0.002 == pytest.approx(1, abs=1e-3)
    assert np.mean(fit.sample(2000, seed=1) > 5) == pytest.approx(0.4, abs=0.05)
    assert fit.per_row()["p_stray"][x > 5].mean() > 0.95
    assert "A flat background holds" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


def test_truncation_reports_the_share_of_the_rows_seen_beside_the_weight():
    x = np.random.default_rng(0).normal([0, 8] * 1000)
    fit = unmix.fit(x[x > 0], kernel="normal", truncated=(0, None), sd=1, k=2, **RUN)
    assert fit.components[0].weight == pytest.approx(0.5, abs=0.06)
    assert fit.components[0].observed_share == pytest.approx(np.mean(x[x > 0] < 4), abs=0.005)
    assert "Of the rows that were seen" in fit.summary()


@pytest.mark.parametrize("options", [{"kernel": "gamma"}, {"kernel": "normal", "sd": 1}])
def test_what_a_background_cannot_go_with_is_refused(options):
    with pytest.raises(ValueError, match="cannot be combined with background"):
        unmix.fit([1, 2, 3.5, 4], background=True, **options)
