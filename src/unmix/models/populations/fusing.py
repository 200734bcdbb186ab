"""Which components of a draw make one population, and which are strays.

Two sets of components are different populations if a valley lies between them, or if their rows can be told
apart well enough. These are the ridgeline ratio and the misclassification criterion of Hennig (2010), and as
there, the least distinct pair is fused first. docs/populations.md gives the reasons for the thresholds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.memory import WORD, call, start_of

STRAY = -1
LEAST_ROWS = 2.5
"""One or two rows are strays, not a population."""

_VALLEY = 0.8  # of the lower peak
_CONFUSION = 0.25
_TWINS_CONFUSION = 0.32  # for normals of like weight and width; it is that of equal ones 1.5 sd apart
_EDGES_CONFUSION = 0.12  # for unlike shapes with an edge, which can abut as halves of one flat hill
_SHOULDER_CONFUSION, _SHOULDER = 0.18, math.log(5)  # for one that has under a fifth of the other's weight
_LIKE_WEIGHTS, _LIKE_WIDTHS = math.log(2.5), math.log(1.5)
_EDGE = -0.15  # a tail lighter than this is an edge
_FLAT_TOP = -0.75  # with two tails lighter than this, a shape is flatter than the beta(1.5, 1.5) law
_LEVEL = 0.7  # the least ratio of the lowest to the highest density across one flat hill
_FAR = 6.0  # times their two widths, past which components need not be compared
_OFFSETS = np.linspace(-3.0, 3.0, 13)  # of each component's width, at which the densities are compared


def fused(
    kernel: Kernel, theta: Array, is_held: NDArray[np.bool_], error: float, floor: float
) -> NDArray[np.int64]:
    """Draws x components: the population of each that `is_held`, from 0 in no order, and else STRAY.

    `theta` is without the background, and `error` is a typical row's.
    """
    labels = np.full(is_held.shape, STRAY)
    _fuse(kernel.tail_address(), np.array(theta, order="C"), is_held, error, floor, labels)
    return labels


@inner
def _valley(first: Array, second: Array, inverse_width: Array, highest_after: Array) -> float:
    """The least ratio of their joint density to the lower of the highest points on either side."""
    highest = 0.0
    for cell in range(len(first) - 1, -1, -1):
        highest = highest_after[cell] = max(highest, (first[cell] + second[cell]) * inverse_width[cell])
    highest, ratio = 0.0, 1.0
    for cell in range(len(first)):
        height = (first[cell] + second[cell]) * inverse_width[cell]
        highest = max(highest, height)
        if inverse_width[cell] > 0 and min(highest, highest_after[cell]) > 1e-30:
            ratio = min(ratio, height / min(highest, highest_after[cell]))
    return ratio


@inner
def _confusion(first: Array, second: Array) -> float:
    """The chance that a row of the lighter one, allocated at random by its membership, goes to the other."""
    shared, first_total, second_total = 0.0, 0.0, 0.0
    for cell in range(len(first)):
        shared += first[cell] * second[cell] / (first[cell] + second[cell] + 1e-300)
        first_total, second_total = first_total + first[cell], second_total + second[cell]
    return shared / min(first_total, second_total)


@inner
def _allowed_confusion(first: Array, second: Array, error: float) -> float:
    """Two components with no valley between them are different populations if they are confused less."""
    usual = _SHOULDER_CONFUSION if abs(first[0] - second[0]) > _SHOULDER else _CONFUSION
    if first[3] != second[3]:
        lightest_tail = min(first[4] - abs(first[5]), second[4] - abs(second[5]))
        return _EDGES_CONFUSION if lightest_tail < _EDGE else usual
    widths = math.hypot(math.exp(first[2]), error) / math.hypot(math.exp(second[2]), error)
    are_twins = abs(first[0] - second[0]) < _LIKE_WEIGHTS and abs(math.log(widths)) < _LIKE_WIDTHS
    return _TWINS_CONFUSION if first[3] == 0 and are_twins else usual


@inner
def _are_tiles(first: Array, second: Array, first_mass: Array, second_mass: Array, work: Array) -> bool:
    """Whether two flat-topped components abut, so that the density is level from one to the other."""
    grid, inverse_width, lowest, highest = work[0], work[2], math.inf, 0.0
    for cell in range(len(first_mass)):
        if inverse_width[cell] > 0 and (grid[cell] - first[1]) * (grid[cell] - second[1]) <= 0:
            height = (first_mass[cell] + second_mass[cell]) * inverse_width[cell]
            lowest, highest = min(lowest, height), max(highest, height)
    heaviest_tail = max(first[4] + abs(first[5]), second[4] + abs(second[5]))
    return heaviest_tail < _FLAT_TOP and lowest > _LEVEL * highest


@inner
def _are_far(first: Array, second: Array, blur: float) -> bool:
    return abs(first[1] - second[1]) > _FAR * (math.exp(first[2]) + math.exp(second[2]) + 2 * blur)


@inner
def _masses(
    tail: int, theta: Array, members: NDArray[np.int64], error: float, floor: float, work: Array, mass: Array
) -> int:
    """Lay a grid over the members, and fill in their weights in each cell. Returns the number of cells."""
    grid, errors, inverse_width, size = work[0], work[1], work[2], 0
    for j in members:
        width = math.hypot(math.hypot(math.exp(theta[j, 2]), floor), error)
        for offset in _OFFSETS:
            point, place = theta[j, 1] + offset * width, size
            while place and grid[place - 1] > point:
                grid[place], place = grid[place - 1], place - 1
            grid[place], errors[size], size = point, error, size + 1
    for cell in range(size - 1):
        gap = grid[cell + 1] - grid[cell]
        inverse_width[cell] = 1 / gap if gap > 1e-9 * (abs(grid[cell]) + 1e-9) else 0.0
    for m in range(len(members)):
        component, below = theta[members[m]], mass[m]
        spread, shape = math.hypot(math.exp(component[2]), floor), start_of(component) + 3 * WORD
        x, side, out = start_of(grid), start_of(errors), start_of(below)
        call(tail, (x, side, size, component[1], spread, shape, out))
        weight = math.exp(component[0])
        for cell in range(size):
            below[cell] = weight * (below[cell] + (below[cell] < 0))
        for cell in range(size - 1):
            below[cell] = max(below[cell + 1] - below[cell], 0.0)
    return size - 1


@inner
def _likeness(
    first: Array, second: Array, first_mass: Array, second_mass: Array, error: float, work: Array
) -> float:
    """0 if these two are different populations, and else their confusion."""
    confusion = _confusion(first_mass, second_mass)
    if confusion < _allowed_confusion(first, second, error):
        return confusion if _are_tiles(first, second, first_mass, second_mass, work) else 0.0
    return 0.0 if _valley(first_mass, second_mass, work[2], work[3]) < _VALLEY else confusion


@compiled
def _fuse(
    tail: int,
    theta: Array,
    is_held: NDArray[np.bool_],
    error: float,
    floor: float,
    labels: NDArray[np.int64],
) -> None:
    most = theta.shape[1]
    work, mass = np.empty((4, most * len(_OFFSETS))), np.empty((most, most * len(_OFFSETS)))
    members, group = np.empty(most, np.int64), np.empty(most, np.int64)
    likeness, blur = np.empty((most, most)), error + floor
    for draw in range(len(theta)):
        k = 0
        for j in range(most):
            if is_held[draw, j]:
                members[k], group[k], k = j, k, k + 1
        cells = _masses(tail, theta[draw], members[:k], error, floor, work, mass) if k > 1 else 0
        changed = -1
        while True:
            highest, kept, lost = 0.0, 0, 0
            for a in range(k):
                for b in range(a if group[a] == a else 0):
                    first, second = theta[draw, members[a]], theta[draw, members[b]]
                    if changed == -1 and _are_far(first, second, blur):
                        likeness[a, b] = 0.0
                    elif group[b] == b and changed in (-1, a, b):
                        likeness[a, b] = _likeness(
                            first, second, mass[a, :cells], mass[b, :cells], error, work
                        )
                    if group[b] == b and likeness[a, b] > highest:
                        highest, kept, lost = likeness[a, b], b, a
            if highest == 0:
                break
            for cell in range(cells):
                mass[kept, cell] += mass[lost, cell]
            for a in range(k):
                group[a] = kept if group[a] == lost else group[a]
            changed = kept
            if theta[draw, members[lost], 0] > theta[draw, members[kept], 0]:  # the heaviest stands for both
                members[kept], members[lost] = members[lost], members[kept]
        for a in range(k):
            labels[draw, members[a]] = group[a]
