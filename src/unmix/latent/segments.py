"""The warp under one segment of data, chosen by its evidence before any sampling."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unmix.latent.centers import Bounds, Center
from unmix.latent.kernel_table import fisher_scoring
from unmix.latent.laplace import LaplaceApproximation
from unmix.latent.laws import TiltedLaw
from unmix.latent.processes import ProcessPrior, ProcessPriorBuilder, sines
from unmix.latent.rows import WeightedRows, inside_sample, without_errors
from unmix.latent.warps import Focus, Warp
from unmix.numerics.arrays import Array

_PILOT_ROWS = 300
_PILOT_WEIGHT = 30_000  # past this, the evidence would measure the thinning and not the data
_PILOT_TERMS = 40
_PILOT_CELLS = 112
_FOCUS_COST = 4.0  # nats of evidence that a change of warp must gain, being the best of some twenty tried
_MOST_FOCI = 10
_CLIFF = 0.05  # the narrowest focus on an end, in steps of the rounding
_AMPLITUDE = (1.0, 2.0)  # the median of its lognormal prior, and the sd of its log
_LENGTH_SCALE = (0.15, 0.8)  # the same, as a share of the warped range
_SMOOTHNESS = 2.5  # Matern's nu. A squared-exponential process gives bands that are too narrow
_SHARES = np.linspace(0, 1, 257)


class Segment(NamedTuple):
    """A warp and the centre fitted under it. `laplace` approximates the posterior given `pilot`."""

    warp: Warp
    center: Center
    span: Bounds
    mass: float
    pilot: WeightedRows
    laplace: LaplaceApproximation
    most_terms: float

    @property
    def terms(self) -> float:
        """Sines past 2.2 / length scale have next to no prior variance. This allows for a shorter one."""
        thinned = self.pilot.weights.sum() < self.mass - 1
        return min(max((4.8 if thinned else 3.2) / math.exp(self.laplace.hyper[1]), 16), self.most_terms)


@dataclass(frozen=True)
class _WarpInputs:
    """What every candidate warp shares. `quantiles` are those of the values with their errors taken out."""

    center: Center
    walls: Bounds
    count: float
    quantiles: Array
    span: Bounds
    step: float  # to which most rows were rounded, or 0


def fit_segment(rows: WeightedRows, center: Center, walls: Bounds) -> Segment:
    """Start from one broad focus, and add or swap foci for as long as the evidence pays for it."""
    inputs = _warp_inputs(rows, center, walls)
    pilot = rows.thinned(_PILOT_ROWS)
    trusted = _PILOT_ROWS if rows.errors.any() else _PILOT_WEIGHT
    pilot = pilot._replace(weights=pilot.weights * min(1, trusted / inputs.count))
    # Rounded rows say nothing of waves shorter than two steps.
    most_terms = 3 + 2 * (inputs.span[1] - inputs.span[0]) / inputs.step if inputs.step else math.inf
    terms = int(min(_PILOT_TERMS, most_terms))
    prior = tilted_prior([1.0] * len(center.names), terms)

    def attempt(foci: list[Focus]) -> tuple[Warp, LaplaceApproximation]:
        warp = _warp(foci, inputs)
        index, atoms, spacings, offset, scores = cells_of(warp, inputs.center, _PILOT_CELLS)
        basis = np.vstack([scores, sines(index, terms).T])
        law = TiltedLaw(atoms, spacings, offset, basis, np.empty((3, 0)), np.array(walls))
        return warp, fisher_scoring(pilot, law, prior, np.log([2.0, 0.05]))

    broad, candidates, ends = _foci(pilot, inputs)
    pilot = pilot.anchored(walls)
    warp, laplace = attempt([broad])
    options = [[broad, focus] for focus in candidates] + [[focus] for focus in candidates]
    options += [[broad, *pair] for pair in ends]  # between two cliffs, a focus on one alone gains little
    while options and len(warp.foci) < _MOST_FOCI:
        tried = sorted(map(attempt, options), key=lambda pair: -pair[1].log_evidence)
        if not tried[0][1].log_evidence > laplace.log_evidence + _FOCUS_COST:
            break
        warp, laplace = tried[0]
        options = [[*warp.foci, focus] for focus in [broad, *candidates] if focus not in warp.foci]
    return Segment(warp, inputs.center, inputs.span, inputs.count, pilot, laplace, most_terms)


def cells_of(warp: Warp, center: Center, cells: int) -> tuple[Array, Array, Array, Array, Array]:
    """Even cells of a warp: their index, atoms and spacings, and the centre's log weights and scores."""
    index = (np.arange(cells) + 0.5) / cells
    atoms = warp.values(index)
    spacings = 1 / (cells * warp.slope(atoms))
    log_density, scores = center.tangent(atoms)
    return index, atoms, spacings, log_density + np.log(spacings), scores


def tilted_prior(fixed_sds: list[float], terms: int, segments: int = 1) -> ProcessPrior:
    prior = ProcessPriorBuilder()
    prior.fixed(fixed_sds)
    prior.process(
        prior.hyper(*_AMPLITUDE), (prior.hyper(_LENGTH_SCALE[0] / segments, _LENGTH_SCALE[1]), terms)
    )
    return prior.build(_SMOOTHNESS)


def _warp_inputs(rows: WeightedRows, center: Center, walls: Bounds) -> _WarpInputs:
    clean, seen = without_errors(rows)
    ends = np.clip([seen.min() - clean.reach[0], seen.max() + clean.reach[-1]], *walls)
    if not ends[1] > ends[0]:
        raise ValueError("Every value lies beyond one bound. Check the bounds and the units.")
    sample = inside_sample(clean, (ends[0], ends[1]), center.support)
    quantiles = np.clip(clean.quantiles(_SHARES), *ends)
    count, rounded = rows.weights.sum(), rows.reach > 0
    step = 2 * np.quantile(rows.reach[rounded], 0.1) if rows.weights[rounded].sum() > count / 2 else 0.0
    return _WarpInputs(center.fitted(sample), walls, count, quantiles, (ends[0], ends[1]), step)


def _foci(pilot: WeightedRows, inputs: _WarpInputs) -> tuple[Focus, list[Focus], list[tuple[Focus, ...]]]:
    """A focus on the bulk, others on the densest parts and on the ends, and those on the ends in pairs."""
    quantiles, (least, most) = inputs.quantiles, inputs.span
    finest = max(1e-11 * (most - least), 1e3 * np.spacing(max(abs(least), abs(most))))
    finest = max(finest, 0.2 * np.quantile(pilot.errors, 0.1))
    broad = ((quantiles[32] + quantiles[224]) / 2, (quantiles[224] - quantiles[32]) / 2 or most - least)
    found = []
    for size, number in ((128, 2), (64, 3), (32, 4), (12, 10)):
        lengths = quantiles[size:] - quantiles[:-size]
        for turn in range(number if size / 256 * inputs.count >= 8 else 0):
            start = int(lengths.argmin())
            # Past the first few, only a segment that is tight beside the whole is worth a try.
            if lengths[start] < (np.inf if turn < 2 else 0.5 * size / 256 * broad[1]):
                found.append(((quantiles[start] + quantiles[start + size]) / 2, lengths[start] / 2))
                apart = size if size > 12 else 2 * size
                lengths[max(0, start - apart + 1) : start + apart] = np.inf
    for share in (3 / inputs.count, max(3 / inputs.count, 0.004), max(10 / inputs.count, 0.05)):
        if share < 0.3 and not pilot.errors.any():
            low, high = pilot.quantiles(np.array([share, 1 - share]))
            found += [(least, low - least), (most, most - high)]
    # Rounded rows show no feature under two steps wide, except a cliff at an end.
    foci = [
        (float(place), float(max(width, finest, inputs.step * (_CLIFF if place in inputs.span else 2))))
        for place, width in [broad, *found]
        if width > 0
    ]
    lows, highs = ([focus for focus in foci[1:] if focus[0] == end] for end in (least, most))
    return foci[0], list(dict.fromkeys(foci[1:])), list(dict.fromkeys(zip(lows, highs, strict=False)))


def _warp(foci: list[Focus], inputs: _WarpInputs) -> Warp:
    """Reach past the data by a share of their warped range, but not past a wall."""
    least, most = inputs.span
    room = (0.6 + 4 / inputs.count) * (most - least)
    wide = Warp(tuple(foci), least - room, most + room)
    start, stop = wide.index(np.array(inputs.span))
    margin = (stop - start) * (0.12 + inputs.count**-0.5 + 2 / inputs.count)
    lower, upper = np.clip(wide.values(np.clip([start - margin, stop + margin], 0, 1)), *inputs.walls)
    return Warp(tuple(foci), lower, upper)
