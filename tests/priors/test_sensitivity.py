import json

import numpy as np
import pytest
from enumeration import finite_evidence, grid, process_evidence, subset_evidence
from montecarlo import Z_LIMIT
from scipy import stats

import unmix
from unmix.priors.on_k import parse_k_prior

X = np.array([-3.1, -2.6, -2.45, -0.4, 0.13, 0.5, 0.9, 2.7])
MEANS, WEIGHTS = grid(-5, 5)
EVIDENCE = subset_evidence(stats.norm.pdf(X[:, np.newaxis], MEANS), WEIGHTS)
OPTIONS = {"sd": 1, "bounds": (-5, 5), "ess": 4000, "seed": 2, "progress": False}


def exact(prior):
    if prior.is_dirichlet_process:
        masses = process_evidence(EVIDENCE, *prior.parameters)
    else:
        masses = finite_evidence(EVIDENCE, dict(enumerate(np.exp(prior.log_pmf(8))[1:], 1)), 1.0).sum(axis=1)
    return masses / masses.sum()


@pytest.mark.parametrize("own", ["poisson:2", "dp:1"])
def test_what_is_not_refused_is_the_exact_posterior(own):
    answered = [row for row in unmix.fit(X, prior_k=own, **OPTIONS).sensitivity() if row.p_k]
    assert len(answered) >= 3
    for row in answered:
        truth = exact(row.prior_k)
        assert max(abs(row.p_k.get(k, 0) - p) for k, p in enumerate(truth)) < Z_LIMIT * 0.5 / np.sqrt(row.ess)


@pytest.mark.parametrize(
    ("own", "other", "reason"),
    [
        ("poisson:1", "poisson:30", "more components"),
        ("uniform:2", "uniform:10", "more components"),
        ("poisson:8", "poisson:0.0001", "fewer components|effective draws"),
        ("fixed:3", "poisson:1", "components than"),
        ("fixed:3", "uniform:2", "rules out"),
        ("poisson:1", "dp:1", "Dirichlet process"),
    ],
)
def test_a_prior_that_the_draws_cannot_speak_for_is_refused(own, other, reason):
    table = unmix.fit(X, prior_k=own, **OPTIONS | {"ess": 1000}).sensitivity(other)
    assert table.rows[1].p_k is None
    assert f"{other}: " in table.summary()
    with pytest.raises(ValueError, match=reason):
        table[other]
    assert json.loads(json.dumps(table.to_dict(), allow_nan=False))["priors"][1]["refusal"]


def test_priors_come_as_text_or_objects():
    fit = unmix.fit(X, prior_k="poisson:1", **OPTIONS)
    prior = unmix.OhnLinPrior("poisson", 4, 0.25, 4)
    table = fit.sensitivity(prior, "poisson:1")
    assert table["poisson:1"] == fit.p_k
    assert table[prior] == table[str(prior)] == table[parse_k_prior(prior, 8)]
    with pytest.raises(KeyError, match="uniform:3"):
        table["uniform:3"]


def test_several_columns():
    x = np.random.default_rng(0).normal(size=(40, 2))
    fit = unmix.fit(x, kernel="normal", seed=1, progress=False)
    halved = fit.sensitivity()["poisson:0.5"]
    assert halved[2] / halved[1] == pytest.approx(fit.p_k[2] / fit.p_k[1] / 2)
