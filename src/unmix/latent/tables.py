"""Rows against fixed cells: their table of densities, and a quick fit to it."""

import math

import numpy as np

from unmix.latent.cells import images, mass_within, normal_mass
from unmix.latent.laplace import Peak, find_peak
from unmix.latent.laws import NOISE_LADDER, TiltedLaw
from unmix.latent.processes import Prior
from unmix.latent.rows import Rows
from unmix.numerics.arrays import Array


def kernel_table(rows: Rows, law: TiltedLaw, width: float) -> Array:
    """Rows x cells: each row's density under each cell, averaged over its interval if it was rounded."""
    walls, sds = (law.walls[0], law.walls[1]), width * law.spacings
    values, errors = rows.values[:, np.newaxis], rows.errors[:, np.newaxis]
    blurred = rows.errors > 0
    rounded = rows.reach > 1e-6 * sds.min()
    lower, upper = (
        np.clip(values[rounded] + sign * rows.reach[rounded, np.newaxis], *walls) for sign in (-1, 1)
    )
    totals = np.hypot(sds, errors) if blurred.any() else sds
    kernel = np.zeros((len(values), len(sds)))
    for atoms in images(law.atoms, walls):
        part = np.exp(np.maximum(-0.5 * ((values - atoms) / totals) ** 2, -600)) / (
            totals * math.sqrt(2 * math.pi)
        )
        if blurred.any() and np.isfinite(walls).any():  # the true value lies between the walls
            truth = (atoms + (values - atoms) * (sds / totals) ** 2)[blurred]
            doubt = (sds * errors / totals)[blurred]
            part[blurred] *= normal_mass((walls[0] - truth) / doubt, (walls[1] - truth) / doubt)
        part[rounded] = normal_mass((lower - atoms) / sds, (upper - atoms) / sds) / (upper - lower)
        kernel += part
    return kernel / mass_within(law.atoms, sds, walls)


def quick_fit(rows: Rows, law: TiltedLaw, prior: Prior, hyper: Array) -> Peak:
    """The peak at the least noise, by Fisher scoring from a fit to the log of the cells' counts."""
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
    return find_peak(
        lambda point: constant + rows.weights @ np.log(kernel @ masses(point)),
        derivatives,
        prior,
        start[:-1],
        hyper,
    )
