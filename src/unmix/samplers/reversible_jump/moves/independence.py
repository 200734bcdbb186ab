"""An independence proposal from normal approximations at the modes (Tierney 1994; Green 2003).

The modes may differ in k and in structure. Labels mean nothing, so the target is a set of components, whose
density is k! times that of one labelling. A mode reads a set in the one order that `match` gives, and a
proposal that it would read in another order than it was drawn is refused. With q the sum over the modes of
their chance times their density in that order, the acceptance ratio is

    k_new! posterior(new) q(old) / (k_old! posterior(old) q(new)).
"""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import square
from unmix.samplers.reversible_jump.approximations import Approximations, match
from unmix.samplers.reversible_jump.geometry import (
    ALL,
    choose_block,
    displace,
    draw_move,
    log_density_of_move,
)
from unmix.samplers.reversible_jump.state import (
    Model,
    State,
    Workspace,
    copy_row,
    copy_state,
    decide,
    log_posterior,
    score,
)


@inner
def _log_proposal(model: Model, work: Workspace, modes: Approximations, state: State) -> float:
    """log(q / k!)."""
    size, move, value = choose_block(model.prior, state, work, ALL, ALL), work.vectors[1], -math.inf
    for m in range(len(modes.chances)):
        if modes.sizes[m, 0] == state.head.k and modes.sizes[m, 1] == state.head.structure:
            match(modes, m, state)
            for c in range(size):
                j, a = abs(work.block[c, 0]), work.block[c, 1]
                move[c] = state.theta[modes.order[j], a] - modes.theta[m, j, a]
            factor = square(modes.factors[m], size)
            term = math.log(modes.chances[m]) + log_density_of_move(factor, move, 0.0, 1.0, move)
            value = max(value, term) + math.log1p(math.exp(-abs(value - term)))
            work.cost[0] += size * (10 + size / 2)
    return value - math.lgamma(state.head.k + 1)


@inner
def independence(model: Model, work: Workspace, rng: Any, modes: Approximations) -> bool:
    now, trial, move = work.now, work.trial, work.vectors[1]
    log_ratio = _log_proposal(model, work, modes, now) - log_posterior(now)
    if log_ratio == -math.inf:
        return False
    m, rest = 0, rng.random() - modes.chances[0]
    while rest > 0 and m < len(modes.chances) - 1:
        m, rest = m + 1, rest - modes.chances[m + 1]
    copy_state(trial, now)
    trial.head.k, trial.head.structure = modes.sizes[m, 0], modes.sizes[m, 1]
    for j in range(trial.head.k + 1):
        copy_row(trial.theta[j], modes.theta[m, j])
    size = choose_block(model.prior, trial, work, ALL, ALL)
    draw_move(square(modes.factors[m], size), modes.factors[m], 0.0, 1.0, rng, move)
    displace(model, work, size, move, 1.0)
    if match(modes, m, trial):
        return False
    return decide(work, log_ratio + score(model, work) - _log_proposal(model, work, modes, trial), rng)
