"""Rows against fixed cells: their table of densities, and the posterior mode given that table."""

import math

import numpy as np

from unmix.latent.cells import images, mass_within, normal_mass
from unmix.latent.centers import Bounds
from unmix.latent.laplace import LaplaceApproximation, laplace_approximation
from unmix.latent.laws import NOISE_LADDER, TiltedLaw
from unmix.latent.processes import ProcessPrior
from unmix.latent.rows import WeightedRows
from unmix.numerics.arrays import Array
from unmix.numerics.gauss_rules import legendre_rule

_NODES = 24  # across a rounding interval


def kernel_table(rows: WeightedRows, law: TiltedLaw, width: float) -> Array:
    """Rows x cells: each row's density under each cell, averaged over its interval if it was rounded."""
    walls, sds = (law.walls[0], law.walls[1]), width * law.spacings
    values, errors = rows.values[:, np.newaxis], rows.errors[:, np.newaxis]
    rounded = rows.reach > 1e-6 * sds.min()
    lower, upper = (values[rounded] + sign * rows.reach[rounded, np.newaxis] for sign in (-1, 1))
    lower, upper = (np.where(errors[rounded] > 0, end, np.clip(end, *walls)) for end in (lower, upper))
    totals = np.hypot(sds, errors) if errors.any() else np.broadcast_to(sds, (len(values), len(sds)))
    may_cross = (rows.errors > 0) & np.isfinite(walls).any()
    kernel = np.zeros(totals.shape)
    for atoms in images(law.atoms, walls):
        part = np.exp(np.maximum(-0.5 * ((values - atoms) / totals) ** 2, -600)) / (
            totals * math.sqrt(2 * math.pi)
        )
        part[rounded] = normal_mass((lower - atoms) / totals[rounded], (upper - atoms) / totals[rounded])
        part[rounded] /= upper - lower
        if may_cross.any():
            part[may_cross] *= _truth_within(rows.take(may_cross), atoms, sds, walls)
        kernel += part
    return kernel / mass_within(law.atoms, sds, walls)


def _truth_within(rows: WeightedRows, atoms: Array, sds: Array, walls: Bounds) -> Array:
    """Rows x cells: the chance that the true value lies between the walls, given the row and its cell.

    For a rounded row that is averaged over the value before rounding, where the cell puts its mass.
    """
    values, errors, reach = (part[:, np.newaxis] for part in (rows.values, rows.errors, rows.reach))
    totals = np.hypot(sds, errors)
    nearest = np.clip(atoms, values - reach, values + reach)
    start, stop = (
        np.maximum(values - reach, nearest - 5 * totals),
        np.minimum(values + reach, nearest + 5 * totals),
    )
    chance, mass = np.zeros((2, *totals.shape))
    for node, weight in zip(*legendre_rule(0, 1, _NODES if reach.any() else 1), strict=True):
        gaps = start + (stop - start) * node - atoms
        weight = weight * np.exp(np.maximum(((nearest - atoms) ** 2 - gaps**2) / (2 * totals**2), -600))
        truth, doubt = atoms + gaps * (sds / totals) ** 2, sds * errors / totals
        chance += weight * normal_mass((walls[0] - truth) / doubt, (walls[1] - truth) / doubt)
        mass += weight
    return chance / mass


def fisher_scoring(
    rows: WeightedRows, law: TiltedLaw, prior: ProcessPrior, hyper: Array
) -> LaplaceApproximation:
    """The mode at the least noise, by Fisher scoring from a fit to the log of the cells' counts."""
    kernel, count = kernel_table(rows, law, NOISE_LADDER[0]), rows.weights.sum()
    peaks = np.maximum(kernel.max(axis=1), 1e-300)
    kernel = np.maximum(kernel / peaks[:, np.newaxis], 1e-100)
    constant = rows.weights @ np.log(peaks)

    def masses(coefficients: Array) -> Array:
        logs = law.offset + coefficients @ law.basis
        weights = np.exp(np.maximum(logs - logs.max(), -300))
        return weights / weights.sum()

    def derivatives(coefficients: Array, _: Array) -> tuple[Array, Array]:
        weights = masses(coefficients)
        heights = kernel @ weights
        centered = law.basis - (law.basis @ weights)[:, np.newaxis]
        gradient = centered @ (weights * (rows.weights / heights @ kernel))
        if rows.errors.any():  # the rows then say far less than their cells would
            roots = (centered * weights) @ kernel.T * (np.sqrt(rows.weights) / heights)
        else:
            roots = centered * np.sqrt(count * weights)
        return gradient, roots @ roots.T

    counts = rows.weights / kernel.sum(axis=1) @ kernel + 0.02
    design = np.vstack([law.basis, np.ones(len(counts))])
    trust = np.minimum(counts, 30) + 0.1
    precisions = np.append(np.exp(-prior.log_variances(hyper)), 1e-6)
    weighted = design * trust
    start = np.linalg.solve(
        weighted @ design.T + np.diag(precisions), weighted @ (np.log(counts) - law.offset)
    )
    return laplace_approximation(
        lambda point: constant + rows.weights @ np.log(kernel @ masses(point)),
        derivatives,
        prior,
        start[:-1],
        hyper,
    )
