"""The model of Pati, Bhattacharya & Dunson (2011) as they state it, set up from its rows.

The transfer function is the centre's quantile function plus a Gaussian process, and the noise has one
inverse-gamma variance. The process is indexed by the latent value's normal score.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from unmix.latent.centers import Center
from unmix.latent.chain import LatentPosterior
from unmix.latent.laws import AdditiveLaw
from unmix.latent.likelihoods import WIDE, Additive, log_likelihoods
from unmix.latent.processes import ProcessPrior, ProcessPriorBuilder, sines
from unmix.latent.rows import WeightedRows, inside_sample, without_errors
from unmix.latent.sampling import LatentModel
from unmix.numerics.arrays import Array

TERMS = 24
NOISE_PRIOR = np.array([1.0, 0.03, 0.04])
"""The noise variance's inverse-gamma shape and scale, and the least noise sd, in units of the data's sd."""

_SIZES = 64 * 2 ** np.arange(5) + 1


def prepare(rows: WeightedRows, center: Center) -> LatentModel:
    clean, reached = without_errors(rows)
    count = rows.weights.sum()
    origin = np.average(clean.values, weights=clean.weights)
    unit = math.sqrt(np.average((clean.values - origin) ** 2, weights=clean.weights)) or np.ptp(reached) / 4
    center = center.fitted(inside_sample(clean, (reached.min(), reached.max()), center.support))
    reach = float(np.clip(-ndtri(0.05 / count), 3.2, 5.5))
    scores = np.linspace(-reach, reach, _SIZES[-1])
    quantiles, slopes = center.quantile_tangent(ndtr(scores))
    # A heavy-tailed centre would put its last cells too far apart for any grid.
    limit = 3 * np.ptp(reached) / unit
    offset = limit * np.tanh((quantiles - origin) / unit / limit)
    slopes = slopes / unit * (1 - (offset / limit) ** 2)
    basis = np.vstack([slopes, sines(np.linspace(0, 1, len(scores)), TERMS).T])
    law = AdditiveLaw(np.exp(-(scores**2) / 2), offset, basis, np.array([origin, unit]))

    scaled = WeightedRows((rows.values - origin) / unit, rows.weights, rows.errors / unit, rows.reach / unit)
    panel = 6 * NOISE_PRIOR[2]
    sketch = scaled.sketched(lambda y: y / panel, lambda at: at * panel, 6 / panel)
    posterior = posterior_of(sketch, law, prior_of(len(slopes)))
    hyper = np.log([0.3, 0.1])
    start = _start(posterior, law, hyper, (clean.quantiles(ndtr(scores)) - origin) / unit)
    return LatentModel(posterior, posterior.laplace(start, hyper), law, center)


def prior_of(parameters: int, spread: float = 1.0) -> ProcessPrior:
    prior = ProcessPriorBuilder()
    prior.fixed(np.full(parameters, spread))
    prior.process(prior.hyper(0.2, 1.0), (prior.hyper(0.15, 0.6), TERMS))
    prior.fixed([WIDE])
    return prior.build()


def posterior_of(
    rows: WeightedRows, law: AdditiveLaw, prior: ProcessPrior, noise_prior: Array = NOISE_PRIOR
) -> LatentPosterior:
    """`rows` are in the units of the law's frame. Rounding counts as an error of the same variance."""
    places = np.arange(_SIZES[-1])
    order = np.argsort(-np.gcd(places, places[-1] // (_SIZES[0] - 1)), kind="stable")
    data = Additive(
        rows.values,
        rows.weights,
        rows.errors**2 + rows.reach**2 / 3,
        law.weights[order],
        _SIZES,
        law.offset[order],
        np.ascontiguousarray(law.basis[:, order]),
        noise_prior,
        np.zeros((5, max(len(rows.values), len(order)))),
    )
    return LatentPosterior(data, prior, np.zeros(1))


def _start(posterior: LatentPosterior, law: AdditiveLaw, hyper: Array, quantiles: Array) -> Array:
    """A transfer function near the data's quantile function, with enough noise for the grid."""
    precisions = np.exp(-posterior.prior.log_variances(hyper))[:-1]
    weighted = law.basis * (law.weights + 0.05)
    fitted = np.linalg.solve(
        weighted @ law.basis.T + np.diag(precisions), weighted @ (0.95 * quantiles - law.offset)
    )
    starts = np.array([[*fitted, log_noise] for log_noise in np.log(0.15 * 1.5 ** np.arange(25))])
    return starts[np.argmax(log_likelihoods(posterior.data, 0, starts)[0])]
