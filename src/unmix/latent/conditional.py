"""Density regression, set up from its rows.

The response is location(x) + scale(x) * residual, and the residual follows the tilted model of one variable
with a further process over the predictors and the residual together. So the transfer function, and with it
the whole shape, moves with the predictors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from unmix.latent.cells import BoundsTransform
from unmix.latent.centers import UNBOUNDED, Center
from unmix.latent.chain import LatentPosterior
from unmix.latent.laplace import LaplaceApproximation, laplace_approximation
from unmix.latent.laws import NOISE_LADDER, NOISE_PRIOR, ConditionalLaw
from unmix.latent.likelihoods import CHUNK, Conditional
from unmix.latent.predictors import Predictors
from unmix.latent.processes import ProcessPrior, ProcessPriorBuilder, sines
from unmix.latent.rows import WeightedRows
from unmix.latent.sampling import LatentModel
from unmix.latent.warps import Warp
from unmix.numerics.arrays import Array

_CELLS = 44
_SHAPE_TERMS = 20
_PILOT_DEGREES = 4.0
_REFINING_COST = 4.0  # nats of evidence that more sines must gain
_LEAST_SCALE = 1e-5  # in sds of the response
_ROWS_FOR_MODE = 1000  # with fewer, the mode overfits and is a worse start than the pilot
_FARTHEST_CELL = 10.0  # residuals past this are left to the broad cells


class PilotRegression(NamedTuple):
    """A regression of location and log scale with Student t errors, which frames the residuals.

    `predictors` is centred, and `frame` is the origin and unit at which the coefficients apply.
    """

    predictors: Predictors
    laplace: LaplaceApproximation
    frame: Array
    residuals: Array


def spread_ties(values: Array, link: BoundsTransform, generator: np.random.Generator) -> Array:
    """Values on the link's scale, each repeated one moved at random within its rounding interval."""
    rows = WeightedRows.of(values)
    reach = rows.reach[np.searchsorted(rows.values, values)]
    lower, upper = (np.clip(values + sign * reach, link.lower, link.upper) for sign in (-1, 1))
    mapped = link.forward(generator.uniform(lower, upper))[0]
    # An exact relation has no density; this much noise gives it one.
    return generator.normal(mapped, 2 * _LEAST_SCALE * np.ptp(np.quantile(mapped, [0.3, 0.7])))


def fit_pilot(mapped: Array, given: Array) -> PilotRegression:
    """With as many sines for the location as the evidence pays for."""
    pilot = _pilot(mapped, given, Predictors.of(given))
    while True:
        before = pilot
        for predictors in before.predictors.refinements(given, before.residuals):
            finer = _pilot(mapped, given, predictors)
            if finer.laplace.log_evidence > pilot.laplace.log_evidence + _REFINING_COST:
                pilot = finer
        if pilot is before:
            return pilot


def _pilot(mapped: Array, given: Array, predictors: Predictors) -> PilotRegression:
    origin, unit = Predictors.of(mapped[:, np.newaxis]).scaling[:2, 0] / [1, 2.4]
    values = (mapped - origin) / unit
    location, log_scale, _ = predictors.features(given)
    builder = ProcessPriorBuilder()
    predictors.add_location_and_scale(builder)
    builder.fixed([3.0, 3.0])
    prior = builder.build()
    ones = np.ones((len(values), 1))
    split = location.shape[1]
    of_location = np.r_[:split, len(prior.base) - 2]
    of_scale = np.r_[split : len(prior.base) - 2, len(prior.base) - 1]
    designs = np.hstack([location, ones]), np.hstack([log_scale, ones])
    degrees = _PILOT_DEGREES
    # The location's variance, without which the scale would shrink onto the rows.
    doubt = np.zeros(len(values))

    def framed(point: Array) -> tuple[Array, Array]:
        scales = np.exp(np.clip(designs[1] @ point[of_scale], -40, 40))
        return (values - designs[0] @ point[of_location]) / scales, scales

    def log_likelihood(point: Array) -> float:
        residuals, scales = framed(point)
        squares = residuals**2 + doubt / scales**2
        return -np.sum((degrees + 1) / 2 * np.log1p(squares / degrees) + np.log(scales))

    def derivatives(point: Array, precisions: Array) -> tuple[Array, Array]:
        residuals, scales = framed(point)
        roots = designs[0] / scales[:, np.newaxis]
        known = (degrees + 1) / (degrees + 3) * roots.T @ roots
        covariance = np.linalg.inv(known + np.diag(precisions[of_location]))
        doubt[:] = np.abs(np.sum(designs[0] @ covariance * designs[0], axis=1)) + _LEAST_SCALE**2
        squares = residuals**2 + doubt / scales**2
        trust = (degrees + 1) / (degrees + squares)
        gradient, information = np.empty(len(point)), np.zeros((len(point), len(point)))
        gradient[of_location] = trust * residuals / scales @ designs[0]
        gradient[of_scale] = (trust * squares - 1) @ designs[1]
        information[np.ix_(of_location, of_location)] = known
        information[np.ix_(of_scale, of_scale)] = 2 * degrees / (degrees + 3) * designs[1].T @ designs[1]
        return gradient, information

    short = np.where(prior.decay.any(axis=1), prior.mean - prior.sd, prior.mean)
    laplace = laplace_approximation(log_likelihood, derivatives, prior, np.zeros(len(prior.base)), short)
    residuals, scales = framed(laplace.coefficients)
    # The rows' own scale becomes the unit of the residuals: near their sd, but not moved by strays.
    spread = max(math.sqrt(np.mean(np.minimum(residuals**2 + doubt / scales**2, 25))), 0.5)
    location_mean = np.average(location, axis=0, weights=scales**-2)
    scale_mean = log_scale.mean(axis=0)
    frame = np.array(
        [
            origin + unit * (np.append(location_mean, 1) @ laplace.coefficients[of_location]),
            unit,
            unit * spread * math.exp(np.append(scale_mean, 1) @ laplace.coefficients[of_scale]),
        ]
    )
    constant = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    evidence = laplace.log_evidence + len(values) * (constant - math.log(unit))
    laplace = LaplaceApproximation(laplace.coefficients[:-2], laplace.hyper, evidence)
    return PilotRegression(predictors.centered(location_mean, scale_mean), laplace, frame, residuals / spread)


def prepare(mapped: Array, given: Array, center: Center, link: BoundsTransform) -> LatentModel:
    """`mapped` is the response on the scale of `link`, without ties."""
    pilot = fit_pilot(mapped, given)
    law, center = _law(pilot, center, link)
    prior = prior_of(law)
    posterior = posterior_of(mapped, given, law, prior)
    start, hyper = np.zeros(len(prior.base)), prior.mean.copy()
    start[: len(pilot.laplace.coefficients)] = pilot.laplace.coefficients
    hyper[: len(pilot.laplace.hyper)] = pilot.laplace.hyper
    laplace = (
        posterior.laplace(start, hyper, steps=12)
        if len(mapped) >= _ROWS_FOR_MODE
        else LaplaceApproximation(start, hyper, 0.0)
    )
    return LatentModel(posterior, laplace, law, center)


def prior_of(law: ConditionalLaw) -> ProcessPrior:
    prior = ProcessPriorBuilder()
    law.predictors.add_location_and_scale(prior)
    prior.fixed(np.full(len(law.shape) - _SHAPE_TERMS, 0.7))
    prior.process(prior.hyper(0.7, 1.5), (prior.hyper(0.15, 0.5), _SHAPE_TERMS))
    law.predictors.add_tilts(prior, len(law.tilts))
    return prior.build()


def posterior_of(mapped: Array, given: Array, law: ConditionalLaw, prior: ProcessPrior) -> LatentPosterior:
    origin, unit, scale = law.frame
    location, log_scale, drivers = law.predictors.features(given)
    rows = (mapped - origin) / scale, np.ones(len(mapped)), location * (unit / scale), log_scale, drivers
    scratch = np.zeros((2 * len(law.atoms) + 2 * drivers.shape[1] + 9, CHUNK))
    values, weights, location, log_scale, drivers = map(_chunked, rows)
    data = Conditional(
        values,
        weights,
        location,
        log_scale,
        drivers,
        law.atoms,
        law.sds,
        law.offset,
        law.shape,
        law.tilts,
        scratch,
    )
    return LatentPosterior(data, prior, NOISE_PRIOR)


def _chunked(rows: Array) -> Array:
    padded = np.concatenate([rows, np.zeros((-len(rows) % CHUNK, *rows.shape[1:]))])
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, CHUNK, *rows.shape[1:]), 1, -1))


def typical_values(
    law_frame: Array, residuals: Array, center: Center, link: BoundsTransform
) -> tuple[Array, Array]:
    """The values that a centre describes, and the log slope of residuals in them.

    A family without ends describes the residuals; one with ends, the response at a typical row.
    """
    if center.support == UNBOUNDED:
        return residuals, np.zeros_like(residuals)
    values = link.back(law_frame[0] + law_frame[2] * residuals)
    return values, link.forward(values)[1]


def _shape_only(basis: Array, atoms: Array, weights: Array) -> Array:
    """The basis, less whatever would move the mean of the cells.

    Tilts that could stand in for the location would give the posterior a second mode. What is
    taken off is bounded, so that the tails stay tame.
    """
    moments = np.vander(atoms, 2).T * weights
    bounded = np.vander(3 * np.tanh(atoms / 3), 2).T
    return basis - np.linalg.solve(moments @ bounded.T, moments @ basis.T).T @ bounded


def _law(pilot: PilotRegression, center: Center, link: BoundsTransform) -> tuple[ConditionalLaw, Center]:
    residuals, count = pilot.residuals, len(pilot.residuals)
    near = residuals[np.abs(residuals) < _FARTHEST_CELL - 1]
    lower, upper = (np.clip(1.4 * end + 0.3, 2.3, _FARTHEST_CELL) for end in (-near.min(), near.max()))
    warp = Warp(((0.0, 2.0),), -lower, upper)
    index = (np.arange(_CELLS) + 0.5) / _CELLS
    atoms = warp.values(index)
    spacings = 1 / (_CELLS * warp.slope(atoms))

    sample = np.quantile(near, np.linspace(0, 1, min(count, 1000)))
    center = center.fitted(typical_values(pilot.frame, sample, center, link)[0])
    values, log_slope = typical_values(pilot.frame, atoms, center, link)
    log_density, scores = center.tangent(values)
    offset = log_density - log_slope + np.log(spacings)
    offset -= logsumexp(offset)

    # Each broad cell takes the rows in its range, and a little more so that no new row is impossible.
    broad = 6.0 * 5.0 ** np.arange(min(1 + max(0, round(math.log(np.abs(residuals).max() / 6, 5))), 30))
    strays = np.abs(residuals[np.abs(residuals) >= _FARTHEST_CELL - 1])
    taken = np.bincount(np.searchsorted(broad[:-1] * 5**0.5, strays), minlength=len(broad))
    broad, shares = broad[(taken > 0) | (broad == 6)], (taken + 0.03)[(taken > 0) | (broad == 6)] / count

    def widened(basis: Array) -> Array:
        centered = basis - (basis @ np.exp(offset))[:, np.newaxis]
        return np.ascontiguousarray(np.hstack([centered, np.zeros((len(basis), len(broad)))]))

    tilts = sines(index, 12 if pilot.predictors.terms.shape[1] == 1 else 8).T
    law = ConditionalLaw(
        pilot.predictors,
        np.append(atoms, np.zeros(len(broad))),
        np.hstack([np.outer(NOISE_LADDER, spacings), np.tile(broad, (len(NOISE_LADDER), 1))]),
        np.append(offset, np.log(shares)),
        widened(np.vstack([scores, sines(index, _SHAPE_TERMS).T])),
        widened(_shape_only(tilts, atoms, np.exp(offset))),
        pilot.frame,
        np.array([link.lower, link.upper, link.nudge]),
        np.array(len(broad)),
    )
    return law, center
