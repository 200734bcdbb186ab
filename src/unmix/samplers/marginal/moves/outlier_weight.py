"""An independence step (Tierney 1994) for the weight of a component far from the bulk.

A wild value's component holds one row, and the mean of the whole mixture hangs on its weight. The new weight
w' is drawn from the gamma density g that it would have with one row, and the others are scaled to make room:

    proposal ratio x Jacobian = g(w) / g(w') x ((1 - w') / (1 - w))^(k - 2).
"""

import math

from numpy.random import Generator

from unmix.numerics.compiling import inner
from unmix.samplers.marginal.move import Move
from unmix.samplers.marginal.records import ChainRecord


@inner
def redraw_weight(chain: ChainRecord, rng: Generator) -> float:
    state, count = chain.trial, 0
    for j in range(state.k):
        if not chain.bulk[0] <= state.location[j] <= chain.bulk[1]:
            chain.order[count] = j
            count += 1
    if count == 0 or state.k == 1:
        return -math.inf
    j = chain.order[int(rng.random() * count)]
    shape, rate = chain.prior.concentration + 1, chain.scales.rows + state.k
    old, new = state.weight[j], rng.standard_gamma(shape) / rate
    if not (old < 1 and new < 1):
        return -math.inf
    rest = 0.0
    for other in range(state.k):
        rest += state.weight[other] if other != j else 0.0
    for other in range(state.k):
        state.weight[other] = state.weight[other] * (1 - new) / rest if other != j else new
    log_jacobian = (state.k - 2) * math.log((1 - new) / rest)
    return (shape - 1) * math.log(old / new) - rate * (old - new) + log_jacobian


OUTLIER_WEIGHT = Move(
    "outlier-weight", redraw_weight, 60, lambda context: 0 if context.has_few_rows else min(context.wild, 4)
)
