"""The prior on partitions of the rows that a prior on k implies.

For a finite mixture this is Theorem 3.1 of Miller & Harrison (2018), JASA 113, 340.
"""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from unmix.numerics.compiling import inner
from unmix.priors.on_k import MAX_COMPONENTS, KPrior


class PartitionPrior(NamedTuple):
    """A partition into t clusters has probability exp(log_v[t]) * prod(Gamma(size + offset)).

    So a row joins a cluster with odds `size + offset`, and opens one with odds
    `exp(log_v[t + 1] - log_v[t]) * Gamma(1 + offset)`. `log_v` runs to t = MAX_COMPONENTS + 1, and is
    -inf where t cannot occur. `k_given_t[t, k]` is P(k components | t clusters).
    """

    log_v: NDArray[np.float64]
    offset: float
    k_given_t: NDArray[np.float64]


def partition_prior(
    prior_k: KPrior,
    n: int,
    weight_concentration: float = 1.0,
    stray_concentration: float = 0.0,
    known: int = 0,
) -> PartitionPrior:
    """The prior on partitions of `n` rows, when the weights are Dirichlet(weight_concentration, ...).

    A finite mixture may have one more weight, for strays, with the parameter `stray_concentration`. That
    multiplies each probability by the rising factorial of that parameter over the number of strays.
    The first `known` clusters are always there, even if they are empty.
    """
    gamma = weight_concentration
    if not (isinstance(gamma, numbers.Real) and 0 < gamma < math.inf):
        raise ValueError(f"weight_concentration must be a positive number, not {gamma!r}.")
    t = np.arange(1, MAX_COMPONENTS + 1)
    log_v = np.full(MAX_COMPONENTS + 2, -np.inf)
    k_given_t = np.eye(MAX_COMPONENTS + 1)
    if prior_k.is_dirichlet_process:
        if gamma != 1:
            raise ValueError(
                "weight_concentration has no meaning for a Dirichlet process. Set C in prior_k='dp:C'."
            )
        [concentration] = prior_k.parameters
        log_v[t] = t * math.log(concentration) + gammaln(concentration) - gammaln(concentration + n)
        return PartitionPrior(log_v, 0.0, k_given_t)
    k = t
    mass = gamma * k + stray_concentration
    log_p = prior_k.log_pmf(n)[k] + gammaln(np.maximum(k - known, 0) + 1) + gammaln(mass) - gammaln(mass + n)
    for clusters in range(max(known, 1), k[np.isfinite(log_p)].max() + 1):
        terms = log_p[clusters - 1 :] - gammaln(k[clusters - 1 :] - clusters + 1)
        total = np.logaddexp.reduce(terms)
        log_v[clusters] = total - clusters * gammaln(gamma)
        k_given_t[clusters, clusters:] = np.exp(terms - total)
    return PartitionPrior(log_v, float(gamma), k_given_t)


def pack_process(packed: Any, process: KPrior, n: int) -> None:
    """Give a `PriorRecord` the law of a Dirichlet process's clusters, and of their shares of the mass."""
    packed["log_size"], packed["concentration"] = partition_prior(process, n).log_v + math.lgamma(n), 0.0


@inner
def draw_k(k_given_t: NDArray[np.float64], t: int, uniform: float) -> int:
    """The number of components given `t` clusters, as the quantile at `uniform`."""
    k = t
    for candidate in range(t, len(k_given_t)):
        if k_given_t[t, candidate] > 0:
            k = candidate
            uniform -= k_given_t[t, candidate]
            if uniform < 0:
                break
    return k
