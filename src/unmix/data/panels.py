"""Panels: boxes of rows, each replaced by a quadrature rule that matches the rows' moments.

A panel's rule has 16 Chebyshev-Lobatto nodes along each axis on which its rows vary. The weights make
it exact for polynomials of degree 15, and some may be negative. Fixed nodes need no eigenproblem,
extend to two axes, reach the panel's ends, and show in their top Chebyshev coefficients how well
they resolve a function. Panels are made on demand by halving, in an arena, and named by their offset.
"""

import math
from typing import Any

import numpy as np

from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats, record, record_at

NODES = 16
_DEGREES = NODES + 4  # the moments past the rule's degree show how badly it treats what it cannot resolve
_CHUNK = 128
WORK_FLOATS = 2 * (_DEGREES + 1) * _CHUNK + 2 * _DEGREES**2

_ANGLES = np.pi * np.arange(NODES)[::-1] / (NODES - 1)
_POSITIONS = (1 + np.cos(_ANGLES)) / 2
_COEFFICIENTS = np.linalg.inv(np.cos(np.outer(_ANGLES, np.arange(NODES))))  # values -> Chebyshev series

STRATUM = record(
    x=int,  # the addresses of four columns, in order of x
    side=int,
    width=int,
    count=int,
    side_step=int,  # 0 for a column that holds one value, else 1
    width_step=int,
    count_step=int,
    second=int,  # the address of `side` or `width`, whichever varies; 0 if neither does
    keep_rows=int,  # true where no rule may stand in for the rows
)
PANEL = record(
    stratum=int,
    first=int,  # its rows lie from `first` up to `last`, and within its box
    last=int,
    low=(float, 2),  # the box: x, then the second axis
    high=(float, 2),
    size=int,  # how many weighted rows stand for it
    nodes=(int, 2),  # along each axis; 0 where the rows are kept as they are
    mass=float,
    roughness=(float, 2),  # the rule's error on the first Chebyshev polynomials past its degree
    halves=(int, 4),  # two along each axis; 0 until they are made. The weights follow the record.
)
ARENA = record(base=int, used=int, capacity=int, work=int)

stratum_at = record_at(STRATUM)
_panel_at = record_at(PANEL)
_HEADER = PANEL.itemsize

NO_ROOM = 0
"""In place of a panel's offset: the arena is full. Its owner enlarges it and tries again."""


@inner
def panel_of(arena: Any, offset: int) -> Any:
    return _panel_at(arena.base + offset)


@inner
def make_panel(arena: Any, address: int, first: int, last: int, low: float, high: float) -> int:
    """A new panel for the rows from `first` up to `last` whose second axis lies from `low` to `high`."""
    offset = arena.used
    if offset + _HEADER + WORD * NODES**2 > arena.capacity:
        return NO_ROOM
    panel, stratum = panel_of(arena, offset), stratum_at(address)
    rows, least, most = last - first, 0.0, 0.0
    if stratum.second:
        second = floats(stratum.second)
        while not low <= second[first] <= high:
            first += 1
        while not low <= second[last - 1] <= high:
            last -= 1
        rows, least, most = 0, math.inf, -math.inf
        for row in range(first, last):
            inside = (low <= second[row]) & (second[row] <= high)
            rows += inside
            least = min(least, second[row] if inside else math.inf)
            most = max(most, second[row] if inside else -math.inf)
    x = floats(stratum.x)
    panel.stratum, panel.first, panel.last = address, first, last
    panel.low[0], panel.high[0], panel.low[1], panel.high[1] = x[first], x[last - 1], least, most
    for index in range(4):
        panel.halves[index] = 0
    across, along = NODES if x[last - 1] > x[first] else 1, NODES if most > least else 1
    arena.used += _HEADER
    if stratum.keep_rows or 2 * rows <= 3 * across * along:
        panel.size, panel.nodes[0], panel.nodes[1] = rows, 0, 0
    else:
        panel.size, panel.nodes[0], panel.nodes[1] = across * along, across, along
        _set_rule(panel, arena.work, arena.base + arena.used)
        arena.used += WORD * panel.size
    return offset


@inner
def _set_rule(panel: Any, work: int, weights_address: int) -> None:
    across, along = panel.nodes[0], panel.nodes[1]
    moments, partial = floats(work), floats(work + WORD * _DEGREES**2)
    _sum_moments(panel, work, work + 2 * WORD * _DEGREES**2)
    panel.mass = abs(moments[0])
    for axis in range(2):
        step, other = (1, _DEGREES) if axis == 0 else (_DEGREES, 1)
        roughness = math.sqrt(panel.mass)
        for past in range(1, _DEGREES - NODES + 1):  # on the nodes, T(15 + j) equals T(15 - j)
            for degree in range(3):
                middle = (NODES - 1) * step + degree * other
                roughness = max(roughness, abs(moments[middle + past * step] - moments[middle - past * step]))
        panel.roughness[axis] = roughness
    for b in range(along):
        for i in range(across):
            partial[b * NODES + i] = _weight(work + WORD * b * _DEGREES, 1, i, across)
    weights = floats(weights_address)
    for j in range(along):
        for i in range(across):
            weights[j * across + i] = _weight(work + WORD * (_DEGREES**2 + i), NODES, j, along)


@inner
def _weight(moments_address: int, step: int, node: int, nodes: int) -> float:
    moments = floats(moments_address)
    if nodes == 1:
        return moments[0]
    total = 0.0
    for degree in range(NODES):
        total += _COEFFICIENTS[degree, node] * moments[degree * step]
    return total


@inner
def _sum_moments(panel: Any, moments_address: int, work: int) -> None:
    """Sum count x T_a(x) x T_b(second axis) over the panel's rows, into entry b * _DEGREES + a."""
    stratum, moments = stratum_at(panel.stratum), floats(moments_address)
    for index in range(_DEGREES**2):
        moments[index] = 0.0
    x_table, y_table = work, work + WORD * (_DEGREES + 1) * _CHUNK
    x_scaled, y_scaled = (
        floats(x_table + WORD * _DEGREES * _CHUNK),
        floats(y_table + WORD * _DEGREES * _CHUNK),
    )
    counted, ones = floats(x_table), floats(y_table)
    x, second, count, step = (
        floats(stratum.x),
        floats(stratum.second),
        floats(stratum.count),
        stratum.count_step,
    )
    x_low, y_low, y_high = panel.low[0], panel.low[1], panel.high[1]
    x_scale = 2 / (panel.high[0] - x_low) if panel.nodes[0] > 1 else 0.0
    y_scale = 2 / (y_high - y_low) if panel.nodes[1] > 1 else 0.0
    row, last = panel.first, panel.last
    while row < last:
        held = 0
        if stratum.second:
            while row < last and held < _CHUNK:
                x_scaled[held], y_scaled[held] = (
                    (x[row] - x_low) * x_scale - 1,
                    (second[row] - y_low) * y_scale - 1,
                )
                counted[held], ones[held] = count[row * step], 1.0
                held += (y_low <= second[row]) & (second[row] <= y_high)
                row += 1
        else:
            held = min(_CHUNK, last - row)
            for i in range(held):
                x_scaled[i], counted[i] = (x[row + i] - x_low) * x_scale - 1, count[(row + i) * step]
            row += held
        for i in range(held, _CHUNK):
            x_scaled[i], y_scaled[i], counted[i], ones[i] = 0.0, 0.0, 0.0, 0.0
        _fill_chebyshev(x_table)
        if panel.nodes[1] == 1:
            for a in range(_DEGREES):
                total = 0.0
                for i in range(_CHUNK):
                    total += counted[a * _CHUNK + i]
                moments[a] += total
        else:
            _fill_chebyshev(y_table)
            for b in range(0, _DEGREES, 4):  # four at a time, to spare loads
                for a in range(_DEGREES if panel.nodes[0] > 1 else 1):
                    first, next_, third, fourth = 0.0, 0.0, 0.0, 0.0
                    for i in range(_CHUNK):
                        value, at = counted[a * _CHUNK + i], b * _CHUNK + i
                        first += value * ones[at]
                        next_ += value * ones[at + _CHUNK]
                        third += value * ones[at + 2 * _CHUNK]
                        fourth += value * ones[at + 3 * _CHUNK]
                    moments[b * _DEGREES + a] += first
                    moments[(b + 1) * _DEGREES + a] += next_
                    moments[(b + 2) * _DEGREES + a] += third
                    moments[(b + 3) * _DEGREES + a] += fourth


@inner
def _fill_chebyshev(table_address: int) -> None:
    """Row n of the table becomes its row 0 times T_n of its last row."""
    table = floats(table_address)
    for i in range(_CHUNK):
        t = table[_DEGREES * _CHUNK + i]
        before, current = table[i] * t, table[i]
        for degree in range(1, _DEGREES):
            before, current = current, 2 * t * current - before
            table[degree * _CHUNK + i] = current


@inner
def half_of(arena: Any, offset: int, axis: int, upper: int) -> int:
    """The lower or upper half of a panel along an axis, which is made if need be; or NO_ROOM."""
    panel = panel_of(arena, offset)
    if not panel.halves[2 * axis + upper]:
        first, last, low, high = panel.first, panel.last, panel.low[1], panel.high[1]
        if axis == 0:
            x, middle = floats(stratum_at(panel.stratum).x), (panel.low[0] + panel.high[0]) / 2
            left, right = first, last - 1
            while right - left > 1:
                probe = (left + right) // 2
                left, right = (
                    (probe, right) if x[probe] <= middle and x[probe] < x[last - 1] else (left, probe)
                )
            first, last = (right, last) if upper else (first, right)
        else:  # errors and widths matter in proportion
            middle = math.sqrt(low) * math.sqrt(high) if low > 0 else high / 8
            middle = middle if low <= middle < high else low
            low, high = (np.nextafter(middle, math.inf), high) if upper else (low, middle)
        panel.halves[2 * axis + upper] = make_panel(arena, panel.stratum, first, last, low, high)
    return panel.halves[2 * axis + upper]


@inner
def write_rows(arena: Any, offset: int, table: int, stride: int) -> None:
    """Write the weighted rows that stand for a panel: x, side, width and count, `stride` floats apart."""
    panel = panel_of(arena, offset)
    stratum, out = stratum_at(panel.stratum), floats(table)
    side, width = floats(stratum.side), floats(stratum.width)
    at = 0
    if panel.nodes[0] == 0:
        x, count, second = floats(stratum.x), floats(stratum.count), floats(stratum.second)
        for row in range(panel.first, panel.last):
            if not stratum.second or panel.low[1] <= second[row] <= panel.high[1]:
                out[at], out[stride + at] = x[row], side[row * stratum.side_step]
                out[2 * stride + at] = width[row * stratum.width_step]
                out[3 * stride + at] = count[row * stratum.count_step]
                at += 1
        return
    weights = floats(arena.base + offset + _HEADER)
    for j in range(panel.nodes[1]):
        y = panel.low[1] + (panel.high[1] - panel.low[1]) * _POSITIONS[j]
        for i in range(panel.nodes[0]):
            out[at] = panel.low[0] + (panel.high[0] - panel.low[0]) * _POSITIONS[i]
            out[stride + at] = y if stratum.side_step else side[0]
            out[2 * stride + at] = y if stratum.width_step else width[0]
            out[3 * stride + at] = weights[at]
            at += 1


@inner
def series_tail(values_address: int, step: int) -> tuple[float, float]:
    """The size of the last Chebyshev coefficients of values at the nodes, and of those halfway there.

    What rounding alone would put into the last ones is taken off.
    """
    values = floats(values_address)
    last, next_last, middle, next_middle = 0.0, 0.0, 0.0, 0.0
    for i in range(NODES):
        value = values[i * step]
        last += _COEFFICIENTS[15, i] * value
        next_last += _COEFFICIENTS[14, i] * value
        middle += _COEFFICIENTS[8, i] * value
        next_middle += _COEFFICIENTS[7, i] * value
    rounding = 1e-14 * (abs(values[0]) + abs(values[(NODES - 1) * step]))
    return max(abs(last) + abs(next_last) - rounding, 0.0), abs(middle) + abs(next_middle)
