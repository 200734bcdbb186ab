"""A cluster's rows, their likelihood, and the prior of the clusters' parameters."""

import math
from typing import Any

from unmix.numerics.compiling import exact, inner
from unmix.numerics.memory import floats, integers
from unmix.priors.one_column import KNOWN_SPREAD, PriorRecord, location_prior, spread_prior
from unmix.priors.state import StateRecord
from unmix.samplers.allocation.records import NO_SLOT, AllocationRecord
from unmix.samplers.scoring.grid import (
    DENSITY,
    SIDE,
    UPPER,
    WIDTH,
    GridRecord,
    X,
    column,
    log_densities,
    spread_of,
)
from unmix.samplers.scoring.likelihood import component_work


@exact
def take_slot(chain: AllocationRecord) -> int:
    chain.free_count -= 1
    return chain.free[chain.free_count]


@exact
def release_slot(chain: AllocationRecord, slot: int) -> None:
    chain.free[chain.free_count] = slot
    chain.free_count += 1


@inner
def gather(chain: AllocationRecord, slot: int, other_slot: int) -> None:
    """Copy the rows that have either label to `chain.members`."""
    rows, members = chain.rows, chain.members
    labels, places, size, exact_size = integers(chain.labels), integers(chain.member_rows), 0, 0
    for i in range(rows.size):
        places[size] = i
        size += (labels[i] == slot) | (labels[i] == other_slot)
        exact_size = size if i < rows.exact else exact_size
    members.size, members.exact = size, exact_size
    for index in (X, SIDE, WIDTH, UPPER):
        if index in (X, SIDE) or exact_size < size:
            source, target = floats(column(rows, index)), floats(column(members, index))
            for i in range(size):
                target[i] = source[places[i]]
    chain.gathered = slot if other_slot == NO_SLOT else NO_SLOT
    chain.work += rows.size + 2 * size


@inner
def score_rows(
    chain: AllocationRecord, grid: GridRecord, index: int, location: float, log_spread: float
) -> Any:
    """Put a component's log densities in one of the grid's density columns, and return that."""
    out = column(grid, DENSITY + index)
    log_densities(grid, chain.kernel, location, spread_of(chain.kernel, location, log_spread), out)
    chain.work += component_work(grid, chain.kernel)
    return floats(out)


@inner
def refresh_sums(chain: AllocationRecord) -> None:
    """Prepare `log_likelihood` after labels have changed."""
    chain.gathered = NO_SLOT
    if not chain.has_sums:
        return
    for j in range(chain.now.k):
        slot = chain.now.slot[j]
        chain.origin[slot], chain.total[slot], chain.squares[slot] = chain.now.location[j], 0.0, 0.0
    x, labels = floats(column(chain.rows, X)), integers(chain.labels)
    for i in range(chain.rows.size):
        distance = x[i] - chain.origin[labels[i]]
        chain.total[labels[i]] += distance
        chain.squares[labels[i]] += distance * distance
    chain.work += 2 * chain.rows.size


@inner
def log_likelihood(chain: AllocationRecord, state: StateRecord, j: int) -> float:
    """That of the rows in cluster `j`, apart from a constant."""
    slot, location = state.slot[j], state.location[j]
    if chain.has_sums:
        spread, shift = spread_of(chain.kernel, location, state.log_spread[j]), location - chain.origin[slot]
        squares = chain.squares[slot] - shift * (2 * chain.total[slot] - shift * chain.size[slot])
        return -chain.size[slot] * math.log(spread) - squares / (2 * spread * spread)
    if chain.gathered != slot:
        gather(chain, slot, NO_SLOT)
    values, total = score_rows(chain, chain.members, 0, location, state.log_spread[j]), 0.0
    for i in range(chain.members.size):
        total += values[i]
    return total


@inner
def log_parameter_prior(prior: PriorRecord, state: StateRecord) -> float:
    """The log density of the clusters' locations and log spreads, with hyperparameters integrated out."""
    for j in range(state.k):
        if not state.log_spread[j] < prior.most_log_spread:
            return -math.inf
    total = spread_prior(prior, state)[0] if prior.spread_kind != KNOWN_SPREAD else 0.0
    for j in range(state.k if prior.free_location[0] else 0):
        total += location_prior(prior, state.location[j], state.log_spread[j])[0]
    return total
