"""A sheet: the weighted rows of one cut through the panel tree, and each component's density on them."""

import math
from typing import Any

from unmix.data.panels import OutOfRoom, panel_of, stratum_at, write_rows
from unmix.numerics.compiling import exact, inner
from unmix.numerics.memory import WORD, call, floats, integers, record
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.on_k import MAX_COMPONENTS

# The columns of a sheet. Densities are divided by exp(OFFSET), which keeps them in range on any row.
X, SIDE, WIDTH, COUNT, UPPER, OFFSET, MIX, LOG_MIX, WORK, DENSITY = range(10)
COLUMNS = DENSITY + 2 * MAX_COMPONENTS
LANES = 8  # blocks of rows are padded to whole vectors
_IN_RANGE = 400.0

KERNEL = record(
    log_density=int,
    log_odds=int,
    shape=int,  # an address
    link=int,
    has_kink=int,
    floor=float,  # no spread counts as less than this
    blurs=int,  # as in `Sketch`
    blur_count=int,
)
SHEET = record(
    table=int,
    capacity=int,  # in rows, which also bounds the panels
    size=int,
    exact=int,  # the rows before this are exact values; the rest are intervals
    seen=int,  # the rows from this on stand for a truncation, and their counts are negative
    panels=int,  # a list of offsets
    panel_count=int,
    starts=int,  # each panel's first row
    errors=int,  # two for each panel
    has_rules=int,
)


@exact
def column(sheet: Any, index: int) -> int:
    return sheet.table + WORD * sheet.size * index


@inner
def spread_of(kernel: Any, location: float, log_spread: float) -> float:
    """The spread that the likelihood uses: no finer than the data's ties, or than floats can hold."""
    spread = max(math.exp(log_spread), kernel.floor, 1e-13 * abs(location))
    return max(spread, _blur_at(kernel, location)) if kernel.blur_count else spread


@inner
def _blur_at(kernel: Any, location: float) -> float:
    """Half the width of the blurred range that holds a location, or 0.

    A component any narrower could sit on one of the range's made-up values, and gain by it.
    """
    ends, left, right = floats(kernel.blurs), 0, kernel.blur_count
    while right - left > 1:
        probe = (left + right) // 2
        left, right = (probe, right) if ends[2 * probe] <= location else (left, probe)
    low, high = ends[2 * left], ends[2 * left + 1]
    return (high - low) / 2 if low <= location <= high else 0.0


@inner
def lay_out(sheet: Any, arena: Any) -> None:
    """Write the rows of the sheet's panels. Its list has exact values first, and truncation last."""
    panels, starts = integers(sheet.panels), integers(sheet.starts)
    size, exact_size, exact_rows = 0, 0, 0
    sheet.has_rules = False
    for index in range(sheet.panel_count):
        panel = panel_of(arena, panels[index])
        is_exact = floats(stratum_at(panel.stratum).width)[0] == 0
        starts[index] = size if is_exact else max(size, exact_size)
        size = starts[index] + panel.size
        if floats(stratum_at(panel.stratum).count)[0] >= 0:
            sheet.seen = size
        if is_exact:
            exact_rows, exact_size = size, -(-size // LANES) * LANES
        sheet.has_rules |= panel.nodes[0] * panel.nodes[1] > 1
    if size + LANES > sheet.capacity:
        raise OutOfRoom
    sheet.size, sheet.exact = -(-size // LANES) * LANES, exact_size
    for index in range(sheet.panel_count):
        write_rows(arena, panels[index], sheet.table + WORD * starts[index], sheet.size)
    x, side, width = floats(column(sheet, X)), floats(column(sheet, SIDE)), floats(column(sheet, WIDTH))
    count, upper = floats(column(sheet, COUNT)), floats(column(sheet, UPPER))
    for first, last in ((exact_rows, exact_size), (size, sheet.size)):
        for i in range(first, last):
            x[i], side[i], width[i], count[i] = x[first - 1], side[first - 1], width[first - 1], 0.0
    for i in range(exact_size, sheet.size):
        upper[i] = x[i] + width[i] if abs(width[i]) < math.inf else x[i]


@inner
def log_densities(sheet: Any, kernel: Any, location: float, spread: float, out: int) -> None:
    """One component's log density on every row. A bounded interval has its mean density."""
    x, side, exact_size = column(sheet, X), column(sheet, SIDE), sheet.exact
    if exact_size:
        call(kernel.log_density, (x, side, exact_size, location, spread, kernel.shape, out))
    rows, skip = sheet.size - exact_size, WORD * exact_size
    if rows == 0:
        return
    work = column(sheet, WORK)
    call(kernel.log_odds, (x + skip, side + skip, rows, location, spread, kernel.shape, work))
    upper = column(sheet, UPPER) + skip
    call(kernel.log_odds, (upper, side + skip, rows, location, spread, kernel.shape, out + skip))
    lower_odds, results, width = floats(work), floats(out + skip), floats(column(sheet, WIDTH) + skip)
    for i in range(rows):
        low = -math.inf if width[i] == -math.inf else lower_odds[i]
        high = math.inf if width[i] == math.inf else results[i]
        results[i] = log_between(low, high, width[i] if abs(width[i]) < math.inf else 1.0)


@exact
def log_between(low: float, high: float, divisor: float) -> float:
    """log(probability / divisor) between two points, from the log odds of lying below each."""
    inside = max(1 - vexp(low - high), 1e-100)
    ends = (1 + vexp(-abs(low))) * (1 + vexp(-abs(high)))
    return min(high, 0.0) - max(low, 0.0) + vlog(inside / (ends * divisor))


@inner
def score_component(sheet: Any, kernel: Any, state: Any, j: int) -> None:
    """Put the log densities of component `j` in its slot."""
    spread = spread_of(kernel, state.location[j], state.log_spread[j])
    log_densities(sheet, kernel, state.location[j], spread, column(sheet, DENSITY + state.slot[j]))


@inner
def exponentiate(sheet: Any, slot: int) -> None:
    density, offset = floats(column(sheet, DENSITY + slot)), floats(column(sheet, OFFSET))
    for i in range(sheet.size):
        density[i] = vexp(density[i] - offset[i])


@inner
def score_afresh(sheet: Any, kernel: Any, state: Any) -> None:
    """Fill a slot for every component, with offsets that suit this state."""
    offset = floats(column(sheet, OFFSET))
    for i in range(sheet.size):
        offset[i] = -math.inf
    for j in range(state.k):
        state.slot[j] = j
        score_component(sheet, kernel, state, j)
        log_density, log_weight = floats(column(sheet, DENSITY + j)), math.log(state.weight[j])
        for i in range(sheet.size):
            offset[i] = max(offset[i], log_density[i] + log_weight)
    for j in range(state.k):
        exponentiate(sheet, j)


@inner
def mix_densities(sheet: Any, state: Any) -> None:
    """Fill MIX from the components' slots, three at a time to spare loads and stores."""
    mix, k, size = floats(column(sheet, MIX)), state.k, sheet.size
    for j in range(0, k, 3):
        second, third = min(j + 1, k - 1), min(j + 2, k - 1)
        a, weight_a = floats(column(sheet, DENSITY + state.slot[j])), state.weight[j]
        b, weight_b = floats(column(sheet, DENSITY + state.slot[second])), state.weight[second] * (j + 1 < k)
        c, weight_c = floats(column(sheet, DENSITY + state.slot[third])), state.weight[third] * (j + 2 < k)
        if j == 0:
            for i in range(size):
                mix[i] = weight_a * a[i] + weight_b * b[i] + weight_c * c[i]
        else:
            for i in range(size):
                mix[i] += weight_a * a[i] + weight_b * b[i] + weight_c * c[i]


@inner
def sum_logs(sheet: Any, state: Any) -> tuple[float, bool]:
    """Fill MIX and LOG_MIX. Returns the log-likelihood, and whether the offsets kept it in range.

    Where a row's density underflows, the total is too high, so it can still refuse a proposal.
    """
    mix_densities(sheet, state)
    mix, log_mix = floats(column(sheet, MIX)), floats(column(sheet, LOG_MIX))
    count, offset = floats(column(sheet, COUNT)), floats(column(sheet, OFFSET))
    total, strays = 0.0, 0
    for i in range(sheet.size):
        relative = vlog(mix[i] + 1e-280)
        strays += not abs(relative) < _IN_RANGE
        log_mix[i] = relative + offset[i]
        total += count[i] * log_mix[i]
    return total, strays == 0
