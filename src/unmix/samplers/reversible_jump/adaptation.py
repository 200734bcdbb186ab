"""From modes to normal approximations that are fit to propose from, by a short pilot run at each.

Laplace's approximation can miss a posterior that is skewed or has a wall. The pilot's draws x and gradients g
give a better covariance: the matrix S with S Cov(g) S = Cov(x), which minimises the Fisher divergence and is
exact for a normal posterior. All of this is over before any draw is kept.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Array
from unmix.priors.components import LOG_2PI
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.samplers.reversible_jump.approximations import Approximations
from unmix.samplers.reversible_jump.geometry import ALL
from unmix.samplers.reversible_jump.modes import Mode, set_state
from unmix.samplers.reversible_jump.state import Model, Workspace, workspace
from unmix.samplers.reversible_jump.sweep import room_for, schedule_of, sweeps

_PILOTS = (30, 70, 140)  # trajectories in each round
_PILOT_MOVES = {"hamiltonian": 1.0, "single": 0.3}
_FIRST_STEP = 0.4  # of the leapfrog
_GOOD_STEP = 0.6  # at which the metric needs no further round
_PRIOR_DRAWS = 3.0  # that the approximation so far counts as
_NEGLIGIBLE = 7.0  # in log evidence below the best
_FLATTENING = 0.6  # the power of the evidence in a mode's chance, since the evidence is only approximate


class Approximation(NamedTuple):
    """A normal law for the coordinates of `mode`, its leapfrog step, and the log evidence that it gives."""

    mode: Mode
    theta: Array
    factor: Array
    step: float
    evidence: float


def laplace(mode: Mode) -> Approximation:
    return Approximation(mode, mode.theta, mode.factor, _FIRST_STEP, mode.evidence)


def packed(normals: Sequence[Approximation], columns: int) -> Approximations:
    most = max((normal.mode.k for normal in normals), default=0)
    theta, precision = np.zeros((2, len(normals), 1 + most, columns))
    factors = np.zeros((len(normals), max((normal.factor.size for normal in normals), default=1)))
    for m, (mode, centre, factor, *_) in enumerate(normals):
        theta[m, : 1 + mode.k], factors[m, : factor.size] = centre, factor.ravel()
        own = mode.block[:, 0] > 0
        precision[m][tuple(mode.block[own].T)] = 1 / np.square(np.linalg.inv(factor)).sum(axis=0)[own]
    evidence = _FLATTENING * np.array([normal.evidence for normal in normals])
    chances = np.exp(evidence - evidence.max(initial=-np.inf))
    chances *= (
        np.minimum([normal.step for normal in normals], _GOOD_STEP) ** 2
    )  # a short step shows a poor fit
    sizes = np.array([(normal.mode.k, normal.mode.structure) for normal in normals], np.int64).reshape(-1, 2)
    steps, order = (
        np.array([normal.step for normal in normals], float),
        np.zeros(1 + MAX_COMPONENTS, np.int64),
    )
    return Approximations(sizes, chances / chances.sum(), theta, precision, factors, steps, order)


def adapted(
    model: Model, modes: Sequence[Mode], rng: np.random.Generator, others: Sequence[Approximation] = ()
) -> list[Approximation]:
    """An approximation for each mode that matters, and any `others` that still do, best first."""
    work, normals = workspace(model), [laplace(mode) for mode in modes]
    least = -math.inf
    for index, draws in enumerate(_PILOTS):
        normals = [
            normal if index and normal.step > _GOOD_STEP else _refitted(model, work, normal, draws, rng)
            for normal in normals
        ]
        least = max(normal.evidence for normal in (*normals, *others)) - _NEGLIGIBLE
        normals = [normal for normal in normals if normal.evidence > least]
    return sorted((n for n in (*normals, *others) if n.evidence > least), key=lambda normal: -normal.evidence)


def _power(matrix: Array, power: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12) ** power @ vectors.T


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
