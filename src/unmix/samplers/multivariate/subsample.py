"""What pilot runs settle before sampling: the columns' transforms, the curves' tails and the rows to fit.

The runs use a fixed seed, so that every seed of the fit samples the same posterior.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unmix.data.table import StandardTable, make_table
from unmix.data.table_errors import error_sds
from unmix.data.table_piles import beyond_limits, find_piles
from unmix.data.table_relations import refuse_collinear, thickened
from unmix.data.table_sample import calibrated_weights, shuffled, stratified
from unmix.data.table_transform import Transform
from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.priors.multinormal import NormalWishartPrior, component_prior, with_background, with_strays
from unmix.samplers.multivariate.chain import WIDE
from unmix.samplers.multivariate.pilot import Pilot, run_pilot

_SEED = 0
_BENDS = 2  # rounds of a pilot run and a transform
_PILOT_ROWS, _ROWS_PER_COLUMN = 2000, 100
_THICKNESS, _FIRST_THICKNESS = 0.1, 1e-3  # in sds within curves, and in those of all the rows
_NORMAL_DF = 45.0  # past which curves are taken to be normal
_VERY_WIDE = 45  # columns

_FEW_SPARE, _MANY_SPARE, _VERY_MANY_SPARE = 0.5, 1.0, 1.5  # curves
_PLAIN = 0.9  # of a pilot's states
_ROWS_PER_POPULATION, _MOST_ROWS = 500, 5000  # in a sample, if no curve is spare
_FEWEST = (400, 25, 70)  # rows in a sample: in all, for each column and for each population
_VERY_FEWEST = (250, 8, 70)  # the same, while very many curves are spare
_FEWEST_COMMON = 30  # rows of each population in it
_FEWEST_SEARCHED = 500  # rows in a table that is searched for rare clusters
_RARE_ROWS = 200  # sampled from each rare cluster
_RARE_PARTS = 6  # or one part of the sample, where the other rows make this many

_SHAPE_DOUBT, _PLAIN_SHAPE_DOUBT = 2.0, 0.4  # sds of the log odds of a population, where it overlaps another


@dataclass(frozen=True)
class Subsample:
    """The sampled rows. `values` are in the user's units, and each stands for `weights` rows.

    `table` has them on the working scale: spread over their rounding steps, transformed and standardised.
    `original` describes the columns before that. `tilt` is the sd that a wrong shape adds to the log of a
    row's weight in its population. `start` has each row's population or rare cluster, as the pilot found
    them. If `is_misfit`, its populations were skewed or had spare curves. `piles` has the figures of each
    pile-up.
    """

    values: Array
    weights: Array
    tilt: Array
    start: NDArray[np.intp]
    transform: Transform
    table: StandardTable
    original: StandardTable
    covariance: str
    prior: NormalWishartPrior
    is_misfit: bool
    piles: list[dict[str, float]]


def plan_subsample(
    values: Array,
    errors: Array | None,
    names: Sequence[str],
    rows: NDArray[np.intp],
    covariance: str,
    box: Box | None = None,
    literal: bool = False,
    deadline: float = math.inf,
) -> Subsample:
    """Plan the fit of these `rows` of `values`, which may repeat. The runs stop short at the `deadline`."""
    return _Planner(values, errors, names, rows, covariance, box, literal, deadline).subsample()


class _Planner:
    """Holds the rows in random order: as `values`, and `jittered` within their rounding steps.

    Ties would otherwise draw narrow curves onto them.
    """

    def __init__(
        self,
        values: Array,
        errors: Array | None,
        names: Sequence[str],
        rows: NDArray[np.intp],
        covariance: str,
        box: Box | None,
        literal: bool,
        deadline: float,
    ) -> None:
        self.names, self.covariance, self.box, self.deadline = names, covariance, box, deadline
        self.rng = np.random.default_rng(_SEED)
        rows = shuffled(values, rows, self.rng)
        self.values, self.errors = values[rows], None if errors is None else errors[rows]
        self.piles = [] if literal or box or errors is not None else find_piles(self.values)
        self.pilot_rows = min(max(_PILOT_ROWS, _ROWS_PER_COLUMN * len(names)), len(rows))
        unpiled = values.copy() if self.piles else values
        for pile in self.piles:
            unpiled[rows[pile.rows], pile.column] = np.nan
        original = make_table(unpiled, errors, names, rows[: self.pilot_rows])
        self.original = replace(original, notes=(*original.notes, *(pile.note(names) for pile in self.piles)))
        self.steps, self.jittered = np.sqrt(12 * original.rounding) * original.scale, self.values.copy()
        for a, step in enumerate(self.steps):
            self.jittered[:, a] += step * self.rng.uniform(-0.5, 0.5, len(rows))
        self._redraw_piles(Transform.straight(self.jittered[: self.pilot_rows]), None)
        self.transform = Transform.straight(self.jittered[: self.pilot_rows])

    def subsample(self) -> Subsample:
        first, pilot = self._fit_transform()
        is_misfit = pilot.spare >= _FEW_SPARE or pilot.is_skewed
        size, last = self._sample_size(pilot, is_misfit)
        chosen, weights, rare = self._sample(pilot, size)
        membership, table = pilot.membership(*self._take(chosen)), self._table(chosen, pilot)
        # In many columns a chain seldom finds a split that its start lacks.
        is_finer = len(self.names) > WIDE and first.population.max() > pilot.population.max()
        start = (first.membership(*self._take(chosen)) if is_finer else membership).argmax(axis=1)
        # Covariances that are all but one already would follow each other slowly in so many columns.
        if len(self.names) > _VERY_WIDE and pilot.record.pooling[0] > len(self.names) + len(chosen):
            self.covariance = "shared"
        return Subsample(
            values=self.values[chosen],
            weights=weights,
            tilt=_tilt(membership, is_plain=not (is_misfit or self.transform.bend.any())),
            start=np.where(rare > 0, -rare, start),
            transform=self.transform,
            table=table,
            original=self.original,
            covariance=self.covariance,
            prior=self._prior(table, is_student=last.df < _NORMAL_DF),
            is_misfit=is_misfit,
            piles=[pile.figures(self.values) for pile in self.piles],
        )

    @property
    def _has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def _fit_transform(self) -> tuple[Pilot, Pilot]:
        """Returns the first and last runs. A bend would warp errors, and a flat background."""
        free = np.full(len(self.names), self.box is None)
        if self.errors is not None:
            free &= ~error_sds(self.errors).any(axis=0)
        first = pilot = self._run(self.pilot_rows, None)
        for done in range(_BENDS * free.any()):
            if not self._has_time:
                break
            pilot = self._run(self.pilot_rows, pilot) if done else pilot
            self.transform = pilot.bent(free)
            self._redraw_piles(self.transform, pilot)
        return first, pilot

    def _sample_size(self, pilot: Pilot, is_misfit: bool) -> tuple[int, Pilot]:
        """How many rows to sample, and a run on that many.

        Fitting m of n rows is, on average, the power m / n on the likelihood, which forgives small misfit
        (Miller & Dunson 2019). The chains move slowly between the ways of placing the spare curves that
        misfit calls for. So the rows are then halved for as long as the same number of populations stays
        plain, and in any case while many curves are spare.
        """
        size, k, last = self.pilot_rows, int(np.median(pilot.ks)), pilot
        if not is_misfit:
            return max(size, min(_ROWS_PER_POPULATION * k, _MOST_ROWS)), pilot
        while self._has_time:
            fewest = _FEWEST if last.spare < _VERY_MANY_SPARE else _VERY_FEWEST
            if size // 2 < np.multiply(fewest, [1, len(self.names), k]).max():
                break
            halved = self._run(size // 2, pilot)
            if last.spare < _MANY_SPARE and np.mean(halved.ks == k) < _PLAIN:
                break
            size, last = size // 2, halved
        return size, last

    def _sample(self, pilot: Pilot, size: int) -> tuple[NDArray[np.intp], Array, NDArray[np.intp]]:
        """The chosen rows, how many each stands for, and its rare cluster or 0."""
        n = len(self.values)
        if n < _FEWEST_SEARCHED:
            return np.arange(n), np.ones(n), np.zeros(n, np.intp)
        stratum, rare = pilot.strata(self.jittered, self.errors, self.rng)
        if rare.any() and size < _FEWEST[0]:  # too few to tell such a cluster from the rows around it
            size *= 2
        if n <= size:
            return np.arange(n), np.ones(n), rare
        least = np.full(stratum.max() + 1, _FEWEST_COMMON)
        least[0] = 1
        least[stratum[rare > 0]] = min(_RARE_ROWS, size // (_RARE_PARTS + rare.max()))
        chosen = self.rng.permutation(stratified(stratum, size, least))
        weights = calibrated_weights(self.values, stratum, chosen, np.arange(len(least)) > 0)
        return chosen, weights, rare[chosen]

    def _redraw_piles(self, transform: Transform, pilot: Pilot | None) -> None:
        """Draw the piled values afresh, as if each of the pilot's populations were normal on this scale."""
        if not self.piles:
            return
        images, group = transform.forward(self.jittered), np.zeros(len(self.values), np.intp)
        if pilot:
            group = pilot.membership(self.jittered, None).argmax(axis=1)
        table = make_table(images, None, self.names, np.arange(self.pilot_rows))
        piles = []
        for pile in self.piles:
            a, ends = pile.column, np.array([pile.low, pile.high])
            ends += (ends == pile.limit) * self.steps[a] * np.array([-0.5, 0.5])
            images_of_ends = transform.take(np.array([a])).forward(ends[:, np.newaxis])[:, 0]
            low, high = (images_of_ends - table.centre[a]) / table.scale[a]
            piles.append(pile._replace(low=low, high=high))
        drawn = beyond_limits((images - table.centre) / table.scale, piles, group, self.rng)
        for a, _, rows, *_ in piles:
            true = transform.inverse(table.centre + table.scale * drawn[rows])[:, a]
            self.values[rows, a] = self.jittered[rows, a] = true

    def _run(self, size: int, earlier: Pilot | None) -> Pilot:
        table = self._table(np.arange(size), earlier)
        return run_pilot(self.transform, table, self._prior(table, is_student=True), self.rng, self.deadline)

    def _take(self, chosen: NDArray[np.intp]) -> tuple[Array, Array | None]:
        return self.jittered[chosen], None if self.errors is None else self.errors[chosen]

    def _table(self, chosen: NDArray[np.intp], pilot: Pilot | None) -> StandardTable:
        """These rows on the working scale. Errors of measurement give them thickness enough."""
        low, high, _ = self.transform
        images, errors = self.transform.with_errors(*self._take(chosen))
        box = self.box and self.box.standardised(low, high - low)
        table = make_table(images, errors, self.names, np.arange(len(chosen)), box)
        if errors is not None:
            return table
        if not box:
            thickness = _THICKNESS * pilot.within_sds if pilot else np.full(len(low), _FIRST_THICKNESS)
            table = thickened(table, thickness, self.rng)
        if not pilot:
            refuse_collinear(table, self.names)
        return table

    def _prior(self, table: StandardTable, is_student: bool) -> NormalWishartPrior:
        prior = component_prior(table.spread, table.rounding, len(table.values), self.covariance)
        return with_background(with_strays(prior, is_student), table.box)


def _tilt(membership: Array, is_plain: bool) -> Array:
    """For each row, from its probabilities of being in each population."""
    return (_PLAIN_SHAPE_DOUBT if is_plain else _SHAPE_DOUBT) * (1 - np.square(membership).sum(axis=1))
