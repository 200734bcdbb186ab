"""The slopes that steer a bridge. Errors in them cost speed, which tests of invariance cannot see."""

import numpy as np
import pytest

import unmix
from unmix.data.table import make_table
from unmix.numerics.compiling import compiled
from unmix.priors.multinormal import component_prior
from unmix.priors.on_k import parse_k_prior
from unmix.samplers.multivariate.bridge.builder import only
from unmix.samplers.multivariate.bridge.path import STAY, Path
from unmix.samplers.multivariate.bridge.soft import LOG2_E, new_pages, soft_moments, write_pages
from unmix.samplers.multivariate.bridge.survey import listed, site_like
from unmix.samplers.multivariate.chain import ColumnsChain


@compiled
def moments(pages, values, members, backdrop, count, presence):
    write_pages(pages, values, members, np.zeros(values.shape[1]), backdrop, 0.0)
    soft_moments(pages, len(members), count, presence)


@pytest.mark.parametrize(("n", "d", "count"), [(5, 2, 1), (512, 3, 4), (1300, 6, 3)])
def test_soft_moments_match_full_precision(n, d, count):
    rng = np.random.default_rng(n)
    values, backdrop, pages = rng.normal(size=(n, d)), rng.normal(size=n), new_pages(n, d)
    rows, (a, b) = np.column_stack([np.ones(n), values]), np.tril_indices(d + 1)
    features, slopes = rows[:, a] * rows[:, b], rng.normal(0, 0.3, (count, len(a)))
    pages.coefficients[:count, : len(a)] = LOG2_E * slopes
    moments(pages, values, np.arange(n, dtype=np.int32), backdrop, count, 0.3)

    density = np.exp(slopes @ features.T)
    without = np.exp(backdrop) + density[:-1].sum(axis=0)
    shares = 0.3 * density / (without + density[-1])
    shares[:-1] += 0.7 * density[:-1] / without
    assert np.all(np.abs(pages.sums[:count, : len(a)] - shares @ features) < 3e-4 * shares @ np.abs(features))


@pytest.mark.parametrize("covariance", ["adaptive", "shared", "diagonal"])
def test_short_steps_conserve_energy(covariance):
    rng = np.random.default_rng(0)
    x = np.round(rng.normal(size=(900, 3)) + rng.choice([-2, 0, 2], (900, 1)))
    table = make_table(x, None, ("a", "b", "c"), np.arange(900))
    prior = component_prior(table.spread, table.rounding, 900, covariance)
    chain = ColumnsChain(table, prior, parse_k_prior("uniform:3", 900), 1.0, True, rng)
    list(chain.warm_up())
    builder = chain.start_bridges()
    everywhere = listed([site_like(300, np.zeros(3), np.eye(3))])
    outcomes = [builder.attempt(everywhere, only(STAY), 1, Path(60.0, 0.1, 1e9, 0.0)) for _ in range(20)]
    assert min(outcome.clusters for outcome in outcomes) > 1
    assert max(abs(outcome.log_ratio) for outcome in outcomes) < 0.15


def test_a_slow_run_turns_to_bridges_and_is_the_same_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr("unmix.samplers.multivariate.sampling._SLOW", 0)
    builders, start = [], ColumnsChain.start_bridges
    monkeypatch.setattr(
        ColumnsChain, "start_bridges", lambda chain: builders.append(start(chain)) or builders[-1]
    )
    x = np.random.default_rng(1).gamma(2, size=(1000, 2)) @ [[1, 0.5], [0, 1]]
    x[0], x[1:40, 1] = 1e9, np.nan
    first, second = (unmix.fit(x, seed=0, ess=40, effort=0.01, threads=threads) for threads in (1, 2))
    assert len(builders) == 8
    assert sum(builder.jumps for builder in builders) > 0
    np.testing.assert_array_equal(first.draws.log_likelihood, second.draws.log_likelihood)
