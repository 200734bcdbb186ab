"""How far a grid's log-likelihood may be from the rows' own, and where it needs finer panels."""

import math
from typing import Any

from unmix.data.panels import NO_ROOM, NODES, half_of, panel_of, series_tail, stratum_at
from unmix.families.interface import Link
from unmix.numerics.compiling import inner
from unmix.numerics.memory import WORD, floats, integers
from unmix.samplers.scoring.grid import LOG_MIX, GridRecord, KernelRecord, column, spread_of

# A panel's width in spreads of a component near it. Up to the first, the nodes resolve the component;
# up to the second, they see enough of it to bound the error; past that it could hide between them.
_RESOLVED, _VISIBLE = 6.0, 20.0
_REACH = 3.0  # a component varies on the scale of its distance from a panel over this, if not more slowly
_REFINED_SHARE = 8.0  # panels whose error is within this factor of the worst are halved together


@inner
def error_bound(grid: GridRecord, arena: Any, kernel: KernelRecord, state: Any) -> float:
    """Bound the error of the last `sum_logs`, and note each panel's part along each axis.

    The bound comes from the top Chebyshev coefficients of the log density, so it holds for any kernel
    and notices where components cross.
    """
    if not grid.has_rules:
        return 0.0
    panels, starts, errors = integers(grid.panels), integers(grid.starts), floats(grid.errors)
    narrowest = math.inf
    for j in range(state.k):
        narrowest = min(narrowest, state.log_spread[j])
    narrowest = max(math.exp(narrowest), kernel.floor) if kernel.link == Link.SHIFT else math.inf
    total = 0.0
    for index in range(grid.panel_count):
        panel = panel_of(arena, panels[index])
        across, along = panel.nodes[0], panel.nodes[1]
        values = column(grid, LOG_MIX) + WORD * starts[index]
        x_error, y_error = 0.0, 0.0
        if across > 1:
            wide = panel.high[0] - panel.low[0] > _RESOLVED * narrowest
            spreads = _spreads_across(panel, kernel, state) if wide else 0.0
            x_error = math.inf
            if spreads <= _VISIBLE:
                rough = kernel.has_kink or spreads > _RESOLVED
                x_error = _axis_error(values, 1, along, NODES, panel.mass, panel.roughness[0], rough)
        if along > 1:
            y_error = _axis_error(values, across, across, 1, panel.mass, panel.roughness[1], False)
        errors[2 * index], errors[2 * index + 1] = x_error, y_error
        total += x_error + y_error
    return total


@inner
def _axis_error(
    values: int, step: int, lines: int, line_step: int, mass: float, roughness: float, rough: bool
) -> float:
    error = 0.0
    for line in range(0, lines, 3):
        tail, middle = series_tail(values + WORD * line * line_step, step)
        # Degrees just past 15 cost the rule's roughness. Near degree 30 it errs by the whole mass.
        decay = 1.0 if rough or tail >= middle else tail / middle
        error = max(error, tail * (roughness + mass * decay * decay))
    return error


@inner
def _spreads_across(panel: Any, kernel: KernelRecord, state: Any) -> float:
    """The panel's width over the finest scale on which a component varies inside it."""
    stratum = stratum_at(panel.stratum)
    error = kernel.side_blurs * (panel.low[1] if stratum.side_step else floats(stratum.side)[0])
    reach = panel.high[1] if stratum.width_step else floats(stratum.width)[0]
    low, high = panel.low[0], panel.high[0] + (reach if abs(reach) < math.inf else 0.0)
    finest = math.inf
    for j in range(state.k):
        distance = max(low - state.location[j], state.location[j] - high) / _REACH
        if distance < finest:
            spread = spread_of(kernel, state.location[j], state.log_spread[j])
            finest = min(finest, max(distance, math.sqrt(spread * spread + error * error)))
    return (panel.high[0] - low) / finest


@inner
def refine(grid: GridRecord, arena: Any, tolerance: float) -> bool:
    """Halve the panels whose errors keep the last `error_bound` above `tolerance`, keeping their order.

    Returns whether there was room. If not, the grid must be laid out afresh.
    """
    panels, errors, count = integers(grid.panels), floats(grid.errors), grid.panel_count
    worst = 0.0
    for index in range(count):
        worst = max(worst, errors[2 * index] + errors[2 * index + 1])
    limit = min(max(tolerance / count, worst / _REFINED_SHARE), tolerance / 2)
    end = count
    for index in range(count):
        end += errors[2 * index] + errors[2 * index + 1] >= limit
    if end > grid.capacity:
        return False
    grid.panel_count = end
    for index in range(count - 1, -1, -1):
        offset = panels[index]
        if errors[2 * index] + errors[2 * index + 1] >= limit:
            axis = int(errors[2 * index + 1] > errors[2 * index])
            for upper in range(1, -1, -1):
                end -= 1
                panels[end] = half_of(arena, offset, axis, upper)
                if panels[end] == NO_ROOM:
                    return False
        else:
            end -= 1
            panels[end] = offset
    return True
