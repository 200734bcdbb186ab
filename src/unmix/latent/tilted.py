"""The default model of one variable, set up from its rows.

The mixing density is the centre's times exp(g), for a Gaussian process g. The transfer function is its
quantile function, so g is minus the change in that function's log slope. The process, the cells and the
noise all follow one warp of the axis. Data in several pieces have a weight and a centre for each.

It is the logistic Gaussian process of Leonard (1978) and Lenk (1988), here for the mixing density.
"""

import math

import numpy as np
from scipy.linalg import block_diag

from unmix.latent.centers import UNBOUNDED, Bounds, Center, as_center
from unmix.latent.chain import LatentPosterior
from unmix.latent.kernel_table import fisher_scoring, kernel_table
from unmix.latent.laws import NOISE_LADDER, NOISE_PRIOR, TiltedLaw
from unmix.latent.likelihoods import Tilted
from unmix.latent.pieces import SingleCell, split
from unmix.latent.processes import ProcessPrior, sines
from unmix.latent.rows import WeightedRows, inside_sample, without_errors
from unmix.latent.sampling import LatentModel
from unmix.latent.segments import Segment, cells_of, fit_segment, tilted_prior
from unmix.latent.warps import Warp

_LEAST_TERMS, _MOST_TERMS = 32, 112
_LEAST_CELLS = 96
_CELLS_PER_TERM = 2.5
_PANEL = 8  # cells to a panel of the sketch
_STRAYS = ((2e-2, 0.7), (1e-3, 4.0))  # rows' worth of mass, and sd in ranges of the data
_PIECE_SD = 3.0  # of a piece's log weight about its share of the rows, which is vague beside one row


def prepare(rows: WeightedRows, center: Center, walls: Bounds) -> LatentModel:
    pieces, singles = split(rows)
    main = max(pieces, key=lambda piece: piece.weights.sum(), default=None)
    normal = as_center("normal", UNBOUNDED)
    segments = [fit_segment(piece, center if piece is main else normal, walls) for piece in pieces]
    shares = np.array([segment.terms for segment in segments])
    most = min(sum(segment.most_terms for segment in segments), _MOST_TERMS)
    terms = int(np.clip(8 * math.ceil(max(shares.sum(), _LEAST_TERMS) / 8), 2, max(most, 2)))
    shares = shares / shares.sum() if segments else shares
    cells = [
        int(max(_CELLS_PER_TERM * terms * share, _LEAST_CELLS // min(len(shares), 2))) for share in shares
    ]
    law, fixed_sds = _law(segments, singles, shares, cells, terms, walls)
    prior = tilted_prior(fixed_sds, terms, max(len(segments), 1))

    sketches = [_sketch(*each).anchored(walls) for each in zip(pieces, segments, cells, strict=True)]
    others = [single.rows for single in singles]
    posterior = posterior_of(WeightedRows.joined([*sketches, *others]), law, prior)
    hyper = prior.mean
    if segments:
        heaviest = int(np.argmax([segment.mass for segment in segments]))
        hyper = segments[heaviest].laplace.hyper + np.log([1, shares[heaviest]])
        center = segments[heaviest].center
    else:
        clean, reached = without_errors(rows)
        center = center.fitted(inside_sample(clean, (reached.min(), reached.max()), center.support))
    pilots = [
        each.pilot._replace(weights=each.pilot.weights * each.mass / each.pilot.weights.sum())
        for each in segments
    ]
    trusted = min((segment.pilot.weights.sum() / segment.mass for segment in segments), default=1.0)
    pilot = WeightedRows.joined([*pilots, *others])
    start = fisher_scoring(pilot._replace(weights=pilot.weights * trusted), law, prior, hyper)
    return LatentModel(posterior, posterior.laplace(start.coefficients, start.hyper), law, center)


def posterior_of(rows: WeightedRows, law: TiltedLaw, prior: ProcessPrior) -> LatentPosterior:
    kernel = np.array([kernel_table(rows, law, width) for width in NOISE_LADDER])
    kernel /= np.maximum(kernel.max(axis=(0, 2), keepdims=True), 1e-300)
    kernel[kernel < 1e-100] = 0  # products of smaller numbers would be subnormal, which is slow
    matters = kernel.max(axis=0) > 1e-13
    reach = np.column_stack([matters.argmax(axis=1), matters.shape[1] - matters[:, ::-1].argmax(axis=1)])
    scratch = np.zeros((4, max(matters.shape)))
    return LatentPosterior(
        Tilted(rows.weights, kernel, reach, law.offset, law.basis, scratch), prior, NOISE_PRIOR
    )


def _sketch(rows: WeightedRows, segment: Segment, cells: int) -> WeightedRows:
    warp = segment.warp  # an error may carry a row past its ends
    whole = Warp(warp.foci, min(rows.values[0], warp.lower), max(rows.values[-1], warp.upper))
    panels = cells / _PANEL * np.ptp(warp.index(np.array([whole.lower, whole.upper])))
    blur = 6 * panels * whole.slope(np.array(segment.span)).min()
    return rows.sketched(lambda y: panels * whole.index(y), lambda at: whole.values(at / panels), blur)


def _law(
    segments: list[Segment],
    singles: list[SingleCell],
    shares: np.ndarray,
    cells: list[int],
    terms: int,
    walls: Bounds,
) -> tuple[TiltedLaw, list[float]]:
    """The law, and the prior sds of the coefficients that come before the process's.

    The segments lie end to end under one process, each on its share of the index.
    """
    several = len(segments) + len(singles) > 1
    count = sum(segment.mass for segment in segments) + sum(single.rows.weights.sum() for single in singles)
    parts, own_bases, fixed_sds, strays = [], [], [], []
    for segment, start, share, size in zip(segments, np.cumsum(shares) - shares, shares, cells, strict=True):
        index, atoms, spacings, offset, scores = cells_of(segment.warp, segment.center, size)
        parts.append(
            (atoms, spacings, offset + math.log(segment.mass), sines(start + share * index, terms).T)
        )
        own_bases.append(np.vstack([scores, np.ones((int(several), size))]))
        fixed_sds += [1.0] * len(scores) + [_PIECE_SD] * several
        least, most = segment.span
        strays += [(mass / (count + 20), (least + most) / 2, sd * (most - least)) for mass, sd in _STRAYS]
    for single in singles:
        offset = np.log([single.rows.weights.sum()])
        parts.append(
            (np.array([np.clip(single.place, *walls)]), np.array([single.sd]), offset, np.zeros((terms, 1)))
        )
        own_bases.append(np.ones((1, 1)))
        fixed_sds.append(_PIECE_SD)
    atoms, spacings, offset, process = map(np.hstack, zip(*parts, strict=True))
    basis = np.ascontiguousarray(np.vstack([block_diag(*own_bases), process]))
    law = TiltedLaw(atoms, spacings, offset, basis, np.reshape(strays, (-1, 3)).T, np.array(walls))
    return law, fixed_sds
