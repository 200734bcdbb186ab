"""A change of structure: of which parameters are fixed, shared or each component's own.

The columns whose kind changes are set to their centres. From there one Newton step gives a normal proposal
for them under either structure (Brooks, Giudici & Roberts 2003). The new structure is any other, and the
acceptance ratio is

    posterior(new) q(old values) / (posterior(old) q(new values)).
"""

from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import square
from unmix.numerics.triangular import as_index
from unmix.samplers.reversible_jump.geometry import (
    ALL,
    choose_block,
    displace,
    draw_move,
    linearise,
    log_density_of_move,
)
from unmix.samplers.reversible_jump.moves.neighbours import pick
from unmix.samplers.reversible_jump.state import (
    Model,
    Workspace,
    copy_state,
    decide,
    log_posterior,
    score,
    score_afresh,
)


@inner
def _linearise_changes(model: Model, work: Workspace, structure: int, other: int) -> int:
    """Approximate the posterior under `structure` of the columns that differ in `other`."""
    kinds, block, trial = model.prior.kinds, work.block, work.trial
    trial.head.structure, size = structure, as_index(0)
    for c in range(choose_block(model.prior, trial, work, ALL, ALL)):
        if kinds[structure, block[c, 1]] != kinds[other, block[c, 1]]:
            block[size, 0], block[size, 1] = block[c, 0], block[c, 1]
            size += 1
    for j in range(1, trial.head.k + 1):
        work.is_differentiated[trial.slot[j]] = False
    linearise(model, work, trial, size)
    return size


@inner
def change_structure(model: Model, work: Workspace, rng: Any) -> bool:
    now, trial, kinds = work.now, work.trial, model.prior.kinds
    old, mean, move = now.head.structure, work.vectors[0], work.vectors[1]
    new = (old + pick(rng, len(kinds) - 1)) % len(kinds)
    copy_state(trial, now)
    for a in range(kinds.shape[1]):
        for j in range(1, now.head.k + 1):
            if kinds[old, a] != kinds[new, a]:
                trial.theta[j, a] = model.prior.columns[a].centre
    score_afresh(model, work)

    size = _linearise_changes(model, work, old, new)
    for c in range(size):
        j, a = abs(work.block[c, 0]), work.block[c, 1]
        move[c] = now.theta[j, a] - trial.theta[j, a]
    log_ratio = log_density_of_move(square(work.metric, size), mean, 1.0, 1.0, move) - log_posterior(now)

    size = _linearise_changes(model, work, new, old)
    draw_move(square(work.metric, size), mean, 1.0, 1.0, rng, move)
    log_ratio -= log_density_of_move(square(work.metric, size), mean, 1.0, 1.0, move)
    displace(model, work, size, move, 1.0)
    for j in range(1, trial.head.k + 1):
        work.is_differentiated[trial.slot[j]] = False
    return decide(work, log_ratio + score(model, work), rng)
