"""What ties say about how finely values were recorded.

A component that shrinks onto tied values has an unbounded likelihood. So where most values are tied
they are read as rounded, and where only some are, spreads get a floor.
"""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Array

_MOSTLY_TIED = 1.5  # rows for each distinct value
MOST_CELLS = 2000  # finer rounding than this changes nothing that a floor does not cover
_GAPS_SAMPLED = 20_000
_FULL_CELL = 5  # rows
_HOLES = 0.15  # of the gaps between full cells
_TELLING_GAPS = 5  # too many to fit a lattice by chance


@dataclass(frozen=True)
class RoundingCells:
    """The interval that each distinct value stands for. `step` is None where they are uneven."""

    lower: Array
    upper: Array
    step: float | None


def tally(ordered: Array, counts: Array | None = None) -> tuple[Array, Array | None]:
    """The distinct values among sorted ones, and their counts.

    Many rows with few ties come back as they are, since a tally would only cost memory.
    """
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    if counts is None and np.count_nonzero(is_new) > max(100_000, len(ordered) // 4):
        return ordered, None
    starts = np.flatnonzero(is_new)
    totals = np.diff(starts, append=len(ordered)) if counts is None else np.add.reduceat(counts, starts)
    return ordered[starts], totals.astype(float)


def lattice_step(values: Array, counts: Array) -> float | None:
    """The spacing of an even lattice that holds the distinct values, if there is one.

    A few stray values do not hide a lattice that the tied ones lie on.
    """
    tied = counts > 1
    for chosen in (values[tied], values) if counts[tied].sum() >= 0.98 * counts.sum() else (values,):
        gaps = np.diff(chosen)
        if len(gaps) == 0:
            continue
        for parts in range(1, 11):
            multiples = np.minimum(gaps, 2000 * gaps.min()) / gaps.min() * parts
            near = multiples < 1000  # past that, the error in the smallest gap hides the answer
            if near.sum() < min(len(gaps) / 3, _TELLING_GAPS):  # one close pair is no lattice
                break
            whole = np.round(multiples[near])
            if np.abs(multiples[near] - whole).max() < 0.02 and (parts == 1 or len(gaps) > 3):
                step = float(gaps[near].sum() / whole.sum())
                offsets = (values - chosen[len(chosen) // 2]) / step
                if chosen is values or len(chosen) > 2 or np.allclose(offsets, np.round(offsets), atol=0.02):
                    return step
    return None


def rounding_cells(values: Array, counts: Array | None) -> RoundingCells | None:
    """Cells for the output of `tally`, if its values are so often tied that they must have been rounded."""
    if counts is None or not 1 < len(values) <= MOST_CELLS or counts.sum() < _MOSTLY_TIED * len(values):
        return None
    step, gaps = lattice_step(values, counts), np.diff(values)
    # Ties on a lattice that is mostly empty come from a coarser one, as seconds do in minutes to 0.001.
    is_sparse = step is not None and len(gaps) > _TELLING_GAPS and np.median(gaps) > 3.5 * step
    if len(values) == 2:  # one gap shows no lattice, so these are two point masses
        return RoundingCells(values - gaps / 200, values + gaps / 200, None)
    if step is not None and not is_sparse and not _is_comb(gaps / step, counts):
        return RoundingCells(values - step / 2, values + step / 2, step)
    if counts.sum() - counts.max() < _MOSTLY_TIED * (len(values) - 1):
        return None  # one point mass, such as extra zeros, among exact values
    # Rounded and then transformed, say. Cells meet halfway, except across a gap wider than those nearby.
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 2, mode="reflect"), 5)
    reach = np.minimum(gaps, 2 * np.median(nearby, axis=1)) / 2
    return RoundingCells(values - np.append(reach[0], reach), values + np.append(reach, reach[-1]), None)


def _is_comb(gaps: Array, counts: Array) -> bool:
    """Whether empty cells often lie between full ones. Then the values were rounded twice, as whole inches
    are in whole centimetres, and marks in a scaled test score."""
    is_hole = gaps[np.minimum(counts[:-1], counts[1:]) >= _FULL_CELL] > 1.5
    return bool(is_hole.sum() > _TELLING_GAPS and is_hole.mean() > _HOLES)


def spread_floor(values: Array, counts: Array | None) -> float:
    """The least spread at which ties in the output of `tally` gain a component nothing.

    It is half the usual gap between neighbouring values, or 0 if no value occurs three times.
    """
    if not ((values[2:] == values[:-2]).any() if counts is None else counts.max() >= 3):
        return 0.0
    step = max(1, len(values) // _GAPS_SAMPLED)
    gaps = values[1::step] - values[:-1:step]
    return float(np.median(gaps[gaps > 0]) / 2) if (gaps > 0).any() else 0.0
