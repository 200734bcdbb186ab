"""How far tied values in several columns are taken to be spread, so that no component collapses onto them."""

import math
from typing import NamedTuple

import numpy as np

from unmix.data.rounding import rounding_cells, spread_floor
from unmix.numerics.arrays import Array

_MANY_TIES, _FEW_DISTINCT = 10, 10
_HEAP_SHARE, _HEAP_HEIGHT = 0.05, 5  # the least: of the rows, and over the ties of its neighbours
_HEAP_PARTS = 50  # a heap is as wide as one such part of the other rows
_COARSE = 0.2  # sds, from which a rounding step is worth a note
_OFTEN_REPEATED = 1.2  # rows for each distinct row


class Blur(NamedTuple):
    """Values are spread evenly over `width`. If `rounded`, they were rounded to that step to begin with."""

    width: float
    rounded: bool = False
    note: str | None = None


def column_blur(ordered: Array, name: str, scale: float) -> Blur:
    """The blur of a sorted column, whose sd is `scale`."""
    distinct, ties = np.unique(ordered, return_counts=True)
    counts, top = ties.astype(float), ties.argmax()
    if counts[top] == 1:
        return Blur(0.0)
    cells = rounding_cells(distinct, counts)
    width = float(np.median(cells.upper - cells.lower)) if cells else 2 * spread_floor(distinct, counts)
    if np.median(counts) >= _MANY_TIES and len(distinct) > 2:
        # A few odd values between those of a coarse lattice must not pass for a fine one.
        gaps = np.diff(distinct)
        width = max(width, float(np.median(np.repeat(gaps, np.minimum(ties[1:], ties[:-1])))))
    beside = np.append(counts[max(top - 2, 0) : top], counts[top + 1 : top + 3]).max()
    if (
        counts[top] >= max(_MANY_TIES, _HEAP_SHARE * len(ordered), _HEAP_HEIGHT * beside)
        and len(distinct) > _FEW_DISTINCT
    ):
        share = counts[top] / len(ordered)
        heap = f"Column '{name}' is exactly {distinct[top]:g} in {share:.0%} of rows"
        others = ordered[ordered != distinct[top]]
        span = max(1, len(others) // _HEAP_PARTS)
        note = f"{heap}. They may form components of their own; if it is a code, mark it as missing."
        return Blur(max(width, float(np.median(others[span:] - others[:-span]))), note=note)
    note = f"Column '{name}' is read as rounded to steps of {width:.3g}."
    return Blur(
        width, bool(cells and cells.step), note if cells and cells.step and width > _COARSE * scale else None
    )


def repeat_blur(standard: Array, widths: Array) -> Blur:
    """The blur of every column, if whole rows repeat more than the columns' own `widths` explain.

    A distinct row then stands for as much room as there is between it and its neighbours.
    """
    distinct, counts = np.unique(standard, axis=0, return_counts=True)
    if len(standard) < _OFTEN_REPEATED * len(distinct) or len(distinct) < _FEW_DISTINCT:
        return Blur(0.0)
    repeated = np.flatnonzero(counts > 1)
    squares = (
        np.square(distinct - row).sum(axis=1) for row in distinct[repeated[:: 1 + len(repeated) // 100]]
    )
    nearest = math.sqrt(np.median([np.partition(square, 1)[1] for square in squares]))
    if nearest < 2 * np.linalg.norm(widths):
        return Blur(0.0)
    d = standard.shape[1]
    cube = nearest * math.sqrt(math.pi) * math.exp(-math.lgamma(d / 2 + 1) / d)  # of that ball's volume
    return Blur(cube, note="Many rows are repeated, so each is read as standing for the space around it.")
