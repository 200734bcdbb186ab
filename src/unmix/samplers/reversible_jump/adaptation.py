"""From modes to normal approximations that are fit to propose from, by a short pilot run at each.

Laplace's approximation can miss a posterior that is skewed or has a wall. The pilot's draws x and gradients g
give a better covariance: the matrix S with S Cov(g) S = Cov(x), which minimises the Fisher divergence and is
exact for a normal posterior. All of this is over before any draw is kept.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.components import LOG_2PI
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.samplers.driver import Block
from unmix.samplers.reversible_jump.approximations import Approximations
from unmix.samplers.reversible_jump.geometry import ALL
from unmix.samplers.reversible_jump.modes import Mode, find_mode, set_state
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, Workspace, workspace
from unmix.samplers.reversible_jump.sweep import room_for, schedule_of, sweeps

_NEGLIGIBLE = 7.0  # in log evidence below the best
_PILOTS = ((30, math.inf), (70, _NEGLIGIBLE), (140, 3.0))  # trajectories, for modes so near the best
_PILOT_MOVES = {"hamiltonian": 1.0, "single": 0.3}
_FIRST_STEP = 0.4  # of the leapfrog
_GOOD_STEP = 0.6  # at which the metric needs no further round
_PRIOR_DRAWS = 3.0  # that the approximation so far counts as
_FLATTENING = 0.4  # the power of the evidence in a mode's chance; a chain leaves a mode at about that chance
_LEAST_DF = 6.0  # of a proposal, whose tails must outlast the posterior's
_WORST_CONDITION = 1e12  # past which rounding could make a matrix indefinite
_STUCK_DRAWS, _MOST_ADDED = 40, 10
_LOCAL_STEPS = 2  # of Fisher scoring, which bring a draw to the ridge that it is near
_FEW_ROWS = 2.0  # with which a component is left out of a climb
_VISIT_BONUS = 1.0  # in log evidence, which is only approximate, for each draw that led to a mode


class Approximation(NamedTuple):
    """A normal law for the coordinates of `mode`, its leapfrog step, and the log evidence that it gives.

    One that `is_local` lies where a chain was stuck, and not at a peak. It has no step and no evidence.
    """

    mode: Mode
    theta: Array
    factor: Array
    step: float = 0.0
    evidence: float = -math.inf

    @property
    def is_local(self) -> bool:
        return self.step == 0


def laplace(mode: Mode) -> Approximation:
    return Approximation(mode, mode.theta, mode.factor, _FIRST_STEP, mode.evidence)


def packed(normals: Sequence[Approximation], columns: int) -> Approximations:
    most = max((normal.mode.k for normal in normals), default=0)
    theta, precision = np.zeros((2, len(normals), 1 + most, columns))
    factors = np.zeros((len(normals), max((normal.factor.size for normal in normals), default=1)))
    sizes, (df, log_heights, steps) = np.empty((len(normals), 2), np.int64), np.empty((3, len(normals)))
    for m, (mode, centre, factor, step, _) in enumerate(normals):
        theta[m, : 1 + mode.k], factors[m, : factor.size], steps[m] = centre, factor.ravel(), step
        own, size = mode.block[:, 0] > 0, len(factor)
        precision[m][tuple(mode.block[own].T)] = 1 / np.square(np.linalg.inv(factor)).sum(axis=0)[own]
        sizes[m], df[m] = (mode.k, mode.structure), _LEAST_DF + size / 2
        log_heights[m] = (
            math.lgamma((df[m] + size) / 2)
            - math.lgamma(df[m] / 2)
            - size / 2 * math.log(df[m] * math.pi)
            + np.log(factor.diagonal()).sum()
            - math.lgamma(mode.k + 1)
        )
    evidence = _FLATTENING * np.array([normal.evidence for normal in normals])
    chances = np.exp(evidence - evidence.max(initial=-np.inf))
    local = [m for m, normal in enumerate(normals) if normal.is_local]
    chances[local] = chances.sum() / max(len(local), 1)  # so that they have half of all
    chances, order = chances / chances.sum(), np.zeros(1 + MAX_COMPONENTS, np.int64)
    return Approximations(sizes, chances, df, log_heights, theta, precision, factors, steps, order)


def adapted(
    model: Model, modes: Sequence[Mode], rng: np.random.Generator, others: Sequence[Approximation] = ()
) -> list[Approximation]:
    """An approximation for each mode that matters, and any `others` that still do, best first."""
    work, normals = workspace(model), [laplace(mode) for mode in modes]
    best = max(normal.evidence for normal in (*normals, *others))
    for index, (draws, window) in enumerate(_PILOTS):
        normals = [
            _refitted(model, work, normal, draws, rng)
            if not index or (normal.step < _GOOD_STEP and normal.evidence > best - window)
            else normal
            for normal in normals
        ]
        best = max(normal.evidence for normal in (*normals, *others))
    kept = [normal for normal in (*normals, *others) if normal.evidence > best - _NEGLIGIBLE]
    return sorted(kept, key=lambda normal: -normal.evidence)


def readapted(
    search: Search, normals: Sequence[Approximation], draws: Block, rng: np.random.Generator
) -> list[Approximation]:
    """More approximations, for where the chains that made these `draws` were stuck.

    As in incremental mixture MCMC (Maire et al. 2019), some are local: they lie at such draws, and come
    last. The others are at the modes uphill of them.
    """
    model, stuck, tried = search.model, _stuck(draws), {normal.mode for normal in normals}
    visits: Counter[Mode] = Counter()
    for theta, structure, size in stuck:
        if (is_kept := np.append(True, size[1:] > _FEW_ROWS)).sum() > 1:
            visits[search.add(theta[is_kept], structure)] += 1
    modes = [mode for mode in visits if mode not in tried and np.isfinite(model.prior.log_p_k[mode.k])]
    modes.sort(key=lambda mode: -mode.evidence - _VISIT_BONUS * visits[mode])
    work = workspace(model)
    near = [find_mode(model, work, theta, structure, _LOCAL_STEPS) for theta, structure, _ in stuck[::2]]
    return [
        *adapted(model, modes[:_MOST_ADDED], rng, [normal for normal in normals if not normal.is_local]),
        *(normal for normal in normals if normal.is_local),
        *(Approximation(at, at.theta, at.factor) for at in near if at.evidence > -math.inf),
    ]


def _stuck(draws: Block) -> list[tuple[Array, int, Array]]:
    """The `theta`, structure and `size` of draws, picked by how long their chain went without a redraw."""
    spell = np.cumsum(np.diff(draws["redraws"], prepend=-1).ravel() != 0)
    lengths = np.cumsum(np.bincount(spell)[spell])
    picked = np.searchsorted(lengths, (np.arange(_STUCK_DRAWS) + 0.5) / _STUCK_DRAWS * lengths[-1])
    theta, structure, size, k = (
        draws[name].reshape(-1, *draws[name].shape[2:])
        for name in ("theta", "structure", "size", "components")
    )
    return [(theta[i, : 1 + k[i]], int(structure[i]), size[i, : 1 + k[i]]) for i in picked]


def _power(matrix: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, values[-1] / _WORST_CONDITION) ** power @ vectors.T


def _refitted(
    model: Model, work: Workspace, normal: Approximation, draws: int, rng: np.random.Generator
) -> Approximation:
    mode, factor, size = normal.mode, normal.factor, len(normal.factor)
    table, kept = packed([normal], model.likelihood.columns), room_for(draws, work, size)
    set_state(work, mode.theta, mode.structure)
    sweeps(model, work, rng, table, schedule_of(_PILOT_MOVES), True, 1, kept)

    inverse, (owner, column) = np.linalg.inv(factor), mode.block.T
    x = (kept.theta[:, np.abs(owner), column] - normal.theta[np.abs(owner), column]) @ factor
    g = kept.gradient @ inverse.T
    of_x, of_g = (
        (draws * np.cov(v.T) + _PRIOR_DRAWS * np.eye(size)) / (draws + _PRIOR_DRAWS) for v in (x, g)
    )
    root = _power(of_x, 0.5)
    precision = _power(root @ _power(root @ of_g @ root, -0.5) @ root, -1.0)
    shift = inverse.T @ (x.mean(axis=0) + np.linalg.solve(precision, g.mean(axis=0)))
    theta = normal.theta.copy()
    theta[owner[owner != ALL], column[owner != ALL]] += shift[owner != ALL]
    theta[1:, column[owner == ALL]] += shift[owner == ALL]
    factor = factor @ np.linalg.cholesky(precision)
    entropy = size * (1 + LOG_2PI) / 2 - np.log(factor.diagonal()).sum()
    evidence = kept.heads[:, 2:].sum(axis=1).mean() + entropy + math.lgamma(mode.k + 1)
    return Approximation(mode, theta, factor, float(table.step[0]), float(evidence))
