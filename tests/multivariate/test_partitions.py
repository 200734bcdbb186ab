import numpy as np
import pytest
from montecarlo import partitions
from scipy.special import gammaln

from unmix.priors.on_k import KPrior, parse_k_prior
from unmix.priors.partitions import draw_k, partition_prior


@pytest.mark.parametrize(
    ("text", "concentration"),
    [("poisson:2", 1), ("geometric:0.3", 0.4), ("uniform:3", 2.5), ("fixed:4", 1), ("dp:0.7", 1)],
)
def test_partitions_add_up_to_the_prior_on_k(text, concentration):
    n = 6
    prior_k = parse_k_prior(text, n)
    prior = partition_prior(prior_k, n, concentration)
    p_k = 0.0
    for blocks in partitions(list(range(n))):
        log_p = prior.log_v[len(blocks)] + sum(gammaln(len(block) + prior.offset) for block in blocks)
        p_k = p_k + np.exp(log_p) * prior.k_given_t[len(blocks)]
    np.testing.assert_allclose(p_k, np.exp(prior_k.log_pmf(n)), atol=1e-12)


def test_k_is_drawn_from_its_table():
    table = partition_prior(KPrior("uniform", (5,)), 8).k_given_t
    drawn = [draw_k.py_func(table, 2, u) for u in np.linspace(0, 1, 2001)]
    np.testing.assert_allclose(np.bincount(drawn, minlength=len(table)) / 2001, table[2], atol=1e-3)
    assert (min(drawn), max(drawn)) == (2, 5)


@pytest.mark.parametrize(("text", "concentration"), [("poisson:1", 0), ("poisson:1", "a"), ("dp:1", 2)])
def test_a_concentration_that_cannot_apply_is_refused(text, concentration):
    with pytest.raises(ValueError, match="weight_concentration"):
        partition_prior(parse_k_prior(text, 5), 5, concentration)
