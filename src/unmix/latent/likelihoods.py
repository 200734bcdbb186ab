"""The latent models' log likelihoods and gradients, with the latent variable summed out.

Each model's data are a NamedTuple whose `scratch` belongs to one chain. Its function takes the tuple, the
noise level, the coefficients and room for the gradient, and is right up to a constant.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from unmix.latent.algebra import add_multiple, combine, dot, fill, project
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled, inner
from unmix.numerics.vectormath import vexp, vlog

CHUNK = 128  # rows that the regression scores at once, so that its tables stay in the fastest caches
_TINY = 1e-280


class Tilted(NamedTuple):
    """Fixed cells whose log weights are `offset + coefficients @ basis`.

    `kernel` is levels x rows x cells; a row is negligible outside its cells `reach[row, 0]:reach[row, 1]`.
    """

    weights: Array
    kernel: Array
    reach: NDArray[np.intp]
    offset: Array
    basis: Array
    scratch: Array  # 4 x max(rows, cells)


@inner
def _tilted(data: Tilted, level: int, coefficients: Array, gradient: Array) -> float:
    rows, cells = len(data.weights), len(data.offset)
    mass, pull = data.scratch[0, :cells], data.scratch[1, :cells]
    heights, shares = data.scratch[2, :rows], data.scratch[3, :rows]
    combine(mass, data.offset, coefficients, data.basis)
    top, total, count, value = -math.inf, 0.0, 0.0, 0.0
    for j in range(cells):
        top = max(top, mass[j])
    for j in range(cells):
        mass[j] = vexp(mass[j] - top)
        total += mass[j]
    for i in range(rows):
        start, stop = data.reach[i, 0], data.reach[i, 1]
        heights[i] = dot(data.kernel[level, i, start:], mass[start:], stop - start) + _TINY
    for i in range(rows):
        value += data.weights[i] * vlog(heights[i])
        shares[i] = data.weights[i] / heights[i]
        count += data.weights[i]
    fill(pull, -count / total)
    for i in range(rows):
        start, stop = data.reach[i, 0], data.reach[i, 1]
        add_multiple(pull[start:], shares[i], data.kernel[level, i, start:], stop - start)
    for j in range(cells):
        pull[j] *= mass[j]
    project(gradient, data.basis, pull)
    return value - count * math.log(total)


class Additive(NamedTuple):
    """Cells of fixed weight at `offset + coefficients[:-1] @ basis`; the last coefficient is the log noise.

    The grid of latent values is stored coarse to fine: its first `sizes[k]` cells are a rule of their own,
    and the coarsest is in latent order. `noise_prior` holds the inverse-gamma shape and scale
    of the noise variance, and the least noise allowed.
    """

    values: Array
    weights: Array
    error_variances: Array
    cell_weights: Array
    sizes: NDArray[np.intp]
    offset: Array
    basis: Array
    noise_prior: Array
    scratch: Array  # 5 x max(rows, cells)


RIPPLE_FREE = 1.25  # atoms this many noise sds apart leave ripples of 2 exp(-2 pi^2 / 1.25^2) = 7e-6
WIDE = 100.0  # the normal prior that stands in for the log noise's own, and is divided out again


@inner
def _additive(data: Additive, level: int, coefficients: Array, gradient: Array) -> float:
    rows, terms = len(data.values), len(data.basis)
    atoms, pull = data.scratch[0], data.scratch[1]
    heights, rates, terms_of_row = data.scratch[2, :rows], data.scratch[3, :rows], data.scratch[4]
    log_noise = coefficients[terms]
    noise = math.exp(log_noise)
    fill(gradient, 0.0)

    cells = data.sizes[0]
    combine(atoms[:cells], data.offset, coefficients, data.basis)
    gap = 0.0
    for j in range(1, cells):
        gap = max(gap, abs(atoms[j] - atoms[j - 1]))
    for size in data.sizes[1:]:
        if gap > RIPPLE_FREE * noise:
            cells, gap = size, gap / 2
    if not (gap <= RIPPLE_FREE * noise and noise >= data.noise_prior[2]):
        return -math.inf
    if cells > data.sizes[0]:
        combine(atoms[:cells], data.offset, coefficients, data.basis)

    total = 0.0
    for i in range(rows):
        rates[i] = 0.5 / (noise * noise + data.error_variances[i])
    for j in range(cells):
        total += data.cell_weights[j]
    fill(pull[:cells], 0.0)
    segment = 0.0
    for i in range(rows):
        height, spread = _TINY, 0.0
        row, rate = data.values[i], rates[i]
        for j in range(cells):
            gap = row - atoms[j]
            term = data.cell_weights[j] * vexp(-rate * gap * gap)
            height += term
            terms_of_row[j] = term * gap
            spread += term * gap * gap
        heights[i] = height
        share = 2 * rate * data.weights[i] / height
        add_multiple(pull, share, terms_of_row, cells)
        segment += 2 * rate * (share * spread - data.weights[i])
    value = 0.0
    for i in range(rows):
        value += data.weights[i] * (vlog(heights[i] / total) + 0.5 * vlog(rates[i]))
    project(gradient, data.basis, pull[:cells])
    shape, scale = data.noise_prior[0], data.noise_prior[1]
    gradient[terms] = segment * noise**2 - 2 * shape + 2 * scale / noise**2 + log_noise / WIDE**2
    return value - 2 * shape * log_noise - scale / noise**2 + 0.5 * (log_noise / WIDE) ** 2


class Conditional(NamedTuple):
    """(value - location) / scale follows fixed cells, whose log weights move with the predictors.

    The coefficients are those of the location, of the log scale, of `shape` and then, for each feature in
    `drivers`, of `tilts`. Arrays over rows are chunks x ... x CHUNK, padded with rows of weight 0.
    """

    values: Array
    weights: Array
    location: Array
    log_scale: Array
    drivers: Array
    atoms: Array
    sds: Array  # levels x cells
    offset: Array
    shape: Array
    tilts: Array
    scratch: Array  # (2 cells + 2 drivers + 9) x CHUNK


@inner
def _conditional(data: Conditional, level: int, coefficients: Array, gradient: Array) -> float:
    cells, drivers, tilts = len(data.atoms), data.drivers.shape[1], len(data.tilts)
    scale_at = data.location.shape[1]
    shape_at = scale_at + data.log_scale.shape[1]
    tilts_at = shape_at + len(data.shape)
    room = data.scratch
    zero, residual, log_scale, total, height = room[0], room[1], room[2], room[3], room[4]
    slope, work, base, base_pull = room[5], room[6], room[7, :cells], room[8, :cells]
    mass, joint = room[9 : 9 + cells], room[9 + cells : 9 + 2 * cells]
    moves, move_pulls = room[9 + 2 * cells : 9 + 2 * cells + drivers], room[9 + 2 * cells + drivers :]

    fill(zero, 0.0)
    fill(gradient, 0.0)
    fill(base_pull, 0.0)
    combine(base, data.offset, coefficients[shape_at:], data.shape)
    for k in range(drivers):
        combine(moves[k, :cells], zero, coefficients[tilts_at + k * tilts :], data.tilts)
        fill(move_pulls[k], 0.0)

    value = 0.0
    for chunk in range(len(data.values)):
        values, weights, features = data.values[chunk], data.weights[chunk], data.drivers[chunk]
        combine(residual, zero, coefficients, data.location[chunk])
        combine(log_scale, zero, coefficients[scale_at:], data.log_scale[chunk])
        for i in range(CHUNK):
            residual[i] = (values[i] - residual[i]) * vexp(-log_scale[i])
        fill(total, 1e-150)
        fill(height, _TINY)
        fill(slope, 0.0)
        for j in range(cells):
            _cell_mass(mass[j], base[j], moves, j, features, total)
            _cell_height(joint[j], mass[j], residual, data.atoms[j], 1 / data.sds[level, j], height, slope)
        for i in range(CHUNK):
            value += weights[i] * (vlog(height[i] / total[i]) - log_scale[i])
        for i in range(CHUNK):
            total[i] = weights[i] / total[i]
            height[i] = weights[i] / height[i]
        for i in range(CHUNK):
            slope[i] *= height[i]
            work[i] = slope[i] * vexp(-log_scale[i])
        for k in range(scale_at):
            gradient[k] += dot(data.location[chunk, k], work, CHUNK)
        for i in range(CHUNK):
            work[i] = slope[i] * residual[i] - weights[i]
        for k in range(shape_at - scale_at):
            gradient[scale_at + k] += dot(data.log_scale[chunk, k], work, CHUNK)
        for j in range(cells):
            pull = 0.0
            for i in range(CHUNK):
                work[i] = joint[j, i] * height[i] - mass[j, i] * total[i]
                pull += work[i]
            base_pull[j] += pull
            for k in range(drivers):
                move_pulls[k, j] += dot(features[k], work, CHUNK)

    project(gradient[shape_at:], data.shape, base_pull)
    for k in range(drivers):
        project(gradient[tilts_at + k * tilts :], data.tilts, move_pulls[k, :cells])
    return value


@inner
def _cell_mass(mass: Array, base: float, moves: Array, cell: int, features: Array, total: Array) -> None:
    for i in range(CHUNK):
        mass[i] = base
    for k in range(len(features)):
        add_multiple(mass, moves[k, cell], features[k], CHUNK)
    for i in range(CHUNK):
        mass[i] = vexp(mass[i])
        total[i] += mass[i]


@inner
def _cell_height(
    joint: Array, mass: Array, residual: Array, atom: float, rate: float, height: Array, slope: Array
) -> None:
    for i in range(CHUNK):
        gap = (residual[i] - atom) * rate
        joint[i] = mass[i] * rate * vexp(-0.5 * gap * gap)
    for i in range(CHUNK):
        height[i] += joint[i]
        slope[i] += joint[i] * (residual[i] - atom) * rate * rate


Data = Tilted | Additive | Conditional
_FUNCTIONS: dict[type, Any] = {Tilted: _tilted, Additive: _additive, Conditional: _conditional}


def score(data: Data, level: int, coefficients: Array, gradient: Array) -> float:
    """For compiled code: the function that goes with the type of `data`."""
    raise NotImplementedError


@overload(score, jit_options={"_nrt": False}, strict=False)
def _choose(data: Any, level: Any, coefficients: Any, gradient: Any) -> Any:
    function = _FUNCTIONS[data.instance_class]
    return lambda data, level, coefficients, gradient: function(data, level, coefficients, gradient)


@compiled
def _score_each(data: Data, level: int, points: Array, values: Array, gradients: Array) -> None:
    for k in range(len(points)):
        values[k] = score(data, level, points[k], gradients[k])


def log_likelihoods(data: Data, level: int, points: Array) -> tuple[Array, Array]:
    """The value and gradient at each row of `points`."""
    values, gradients = np.empty(len(points)), np.empty(points.shape)
    _score_each(data, int(level), np.ascontiguousarray(points), values, gradients)
    return values, gradients


def nominal_seconds(data: Data) -> float:
    """The rough cost of one call."""
    if isinstance(data, Tilted):
        return 2.5e-10 * data.basis.size + 4e-10 * float(np.sum(np.diff(data.reach) + 30))
    if isinstance(data, Additive):
        return 1.3e-9 * len(data.values) * float(data.sizes[1])
    return data.values.size * len(data.atoms) * (2.2e-9 + 2e-10 * data.drivers.shape[1])
