"""Short runs that settle, before sampling, the columns' transforms and which rows are sampled.

They use a fixed seed, so that every seed of the fit samples the same posterior.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.table import StandardTable, make_table, standardise
from unmix.data.table_errors import error_sds, scaled_errors
from unmix.data.table_sample import calibrated_weights, shuffled, stratified
from unmix.data.table_transform import Transform, fit_bends
from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.numerics.multinormal import MISSING
from unmix.priors.multinormal import (
    NormalWishartPrior,
    component_prior,
    log_stray_density,
    with_background,
    with_student_and_strays,
)
from unmix.priors.on_k import default_k_prior
from unmix.samplers.multivariate.chain import ColumnsChain, padded_components
from unmix.samplers.multivariate.fusion import NONE, Groups, fuse, fusion_rule
from unmix.samplers.multivariate.mixtures import MultivariateMixtures, Reading, read_rows
from unmix.samplers.multivariate.rare import rare_clusters
from unmix.samplers.multivariate.sweep import Record

_SEED = 0
_ROUNDS = 2
_FIRST_CURVES = 30
_STATES, _CHOSEN_STATE = 10, 7  # of a pilot run, in order of their number of populations
_PILOT_WORK = 0.06  # nominal seconds
_SWEEPS_APART = (3, 100)
_PILOT_ROWS = 2000
_ROWS_PER_POPULATION, _MOST_ROWS = 500, 5000
_ROWS_PER_COLUMN = 100
_LEAST_THICKNESS = 0.1  # sds
_THINNEST = 1e-4  # of that, to which predictions are squeezed back
_FENCE = 5.0  # sds
_SHAPE_DOUBT, _PLAIN_SHAPE_DOUBT = 1.0, 0.4  # sds of the log odds of a population, where it overlaps another
_SOFTENING = 0.5  # the power on memberships, which a wrong shape makes too sure in the tails
_VERY_WIDE = 45  # columns
_RARE_SHARE = 0.02
_FEWEST_ROWS = 500  # in a table that is searched for rare clusters
_FEWEST_SAMPLED, _FEWEST_COMMON = 400, 30  # rows in a sample, and of each population in it
_FEW_SPARE, _MANY_SPARE = 0.5, 1.0  # curves
_FEWEST_PER_COLUMN, _FEWEST_PER_POPULATION = 25, 70  # rows in a sample
_PLAIN = 0.9  # of a pilot's states
_RARE_ROWS = 200  # sampled from each rare cluster
_RARE_PARTS = 6  # or one part of the sample, where the other rows make this many


@dataclass(frozen=True)
class Subsample:
    """The sampled rows. `values` are in the user's units, and each stands for `weights` rows.

    `table` has them on the working scale: spread over their rounding steps, transformed and standardised.
    `original` describes the columns before that. `tilt` is the sd that a wrong shape adds to the log of a
    row's weight in its population. `start` has each row's population or rare cluster, as the pilot found
    them.
    """

    values: Array
    weights: Array
    tilt: Array
    start: NDArray[np.intp]
    transform: Transform
    table: StandardTable
    original: StandardTable
    prior: NormalWishartPrior


class _Pilot(NamedTuple):
    """A state of a short run: its curves, the population of each, and the rows.

    `ks` has the number of populations in all the run's states, and `spare` their mean number of further
    curves.
    """

    transform: Transform
    table: StandardTable
    record: Record
    curves: Groups
    population: NDArray[np.int64]
    latent: Array
    ks: NDArray[np.int64] = np.zeros(0, np.int64)
    spare: float = 0.0


def design(
    values: Array,
    errors: Array | None,
    names: Sequence[str],
    rows: NDArray[np.intp],
    covariance: str,
    box: Box | None = None,
    deadline: float = math.inf,
) -> Subsample:
    """Plan the fit of these `rows` of `values`, which may repeat. The runs stop short at the `deadline`."""
    rng = np.random.default_rng(_SEED)
    rows = shuffled(values, rows, rng)
    size = max(_PILOT_ROWS, _ROWS_PER_COLUMN * len(names))
    original = make_table(values, errors, names, rows[:size])
    # Ties would draw narrow curves onto them, so each value is moved at random within its rounding step.
    spread, errors = values[rows], None if errors is None else errors[rows]
    for a, width in enumerate(np.sqrt(12 * original.rounding) * original.scale):
        spread[:, a] += width * rng.uniform(-0.5, 0.5, len(rows))

    def working(transform: Transform, chosen: NDArray[np.intp], pilot: _Pilot | None) -> StandardTable:
        images = _images(transform, spread[chosen], None if errors is None else errors[chosen])
        corners = box and box.standardised(transform.low, transform.high - transform.low)
        table = make_table(*images, names, np.arange(len(chosen)), corners)
        return table if errors is not None or pilot is None or box else _thickened(table, pilot, rng)

    chosen = np.arange(min(size, len(rows)))
    transform = Transform.straight(spread[chosen])
    # After a bend, errors would not be normal, nor a background flat, and what a box hid would be guesswork.
    free = np.full(len(names), box is None) & (True if errors is None else ~error_sds(errors).any(axis=0))
    pilot = _run(transform, working(transform, chosen, None), covariance, rng, deadline)
    for done in range(_ROUNDS * free.any()):
        if time.monotonic() > deadline:
            break
        pilot = (
            _run(transform, working(transform, chosen, pilot), covariance, rng, deadline) if done else pilot
        )
        transform = _bent(pilot, free)
    if len(rows) >= 2 * _FEWEST_SAMPLED and time.monotonic() < deadline:

        def run_on(count: int) -> _Pilot:
            return _run(transform, working(transform, np.arange(count), pilot), covariance, rng, deadline)

        size = _sample_size(pilot, run_on)
    weights, rare = np.ones(len(rows)), np.zeros(len(rows), np.intp)
    if len(rows) >= _FEWEST_ROWS:
        stratum, rare = _strata(pilot, *_standard(pilot, spread, errors), rng)
    chosen = np.arange(len(rows))
    if len(rows) > size:
        least = np.full(stratum.max() + 1, _FEWEST_COMMON)
        least[0] = 1
        least[stratum[rare > 0]] = min(_RARE_ROWS, size // (_RARE_PARTS + rare.max()))
        chosen = rng.permutation(stratified(stratum, size, least))
        weights = calibrated_weights(values[rows], stratum, chosen, np.arange(len(least)) > 0)
    standard = _standard(pilot, spread[chosen], None if errors is None else errors[chosen])
    membership = _read(pilot, np.arange(pilot.population.max() + 1), *standard).membership
    is_plain = pilot.spare < _FEW_SPARE and not transform.bend.any()
    doubtful = membership ** (1 if is_plain else _SOFTENING)
    doubtful /= doubtful.sum(axis=1, keepdims=True)
    tilt = (_PLAIN_SHAPE_DOUBT if is_plain else _SHAPE_DOUBT) * (1 - np.square(doubtful).sum(axis=1))
    table = working(transform, chosen, pilot)
    if len(names) > _VERY_WIDE and pilot.record.pooling[0] > len(names) + len(chosen):
        covariance = "shared"  # they are all but one already, and so many entries would follow it slowly
    start = np.where(rare[chosen] > 0, -rare[chosen], membership.argmax(axis=1))
    return Subsample(
        values[rows[chosen]], weights, tilt, start, transform, table, original, _prior(table, covariance)
    )


def populations_of(record: Record, table: StandardTable, curves: Groups) -> NDArray[np.int64]:
    """Draws x curves: the population of each, for a record that has its rows."""
    inflation = (1 + 2 / (np.maximum(record.df, 4) - 2)).reshape(-1, 1, 1, 1)
    values = table.values[np.newaxis] if table.noise is None else record.values
    rule, curves = fusion_rule(*table.values.shape), curves._replace(covariance=inflation * curves.covariance)
    field = np.log(table.box.high - table.box.low).sum() if table.box and table.box.is_flat else None
    return fuse(rule, curves, values, record.label, field)


def _prior(table: StandardTable, covariance: str) -> NormalWishartPrior:
    prior = component_prior(table.spread, table.rounding, len(table.values), covariance)
    return with_background(with_student_and_strays(prior), table.box)


def _images(transform: Transform, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
    return transform.forward(values), None if errors is None else scaled_errors(
        errors, 1 / (transform.high - transform.low)
    )


def _thickened(table: StandardTable, pilot: _Pilot, rng: np.random.Generator) -> StandardTable:
    """The table with noise added in any direction in which all its rows lie close to a plane.

    That happens when one column was worked out from others. The relation is seldom quite linear, and a chain
    of thin curves would follow its bend. Thickness is in units of the columns' sds within populations.
    """
    size, _, covariance = (array[0] for array in pilot.curves)
    unit = np.sqrt(np.minimum(np.diag(np.average(covariance, 0, size)), 1))
    values = table.values / unit
    is_usable = (np.abs(table.values) < _FENCE).all(axis=1) & (
        True if table.noise is None else ~table.noise.any(axis=1)
    )
    if is_usable.sum() < 2 * len(unit):
        return table
    variances, directions = np.linalg.eigh(np.cov(values[is_usable].T))
    root = unit[:, np.newaxis] * directions * np.sqrt(np.maximum(_LEAST_THICKNESS**2 - variances, 0))
    added = rng.standard_normal(values.shape) @ root.T * (1 if table.noise is None else table.noise == 0)
    shrink = np.sqrt(np.clip(variances / _LEAST_THICKNESS**2, _THINNEST**2, 1))
    thinning = unit[:, np.newaxis] * (directions * shrink) @ directions.T / unit
    centre = table.values[is_usable].mean(axis=0)
    return replace(
        table,
        values=table.values + added,
        spread=table.spread + root @ root.T,
        thinning=np.column_stack([thinning, centre - thinning @ centre]) if shrink.min() < 1 else None,
    )


def _run(
    transform: Transform, table: StandardTable, covariance: str, rng: np.random.Generator, deadline: float
) -> _Pilot:
    chain = ColumnsChain(
        table, _prior(table, covariance), default_k_prior(len(table.values)), 1.0, _FIRST_CURVES, rng
    )
    for _ in chain.search():
        if time.monotonic() > deadline:
            chain.take_every_row()
            break
    before, states = chain.work, []
    chain.run(1, _STATES if time.monotonic() < deadline else 1)
    thin = int(np.clip(_PILOT_WORK / (chain.work - before), *_SWEEPS_APART))
    for _ in range(_STATES):
        record = chain.run(1, thin if time.monotonic() < deadline else 1, keep_rows=True)
        components = padded_components(record)
        curves = Groups(*(components[name][:, : record.occupied[0]] for name in Groups._fields))
        population = populations_of(record, table, curves)[0]
        states.append(_Pilot(transform, table, record, curves, population, chain.rows.latent.copy()))
    # Fusing makes up for too little bend, but nothing undoes a bend that hides a population. So err finer.
    ks = np.array([state.population.max() + 1 for state in states])
    spare = np.mean([len(state.population) for state in states]) - ks.mean()
    return states[np.argsort(ks, kind="stable")[_CHOSEN_STATE]]._replace(ks=ks, spare=float(spare))


def _sample_size(pilot: _Pilot, run_on: Callable[[int], _Pilot]) -> int:
    """How many rows to sample, given a pilot and a way to run others on fewer rows.

    Fitting m of n rows is, on average, the power m / n on the likelihood, which forgives small misfit (Miller
    & Dunson 2019). Spare curves are a sign of misfit, and the chains move slowly between the ways of placing
    them. So the rows are then halved for as long as the same number of populations stays plain, and in any
    case while many curves are spare.
    """
    size, k = len(pilot.latent), int(np.median(pilot.ks))
    if pilot.spare < _FEW_SPARE:
        return max(size, min(_ROWS_PER_POPULATION * k, _MOST_ROWS))
    while size >= 2 * max(
        _FEWEST_SAMPLED, _FEWEST_PER_COLUMN * len(pilot.table.centre), _FEWEST_PER_POPULATION * k
    ):
        is_misfit, pilot = pilot.spare >= _MANY_SPARE, run_on(size // 2)
        if not is_misfit and np.mean(pilot.ks == k) < _PLAIN:
            break
        size //= 2
    return size


def _bent(pilot: _Pilot, free: NDArray[np.bool_]) -> Transform:
    """The transform under which the pilot's populations are most nearly normal."""
    table, label = pilot.table, pilot.record.label[0]
    group = np.where(label >= 0, pilot.population[np.maximum(label, 0)], NONE)
    true = table.values if table.noise is None else pilot.record.values[0]
    values, kept = pilot.transform.inverse(table.centre + table.scale * true), group != NONE
    # The latent weights discount the very tail that a bend would draw in, so they count only by half.
    return fit_bends(
        pilot.transform, values[kept], group[kept], np.sqrt(pilot.latent[kept]), pilot.record.pooling[0], free
    )


def _standard(pilot: _Pilot, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
    return standardise(*_images(pilot.transform, values, errors), pilot.table.centre, pilot.table.scale)


def _read(pilot: _Pilot, populations: NDArray[np.intp], values: Array, noise: Array | None) -> Reading:
    """Score rows under some of the pilot's populations. Beside errors or gaps, curves count as normal."""
    used = np.isin(pilot.population, populations)
    size, mean, covariance = (array[:, used] for array in pilot.curves)
    mixture = MultivariateMixtures(size / len(pilot.latent), mean, covariance)
    owner = np.searchsorted(populations, pilot.population[used])
    return read_rows(
        mixture, values, noise, membership=owner, df=pilot.record.df[0] if noise is None else np.inf
    )


def _strata(
    pilot: _Pilot, values: Array, noise: Array | None, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's stratum, and its rare cluster or 0.

    Stratum 0 has the strays. Then come the pilot's common populations, and then the rare clusters.
    """
    (size, mean, covariance), n = (array[0] for array in pilot.curves), len(pilot.latent)
    sizes = np.bincount(pilot.population + 1, size)[1:]
    common = np.flatnonzero(sizes >= min(_RARE_SHARE * n, sizes.max()))
    reading = _read(pilot, common, values, noise)
    as_stray = np.log((n + 1 - sizes[common].sum()) / n) + log_stray_density(values, noise, pilot.table.box)
    stratum = np.where(as_stray > reading.log_density, 0, 1 + reading.membership.argmax(axis=1))

    shares = size * (pilot.population == common[:, np.newaxis])
    means, typical = shares @ mean / sizes[common, np.newaxis], np.average(covariance, 0, shares.sum(axis=0))
    if pilot.table.box and pilot.table.box.is_flat:  # a cluster must stand out of the field, wherever it is
        means, typical = np.zeros_like(means[:1]), pilot.table.spread
    log_density = np.logaddexp(reading.log_density, as_stray)
    rare = np.zeros(len(values), np.intp)
    whole = slice(None) if noise is None else (noise < MISSING).all(axis=1)  # a row with gaps has no place
    if len(rare[whole]):
        rare[whole] = rare_clusters(values[whole], log_density[whole], means, typical, rng)
    return np.where(rare > 0, len(common) + rare, stratum), rare
