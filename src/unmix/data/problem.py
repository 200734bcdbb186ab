"""What samplers and estimators work on: a kernel, and the rows sketched on a standard scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unmix.data.k_means import best_groups
from unmix.data.observations import Observations
from unmix.data.outline import LEAST_GROUP, Outline, outline_of
from unmix.data.sketch import Sketch, Stratum
from unmix.data.working import working_location
from unmix.data.working_rows import working_rows
from unmix.families.interface import Kernel, Link
from unmix.numerics.arrays import Array

_MOST_UNIT = 1e140  # variances in the user's units must fit in a float
_FURTHEST = 1e50  # in units of the bulk; squares of more would overflow in the sampler
_FEW_GROUPS, _MOST_GROUPS = 8, 64
_PLAIN_GAP = 4.5  # sds; slices of a smooth density are sqrt(12) apart


@dataclass(frozen=True)
class Problem:
    """A standard value is (working value - centre) / unit. All but `rounded` is on the standard scale.

    Adding `log_constant` to a log-likelihood on the sketch gives that of the rows in the user's units.
    """

    kernel: Kernel
    sketch: Sketch
    outline: Outline
    n: int
    centre: float
    unit: float
    floor: float
    rounded: float
    log_constant: float

    def standard(self, value: float) -> float:
        """The location of a component whose mean, or median if that is its natural centre, is `value`."""
        return (working_location(self.kernel, value) - self.centre) / self.unit

    @property
    def side(self) -> float:
        """A typical row's side value on the working scale."""
        return self.outline.side * self.unit

    @property
    def span(self) -> tuple[float, float]:
        """The range of the bulk of the rows, with a margin, in the user's units."""
        low, high = self.outline.low, self.outline.high
        if self.kernel.link == Link.LOG_ODDS:
            return 0.0, self.side
        if self.kernel.link == Link.LOG_RATE:
            return float(math.floor(self.side * math.exp(low))), float(math.ceil(self.side * math.exp(high)))
        margin = 0.05 * (high - low) or 3.0
        ends = self.centre + self.unit * np.array([low - margin, high + margin])
        low, high = np.exp(ends) if self.kernel.on_log_scale else ends
        return float(low), float(high)

    @cached_property
    def many_groups(self) -> list[float]:
        """The lowest value of each group, if the bulk of the rows may fall into more than a few."""
        outline = self.outline
        x, counts = np.unique(outline.quantiles.clip(outline.low, outline.high), return_counts=True)
        most = min(_MOST_GROUPS, self.n // LEAST_GROUP, len(x) // 2)
        if most <= _FEW_GROUPS:
            return []
        blur = outline.side if self.kernel.link == Link.SHIFT else 0.0
        starts = best_groups(x, counts * min(1.0, self.n / counts.sum()), blur, _FEW_GROUPS, most)
        return x[starts].tolist() if len(starts) > _FEW_GROUPS else []

    @property
    def plain_groups(self) -> int:
        """How many `many_groups` there are, if neighbours typically stand well apart, and otherwise 0."""
        if not self.many_groups:
            return 0
        x = self.outline.quantiles.clip(self.outline.low, self.outline.high)
        runs = np.split(x, np.searchsorted(x, self.many_groups[1:]))
        means, variances = np.transpose([(run.mean(), run.var()) for run in runs])
        spreads = np.sqrt((variances[1:] + variances[:-1]) / 2 * self.n / (self.n - len(runs)))
        return len(runs) if np.mean(np.diff(means) > _PLAIN_GAP * spreads) >= 0.5 else 0

    def unscaled(self, location: Array, spread: Array) -> tuple[Array, Array]:
        """Standard locations and spreads on the working scale."""
        return self.centre + self.unit * location, self.unit * spread


def pose(
    rows: Observations,
    kernel: Kernel,
    *,
    truncated: tuple[float, float] | None = None,
    rounded: float | None = None,
    known_spread: float | None = None,
    exact: bool = False,
) -> Problem:
    """Sketch the rows. See `working_rows` for the arguments; with `exact` the sketch keeps every row."""
    working = working_rows(rows, kernel, truncated, rounded, known_spread)
    if not any(stratum.count[0] > 0 for stratum in working.strata):
        raise ValueError("There is nothing to fit: every interval covers all the values that could be seen.")
    outline = outline_of(working.strata, kernel.link)
    centre, unit = 0.0, 1.0
    if kernel.link == Link.SHIFT and not kernel.error_scale:  # additive errors fix the origin
        centre = float(np.median(outline.quantiles))
        if kernel.scalable:
            size = max(outline.high - outline.low, known_spread or 0, outline.side) or abs(centre) or 1.0
            if not 1 / _MOST_UNIT < size < _MOST_UNIT:
                raise ValueError(
                    f"The values range over {size:.3g}, which is too extreme to work with. Rescale them."
                )
            unit = 2.0 ** math.floor(math.log2(size))  # so dividing is exact
    if not np.abs(np.append(outline.wild, outline.high) / unit - centre / unit).max() < _FURTHEST:
        raise ValueError(
            "Some values are over 1e50 times further apart than the rest. If they are codes for missing "
            "values, mark them as missing."
        )
    log_constant = sum(_log_constant(stratum, kernel, unit) for stratum in working.strata)
    strata = [_standardised(stratum, kernel, centre, unit) for stratum in working.strata]
    outline = outline.shifted(centre, unit, kernel.link)
    sketch = Sketch(strata, exact)
    if rows.condensed is not None:
        blurs = (kernel.to_working(rows.condensed.blurs) - centre) / unit
        sketch.blurs = np.ascontiguousarray(blurs[np.isfinite(blurs[:, 0])])
    return Problem(
        kernel, sketch, outline, rows.n, centre, unit, working.floor / unit, working.rounded, log_constant
    )


def _standardised(stratum: Stratum, kernel: Kernel, centre: float, unit: float) -> Stratum:
    """This changes `stratum.x` in place, to spare memory."""
    if kernel.link != Link.SHIFT:
        return stratum
    np.subtract(stratum.x, centre, out=stratum.x)
    np.multiply(stratum.x, 1 / unit, out=stratum.x)
    return replace(stratum, side=stratum.side / unit, width=stratum.width / unit)


def _log_constant(stratum: Stratum, kernel: Kernel, unit: float) -> float:
    def total(terms: Array | float) -> float:
        product = stratum.count * terms if len(stratum.count) > 1 else stratum.count * np.mean(terms)
        return float(np.mean(product) * len(stratum.x))

    if not stratum.is_exact:
        return total(np.log(stratum.width / unit)) if np.isfinite(stratum.width[0]) else 0.0
    jacobian = total(stratum.x) if kernel.on_log_scale else 0.0
    return total(kernel.log_constant(stratum.x, stratum.side)) - total(math.log(unit)) - jacobian
