"""Fine bins that every chunk of a column is tallied on, and the weighted rows that stand for a tally.

A value's octave (the sign and exponent of its distance from a centre) is cut into equal bins, and a
bin may be cut again. So wild values cost nothing, and finding a bin needs no search. A tally holds each
bin's count, three moments and two extremes, so the tallies of chunks merge.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled

MOST_BINS = 1_000_000
_OCTAVES = 4096
_BINS_FOR_ALL = 16384  # an octave gets this many, times the root of its share of the rows
_LEAST_BINS = 256  # for each octave near the bulk, since a pilot misses the tails
_LOW, _SCALE, _LAST, _FIRST = range(4)
_COUNT, _LEAST, _MOST = 0, 4, 5


@dataclass(frozen=True)
class Bins:
    """A row of `cuts` divides a range: its low end, bins per unit, last bin, and the first bin's number.

    The first rows are the octaves. `deeper` gives the row that divides a bin further, or 0.
    """

    centre: float
    cuts: Array
    deeper: NDArray[np.uint32]

    @classmethod
    def suited_to(cls, pilot: Array) -> Self:
        """Bins that are finest where a sample of the rows lies."""
        low, centre, high = np.quantile(pilot, [0.01, 0.5, 0.99], method="nearest") if len(pilot) else [0] * 3
        centre = 0.0 if 0 < low < centre / 8 else float(centre)  # such data may be fitted on a log scale
        with np.errstate(over="ignore"):
            octaves = (pilot - centre).view(np.uint64) >> 52
            shares = np.bincount(octaves.astype(int), minlength=_OCTAVES) / max(len(pilot), 1)
            exponents = np.arange(_OCTAVES) % 2048
            widths = np.ldexp(1.0, np.clip(exponents - 1023, -900, 1000))
            is_near = (widths > (high - low) / 64) & (widths < (high - low) * 64)
        parts = np.ceil(np.maximum(_BINS_FOR_ALL * np.sqrt(shares), np.where(is_near, _LEAST_BINS, 1)))
        lows = centre + np.where(np.arange(_OCTAVES) < 2048, widths, -2 * widths)
        return cls(centre, _cuts(lows, widths, parts, 0), np.zeros(int(parts.sum()), np.uint32))

    def divided(self, held: "Held", parts: NDArray[Any]) -> Self:
        """Finer bins, in which the range of the rows of each held bin is cut into its `parts`, if above 1."""
        chosen = parts > 1
        widths = np.maximum((held.most - held.least)[chosen], 1e-290)
        cuts = _cuts(held.least[chosen], widths, parts[chosen], len(self.deeper))
        deeper = np.append(self.deeper, np.zeros(parts[chosen].sum(), np.uint32))
        deeper[held.number[chosen]] = len(self.cuts) + np.arange(len(cuts))
        return type(self)(self.centre, np.concatenate([self.cuts, cuts]), deeper)

    def tally(self, values: Array) -> Array:
        """A row for each bin. NaN is passed over."""
        tally = np.empty((len(self.deeper), 6))
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False  # one type of array, so one compilation
        _fill(tally, values, self.centre, np.array(self.cuts), np.array(self.deeper))
        return tally

    def held(self, tally: Array) -> "Held":
        """The bins that hold a row, in order of value."""
        number = np.flatnonzero(tally[:, _COUNT])
        number = number[np.argsort(tally[number, _LEAST])]
        cut = self.cuts[np.searchsorted(self.cuts[:, _FIRST], number, "right") - 1]
        width = 1 / cut[:, _SCALE]
        origin = cut[:, _LOW] + (number - cut[:, _FIRST]) * width
        count, *powers, least, most = tally[number].T
        return Held(number, origin, width, count, np.array(powers), least, most)


def _cuts(lows: Array, widths: Array, parts: NDArray[np.number], first: int) -> Array:
    return np.column_stack([lows, parts / widths, parts - 1, first + np.cumsum(parts) - parts])


def merged(first: Array, second: Array) -> Array:
    """The tally of two chunks together."""
    both = first + second
    np.minimum(first[:, _LEAST], second[:, _LEAST], out=both[:, _LEAST])
    np.maximum(first[:, _MOST], second[:, _MOST], out=both[:, _MOST])
    return both


@compiled
def _fill(tally: Array, values: Array, centre: float, cuts: Array, deeper: NDArray[np.uint32]) -> None:
    for number in range(len(tally)):
        for power in range(4):
            tally[number, power] = 0.0
        tally[number, _LEAST], tally[number, _MOST] = np.inf, -np.inf
    is_deep = len(cuts) > _OCTAVES
    for row in range(len(values)):
        x = values[row]
        if x != x:
            continue
        cut = np.float64(x - centre).view(np.uint64) >> np.uint64(52)
        while True:
            place = min(max((x - cuts[cut, _LOW]) * cuts[cut, _SCALE], 0.0), cuts[cut, _LAST] + 1.0)
            whole = min(np.floor(place), cuts[cut, _LAST])
            at = np.uint32(cuts[cut, _FIRST] + whole)
            if not (is_deep and deeper[at]):
                break
            cut = np.uint64(deeper[at])
        u = place - whole
        tally[at, 0] += 1.0
        tally[at, 1] += u
        tally[at, 2] += u * u
        tally[at, 3] += u * u * u
        tally[at, _LEAST] = min(tally[at, _LEAST], x)
        tally[at, _MOST] = max(tally[at, _MOST], x)


class Held(NamedTuple):
    """Bins with rows in them. `powers` are the sums of the first three powers of (x - origin) / width."""

    number: NDArray[np.intp]
    origin: Array
    width: Array
    size: Array
    powers: Array
    least: Array
    most: Array

    @property
    def is_blurred(self) -> NDArray[np.bool_]:
        """Whether a bin's rows are known only by their moments."""
        return (self.size > 2) & (self.most > self.least)

    def rows(self) -> tuple[Array, Array]:
        """Values in order, and whole counts, with each bin's own extremes, count, mean and variance.

        Between its extremes a bin becomes two values: the Gauss rule of its rows (Golub & Welsch 1969),
        with the weights rounded to whole numbers and the nodes moved to keep the first two moments.
        """
        blurred = Held._make(column[..., self.is_blurred] for column in self)
        ends = (np.array([blurred.least, blurred.most]) - blurred.origin) / blurred.width
        size = blurred.size - 2
        mean, square, cube = (
            (sums - (ends**power).sum(axis=0)) / size for power, sums in enumerate(blurred.powers, 1)
        )
        variance = np.clip(square - mean**2, 1e-60, (ends[1] - ends[0]) ** 2 / 4 + 1e-60)
        skew = (cube - 3 * mean * square + 2 * mean**3) / variance**1.5
        lower = np.clip(np.round(size * (1 + skew / np.hypot(2, skew)) / 2), 1, np.maximum(size - 1, 1))
        upper = size - lower
        shifts = np.sqrt(variance * np.array([upper / lower, lower / np.maximum(upper, 1)]))
        nodes = blurred.origin + blurred.width * (mean + shifts * [[-1], [1]])
        # A node may stray just outside its bin, but must not pass the least positive value or an extreme.
        least_positive = self.least[self.least > 0].min(initial=np.inf)
        nodes = np.clip(nodes, np.where(blurred.least > 0, least_positive, self.least[0]), self.most[-1])
        at_least = np.where(self.is_blurred, 1, self.size - (self.most > self.least))
        counts = np.concatenate([at_least, self.most > self.least, lower, upper])
        values = np.concatenate([self.least, self.most, *nodes])[counts > 0]
        order = np.argsort(values, kind="stable")
        return values[order], counts[counts > 0][order]
