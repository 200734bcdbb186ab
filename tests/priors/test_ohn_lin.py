import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from unmix import OhnLinPrior
from unmix.priors.on_k import parse_k_prior

K = np.arange(1, 7)
FAMILIES = ["geometric", "poisson", "binomial", "spike-and-slab"]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_example_has_the_law_of_the_paper(family):
    q = 2 * np.exp(-0.05 * 6 * np.log(500))
    laws = {"geometric": stats.geom(1 - q), "poisson": stats.poisson(q, loc=1)}
    expected = laws.get(family, stats.binom(5, q, loc=1)).logpmf(K)
    np.testing.assert_allclose(parse_k_prior(f"ohn-lin:{family},2,0.05,6", 500).log_pmf(500)[K], expected)


def test_a_tiny_geometric_ratio_is_not_rounded_away():
    log_p = OhnLinPrior("geometric", 1, 1, 5).at(10**6).log_pmf(10**6)
    np.testing.assert_allclose(np.diff(log_p[K]), -30 * np.log(10))


def test_the_short_form_is_a_special_case():
    assert OhnLinPrior("poisson", 1, 0.25, 4).at(2000).parameters == pytest.approx(
        parse_k_prior("ohn-lin", 2000).parameters
    )
    assert OhnLinPrior("binomial").at(2000).parameters[0] == 4  # log n / log log n is 3.7


@given(
    st.sampled_from(FAMILIES),
    st.floats(0.01, 0.99),
    st.floats(0.01, 1),
    st.none() | st.integers(1, 20),
    st.integers(1, 10**9),
)
def test_text_forms_give_the_same_law(family, scale, severity, most, n):
    prior = OhnLinPrior(family, scale, severity, most)
    law = prior.at(n)
    assert parse_k_prior(prior, n) == parse_k_prior(str(prior), n) == parse_k_prior(str(law), n) == law
    assert np.exp(law.log_pmf(n)).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ohn-lin:cauchy,1,1", "family"),
        ("ohn-lin:poisson,1", "not a prior on k"),
        ("ohn-lin:poisson,-1,1", r"scale \(a\)"),
        ("ohn-lin:poisson,1,nan", r"severity \(A\)"),
        ("ohn-lin:binomial,1,1,2.5", "KMAX"),
        ("ohn-lin:binomial,100,0.01", "Lower a"),
        ("ohn-lin:poisson,1,1000", "Lower A"),
    ],
)
def test_bad_forms_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_k_prior(text, 100)
