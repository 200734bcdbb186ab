"""Maximum likelihood under kernels that learn a shape, against a general optimiser."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import unmix


def test_negative_binomial_counts_reach_the_maximum(tmp_path):
    x = np.random.default_rng(0).negative_binomial(5, 5 / (5 + np.tile([4, 60], 300)))
    values, counts = np.unique(x, return_counts=True)

    def loss(point):
        weight, mean, size = special.expit([point[0], -point[0]]), np.exp(point[1:3]), np.exp(point[3:])
        return -counts @ np.log(stats.nbinom.pmf(values[:, None], size, size / (size + mean)) @ weight)

    best = optimize.minimize(loss, [0, *np.log([4, 60, 5, 5])])
    found = unmix.estimate(x, kernel="negative-binomial")
    assert found.k == 2
    assert found.converged
    assert found.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
    assert found.bic == pytest.approx(2 * best.fun + 5 * np.log(600), abs=1e-2)
    assert [c.dispersion for c in found.components] == pytest.approx(np.exp(-best.x[3:]), rel=1e-2)
    assert found.logpdf(x).sum() == pytest.approx(found.log_likelihood, abs=1e-3)
    found.save(tmp_path / "estimate.nc")
    assert unmix.load(tmp_path / "estimate.nc").to_dict() == found.to_dict()


@pytest.mark.parametrize("options", [{"method": "npmle"}, {"prior": "default"}])
def test_other_methods_are_refused(options):
    with pytest.raises(ValueError, match="learns its shape"):
        unmix.estimate([0, 1, 5, 9], kernel="negative-binomial", **options)
