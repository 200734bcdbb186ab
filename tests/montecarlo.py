"""Comparisons whose tolerance is the Monte Carlo error of the draws."""

import numpy as np

from unmix.samplers.diagnostics import effective_draws

Z_LIMIT = 4.0


def standard_error(draws):
    """The error of the mean of chains x draws, or of one chain."""
    draws = np.atleast_2d(np.asarray(draws, float))
    return draws.std() / np.sqrt(effective_draws(draws))


def z_score(draws, expected):
    return (np.mean(draws) - expected) / standard_error(draws)


def z_difference(first, second):
    return (np.mean(first) - np.mean(second)) / np.hypot(standard_error(first), standard_error(second))


def z_of_shares(draws, probabilities):
    """The largest |z| between the share of each whole number in `draws` and {number: probability}."""
    draws = np.atleast_2d(draws)
    hits = [(draws == value, p) for value, p in probabilities.items() if 0.01 < p < 0.99]
    assert hits, "no probability is far enough from 0 and 1 to test"
    return max(abs(hit.mean() - p) / np.sqrt(p * (1 - p) / effective_draws(hit * 1.0)) for hit, p in hits)


def partitions(items):
    """Every way to divide a list into non-empty blocks."""
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for index, block in enumerate(rest):
            yield [*rest[:index], [items[0], *block], *rest[index + 1 :]]
