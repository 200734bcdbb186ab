"""A grid: the weighted nodes of one cut through the panel tree, and each component's density on them."""

import math
from typing import Any

from unmix.data.panels import panel_of, stratum_at, write_rows
from unmix.numerics.compiling import exact, inner
from unmix.numerics.memory import WORD, call, floats, integers
from unmix.numerics.records import TypedRecord
from unmix.numerics.vectormath import LANES, vexp, vlog
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import StateRecord

# The columns of a grid. Densities are divided by exp(OFFSET), which keeps them in range on any row.
X, SIDE, WIDTH, COUNT, UPPER, OFFSET, MIX, LOG_MIX, WORK, DENSITY = range(10)
COLUMNS = DENSITY + 2 * MAX_COMPONENTS
_IN_RANGE = 400.0
_LEAST_WINDOW = 1e-7  # in log odds


class KernelRecord(TypedRecord):
    log_density: int
    log_odds: int
    shape: int  # an address
    link: int
    has_kink: bool
    density_cost: float
    odds_cost: float
    floor: float  # no spread counts as less than this
    blurs: int  # as in `Sketch`
    blur_count: int
    side_blurs: bool  # whether a row's error smooths its density by that much on the working scale


class GridRecord(TypedRecord):
    table: int
    capacity: int  # in rows, which also bounds the panels
    size: int
    exact: int  # the rows before this are exact values; the rest are intervals
    seen: int  # the rows from this on stand for a truncation, and their counts are negative
    panels: int  # a list of offsets
    panel_count: int
    starts: int  # each panel's first row
    errors: int  # two for each panel
    has_rules: bool


@exact
def column(grid: GridRecord, index: int) -> int:
    return grid.table + WORD * grid.size * index


@inner
def spread_of(kernel: KernelRecord, location: float, log_spread: float) -> float:
    """The spread that the likelihood uses: no finer than the data's ties, or than floats can hold."""
    spread = max(math.exp(log_spread), kernel.floor, 1e-13 * abs(location))
    return max(spread, _blur_at(kernel, location)) if kernel.blur_count else spread


@inner
def _blur_at(kernel: KernelRecord, location: float) -> float:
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
def lay_out(grid: GridRecord, arena: Any) -> bool:
    """Write the rows of the grid's panels, if there is room. Exact values are first, and truncation last."""
    panels, starts = integers(grid.panels), integers(grid.starts)
    size, exact_size, exact_rows = 0, 0, 0
    grid.has_rules = False
    for index in range(grid.panel_count):
        panel = panel_of(arena, panels[index])
        is_exact = floats(stratum_at(panel.stratum).width)[0] == 0
        starts[index] = size if is_exact else max(size, exact_size)
        size = starts[index] + panel.size
        if floats(stratum_at(panel.stratum).count)[0] >= 0:
            grid.seen = size
        if is_exact:
            exact_rows, exact_size = size, -(-size // LANES) * LANES
        grid.has_rules |= panel.nodes[0] * panel.nodes[1] > 1
    if size + LANES > grid.capacity:
        return False
    grid.size, grid.exact = -(-size // LANES) * LANES, exact_size
    for index in range(grid.panel_count):
        write_rows(arena, panels[index], grid.table + WORD * starts[index], grid.size)
    x, side, width = floats(column(grid, X)), floats(column(grid, SIDE)), floats(column(grid, WIDTH))
    count, upper = floats(column(grid, COUNT)), floats(column(grid, UPPER))
    for first, last in ((exact_rows, exact_size), (size, grid.size)):
        for i in range(first, last):
            x[i], side[i], width[i], count[i] = x[first - 1], side[first - 1], width[first - 1], 0.0
    for i in range(exact_size, grid.size):
        upper[i] = x[i] + width[i] if abs(width[i]) < math.inf else x[i]
    return True


@inner
def log_densities(grid: GridRecord, kernel: KernelRecord, location: float, spread: float, out: int) -> None:
    """One component's log density on every row. A bounded interval has its mean density."""
    x, side, exact_size = column(grid, X), column(grid, SIDE), grid.exact
    if exact_size:
        call(kernel.log_density, (x, side, exact_size, location, spread, kernel.shape, out))
    rows, skip = grid.size - exact_size, WORD * exact_size
    if rows == 0:
        return
    work = column(grid, WORK)
    call(kernel.log_odds, (x + skip, side + skip, rows, location, spread, kernel.shape, work))
    upper = column(grid, UPPER) + skip
    call(kernel.log_odds, (upper, side + skip, rows, location, spread, kernel.shape, out + skip))
    lower_odds, results, width = floats(work), floats(out + skip), floats(column(grid, WIDTH) + skip)
    for i in range(rows):
        low = -math.inf if width[i] == -math.inf else lower_odds[i]
        high = math.inf if width[i] == math.inf else results[i]
        if exact_size + i >= grid.seen:  # rounding must not empty the window, by which every row is divided
            high = max(high, low + _LEAST_WINDOW)
        results[i] = log_between(low, high, width[i] if abs(width[i]) < math.inf else 1.0)


@exact
def log_between(low: float, high: float, divisor: float) -> float:
    """log(probability / divisor) between two points, from the log odds of lying below each."""
    inside = max(1 - vexp(low - high), 1e-100)
    ends = (1 + vexp(-abs(low))) * (1 + vexp(-abs(high)))
    return min(high, 0.0) - max(low, 0.0) + vlog(inside / (ends * divisor))


@inner
def score_component(grid: GridRecord, kernel: KernelRecord, state: StateRecord, j: int) -> None:
    """Put the log densities of component `j` in its slot."""
    spread = spread_of(kernel, state.location[j], state.log_spread[j])
    log_densities(grid, kernel, state.location[j], spread, column(grid, DENSITY + state.slot[j]))


@inner
def exponentiate(grid: GridRecord, slot: int) -> None:
    density, offset = floats(column(grid, DENSITY + slot)), floats(column(grid, OFFSET))
    for i in range(grid.size):
        density[i] = vexp(density[i] - offset[i])


@inner
def score_afresh(grid: GridRecord, kernel: KernelRecord, state: StateRecord) -> None:
    """Fill a slot for every component, with offsets that suit this state."""
    offset = floats(column(grid, OFFSET))
    for i in range(grid.size):
        offset[i] = -math.inf
    for j in range(state.k):
        state.slot[j] = j
        score_component(grid, kernel, state, j)
        log_density, log_weight = floats(column(grid, DENSITY + j)), math.log(state.weight[j])
        for i in range(grid.size):
            offset[i] = max(offset[i], log_density[i] + log_weight)
    for j in range(state.k):
        exponentiate(grid, j)


@inner
def mix_densities(grid: GridRecord, state: StateRecord) -> None:
    """Fill MIX from the components' slots, three at a time to spare loads and stores."""
    mix, k, size = floats(column(grid, MIX)), state.k, grid.size
    for j in range(0, k, 3):
        second, third = min(j + 1, k - 1), min(j + 2, k - 1)
        a, weight_a = floats(column(grid, DENSITY + state.slot[j])), state.weight[j]
        b, weight_b = floats(column(grid, DENSITY + state.slot[second])), state.weight[second] * (j + 1 < k)
        c, weight_c = floats(column(grid, DENSITY + state.slot[third])), state.weight[third] * (j + 2 < k)
        if j == 0:
            for i in range(size):
                mix[i] = weight_a * a[i] + weight_b * b[i] + weight_c * c[i]
        else:
            for i in range(size):
                mix[i] += weight_a * a[i] + weight_b * b[i] + weight_c * c[i]


@inner
def sum_logs(grid: GridRecord, state: StateRecord) -> tuple[float, bool]:
    """Fill MIX and LOG_MIX. Returns the log-likelihood, and whether the offsets kept it in range.

    Where a row's density underflows, the total is too high, so it can still refuse a proposal.
    """
    mix_densities(grid, state)
    mix, log_mix = floats(column(grid, MIX)), floats(column(grid, LOG_MIX))
    count, offset = floats(column(grid, COUNT)), floats(column(grid, OFFSET))
    total, strays = 0.0, 0
    for i in range(grid.size):
        relative = vlog(mix[i] + 1e-280)
        strays += not abs(relative) < _IN_RANGE
        log_mix[i] = relative + offset[i]
        total += count[i] * log_mix[i]
    return total, strays == 0
