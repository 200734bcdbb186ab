"""Each move keeps the joint law of parameters and rows, and those that change dimension recover the prior."""

import numpy as np
import pytest
from jump_models import P_K, P_STRUCTURE, as_mixtures, log_rows, model_for, prior_draws, run, simulate
from montecarlo import Z_LIMIT, z_of_shares, z_score
from scipy import stats

from unmix.samplers.reversible_jump.state import workspace
from unmix.samplers.reversible_jump.sweep import MOVES

ROWS, TRIALS = 5, 2500
JUMPS = ["birth_death", "split_merge", "independence"]


def statistics(k, structure, theta, log_likelihood):
    weight, location, spread, shape = as_mixtures(theta)
    averaged = [location, location**2, np.log(spread), np.log(spread) ** 2, shape[..., 0] ** 2, shape[..., 1]]
    own = [(weight * values)[:, 1:].sum(axis=1) for values in (weight, *averaged)]
    return np.array([k, structure == 0, structure == 2, weight[:, 0], log_likelihood, *own])


@pytest.mark.parametrize("move", MOVES)
def test_a_move_keeps_the_joint_law(move):
    rng = np.random.default_rng(MOVES.index(move))
    k, structure, theta = prior_draws(TRIALS, rng)
    x, model = simulate(theta, ROWS, rng), model_for(np.arange(float(ROWS)))
    work, strays, after, before, accepted = workspace(model), stats.norm(0, 6).pdf(x), [], [], 0
    for trial in range(TRIALS):
        model.likelihood.points[0, 0], work.density[0, :ROWS] = x[trial], strays[trial]
        start = theta[trial, : 1 + k[trial]], structure[trial]
        before.append(run(model, {}, 1, 1, rng, start, work)[0].heads[0, 2])
        kept, tally = run(model, {move: 2}, 1, 4, rng, start, work)
        after.append((*kept.heads[0, :3], kept.theta[0]))
        accepted += tally[1]
    new_k, new_structure, log_likelihood, new_theta = map(np.array, zip(*after, strict=True))
    change = statistics(new_k, new_structure, new_theta, log_likelihood) - statistics(
        k, structure, theta, before
    )
    change = change[change.std(axis=1) > 1e-9]
    assert accepted > TRIALS / 20
    assert np.abs(change.mean(axis=1) / change.std(axis=1)).max() * np.sqrt(TRIALS) < Z_LIMIT


def prior_run(move, p_k=P_K):
    model = model_for(np.zeros(1), p_k=p_k).with_power(0)
    tries = {move: 3, "single": 0.3, "common": 0.3, "structure": 0.3}
    return run(model, tries, 15_000, 2, np.random.default_rng(1))[0]


@pytest.mark.parametrize("move", JUMPS)
def test_a_jump_recovers_the_prior(move):
    kept = prior_run(move)
    weight, location, *_ = as_mixtures(kept.theta)
    assert z_of_shares(kept.heads[:, 0], dict(enumerate(P_K))) < Z_LIMIT
    assert z_of_shares(kept.heads[:, 1], dict(enumerate(P_STRUCTURE))) < Z_LIMIT
    assert abs(z_score(weight[:, 0], 1 / 9)) < Z_LIMIT
    assert abs(z_score((weight * location**2)[:, 1:].sum(axis=1), 4 * 8 / 9)) < Z_LIMIT


@pytest.mark.parametrize("move", JUMPS)
def test_a_jacobian_that_is_a_tenth_off_is_caught(move):
    """Tilting the sampler's prior on k by 1.1 for each component is the same fault."""
    kept = prior_run(move, P_K * 1.1 ** np.arange(4))
    assert abs(z_score(kept.heads[:, 0], P_K @ np.arange(4))) > Z_LIMIT


def test_the_posterior_matches_importance_sampling_from_the_prior():
    """With exact, bounded and censored rows, under truncation."""
    lower, upper = np.array([-2.1, -1.9, -1.0, 0.4, 2.0, 2.5]), np.array([-2.1, -1.9, -1.0, 1.0, 2.0, np.inf])
    rng, window = np.random.default_rng(2), (-2.5, np.inf)
    k, structure, theta = prior_draws(200_000, rng)
    logs = log_rows(as_mixtures(theta), np.append(lower, window[0]), np.append(upper, window[1]))
    weights = np.exp(logs[:, :-1].sum(axis=1) - len(lower) * logs[:, -1])
    kept, _ = run(model_for(lower, upper, window), dict.fromkeys(MOVES, 0.5), 6000, 2, rng)
    for exact, drawn in [
        (k == 1, kept.heads[:, 0] == 1),
        (k, kept.heads[:, 0]),
        (structure, kept.heads[:, 1]),
    ]:
        mean = np.average(exact, weights=weights)
        error = np.linalg.norm(weights * (exact - mean)) / weights.sum()
        own_error = (drawn.mean() - mean) / z_score(drawn * 1.0, mean)
        assert abs(drawn.mean() - mean) < Z_LIMIT * np.hypot(error, own_error)
