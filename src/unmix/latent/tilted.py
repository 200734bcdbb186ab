"""The default model of one variable, set up from its rows.

The mixing density is the centre's times exp(g), for a Gaussian process g. The transfer function is its
quantile function, so g is minus the change in that function's log slope. The process, the cells and the
noise all follow one warp of the axis. Data in several pieces have a weight and a centre for each.
"""

import math

import numpy as np
from scipy.linalg import block_diag

from unmix.latent.centers import UNBOUNDED, Bounds, Center, as_center
from unmix.latent.chain import Posterior
from unmix.latent.laws import NOISE_LADDER, NOISE_PRIOR, TiltedLaw
from unmix.latent.likelihoods import Tilted
from unmix.latent.pieces import Lump, split
from unmix.latent.processes import Prior, sines
from unmix.latent.rows import Rows, inside_sample, without_errors
from unmix.latent.sampling import Model
from unmix.latent.stretches import Stretch, cells_of, fit_stretch, tilted_prior
from unmix.latent.tables import kernel_table, quick_fit
from unmix.latent.warps import Warp

_LEAST_TERMS, _MOST_TERMS = 32, 112
_LEAST_CELLS = 96
_CELLS_PER_TERM = 2.5
_PANEL = 8  # cells to a panel of the sketch
_STRAYS = ((2e-2, 0.7), (1e-3, 4.0))  # rows' worth of mass, and sd in ranges of the data
_PIECE_SD = 3.0  # of a piece's log weight about its share of the rows, which is vague beside one row


def prepare(rows: Rows, center: Center, walls: Bounds) -> Model:
    pieces, lumps = split(rows)
    main = max(pieces, key=lambda piece: piece.weights.sum(), default=None)
    normal = as_center("normal", UNBOUNDED)
    stretches = [fit_stretch(piece, center if piece is main else normal, walls) for piece in pieces]
    shares = np.array([stretch.terms for stretch in stretches])
    most = min(sum(stretch.most_terms for stretch in stretches), _MOST_TERMS)
    terms = int(np.clip(8 * math.ceil(max(shares.sum(), _LEAST_TERMS) / 8), 2, max(most, 2)))
    shares = shares / shares.sum() if stretches else shares
    cells = [
        int(max(_CELLS_PER_TERM * terms * share, _LEAST_CELLS // min(len(shares), 2))) for share in shares
    ]
    law, fixed_sds = _law(stretches, lumps, shares, cells, terms, walls)
    prior = tilted_prior(fixed_sds, terms, max(len(stretches), 1))

    sketches = [_sketch(*each).anchored(walls) for each in zip(pieces, stretches, cells, strict=True)]
    others = [lump.rows for lump in lumps]
    posterior = posterior_of(Rows.joined([*sketches, *others]), law, prior)
    hyper = prior.mean
    if stretches:
        heaviest = int(np.argmax([stretch.mass for stretch in stretches]))
        hyper = stretches[heaviest].peak.hyper + np.log([1, shares[heaviest]])
        center = stretches[heaviest].center
    else:
        clean, reached = without_errors(rows)
        center = center.fitted(inside_sample(clean, (reached.min(), reached.max()), center.support))
    pilots = [
        each.pilot._replace(weights=each.pilot.weights * each.mass / each.pilot.weights.sum())
        for each in stretches
    ]
    trusted = min((stretch.pilot.weights.sum() / stretch.mass for stretch in stretches), default=1.0)
    pilot = Rows.joined([*pilots, *others])
    start = quick_fit(pilot._replace(weights=pilot.weights * trusted), law, prior, hyper)
    return Model(posterior, posterior.peak(start.coefficients, start.hyper), law, center)


def posterior_of(rows: Rows, law: TiltedLaw, prior: Prior) -> Posterior:
    kernel = np.array([kernel_table(rows, law, width) for width in NOISE_LADDER])
    kernel /= np.maximum(kernel.max(axis=(0, 2), keepdims=True), 1e-300)
    kernel[kernel < 1e-100] = 0  # products of smaller numbers would be subnormal, which is slow
    matters = kernel.max(axis=0) > 1e-13
    reach = np.column_stack([matters.argmax(axis=1), matters.shape[1] - matters[:, ::-1].argmax(axis=1)])
    scratch = np.zeros((4, max(matters.shape)))
    return Posterior(Tilted(rows.weights, kernel, reach, law.offset, law.basis, scratch), prior, NOISE_PRIOR)


def _sketch(rows: Rows, stretch: Stretch, cells: int) -> Rows:
    warp = stretch.warp  # an error may carry a row past its ends
    whole = Warp(warp.foci, min(rows.values[0], warp.lower), max(rows.values[-1], warp.upper))
    panels = cells / _PANEL * np.ptp(warp.index(np.array([whole.lower, whole.upper])))
    blur = 6 * panels * whole.slope(np.array(stretch.span)).min()
    return rows.sketched(lambda y: panels * whole.index(y), lambda at: whole.values(at / panels), blur)


def _law(
    stretches: list[Stretch],
    lumps: list[Lump],
    shares: np.ndarray,
    cells: list[int],
    terms: int,
    walls: Bounds,
) -> tuple[TiltedLaw, list[float]]:
    """The law, and the prior sds of the coefficients that come before the process's.

    The stretches lie end to end under one process, each on its share of the index.
    """
    several = len(stretches) + len(lumps) > 1
    count = sum(stretch.mass for stretch in stretches) + sum(lump.rows.weights.sum() for lump in lumps)
    parts, own_bases, fixed_sds, strays = [], [], [], []
    for stretch, start, share, size in zip(stretches, np.cumsum(shares) - shares, shares, cells, strict=True):
        index, atoms, spacings, offset, scores = cells_of(stretch.warp, stretch.center, size)
        parts.append(
            (atoms, spacings, offset + math.log(stretch.mass), sines(start + share * index, terms).T)
        )
        own_bases.append(np.vstack([scores, np.ones((int(several), size))]))
        fixed_sds += [1.0] * len(scores) + [_PIECE_SD] * several
        least, most = stretch.span
        strays += [(mass / (count + 20), (least + most) / 2, sd * (most - least)) for mass, sd in _STRAYS]
    for lump in lumps:
        offset = np.log([lump.rows.weights.sum()])
        parts.append(
            (np.array([np.clip(lump.place, *walls)]), np.array([lump.sd]), offset, np.zeros((terms, 1)))
        )
        own_bases.append(np.ones((1, 1)))
        fixed_sds.append(_PIECE_SD)
    atoms, spacings, offset, process = map(np.hstack, zip(*parts, strict=True))
    basis = np.ascontiguousarray(np.vstack([block_diag(*own_bases), process]))
    return TiltedLaw(
        atoms, spacings, offset, basis, np.reshape(strays, (-1, 3)).T, np.array(walls)
    ), fixed_sds
