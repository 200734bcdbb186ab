"""A small table of categories that has very nearly the frequencies of a large one."""

import numpy as np

from unmix.numerics.arrays import Array

_MOST_CANDIDATES = 3000  # patterns; of more, a systematic sample is taken first
_SHARPNESS = 3.0  # the log of the kernel, between patterns that agree in every column and in none


def herded(flags: Array, counts: Array, size: int) -> Array:
    """Whole counts that add up to `size`, each of which is a pattern's share of it rounded up or down.

    `flags` is patterns x categories, with a 1 for each that the pattern has. Those to round up are chosen
    one at a time by kernel herding (Chen, Welling & Smola 2010), which keeps the joint frequencies of any few
    columns far better than a random sample does.
    """
    whole, rest = np.divmod(counts * (size / counts.sum()), 1.0)
    wanted = size - round(whole.sum())
    if len(rest) > (most := max(_MOST_CANDIDATES, 2 * wanted)) and wanted:
        rest = np.diff(np.round(np.cumsum(rest) * (most / wanted)), prepend=0.0)
    candidates = np.flatnonzero(rest)
    flags, shares = flags[candidates].astype(np.float32), rest[candidates] / max(rest.sum(), 1e-300)
    kernel = np.exp(flags @ flags.T * np.float32(_SHARPNESS / flags.sum(axis=1).max(initial=1)))
    target, held = kernel @ shares, kernel.diagonal().astype(float) / 2
    for taken in range(1, wanted + 1):
        best = np.argmax(taken * target - held)
        whole[candidates[best]] += 1
        held += kernel[best]
        held[best] = np.inf
    return whole
