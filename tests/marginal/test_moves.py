"""Each move leaves the prior, and the joint law of parameters and rows, as it was."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from marginal_models import PRIORS, chain_of, draw_mixture, draw_rows, put, state_of
from montecarlo import Z_LIMIT, z_difference, z_of_shares, z_score
from scipy.special import gammaln
from scipy.stats import poisson

from unmix import KPrior
from unmix.numerics.compiling import inner
from unmix.samplers.marginal import moves
from unmix.samplers.marginal.move import Move

MOVES = [move.name for move in moves.MOVES]
CASES = [(prior, move) for prior in PRIORS for move in MOVES]
JUMPS = ("birth-death", "split-merge", "mode-jump")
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


@functools.cache
def exact_draws(prior):
    """Mixtures from the prior, each with rows from it and the features of both."""
    rng, draws = np.random.default_rng(0), []
    for _ in range(TRIALS):
        mixture = draw_mixture(prior, rng)
        x = np.sort(draw_rows(mixture, ROWS, rng))
        draws.append((mixture, x, features(mixture, x)))
    return draws


def drift(prior, move, power=1.0, sabotage=None):
    """The largest |z| of any feature's mean change, and the share of trials that moved.

    Each trial starts from an exact draw of the parameters and rows, so the trials are independent.
    """
    rng = np.random.default_rng(1)
    if move == "mode-jump":  # it needs a mode for each k
        prior = replace(prior, k=KPrior("poisson", (0.7,)))
    chain = chain_of(np.linspace(-2, 2, ROWS), prior, {move: 1}, rng, power)
    rows = chain.sketch.strata[0].x
    if sabotage:
        sabotage(chain.record)
    changes = []
    for mixture, rows[:], before in exact_draws(prior):
        put(chain, mixture)
        chain.moves["is_shrinking"] = rng.integers(2)
        chain.advance(1, STEPS * (2 if move == "mode-jump" else 1))
        changes.append(np.subtract(features(state_of(chain), rows), before))
    changes = np.array(changes)[:, : None if power else -1]  # without a likelihood, the rows are forgotten
    moved = changes.std(axis=0) > 1e-9
    z = changes.mean(axis=0)[moved] / changes.std(axis=0)[moved] * np.sqrt(TRIALS)
    return np.abs(z).max(), (np.abs(changes) > 1e-9).any(axis=1).mean()


@pytest.mark.parametrize(("prior", "move"), CASES)
def test_joint_distribution_is_kept(prior, move):
    z, moved = drift(PRIORS[prior], move)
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


@pytest.mark.parametrize("prior", ["gamma", "shared"])
def test_over_relaxed_gibbs_steps_agree_with_a_random_walk(prior):
    """Only a component with several rows is over-relaxed, so the tests above seldom see it."""
    rng = np.random.default_rng(7)
    x, two = rng.normal(rng.choice([-1, 1.5], 30), 0.7), replace(PRIORS[prior], k=KPrior("fixed", (2,)))
    relaxed, walked = (
        chain_of(x, two, repeats, rng).advance(40_000, 1) for repeats in ({"gibbs": 1}, {"random-walk": 8})
    )
    for name in ("log_likelihood", "balance", "mean_spread"):
        assert abs(z_difference(relaxed[name][1000:], walked[name][1000:])) < Z_LIMIT, name


def forget_the_labellings(chain):
    chain["prior"]["log_size"][1:] -= gammaln(np.arange(2, len(chain["prior"]["log_size"]) + 1))


def forget_the_weights_jacobian(chain):
    chain["prior"]["concentration"] -= 0.5


@pytest.mark.parametrize(
    ("move", "power"), [(move, power) for move in MOVES for power in (0, 1) if power or move != "gibbs"]
)
def test_a_wrong_ratio_is_caught(move, power):
    sabotage = forget_the_labellings if move in JUMPS else forget_the_weights_jacobian
    assert drift(PRIORS["own"], move, power, sabotage)[0] > Z_LIMIT


@pytest.mark.parametrize("prior", PRIORS)
def test_splits_and_merges_alone_reach_the_whole_prior_on_k(prior):
    chain = chain_of(
        np.arange(ROWS, dtype=float),
        PRIORS[prior],
        {"split-merge": 4, "random-walk": 4},
        np.random.default_rng(3),
        0.0,
    )
    k = chain.advance(20_000, 4)["k"]
    assert z_of_shares(k, {size: poisson.pmf(size - 1, 2) for size in range(1, 9)}) < Z_LIMIT


@pytest.mark.parametrize("is_wrong", [False, True])
@pytest.mark.parametrize("move", MOVES)
def test_a_long_run_on_the_prior_shows_a_jacobian_that_is_a_tenth_off(move, is_wrong):
    """A jump's Jacobian is made a tenth too large, and any other move's log Jacobian a tenth too small.

    Either fault is the same as a change in the prior, which is how it is made.
    """
    k_law = KPrior("binomial", (3, 0.5)) if move in JUMPS else KPrior("fixed", (3,))
    repeats = {move: 1, "random-walk": 8} if move in JUMPS else {move: 4}
    rng = np.random.default_rng(5)
    chain = chain_of(np.linspace(-2, 2, ROWS), replace(PRIORS["own"], k=k_law), repeats, rng, move == "gibbs")
    chain.sketch.strata[0].count[:] = move != "gibbs"
    chain.record["cut_size"] = 0
    if is_wrong and move in JUMPS:
        chain.record["prior"]["log_size"][:4] += np.log(1.1) * np.arange(4)
    elif is_wrong:
        chain.record["prior"]["concentration"] -= 0.1
    draws = chain.advance(10_000, 48 if move == "mode-jump" else 8)
    # The sum of three squared Dirichlet(1) weights has the mean 1 / 2.
    z = z_score(draws["k"], 2) if move in JUMPS else z_score(draws["balance"], 0.5)
    assert (abs(z) > Z_LIMIT) == is_wrong


def fail(chain, rng):
    if chain.now.k > 0:
        raise IndexError
    return 0.0


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_error_in_a_move_surfaces():
    chain = chain_of(np.linspace(-2, 2, ROWS), PRIORS["own"], {"random-walk": 1}, np.random.default_rng(6))
    chain.move("random-walk")["address"] = Move("failing", inner(fail), 0, lambda context: 1).address
    with pytest.raises(RuntimeError, match="A move of the sampler failed"):
        chain.advance(1, 1)
