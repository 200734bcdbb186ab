"""Exact posteriors for a few rows, by quadrature over each cluster's parameters and a sum over partitions.

Nothing here uses unmix: densities come from SciPy, and priors are written out.
"""

import numpy as np
from scipy import stats
from scipy.special import gammaln


def grid(low, high, points=80):
    """Gauss-Legendre nodes, and weights that add up to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return low + (high - low) * (nodes + 1) / 2, weights / 2


def normal_grid(centre, sd, points=80, reach=5):
    nodes, weights = grid(centre - reach * sd, centre + reach * sd, points)
    weights = weights * stats.norm.pdf(nodes, centre, sd)
    return nodes, weights / weights.sum()


def subset_evidence(densities, weights):
    """The integral of the product over each subset of the rows, indexed by bit mask.

    `densities` is rows x nodes, and `weights` is nodes, or nodes x values of a hyperparameter.
    """
    products = np.ones((1, densities.shape[1]))
    for row in densities:
        products = np.concatenate([products, products * row])
    return products @ weights


def partition_sums(evidence, offset):
    """At [t], the sum over partitions into t clusters of prod(Gamma(size + offset) * evidence)."""
    evidence = evidence.reshape(len(evidence), -1)
    masks = np.arange(len(evidence))
    sizes = np.bitwise_count(masks)
    terms = evidence * np.exp(gammaln(np.maximum(sizes, 1) + float(offset)))[:, np.newaxis]
    sums = np.zeros((len(masks), sizes[-1] + 1, evidence.shape[1]))
    sums[0, 0] = 1.0
    for mask in masks[1:]:
        lowest = mask & -mask
        blocks = masks[((masks & mask) == masks) & (masks & lowest > 0)]
        sums[mask, 1:] = np.einsum("bh,bth->th", terms[blocks], sums[mask ^ blocks, :-1])
    return sums[-1]


def process_evidence(evidence, concentration, hyper_weights=(1.0,)):
    """At [t], the density of the rows and of t clusters under a Dirichlet process."""
    sums = partition_sums(evidence, 0) @ hyper_weights
    n = len(sums) - 1
    return (
        sums * concentration ** np.arange(n + 1) * np.exp(gammaln(concentration) - gammaln(concentration + n))
    )


def finite_evidence(evidence, p_k, concentration, hyper_weights=(1.0,)):
    """At [k, t], the density of the rows, k components and t clusters. `p_k` is {k: probability}."""
    sums = partition_sums(evidence, concentration) @ hyper_weights
    n, joint = len(sums) - 1, np.zeros((max(p_k) + 1, len(sums)))
    for k, p in p_k.items():
        t = np.arange(1, min(k, n) + 1)
        labellings = gammaln(k + 1) - gammaln(k - t + 1)
        weights = gammaln(k * concentration) - gammaln(k * concentration + n) - t * gammaln(concentration)
        joint[k, t] = p * sums[t] * np.exp(labellings + weights)
    return joint


def as_law(masses):
    return dict(enumerate(masses / masses.sum()))
