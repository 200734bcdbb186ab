"""The log-likelihood on the sketch stays within 0.01 of the rows' own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from marginal_models import PRIORS, chain_of, draw_rows, put

import unmix
from unmix.data.sketch import Sketch, Stratum


def log_likelihood(x, weights, means, sds):
    total = np.full(len(x), -np.inf)
    for weight, mean, sd in zip(weights, means, sds, strict=True):
        if weight > 0:
            total = np.logaddexp(
                total, np.log(weight / (sd * np.sqrt(2 * np.pi))) - ((x - mean) / sd) ** 2 / 2
            )
    return total.sum()


SHAPES = {
    "overlapping": ([0.25] * 4, [-3, -1, 1, 3], [1] * 4),
    "crossing sharply": ([0.3, 0.3, 0.4], [0, 4, 11], [1] * 3),
    "narrow on wide": ([0.98, 0.01, 0.01], [0, 0.3, 1], [1, 0.002, 0.03]),
    "far apart": ([0.5, 0.499, 0.001], [0, 1e3, 1e6], [1, 0.1, 1]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_kept_state_is_accurate(shape):
    weights, means, sds = map(np.array, SHAPES[shape])
    x = draw_rows((weights, means, np.log(sds)), 200_000, np.random.default_rng(1))
    fit = unmix.fit(x, kernel="normal", seed=1, ess=200)
    assert fit.k == len(weights)
    draws = fit.draws
    rarest = np.argsort(-draws.flat("k"), kind="stable")[:4]
    for at in [*rarest, *range(0, draws.k.size, draws.k.size // 8)]:
        exact = log_likelihood(x, *(draws.flat(name)[at] for name in ("weight", "mean", "sd")))
        assert draws.flat("log_likelihood")[at] == pytest.approx(exact, abs=0.01)


@given(st.integers(0, 2**32), st.integers(1, 6), st.floats(0, 3), st.floats(1, 30))
def test_any_state_is_scored_accurately(seed, k, scatter, reach):
    """Also a state that has nothing to do with the rows, with narrow components between nodes."""
    rng = np.random.default_rng(seed)
    truth, other = (
        (rng.dirichlet(np.ones(k)), rng.normal(0, reach, k), rng.normal(0, scatter, k)) for _ in range(2)
    )
    x = draw_rows(truth, 50_000, rng)
    chain = chain_of(x, PRIORS["own"], {}, rng)
    extra = (0.01, rng.choice(x), rng.uniform(-9, 0))
    spiked = [np.append(values, new) for values, new in zip(truth, extra, strict=True)]
    for weights, means, log_sds in (truth, spiked, other):
        put(chain, (weights, means, log_sds))
        exact = log_likelihood(x, weights, means, np.exp(log_sds))
        assert chain.advance(1, 1)["log_likelihood"][0] == pytest.approx(exact, abs=0.01, rel=1e-11)


def test_a_sweep_scores_as_few_rows_at_any_n():
    sizes = []
    for n in (10_000, 2_000_000):
        weights, means, sds = map(np.array, SHAPES["overlapping"])
        rng = np.random.default_rng(2)
        chain = chain_of(draw_rows((weights, means, np.log(sds)), n, rng), PRIORS["own"], {}, rng)
        put(chain, (weights, means * 1.0, np.log(sds)))
        chain.advance(1, 1)
        sizes.append(chain.record["cut_size"])
    assert max(sizes) <= 160


@given(st.integers(0, 2**32), st.integers(1, 3000), st.floats(0.1, 10))
def test_nodes_match_the_moments(seed, n, width):
    rng = np.random.default_rng(seed)
    x, counts = np.sort(rng.standard_t(3, n).round(rng.integers(4))), rng.integers(1, 9, n).astype(float)
    nodes, weights = Sketch([Stratum(x, counts)]).nodes(width)
    unit = np.abs(x).max() or 1
    for order in range(16):
        assert weights @ (nodes / unit) ** order == pytest.approx(counts @ (x / unit) ** order, abs=1e-9 * n)
