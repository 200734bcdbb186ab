"""A mixture of regressions (Quandt 1972; Wedel & DeSarbo 1995): its default priors, starts and seeds.

A component's location is linear in the columns of a design matrix. Its parameters are its log weight, its
location at the average predictors, its log spread, its shape, its slopes, and the slopes of its log weight.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unmix.families.interface import Link
from unmix.models.column import as_locations, shape_kinds, shape_priors
from unmix.numerics.arrays import Array
from unmix.priors.components import FIXED, OWN, SHARED, ColumnPrior, component_prior
from unmix.priors.one_column import LogNormalSpreads
from unmix.samplers.reversible_jump.likelihood import Response, likelihood_of
from unmix.samplers.reversible_jump.state import Model

# The next three are in units of the residual sd of one regression through all the rows.
_LEVEL_SD = 1.5  # of what the components' coefficients have in common
_LOCATION_SCATTERS = {0.3: 0.2, 1.2: 0.6, 5.0: 0.2}  # with their chances
_SLOPE_SCATTERS = {0.15: 0.3, 0.8: 0.55, 3.0: 0.15}
_LEAST_LOG_SCALE = 0.5  # that sd, for rates and odds
_LEAST_SCALE = 1e-7  # of the values' own sd
_LOCATION_SPLIT, _SLOPE_SPLIT, _LOG_SPLIT = 1.5, 1.0, 0.5  # in spreads, in spreads, and on a log scale
_SEEDS, _SEED_ROWS, _SEED_CELLS = 120, 1500, 4e6
_SEED_SHARES = (0.1, 0.2, 0.4)  # of the rows, that a seed is drawn towards
_CONCENTRATION_STEPS = 4
_RIDGE = 1e-3  # rows, which keep a seed's regression defined
_SEED_SPREAD, _NARROWEST_SEED = 2.0, 0.01  # of its nearest rows' residual sd; and of that of all the rows


@dataclass(frozen=True)
class RegressionModel:
    """`predictors` and `weight_predictors` are design matrices, and `weight_priors` belong to the latter."""

    response: Response
    predictors: Array
    weight_predictors: Array
    weight_priors: Sequence[ColumnPrior]

    @cached_property
    def _guide(self) -> tuple[Array, Array, Array]:
        """The rows as locations, the design with its intercept, and a weight for each row."""
        rows = as_locations(self.response)
        weight = rows.counts / (1 + rows.side**2 * (self.response.kernel.link != Link.SHIFT))
        return rows.middle, np.column_stack([np.ones(len(weight)), self.predictors]), weight

    @cached_property
    def _least_squares(self) -> tuple[Array, float]:
        """The coefficients of one regression through all the rows, and its residual sd."""
        y, design, weight = self._guide
        line = np.linalg.lstsq(design * np.sqrt(weight)[:, np.newaxis], y * np.sqrt(weight))[0].astype(float)
        return line, math.sqrt(np.average(np.square(y - design @ line), weights=weight))

    @cached_property
    def _overall(self) -> tuple[Array, float]:
        """The same, with an sd that is no less than the rows can show."""
        line, scale = self._least_squares
        if self.response.kernel.link != Link.SHIFT:
            return line, max(scale, _LEAST_LOG_SCALE)
        return line, max(scale, self._error, self.response.floor, _LEAST_SCALE * float(self._guide[0].std()))

    @property
    def unexplained(self) -> float:
        """The residual sd of one regression over the sd of the values, or 1 if they are all the same."""
        return self._least_squares[1] / sd if (sd := float(self._guide[0].std())) else 1.0

    @cached_property
    def _error(self) -> float:
        """A typical row's."""
        return float(np.median(as_locations(self.response).side))

    def priors(self, spread: float | None) -> list[ColumnPrior]:
        """For the columns after the weight. `spread` is the known one, if any."""
        kernel, (line, scale) = self.response.kernel, self._overall
        is_shift = kernel.link == Link.SHIFT

        def coefficient(centre: float, scatters: dict[float, float], split: float) -> ColumnPrior:
            law = centre, _LEVEL_SD * scale, tuple(scale * s for s in scatters), tuple(scatters.values())
            if is_shift:
                return ColumnPrior(*law, split=split, spread_column=2, blur=self._error)
            return ColumnPrior(*law, split=split * max(self._error, _LOG_SPLIT / 2))

        law = LogNormalSpreads(math.log(scale / 2))
        spreads = ColumnPrior(law.centre, law.sd, law.scatters, law.chances, split=_LOG_SPLIT)
        split = _SLOPE_SPLIT / math.sqrt(max(len(line) - 1, 1))
        return [
            coefficient(line[0], _LOCATION_SCATTERS, _LOCATION_SPLIT),
            spreads if spread is None else ColumnPrior(math.log(max(spread, 1e-100))),
            *shape_priors(kernel),
            *(coefficient(slope, _SLOPE_SCATTERS, split) for slope in line[1:]),
            *self.weight_priors,
        ]

    def model(self, log_p_k: Array, concentration: float, spread: float | None, is_shared: bool) -> Model:
        kernel, priors = self.response.kernel, self.priors(spread)
        kinds = [OWN, FIXED if spread is not None else SHARED if is_shared else OWN, *shape_kinds(kernel)]
        kinds += [OWN] * (len(priors) - len(kinds))
        response = self.response if spread is None else self.response._replace(floor=0.0)
        return Model(
            likelihood_of([response], self.predictors, self.weight_predictors),
            component_prior(log_p_k, concentration, priors, {tuple(kinds): 1.0}),
        )

    def starts(self) -> list[Array]:
        line, scale = self._overall
        return [self._components(np.array([line, line]), np.full(2, scale))]

    def seeds(self, rng: np.random.Generator) -> Array:
        """Regressions through a few random rows, each then refitted to the rows nearest it.

        These are the elemental starts and concentration steps of Rousseeuw & Van Driessen (2006).
        """
        y, design, weight = self._guide
        count, (line, scale) = int(np.clip(_SEED_CELLS / len(y), 10, _SEEDS)), self._overall
        size = min(max(len(y), round(self.response.rows.counts.sum())), _SEED_ROWS)
        steps = (rng.random() + np.arange(size)) * weight.sum() / size  # a systematic sample
        chosen = np.searchsorted(np.cumsum(weight)[:-1], steps)
        residual, design = (y - design @ line)[chosen], design[chosen]
        rows, columns = design.shape
        wanted = np.clip(np.resize(_SEED_SHARES, count) * rows, min(columns + 2, rows), rows).astype(np.intp)
        distance, taken = rng.random((count, rows)), np.full(count, min(columns, rows))
        for _ in range(1 + _CONCENTRATION_STEPS):
            is_near = distance <= np.sort(distance, axis=1)[np.arange(count), taken - 1, np.newaxis]
            near = is_near[:, np.newaxis] * design.T
            ridged = near @ design + _RIDGE * np.eye(columns)
            lines = np.linalg.solve(ridged, (near @ residual)[..., np.newaxis])[..., 0]
            distance, taken = np.abs(residual - lines @ design.T), wanted
        sd = _SEED_SPREAD * np.sqrt(np.sum(is_near * distance**2, axis=1) / is_near.sum(axis=1))
        return self._components(line + lines, np.clip(sd, _NARROWEST_SEED * scale, scale))

    def _components(self, lines: Array, spread: Array) -> Array:
        kernel, count = self.response.kernel, len(lines)
        shape = np.tile([prior.centre for prior in shape_priors(kernel)], (count, 1))
        log_spread = np.log(np.full(count, kernel.only_spread) if kernel.only_spread else spread)
        flat = np.zeros((count, len(self.weight_priors)))
        return np.column_stack([np.zeros(count), lines[:, 0], log_spread, shape, lines[:, 1:], flat])
