"""Small models with every hyperparameter fixed, written out apart from the code under test."""

import itertools

import numpy as np
from scipy.special import gammaln, logsumexp

from unmix.data.outline import Outline
from unmix.data.problem import Problem
from unmix.data.sketch import Sketch, Stratum
from unmix.families.normal import Normal
from unmix.priors.on_k import KPrior
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, NormalLocations, Prior, UniformMeans
from unmix.samplers.marginal.chain import MarginalChain
from unmix.samplers.marginal.mode_search import LocalMode
from unmix.samplers.marginal.mode_table import LaplaceMode

POISSON = KPrior("poisson", (2,))
LOG_NORMAL = LogNormalSpreads(-0.3, 0.4, (0.1, 0.2, 0.3, 0.4, 0.5, 0.8), (0.3, 0.1, 0.2, 0.1, 0.1, 0.2))
PRIORS = {
    "own": Prior(POISSON, NormalLocations(0.5, 2.0), LOG_NORMAL),
    "gamma": Prior(
        POISSON, NormalLocations(0.5, 2.0), GammaPrecisions(2.0, 6.0, 4.0), weight_concentration=2.0
    ),
    "shared": Prior(POISSON, NormalLocations(0.0, 1.0, 8.0), LOG_NORMAL, shared_spread=True),
    "known": Prior(POISSON, UniformMeans(-3.0, 3.0), 1.0, weight_concentration=0.6),
}


def draw_mixture(prior, rng):
    """Weights, locations and log spreads from the prior."""
    k = 1 + rng.poisson(*prior.k.parameters) if prior.k.family == "poisson" else int(prior.k.parameters[0])
    law = prior.locations
    if isinstance(law, UniformMeans):
        locations = rng.uniform(law.low, law.high, k)
    else:
        wild = np.sinh(rng.uniform(-1, 1, k) * np.arcsinh(law.reach / law.sd))
        locations = law.centre + law.sd * np.where(
            rng.random(k) < 0.1 * bool(law.reach), wild, rng.normal(size=k)
        )
    law = prior.spreads
    if isinstance(law, GammaPrecisions):
        rate = rng.gamma(law.hyper_shape, 1 / law.hyper_rate)
        log_spreads = -np.log(rng.gamma(law.shape, 1 / rate, k)) / 2
    elif isinstance(law, LogNormalSpreads):
        log_spreads = rng.normal(rng.normal(law.centre, law.sd), rng.choice(law.scatters, p=law.chances), k)
    else:
        log_spreads = np.full(k, np.log(law))
    if prior.shared_spread:
        log_spreads[:] = log_spreads[0]
    return rng.dirichlet(np.full(k, prior.weight_concentration)), locations, log_spreads


def draw_rows(mixture, n, rng):
    weights, locations, log_spreads = mixture
    chosen = rng.choice(len(weights), n, p=weights)
    return rng.normal(locations[chosen], np.exp(log_spreads[chosen]))


def fixed_problem(x, exact=False):
    """The rows on the scale that the priors above use. Nothing else about it depends on them."""
    outline = Outline(np.linspace(-2, 2, 256), -2.0, 2.0, np.empty(0), 0.7, 0.0)
    return Problem(Normal(), Sketch([Stratum(np.sort(x))], exact), outline, len(x), 0.0, 1.0, 0.0, 0.0, 0.0)


def chain_of(x, prior, moves, rng, power=1.0):
    chain = MarginalChain(fixed_problem(x), prior, power, 0, rng)
    chain.set_moves(moves)
    chain.record["split_share"] = 0.3
    if "mode-jump" in moves:
        tabulate_modes(chain, prior)
    return chain


def tabulate_modes(chain, prior):
    """Give the chain two wide modes for each small k. The first coordinate of one is found by steps."""
    modes = []
    for k, shift in itertools.product((1, 2, 3), (-0.5, 0.5)):
        spreads = np.full(k, -0.2 * (not isinstance(prior.spreads, float)))
        put(chain, (np.full(k, 1 / k), shift + np.linspace(-1, 1, k + 2)[1:-1] * 3, spreads))
        state = chain.record["now"].copy()
        state["log_likelihood"] = -np.inf  # the rows will change, so no ridge counts as astray
        size = len(chain.laplace_mode(LocalMode(0.0, state)).damping)
        is_strong = (np.arange(size) == 0) & (shift > 0)
        modes.append(LaplaceMode(0.0, state, np.eye(size), np.where(is_strong, 1e-3, 1.0)))
    chain.set_mode_table(modes)


def put(chain, mixture):
    chain.set_state(*mixture)


def state_of(chain):
    state = chain.record["now"]
    return tuple(state[name][: state["k"]].copy() for name in ("weight", "location", "log_spread"))


def exact_p_k(log_marginal, n, prior_k, concentration=1.0):
    """P(k | rows) over all partitions, given the log marginal likelihood of each subset of rows.

    `log_marginal(indices)` may return one value for each point of a grid of hyperparameters, already
    weighted by `log_marginal(())`. The partitions are summed by dynamic programming over subsets.
    """
    masks = range(1, 1 << n)
    block = {}
    for mask in masks:
        rows = [i for i in range(n) if mask >> i & 1]
        block[mask] = np.exp(log_marginal(rows) + gammaln(concentration + len(rows)) - gammaln(concentration))
    grid = np.exp(log_marginal([]))
    ways = {0: np.eye(n + 1)[0][:, np.newaxis] * np.ones(np.size(grid))}  # by number of blocks
    for mask in masks:
        ways[mask] = np.zeros_like(ways[0])
        lowest, part = mask & -mask, mask
        while part:
            if part & lowest:
                ways[mask][1:] += ways[mask ^ part][:-1] * block[part]
            part = (part - 1) & mask
    by_blocks = (ways[(1 << n) - 1] * grid).sum(axis=1)
    log_p = np.full(31, -np.inf)
    for k in range(1, 31):
        t = np.arange(1, min(k, n) + 1)
        labellings = gammaln(k + 1) - gammaln(k - t + 1)
        log_p[k] = prior_k(k) + gammaln(k * concentration) - gammaln(k * concentration + n)
        log_p[k] += logsumexp(labellings, b=by_blocks[t])
    return dict(enumerate(np.exp(log_p - logsumexp(log_p))))
