"""A small model with every feature of the reversible-jump sampler, and plain draws from it."""

import functools

import numpy as np
from scipy.special import logsumexp

from unmix.data.rows import GroupedRows
from unmix.families.auto import Transfer
from unmix.priors.components import FIXED, OWN, SHARED, ColumnPrior, component_prior
from unmix.results.univariate.mixtures import Mixtures, log_mixtures
from unmix.samplers.reversible_jump.adaptation import adapted, packed
from unmix.samplers.reversible_jump.likelihood import Response, likelihood_of
from unmix.samplers.reversible_jump.modes import find_mode, set_state
from unmix.samplers.reversible_jump.state import Model, workspace
from unmix.samplers.reversible_jump.sweep import room_for, schedule_of, sweeps

KERNEL = Transfer()
P_K = np.array([0, 0.3, 0.4, 0.3])
P_STRUCTURE = np.array([0.4, 0.3, 0.3])
CONCENTRATION, STRAYS, STRAY_SD = 2.0, (1.0, 8.0), 6.0
COLUMNS = [
    ColumnPrior(0.0, 0.0, (2.0,), split=2.0, spread_column=2, blur=0.2),
    ColumnPrior(0.0, 0.4, (0.2, 0.6), (0.3, 0.7), split=0.5),
    *(ColumnPrior(0.0, 0.2, (0.2,), split=0.2) for _ in range(3)),
]
KINDS = [(OWN, OWN, kind, kind, kind) for kind in (FIXED, SHARED, OWN)]


def model_for(lower, upper=None, window=(-np.inf, np.inf), p_k=P_K, counts=None):
    upper = lower if upper is None else upper
    rows = GroupedRows(lower, upper, np.zeros(len(lower)), np.ones(len(lower)) if counts is None else counts)
    likelihood = likelihood_of([Response(KERNEL, rows, window)])
    strays = as_mixtures(np.array([[[0.0] * 6, [-np.inf] + [0.0] * 5]]))
    background = np.exp(log_rows(strays, np.append(lower, window[0]), np.append(upper, window[1]))[0])
    with np.errstate(divide="ignore"):
        prior = component_prior(
            np.log(p_k), CONCENTRATION, COLUMNS, dict(zip(KINDS, P_STRUCTURE, strict=True)), STRAYS
        )
    return Model(likelihood._replace(background=background), prior)


def prior_draws(size, rng):
    """k, the structure and theta. A component that is not there has a log weight of minus infinity."""
    k, structure = rng.choice(4, size, p=P_K), rng.choice(3, size, p=P_STRUCTURE)
    theta = np.zeros((size, 4, 6))
    for a, column in enumerate(COLUMNS, 1):
        scatter = rng.choice(column.scatters, (size, 1), p=column.chances)
        own = rng.normal(0, column.sd, (size, 1)) + scatter * rng.standard_normal((size, 3))
        kind = np.array(KINDS)[structure, a - 1, np.newaxis]
        theta[:, 1:, a] = np.select([kind == OWN, kind == SHARED], [own, own[:, :1]], 0.0)
    shares = rng.gamma(CONCENTRATION, size=(size, 3)) * (np.arange(3) < k[:, np.newaxis])
    strays = rng.beta(*STRAYS, (size, 1))
    with np.errstate(divide="ignore"):
        weights = np.hstack([strays / (1 - strays), shares / shares.sum(axis=1, keepdims=True)])
        theta[..., 0] = np.log(weights) + rng.standard_normal((size, 1))
    return k, structure, theta


def as_mixtures(theta):
    theta = theta.copy()
    theta[:, 0, 1:] = [0, np.log(STRAY_SD), 0, 0, 0]
    weight = np.exp(theta[..., 0] - logsumexp(theta[..., 0], axis=1, keepdims=True))
    return Mixtures(weight, theta[..., 1], np.exp(theta[..., 2]), theta[..., 3:])


def log_rows(mixtures, lower, upper):
    """Mixtures x rows, with any infinite end moved far out."""
    lower, upper = np.maximum(lower, -1e6), np.minimum(upper, 1e6)
    return log_mixtures(KERNEL, mixtures, lower, upper - lower, 0.0)


def simulate(theta, rows, rng):
    """Mixtures x rows, in order."""
    mixtures = as_mixtures(theta)
    chosen = (rng.random((len(theta), rows, 1)) > mixtures.weight.cumsum(axis=1)[:, np.newaxis, :-1]).sum(
        axis=2
    )
    location, spread, *shape = (np.take_along_axis(a, chosen, axis=1).ravel() for a in mixtures.parameters)
    return np.sort(KERNEL.sample(rng, location, spread, 0 * spread, *shape).reshape(-1, rows))


@functools.cache
def approximations():
    """Two normals for each k and structure, which know nothing of any rows."""
    model, rng = model_for(np.zeros(1)).with_power(0), np.random.default_rng(0)
    sizes = [(k, structure) for k in (1, 2, 3) for structure in (0, 1, 2)] * 2
    modes = [find_mode(model, workspace(model), rng.normal(0, 0.3, (1 + k, 6)), s) for k, s in sizes]
    table = packed(adapted(model, modes, rng), 6)
    return table._replace(chances=np.full(len(table.chances), 1 / len(table.chances)))


def run(model, tries, draws, thin, rng, start=None, work=None):
    work = work or workspace(model)
    theta, structure = start or (np.zeros((2, 6)), 0)
    set_state(work, theta, structure)
    kept, schedule = room_for(draws, work), schedule_of(tries)
    sweeps(model, work, rng, approximations(), schedule, False, thin, kept)
    kept.theta[np.arange(4) > kept.heads[:, :1]] = [-np.inf, 0, 0, 0, 0, 0]
    return kept, schedule.tally.sum(axis=0)
