"""Whether the bins of a sketch were fine enough for the components that were fitted to it."""

from typing import Any, NamedTuple

import numpy as np

from unmix.data.bins import Held
from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array

TOLERANCE = 0.005
"""On the total log-likelihood."""

_DRAWS = 8
# The error of a two-point Gauss rule is at most rows x width^4 x the fourth derivative / 1536, so this
# allows for a derivative of 150 / spread^4. At a corner it is about rows x width x the slope / 50.
_SMOOTH, _CORNER = 0.1, 0.02
_SUBSTANTIAL = 30  # rows


class Verdict(NamedTuple):
    """`errors` has each bin's share of the error, and `parts` how finely to cut it for the next fit."""

    errors: Array
    parts: Array
    narrowest: float

    @property
    def resolution(self) -> float:
        """How narrow the narrowest component could be within tolerance, if all shrank in step."""
        return self.narrowest * float(self.errors.sum() / TOLERANCE) ** 0.25


def judge(held: Held, result: Any) -> Verdict:
    kernel, mixtures = _components(result)
    n, ends = held.size.sum(), np.array([held.least, held.most])
    # Moments lose their digits where the rows fill only a sliver of their bin.
    ends[1] = np.maximum(ends[1], ends[0] + 1e-3 * held.width)
    is_blurred = held.is_blurred
    low, high = ends[:, is_blurred] if kernel is None else kernel.to_working(ends[:, is_blurred])
    width, smooth, corner = high - low, np.zeros(len(low)), np.zeros(len(low))
    for weight, location, spread in mixtures:
        distance = np.maximum(np.maximum(low - location, location - high), 0)
        claim = np.log(weight / spread) - distance / spread  # a tail between the normal's and Student's
        share = np.exp(claim - claim.max(axis=0))
        share /= share.sum(axis=0)
        # A few rows' worth of component among the many rows of others comes and goes by chance.
        share = np.where((n * weight < _SUBSTANTIAL) & (share < 0.5), 0, share) / len(mixtures)
        steps = np.minimum(width / np.maximum(spread, distance / 4), 1e30)
        smooth += _SMOOTH * (share * (steps * steps) ** 2).sum(axis=0)
        if kernel is not None and kernel.has_kink:
            roams = 4 * spread / np.sqrt(n * weight)  # how far the corner moves between draws
            corner += _CORNER * (share * steps * (distance < roams) * width / (width + roams)).sum(axis=0)
    errors, parts = np.zeros((2, len(held.size)))
    errors[is_blurred] = held.size[is_blurred] * (smooth + corner)
    wanted = np.maximum(
        (8 * len(low) * held.size[is_blurred] * smooth / TOLERANCE) ** 0.25,
        np.sqrt(64 * np.count_nonzero(corner) * held.size[is_blurred] * corner / TOLERANCE),
    )
    parts[is_blurred] = np.minimum(np.ceil(wanted), 4096)
    narrowest = min(
        spread[weight >= min(_SUBSTANTIAL / n, weight.max())].min() for weight, _, spread in mixtures
    )
    return Verdict(errors, parts, float(narrowest))


def _components(result: Any) -> tuple[Kernel | None, list[Array]]:
    """The kernel, and for a few draws the weights, locations and spreads, each as a column."""
    if hasattr(result, "law"):
        kernel, parts = None, result.cells(most=2).mixing()  # each has so many cells that two are enough
    else:
        kernel, parts = result.predictor.kernel, result.predictive.spaced(_DRAWS)[:3]
    return kernel, [np.array(draw)[:, draw[0] > 0, np.newaxis] for draw in zip(*parts, strict=True)]
