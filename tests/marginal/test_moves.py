"""Each move leaves the prior, and the joint law of parameters and rows, as it was."""

from dataclasses import replace

import numpy as np
import pytest
from marginal_models import PATCH_MOVES, PRIORS, chain_of, draw_mixture, draw_rows, put, state_of
from montecarlo import Z_LIMIT, z_of_shares
from scipy.special import gammaln
from scipy.stats import poisson

from unmix import KPrior
from unmix.data.observations import observe
from unmix.data.problem import pose
from unmix.families.normal import Normal
from unmix.priors.defaults import default_locations, default_spreads
from unmix.priors.one_column import Prior
from unmix.samplers.marginal import moves
from unmix.samplers.marginal.chain import MarginalChain

MOVES = [move.name for move in moves.MOVES]
CASES = [
    (prior, move)
    for prior in PRIORS
    for move in MOVES
    if move not in PATCH_MOVES or prior in ("own", "gamma")
]
ROWS = 6
TRIALS = 1500
STEPS = 25


def features(mixture, x):
    weights, locations, log_spreads = mixture
    z = (x[:, np.newaxis] - locations) / np.exp(log_spreads)
    fit = np.log((weights * np.exp(-z * z / 2 - log_spreads)).sum(axis=1) + 1e-9).mean()
    spread, location = weights @ log_spreads, np.arcsinh(locations)
    return [len(weights), len(weights) == 1, weights @ weights, np.log(weights.min()), location.mean(),
            (location**2).mean(), spread, spread**2, log_spreads.std(), fit]  # fmt: skip


def drift(prior, move, power=1.0, sabotage=None, n=ROWS):
    """The largest |z| of any feature's mean change, and the share of trials that moved.

    Each trial starts from an exact draw of the parameters and rows, so the trials are independent.
    """
    rng = np.random.default_rng(1)
    if move == "leap":  # it needs a mode for each k
        prior = replace(prior, k=KPrior("poisson", (0.7,)))
    chain = chain_of(np.linspace(-2, 2, n), prior, {move: 1}, rng, power)
    rows = chain.sketch.strata[0].x
    if sabotage:
        sabotage(chain.record)
    changes = []
    for _ in range(TRIALS):
        before = draw_mixture(prior, rng)
        rows[:] = np.sort(draw_rows(before, n, rng))
        if move in PATCH_MOVES:  # the table may depend on the rows, but not on the state
            put(chain, (np.ones(1), np.zeros(1), np.full(1, -1.0)))
            chain.lay_table(chain.rivals)
            chain.set_moves({move: 4 if move == "switch" else 1})
        put(chain, before)
        chain.moves["is_shrinking"] = rng.integers(2)
        chain.advance(1, STEPS * (2 if move == "leap" else 1))
        changes.append(np.subtract(features(state_of(chain), rows), features(before, rows)))
    changes = np.array(changes)[:, : None if power else -1]  # without a likelihood, the rows are forgotten
    moved = changes.std(axis=0) > 1e-9
    z = changes.mean(axis=0)[moved] / changes.std(axis=0)[moved] * np.sqrt(TRIALS)
    return np.abs(z).max(), (np.abs(changes) > 1e-9).any(axis=1).mean()


@pytest.mark.parametrize(("prior", "move"), CASES)
def test_joint_distribution_is_kept(prior, move):
    z, moved = drift(PRIORS[prior], move)
    assert z < Z_LIMIT
    assert moved > 0.4


@pytest.mark.parametrize("move", sorted(PATCH_MOVES))
def test_patches_keep_the_joint_distribution_where_rows_make_ridges(move):
    z, moved = drift(PRIORS["own"], move, n=200)
    assert z < Z_LIMIT
    assert moved > 0.4


@pytest.mark.parametrize(("prior", "move"), [case for case in CASES if "gibbs" not in case])
def test_prior_is_recovered(prior, move):
    z, moved = drift(PRIORS[prior], move, power=0.0)
    assert z < Z_LIMIT
    assert moved > 0.4


@pytest.mark.parametrize("prior", PRIORS)
def test_gibbs_recovers_the_prior_when_no_row_counts(prior):
    rng = np.random.default_rng(2)
    chain = chain_of(np.arange(ROWS, dtype=float), PRIORS[prior], {"gibbs": 1}, rng)
    chain.sketch.strata[0].count[:] = 0
    changes = []
    for _ in range(TRIALS):
        before = draw_mixture(PRIORS[prior], rng)
        put(chain, before)
        chain.advance(1, STEPS)
        changes.append(
            np.subtract(*(features(mixture, np.zeros(1))[2:-1] for mixture in (state_of(chain), before)))
        )
    changes = np.array(changes)
    assert (np.abs(changes.mean(axis=0)) <= Z_LIMIT * changes.std(axis=0) / np.sqrt(TRIALS) + 1e-12).all()


def forget_the_labellings(chain):
    chain["prior"]["log_size"][1:] -= gammaln(np.arange(2, len(chain["prior"]["log_size"]) + 1))


def forget_the_weights_jacobian(chain):
    chain["prior"]["concentration"] -= 0.5


@pytest.mark.parametrize(
    ("move", "power"), [(move, power) for move in MOVES for power in (0, 1) if power or move != "gibbs"]
)
def test_a_wrong_ratio_is_caught(move, power):
    sabotage = (
        forget_the_labellings
        if move in ("birth", "window", "leap", "refit", "switch")
        else forget_the_weights_jacobian
    )
    assert drift(PRIORS["own"], move, power, sabotage)[0] > Z_LIMIT


@pytest.mark.parametrize("prior", PRIORS)
def test_window_jumps_alone_reach_the_whole_prior_on_k(prior):
    chain = chain_of(
        np.arange(ROWS, dtype=float), PRIORS[prior], {"window": 4, "walk": 4}, np.random.default_rng(3), 0.0
    )
    k = chain.advance(20_000, 4)["k"]
    assert z_of_shares(k, {size: poisson.pmf(size - 1, 2) for size in range(1, 9)}) < Z_LIMIT


@pytest.mark.parametrize("step", [0.1, 1.0, 2.5])
def test_glides_are_accepted_on_rounded_rows(step):
    """They are only if the table's rounding agrees with the likelihood's, be it fine or coarse."""
    rng = np.random.default_rng(4)
    x = np.round(rng.normal(12 * rng.integers(3, size=50_000) + 0.3) / step) * step
    problem = pose(observe(x), Normal())
    prior = Prior(KPrior("fixed", (3,)), default_locations(problem, None), default_spreads(problem))
    chain = MarginalChain(problem, prior, 1.0, 0, rng)
    list(chain.warm_up())
    chain.lay_table()
    chain.advance(1, 300)
    assert chain.move("glide")["accepted"] > 0.6 * chain.move("glide")["tried"]
