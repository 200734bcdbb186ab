"""Short runs that settle, before sampling, the columns' transforms and which rows are sampled.

They use a fixed seed, so that every seed of the fit samples the same posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.table import Table, make_table, standardise
from unmix.data.table_sample import calibrated_weights, shuffled, stratified
from unmix.data.table_transform import Transform, fit_bends
from unmix.numerics.arrays import Array
from unmix.priors.multinormal import (
    ComponentPrior,
    component_prior,
    log_stray_density,
    with_student_and_strays,
)
from unmix.priors.on_k import default_k_prior
from unmix.samplers.multivariate.chain import ColumnsChain, padded_components
from unmix.samplers.multivariate.fusion import NONE, Groups, fuse, fusion_rule
from unmix.samplers.multivariate.mixtures import Mixtures, read_rows
from unmix.samplers.multivariate.rare import rare_clusters
from unmix.samplers.multivariate.sweep import Record

_ROUNDS = 2
_PILOT_ROWS = 2000
_ROWS_PER_POPULATION, _MOST_ROWS = 500, 5000
_ROWS_PER_COLUMN = 100
_RARE_SHARE = 0.02
_RARE_ROWS = 60  # sampled from each rare cluster


@dataclass(frozen=True)
class Design:
    """The sampled rows. `values` are in the user's units, and each stands for `weights` rows.

    `table` has them on the working scale: spread over their rounding steps, transformed and standardised.
    `original` describes the columns before that.
    """

    values: Array
    weights: Array
    transform: Transform
    table: Table
    original: Table
    prior: ComponentPrior


class _Pilot(NamedTuple):
    """The last state of a short run: its curves, the population of each, and the rows."""

    transform: Transform
    table: Table
    record: Record
    curves: Groups
    population: NDArray[np.int64]
    latent: Array


def design(
    values: Array, errors: Array | None, names: Sequence[str], rows: NDArray[np.intp], covariance: str
) -> Design:
    """Plan the fit of these `rows` of `values`, which may repeat."""
    rng = np.random.default_rng(0)
    rows = shuffled(values, rows, rng)
    size = max(_PILOT_ROWS, _ROWS_PER_COLUMN * len(names))
    original = make_table(values, errors, names, rows[:size])
    # Ties would draw narrow curves onto them, so each value is moved at random within its rounding step.
    spread, errors = values[rows], None if errors is None else errors[rows]
    for a, width in enumerate(np.sqrt(12 * original.rounding) * original.scale):
        spread[:, a] += width * rng.uniform(-0.5, 0.5, len(rows))

    def working(transform: Transform, chosen: NDArray[np.intp]) -> Table:
        images = _images(transform, spread[chosen], None if errors is None else errors[chosen])
        return make_table(*images, names, np.arange(len(chosen)))

    chosen = np.arange(min(size, len(rows)))
    transform = Transform.straight(spread[chosen])
    # An error that is normal in the user's units would not be so after a bend.
    free = np.ones(len(names), bool) if errors is None else np.count_nonzero(errors, axis=0) == 0
    for _ in range(_ROUNDS if free.any() else len(rows) > size):
        pilot = _run(transform, working(transform, chosen), covariance, rng)
        transform = _bent(pilot, free)
    weights = np.ones(len(chosen))
    if len(rows) > size:
        size = max(size, min(_ROWS_PER_POPULATION * (pilot.population.max() + 1), _MOST_ROWS))
        stratum, least = _strata(pilot, *_images(pilot.transform, spread, errors))
        chosen = rng.permutation(stratified(stratum, size, least))
        weights = calibrated_weights(values[rows], stratum, chosen, np.arange(len(least)) > 0)
    table = working(transform, chosen)
    return Design(values[rows[chosen]], weights, transform, table, original, _prior(table, covariance))


def populations_of(record: Record, table: Table, curves: Groups) -> NDArray[np.int64]:
    """Draws x curves: the population of each, for a record that has its rows."""
    inflation = (record.df / (record.df - 2)).reshape(-1, 1, 1, 1)
    values = table.values[np.newaxis] if table.noise is None else record.values
    rule = fusion_rule(len(table.values))
    return fuse(rule, curves._replace(covariance=inflation * curves.covariance), values, record.label)


def _prior(table: Table, covariance: str) -> ComponentPrior:
    return with_student_and_strays(
        component_prior(table.spread, table.rounding, len(table.values), covariance)
    )


def _images(transform: Transform, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
    return transform.forward(values), None if errors is None else errors / (transform.high - transform.low)


def _run(transform: Transform, table: Table, covariance: str, rng: np.random.Generator) -> _Pilot:
    chain = ColumnsChain(table, _prior(table, covariance), default_k_prior(len(table.values)), 1.0, True, rng)
    for _ in chain.search():
        pass
    # Without the other moves, the latent weights at the end belong to the recorded labels.
    chain.schedule = chain.schedule._replace(transfers=0.0, births=0.0, splits=0.0, recalled=0.0)
    record = chain.run(1, 1, keep_rows=True)
    components = padded_components(record)
    curves = Groups(*(components[name][:, : record.occupied[0]] for name in Groups._fields))
    return _Pilot(
        transform, table, record, curves, populations_of(record, table, curves)[0], chain.rows.latent
    )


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


def _strata(pilot: _Pilot, images: Array, errors: Array | None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's stratum, and the fewest rows to sample from each.

    Stratum 0 has the strays. Then come the pilot's common populations, and then any rare clusters.
    """
    values, noise = standardise(images, errors, pilot.table.centre, pilot.table.scale)
    (size, mean, covariance), n = (array[0] for array in pilot.curves), len(pilot.latent)
    sizes = np.bincount(pilot.population + 1, size)
    sizes[0] = 0
    common = np.flatnonzero(sizes >= min(_RARE_SHARE * n, sizes.max())) - 1
    used = np.flatnonzero(np.isin(pilot.population, common))
    owner = np.searchsorted(common, pilot.population[used])
    mixture = Mixtures(*(array[np.newaxis, used] for array in (size / n, mean, covariance)))
    df = pilot.record.df[0] if errors is None else np.inf  # a Student with errors is slow to score
    reading = read_rows(mixture, values, noise, membership=owner, df=df)
    as_stray = np.log((n + 1 - size[used].sum()) / n) + log_stray_density(values, noise)
    stratum = np.where(as_stray > reading.log_density, 0, 1 + reading.membership.argmax(axis=1))

    means = np.array(
        [np.average(mean[used][owner == j], 0, size[used][owner == j]) for j in range(len(common))]
    )
    log_density = np.logaddexp(reading.log_density, as_stray)
    log_density[np.isnan(images).any(axis=1)] = np.finfo(float).max  # a row with gaps has no place
    rare = rare_clusters(values, log_density, means, np.average(covariance[used], 0, size[used]))
    for j, members in enumerate(rare):
        stratum[members] = 1 + len(common) + j
    least = max(_RARE_ROWS, 2 * values.shape[1])
    return stratum, np.array([1] * (1 + len(common)) + [least] * len(rare))
