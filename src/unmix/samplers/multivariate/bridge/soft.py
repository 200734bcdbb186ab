"""Each component's share of the rows' moments, in single precision.

These sums only steer a proposal, which is then judged in full precision, so their errors bias nothing.
A row's features are the products of pairs of (1, x), so its log density and its moments are linear in them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import exact, inner
from unmix.numerics.multinormal import aligned_zeros
from unmix.samplers.multivariate.state import SLOTS, Indices

Singles = NDArray[np.float32]
single: Any = np.float32

LOG2_E = 1 / math.log(2)

_PAGE = 512  # rows
_STRIDE = _PAGE + 16  # a power of two would put every feature in the same set of the cache
_ZEROS = (single(0),) * 8


class Pages(NamedTuple):
    """`coefficients` give each component's weighted density as a power of 2, which `backdrop` adds to."""

    features: Singles
    backdrop: Singles
    coefficients: Singles
    shares: Singles
    totals: Singles
    sums: Array


def feature_count(d: int) -> int:
    """With padding to whole blocks of 8."""
    return -(-(d + 1) * (d + 2) // 16) * 8


def new_pages(rows: int, d: int) -> Pages:
    pages, count = rows // _PAGE + 1, feature_count(d)
    shapes = (
        (pages, count * _STRIDE),
        (pages, _PAGE),
        (SLOTS + 1, count),
        ((SLOTS + 1) * _STRIDE,),
        (2, _PAGE),
    )
    singles = (aligned_zeros(*shape[:-1], shape[-1] // 2).view(single) for shape in shapes)
    return Pages._make([*singles, np.zeros((SLOTS + 1, count))])


@inner
def write_pages(
    pages: Pages, values: Array, members: Indices, centre: Array, backdrop: Array, log_unit: float
) -> None:
    """Lay out the `members`, measured from `centre`, and their log `backdrop` less `log_unit`.

    The last page is padded with rows that count for nothing.
    """
    d = len(centre)
    for page in range(len(members) // _PAGE + 1):
        features, chosen = pages.features[page], members[page * _PAGE : (page + 1) * _PAGE]
        for i in range(_PAGE):
            features[i] = i < len(chosen)
        for i in range(len(chosen)):
            pages.backdrop[page, i] = LOG2_E * max(backdrop[page * _PAGE + i] - log_unit, -1e3)
        for a in range(1, d + 1):
            column = features[a * (a + 1) // 2 * _STRIDE :]
            for i in range(_PAGE):
                column[i] = values[chosen[i], a - 1] - centre[a - 1] if i < len(chosen) else 0.0
            for b in range(1, a + 1):
                other, product = features[b * (b + 1) // 2 * _STRIDE :], column[b * _STRIDE :]
                for i in range(_PAGE):
                    product[i] = column[i] * other[i]


@exact
def _eight(array: Singles, at: int, gap: int) -> Any:
    first = array[at], array[at + gap], array[at + 2 * gap], array[at + 3 * gap]
    return *first, array[at + 4 * gap], array[at + 5 * gap], array[at + 6 * gap], array[at + 7 * gap]


@exact
def _dot(start: float, c: Any, x: Any) -> float:
    first = start + c[0] * x[0] + c[1] * x[1] + c[2] * x[2] + c[3] * x[3]
    return first + (c[4] * x[4] + c[5] * x[5] + c[6] * x[6] + c[7] * x[7])


@inner
def _add_times(total: Any, r: float, x: Any) -> Any:
    first = total[0] + r * x[0], total[1] + r * x[1], total[2] + r * x[2], total[3] + r * x[3]
    return *first, total[4] + r * x[4], total[5] + r * x[5], total[6] + r * x[6], total[7] + r * x[7]


@exact
def _rough_power(x: Any) -> Any:
    """2 ** x to four digits, held between 2 ** -90 and 2 ** 60."""
    x = min(max(x, single(-90)), single(60))
    whole = np.floor(x)
    part = x - whole
    rest = single(1) + part * (single(0.695502) + part * (single(0.22627) + part * single(0.078024)))
    return np.int32((np.int32(whole) + 127) << 23).view(np.float32) * rest


@inner
def _score(pages: Pages, features: Singles, count: int, rows: int) -> None:
    for j in range(0, count, 2):
        out = pages.shares[j * _STRIDE :]
        for f in range(0, pages.sums.shape[1], 8):
            first, second = _eight(pages.coefficients[j], f, 1), _eight(pages.coefficients[j + 1], f, 1)
            block, zero = features[f * _STRIDE :], single(0)
            for i in range(min(rows, _PAGE)):
                x, so_far = _eight(block, i, _STRIDE), (out[i], out[i + _STRIDE]) if f else (zero, zero)
                out[i], out[i + _STRIDE] = _dot(so_far[0], first, x), _dot(so_far[1], second, x)


@inner
def _share(pages: Pages, backdrop: Singles, count: int, rows: int, presence: Any) -> None:
    total, scale, last = pages.totals[0], pages.totals[1], pages.shares[(count - 1) * _STRIDE :]
    for i in range(rows):
        total[i] = _rough_power(backdrop[i])
    for j in range(count - 1):
        density = pages.shares[j * _STRIDE :]
        for i in range(rows):
            density[i] = _rough_power(density[i])
            total[i] += density[i]
    for i in range(rows):
        own = _rough_power(last[i])
        with_it = presence / (total[i] + own)
        last[i], scale[i] = own * with_it, with_it + (single(1) - presence) / total[i]
    for j in range(count - 1):
        density = pages.shares[j * _STRIDE :]
        for i in range(rows):
            density[i] = max(density[i] * scale[i], single(1e-15))  # smaller ones would be slow to multiply


@inner
def _add_moments(pages: Pages, features: Singles, count: int, rows: int) -> None:
    for j in range(0, count, 2):
        share = pages.shares[j * _STRIDE :]
        for f in range(0, pages.sums.shape[1], 8):
            first, second, block = _ZEROS, _ZEROS, features[f * _STRIDE :]
            for i in range(min(rows, _PAGE)):
                x = _eight(block, i, _STRIDE)
                first, second = _add_times(first, share[i], x), _add_times(second, share[i + _STRIDE], x)
            for at in range(8):
                pages.sums[j, f + at] += first[at]
                pages.sums[j + 1, f + at] += second[at]


@inner
def soft_moments(pages: Pages, rows: int, count: int, presence: float) -> None:
    """Fill `sums` for `count` components.

    They average the mixtures with and without the last component, with weight `presence` on the former.
    """
    for j in range(count + 1):
        for f in range(pages.sums.shape[1]):
            pages.sums[j, f] = 0.0
    for page in range(-(-rows // _PAGE)):
        used = min(_PAGE, -((page * _PAGE - rows) // 64) * 64)
        _score(pages, pages.features[page], count, used)
        _share(pages, pages.backdrop[page], count, used, single(presence))
        _add_moments(pages, pages.features[page], count, used)
