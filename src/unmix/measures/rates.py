"""How fast the W1 error of a mixing measure falls with the number of rows, up to unknown constants.

Theorem numbers are those of Ohn & Lin (2020). `n` may be an array. Distances are in kernel sds.
"""

import numpy as np
from numpy.typing import ArrayLike

from unmix.numerics.arrays import Array


def rate_exponent(k: int, separated: int = 1) -> float:
    """Minus the slope of log error on log n, 1 / (4 (k - k0) + 2), for k atoms in k0 `separated` groups.

    Parameters
    ----------
    k
        The number of atoms.
    separated
        The number of well-separated groups that they form, k0.

    Returns
    -------
    float
        The exponent.

    Examples
    --------
    >>> unmix.rate_exponent(3, separated=3)
    0.5
    """
    if not 1 <= separated <= k:
        raise ValueError(f"The number of separated groups must be from 1 to k = {k}, not {separated}.")
    return 1 / (4 * (k - separated) + 2)


def minimax_rate(n: ArrayLike, k: int, separated: int = 1) -> Array:
    """The best rate that any estimator can have (Heinrich & Kahn 2018; Wu & Yang 2020).

    Parameters
    ----------
    n
        The number of rows, or an array of them.
    k
        The number of atoms.
    separated
        The number of well-separated groups that they form, k0.

    Returns
    -------
    ndarray
        The rate at each n, up to an unknown constant.

    Examples
    --------
    >>> unmix.minimax_rate([100, 10_000], k=1)
    array([0.1 , 0.01])
    """
    return _sizes(n) ** -rate_exponent(k, separated)


def posterior_rate(n: ArrayLike, k: int, separated: int = 1, gap: float = 1.0) -> Array:
    """The posterior's rate: Theorem 2.2, or Theorem 2.3 for `separated` groups (k0) a `gap` (gamma) apart.

    The factors in k and log n are those of the paper's revision for Bernoulli, equations 2.9 and 2.11.

    Parameters
    ----------
    n
        The number of rows, or an array of them.
    k
        The number of atoms.
    separated
        The number of well-separated groups that they form, k0.
    gap
        The distance between those groups, in kernel sds.

    Returns
    -------
    ndarray
        The rate at each n, up to an unknown constant.

    Examples
    --------
    >>> unmix.posterior_rate([100, 10_000], k=1).round(2)
    array([0.46, 0.09])
    """
    if not gap > 0:
        raise ValueError(f"The gap must be positive, not {gap}.")
    sizes, exponent = _sizes(n), rate_exponent(k, separated)
    power_of_k = 1.5 if separated == 1 else (6 * k - 4 * separated + 3) * exponent
    return k**power_of_k * gap ** (-4 * (separated - 1) * exponent) * (np.log(sizes) ** 2 / sizes) ** exponent


def higher_order_rate(n: ArrayLike) -> Array:
    """log log n / log n: the rate for any number of atoms, or a continuous measure (Theorems 2.7, 4.2).

    Parameters
    ----------
    n
        The number of rows, or an array of them.

    Returns
    -------
    ndarray
        The rate at each n, up to an unknown constant.

    Examples
    --------
    >>> unmix.higher_order_rate([100, 10_000]).round(2)
    array([0.33, 0.24])
    """
    log_n = np.log(_sizes(n))
    return np.log(log_n) / log_n


def _sizes(n: ArrayLike) -> Array:
    sizes = np.asarray(n, dtype=float)
    if not (np.isfinite(sizes) & (sizes >= 3)).all():
        raise ValueError(f"The number of rows must be finite and at least 3, not {n!r}.")
    return sizes
