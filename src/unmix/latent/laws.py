"""From a latent model's coefficients to the density that they stand for.

A law holds arrays only, so that it can be saved. `cells` takes draws of the coefficients and of the noise
level, and one row of predictors; `predictive` averages them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from unmix.latent.cells import BoundsTransform, CellMixtures
from unmix.latent.predictors import Predictors
from unmix.numerics.arrays import Array, evenly

Levels = NDArray[Any]

NOISE_LADDER = 0.9 * 2 ** (np.arange(5) / 4)
"""The noise sds allowed, in cell spacings. At the least, ripples are 2 exp(-2 pi^2 0.9^2) = 2e-7."""

NOISE_PRIOR = -2 * np.log(NOISE_LADDER) - 1.5 / NOISE_LADDER**2
"""An inverse-gamma(1, 1.5) variance, as log probabilities of the ladder's steps."""

_AVERAGED = 240  # draws behind a predictive density whose cells differ between draws


@dataclass(frozen=True)
class TiltedLaw:
    """The process acts on the log slope of the transfer function: fixed atoms, and weights that vary.

    `strays` holds the weight, atom and sd of each broad cell that keeps the far tails from vanishing.
    """

    atoms: Array
    spacings: Array
    offset: Array
    basis: Array
    strays: Array
    walls: Array

    def cells(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        return self._with(softmax(self.offset + coefficients @ self.basis, axis=1), levels)

    def predictive(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        weights = softmax(self.offset + coefficients @ self.basis, axis=1)
        distinct = np.unique(levels)
        members = levels == distinct[:, np.newaxis]
        cells = self._with(members @ weights / members.sum(axis=1, keepdims=True), distinct)
        return replace(
            cells, weights=cells.weights * members.mean(axis=1, keepdims=True) * len(distinct)
        ).pooled()

    def _with(self, weights: Array, levels: Levels) -> CellMixtures:
        shares, atoms, sds = np.repeat(self.strays[:, np.newaxis], len(weights), axis=1)
        return CellMixtures(
            np.hstack([weights * (1 - shares[0].sum()), shares]),
            np.append(self.atoms, atoms[0])[np.newaxis],
            np.hstack([np.outer(NOISE_LADDER[levels], self.spacings), sds]),
            extra=shares.shape[1],
            walls=(float(self.walls[0]), float(self.walls[1])),
        )


@dataclass(frozen=True)
class AdditiveLaw:
    """The process is added to the centre's quantile function: fixed weights, and atoms that vary.

    The cells are in latent order, and `frame` holds the origin and unit of their atoms.
    """

    weights: Array
    offset: Array
    basis: Array
    frame: Array

    def cells(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        origin, unit = self.frame
        atoms, noise = self.offset + coefficients[:, :-1] @ self.basis, np.exp(coefficients[:, -1:])
        spare = np.min(noise / np.abs(np.diff(atoms)))
        stride = 2 ** int(np.clip(math.log2(spare), 0, 3))  # the fewest cells that leave no ripples
        weights = np.tile(self.weights[::stride] / self.weights[::stride].sum(), (len(atoms), 1))
        return CellMixtures(weights, origin + unit * atoms[:, ::stride], unit * noise)

    def predictive(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        chosen = evenly(len(levels), _AVERAGED)
        return self.cells(coefficients[chosen], levels[chosen], given).pooled()


@dataclass(frozen=True)
class ConditionalLaw:
    """A tilted law whose location, scale and weights all move with the predictors.

    `frame` holds the origin and unit of the location and the typical scale, all on the scale of `link`. The
    last `extra` cells are broad ones for stray rows.
    """

    predictors: Predictors
    atoms: Array
    sds: Array
    offset: Array
    shape: Array
    tilts: Array
    frame: Array
    link: Array
    extra: Array

    def cells(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        location, log_scale, drivers = (part[0] for part in self.predictors.features(given[np.newaxis]))
        ends = np.cumsum([len(location), len(log_scale), len(self.shape)])
        of_location, of_scale, of_shape, of_tilts = np.split(coefficients, ends, axis=1)
        tilts = drivers @ of_tilts.reshape(len(coefficients), len(drivers), len(self.tilts))
        weights = softmax(self.offset + of_shape @ self.shape + tilts @ self.tilts, axis=1)
        origin, unit, scale = self.frame
        scales = scale * np.exp(of_scale @ log_scale)[:, np.newaxis]
        atoms = origin + unit * (of_location @ location)[:, np.newaxis] + scales * self.atoms
        link = BoundsTransform(*map(float, self.link))
        return CellMixtures(weights, atoms, scales * self.sds[levels], int(self.extra), link=link)

    def predictive(self, coefficients: Array, levels: Levels, given: Array) -> CellMixtures:
        chosen = evenly(len(levels), _AVERAGED)
        return self.cells(coefficients[chosen], levels[chosen], given).pooled()


Law = TiltedLaw | AdditiveLaw | ConditionalLaw
