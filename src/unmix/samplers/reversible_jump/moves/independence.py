"""An independence proposal from Student approximations at the modes (Tierney 1994; Green 2003).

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
from unmix.samplers.reversible_jump.geometry import ALL, choose_block, displace, draw_move
from unmix.samplers.reversible_jump.state import (
    Model,
    State,
    Workspace,
    copy_row,
    copy_state,
    keep,
    log_posterior,
    score,
)


@inner
def _log_term(work: Workspace, modes: Approximations, m: int, state: State, size: int) -> float:
    """One mode's part of log(q / k!), once it has been matched."""
    z, squares = work.vectors[1], 0.0
    for d in range(size):  # L' times the distance from the mode, by rows of L
        j, a, row = abs(work.block[d, 0]), work.block[d, 1], modes.factors[m, d * size : (d + 1) * size]
        distance = state.theta[modes.order[j], a] - modes.theta[m, j, a]
        for c in range(d):
            z[c] += row[c] * distance
        z[d] = row[d] * distance
    for c in range(size):
        squares += z[c] ** 2
    work.cost[0] += 50 + size * (8 + size / 4)
    fall = (modes.df[m] + size) / 2 * math.log1p(squares / modes.df[m])
    return math.log(modes.chances[m]) + modes.log_heights[m] - fall


@inner
def _log_proposal(model: Model, work: Workspace, modes: Approximations, state: State) -> float:
    """log(q / k!)."""
    size, value = choose_block(model.prior, state, work, ALL, ALL), -math.inf
    for m in range(len(modes.chances)):
        if modes.sizes[m, 0] == state.head.k and modes.sizes[m, 1] == state.head.structure:
            match(modes, m, state)
            term = _log_term(work, modes, m, state, size)
            value = max(value, term) + math.log1p(math.exp(-abs(value - term)))
    return value


@inner
def independence(model: Model, work: Workspace, rng: Any, modes: Approximations) -> bool:
    now, trial, move = work.now, work.trial, work.vectors[1]
    if math.isnan(now.head.log_proposal):
        now.head.log_proposal = _log_proposal(model, work, modes, now)
    if now.head.log_proposal == -math.inf:
        return False
    m, rest = 0, rng.random() - modes.chances[0]
    while rest > 0 and m < len(modes.chances) - 1:
        m, rest = m + 1, rest - modes.chances[m + 1]
    copy_state(trial, now)
    trial.head.k, trial.head.structure = modes.sizes[m, 0], modes.sizes[m, 1]
    for j in range(trial.head.k + 1):
        copy_row(trial.theta[j], modes.theta[m, j])
    size = choose_block(model.prior, trial, work, ALL, ALL)
    width = math.sqrt(modes.df[m] / (2 * rng.standard_gamma(modes.df[m] / 2)))
    draw_move(square(modes.factors[m], size), modes.factors[m], 0.0, width, rng, move)
    displace(model, work, size, move, 1.0)
    if match(modes, m, trial):
        return False
    # The move is accepted if log q(new) is below this. One term of q is usually enough to refuse it.
    most = score(model, work) - log_posterior(now) + now.head.log_proposal + rng.standard_exponential()
    if not _log_term(work, modes, m, trial, size) < most:
        return False
    trial.head.log_proposal = _log_proposal(model, work, modes, trial)
    is_accepted = trial.head.log_proposal < most
    if is_accepted:
        keep(work)
    return is_accepted
