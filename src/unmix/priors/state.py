"""A mixture as compiled code holds it."""

from typing import Annotated

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import inner
from unmix.numerics.records import Integers, TypedRecord
from unmix.priors.on_k import MAX_COMPONENTS

UNSCORED = -1


class StateRecord(TypedRecord):
    k: int
    weight: Annotated[Array, MAX_COMPONENTS]  # known components come first, and the rest in any order
    location: Annotated[Array, MAX_COMPONENTS]
    log_spread: Annotated[Array, MAX_COMPONENTS]
    slot: Annotated[Integers, MAX_COMPONENTS]  # where the component's densities are cached, or UNSCORED
    shared_log_spread: float  # the spread that is known or shared, where there is one
    log_prior: float
    log_likelihood: float


@inner
def copy_state(source: StateRecord, target: StateRecord) -> None:
    target.k = source.k
    for j in range(source.k):
        target.weight[j] = source.weight[j]
        target.location[j] = source.location[j]
        target.log_spread[j] = source.log_spread[j]
        target.slot[j] = source.slot[j]
    target.shared_log_spread = source.shared_log_spread
    target.log_prior = source.log_prior
    target.log_likelihood = source.log_likelihood


@inner
def place(state: StateRecord, j: int, weight: float, location: float, log_spread: float) -> None:
    state.weight[j] = weight
    state.location[j] = location
    state.log_spread[j] = log_spread
    state.slot[j] = UNSCORED


@inner
def remove(state: StateRecord, j: int) -> None:
    """Drop component `j` and move the last one into its place. Weights are left as they are."""
    state.k -= 1
    place(state, j, state.weight[state.k], state.location[state.k], state.log_spread[state.k])
    state.slot[j] = state.slot[state.k]
