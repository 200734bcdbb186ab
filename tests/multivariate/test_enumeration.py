"""The posterior on k for ten rows in two columns, against a sum over all their partitions."""

import functools

import numpy as np
import pytest
from montecarlo import Z_LIMIT, partitions, z_of_shares
from scipy.special import gammaln, multigammaln
from scipy.stats import multivariate_normal, multivariate_t

from unmix.data.table import StandardTable
from unmix.priors.multinormal import component_prior, mean_prior
from unmix.priors.on_k import parse_k_prior
from unmix.priors.partitions import partition_prior
from unmix.samplers.driver import Run, run_chains
from unmix.samplers.multivariate.chain import ColumnsChain

ROWS = np.array(
    [[-1.2, -0.9], [-1.0, -1.1], [-0.8, -0.5], [-1.0, -1.1], [0.1, 0.2], [0.9, 0.4], [1.1, 1.0], [0.6, 0.9],
     [1.3, 0.6], [-0.4, 2.1]]
)  # fmt: skip
SHAPE = np.array([[0.2, 0.06], [0.06, 0.25]])
MEANS = np.array([[2.0, 0.5], [0.5, 1.5]])
ROUNDING = np.array([0.02, 0.005])
POOLING, WILD, NARROW = 5.0, 0.3, 0.2
MEMBERS = (np.arange(1, 1024)[:, np.newaxis] >> np.arange(10) & 1).astype(float)


@functools.cache
def every_partition():
    """Each block as the binary number of its rows, padded with 0."""
    blocks = [[sum(block) for block in blocks] for blocks in partitions([1 << i for i in range(10)])]
    return np.array([row + [0] * (10 - len(row)) for row in blocks])


@functools.cache
def log_evidence(covariance):
    """Of every set of rows, with its covariance integrated out by formula and its mean on a grid."""
    u = np.linspace(-3, 3, 61)
    line, widths = np.sinh(u), np.cosh(u) * (u[1] - u[0])
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    mass = (1 - WILD - NARROW) * multivariate_normal(cov=MEANS).pdf(grid)
    mass += WILD * multivariate_t(shape=2 * MEANS).pdf(grid) + NARROW * multivariate_normal(
        cov=MEANS / 4
    ).pdf(grid)
    mass *= np.outer(widths, widths).ravel()
    x, y = (ROWS[:, np.newaxis] - grid).transpose(2, 0, 1)
    n, rate = MEMBERS.sum(axis=1, keepdims=True), POOLING * SHAPE
    xx, yy = rate[0, 0] + MEMBERS @ (x * x + ROUNDING[0]), rate[1, 1] + MEMBERS @ (y * y + ROUNDING[1])
    if covariance == "diagonal":
        before, after = rate[0, 0] * rate[1, 1], xx * yy
        gammas = 2 * (gammaln((POOLING + n) / 2) - gammaln(POOLING / 2))
    else:
        before, after = np.linalg.det(rate), xx * yy - (rate[0, 1] + MEMBERS @ (x * y)) ** 2
        gammas = multigammaln((POOLING + n) / 2, 2) - multigammaln(POOLING / 2, 2)
    log_p = gammas - n * np.log(np.pi) + POOLING / 2 * np.log(before) - (POOLING + n) / 2 * np.log(after)
    return np.log(np.exp(log_p) @ mass)


def drawn_and_exact(covariance, text, concentration, factor=1.0):
    """The draws, and the laws of the clusters and of k if each cluster had this `factor` on its odds."""
    prior_k = parse_k_prior(text, 10)
    log_v, offset, k_given_t = partition_prior(prior_k, 10, concentration)
    blocks = every_partition()
    t = (blocks > 0).sum(axis=1)
    log_p = (
        log_v[t]
        + t * np.log(factor)
        + np.append(0, log_evidence(covariance) + gammaln(MEMBERS.sum(axis=1) + offset))[blocks].sum(axis=1)
    )
    p_t = np.bincount(t, np.exp(log_p - np.logaddexp.reduce(log_p)), len(k_given_t))

    shape = np.diag(np.diag(SHAPE)) if covariance == "diagonal" else SHAPE
    prior = component_prior(SHAPE, ROUNDING, 10, covariance)._replace(
        mean=mean_prior(MEANS, WILD, NARROW, 4.0),
        shape_df=1e7,  # pins the shape
        shape_rate=1e7 * np.linalg.inv(shape),
        least_pooling=POOLING,
        most_pooling=POOLING,
    )
    table = StandardTable(ROWS, None, np.zeros(2), np.ones(2), SHAPE, ROUNDING, ROUNDING, ())
    draws, diagnostics = run_chains(
        lambda index, rng: ColumnsChain(table, prior, prior_k, concentration, 1 + 4 * (index % 2), rng),
        ["k", "occupied"],
        Run(ess=10_000, seed=0, progress=False),
        work_cap=5,
    )
    assert diagnostics.converged
    return draws, p_t, p_t @ k_given_t


@pytest.mark.parametrize(
    ("covariance", "text", "concentration"),
    [
        ("full", "poisson:1", 1.0),
        ("full", "dp:0.8", 1.0),
        ("diagonal", "uniform:4", 0.5),
    ],
)
def test_p_k_matches_enumeration(covariance, text, concentration):
    draws, p_t, p_k = drawn_and_exact(covariance, text, concentration)
    assert z_of_shares(draws["occupied"], dict(enumerate(p_t))) < Z_LIMIT
    assert z_of_shares(draws["k"], dict(enumerate(p_k))) < Z_LIMIT


def test_a_ratio_that_is_a_tenth_off_is_caught():
    draws, p_t, _ = drawn_and_exact("full", "dp:0.8", 1.0, factor=1.1)
    assert z_of_shares(draws["occupied"], dict(enumerate(p_t))) > Z_LIMIT
