"""Whether several Poisson or binomial components are only the overdispersion of fewer populations."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, logsumexp, xlog1py, xlogy

from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array, evenly
from unmix.results.text import counted

_OVERDISPERSED = {"poisson": "negative-binomial", "binomial": "beta-binomial"}
_MOST_ROWS = 5000
_MOST_COMPONENTS = 25
_LEAST_SIZE, _MOST_SIZE = 1e-3, 1e7  # of a gamma or a beta law


def overdispersion_note(
    kernel: Kernel, x: Array, side: Array, counts: Array, components: Sequence[Mapping[str, Any]]
) -> list[str]:
    """A sentence, if fewer overdispersed components have a lower BIC. `x` and `side` are rows x columns.

    The nearest components are merged in turn, into a gamma or beta law with their mean and variance.
    """
    if kernel.name not in _OVERDISPERSED or not 1 < len(components) <= _MOST_COMPONENTS or not len(x):
        return []
    weight = np.array([component["weight"] for component in components]) + 1e-300
    mean = np.array([component["mean"] for component in components]).reshape(len(weight), -1)
    is_share, n, chosen = kernel.link == Link.LOG_ODDS, counts.sum(), evenly(len(x), _MOST_ROWS)
    x, side, counts = x[chosen], side[chosen], counts[chosen] * n / max(counts[chosen].sum(), 1)
    mean = np.clip(mean, 1e-12, 1 - 1e-12 if is_share else None)

    def log_density(members: tuple[int, ...]) -> Array:
        """Of each row, without the constant that the two kernels share."""
        own, shares = mean[list(members)], weight[list(members)]
        p = shares @ own / shares.sum()
        variance = shares @ np.square(own - p) / shares.sum() + 1e-300
        size = np.clip(p * (1 - p) / variance - 1 if is_share else p * p / variance, _LEAST_SIZE, _MOST_SIZE)
        if is_share:
            logs = betaln(x + size * p, side - x + size * (1 - p)) - betaln(size * p, size * (1 - p))
        else:
            logs = gammaln(x + size) - gammaln(size) + xlogy(x, p / size) - xlog1py(x + size, side * p / size)
        return math.log(shares.sum()) + np.nansum(logs, axis=1)

    def bic() -> float:
        parameters = sum(1 + mean.shape[1] * min(len(members), 2) for members in parts) - 1
        return parameters * math.log(n) - 2 * counts @ logsumexp(list(parts.values()), axis=0)

    root = np.arcsin(np.sqrt(mean)) if is_share else np.sqrt(mean)
    distance = np.square(root[:, np.newaxis] - root).sum(axis=2)
    parts: dict[tuple[int, ...], Array] = {(j,): log_density((j,)) for j in range(len(weight))}
    scores = {len(parts): bic()}
    while len(parts) > 1:
        first, second = min(combinations(parts, 2), key=lambda pair: distance[np.ix_(*pair)].min())
        del parts[first], parts[second]
        parts[first + second] = log_density(first + second)
        scores[len(parts)] = bic()
    fewest, other = min(scores, key=scores.__getitem__), _OVERDISPERSED[kernel.name]
    sentence = (
        f"This may be plain overdispersion: {counted(fewest, f'{other} component')} would explain the counts "
        f"as well, by BIC. Fit the {other} kernel before reading these as populations."
    )
    return [sentence] * (fewest < len(weight))
