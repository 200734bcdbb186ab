"""Components of learned shape on one working scale, with strays behind them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmix.data.rows import GroupedRows
from unmix.families.auto import Transfer
from unmix.models.column import ColumnModel
from unmix.models.populations.fusing import LEAST_ROWS, STRAY, fused
from unmix.models.populations.strays import Pooled, has_light_hill, is_scatter, is_slip, pooled
from unmix.numerics.arrays import Array, evenly
from unmix.priors.components import FIXED, OWN, SHARED, component_prior
from unmix.samplers.reversible_jump.likelihood import Response, likelihood_of
from unmix.samplers.reversible_jump.modes import component_likelihoods
from unmix.samplers.reversible_jump.state import Model, workspace

SHAPES = {FIXED: 0.8, SHARED: 0.13, OWN: 0.07}
"""The prior probability that components are normal, that all have one shape, and that each has its own."""

STRAY_SHARE = (1.0, 80.0)
"""The beta prior on the share of strays."""

TRUNCATED_STRAY_SHARE = (0.2, 16.0)
"""The same if rows were lost. Strays are then a tiny share of a population that lay mostly out of sight."""

_STRAY_WIDTH = 0.6  # of the bulk's range
_MOST_WIDER = 5  # normals that carry strays out to far values, a power of ten apart or more


@dataclass(frozen=True)
class PopulationModel(ColumnModel):
    """The kernel's working scale is reached from the standard one, on which x means `centre` + `unit` x.

    `log_jacobian` turns a likelihood on the former into one on the latter. Unless components `are_fused`,
    each is a population.
    """

    centre: float
    unit: float
    are_fused: bool = True
    highest_power: float = 1.0
    log_jacobian: float = 0.0

    @property
    def kernel(self) -> Transfer:
        assert isinstance(self.response.kernel, Transfer)
        return self.response.kernel

    def on_log_scale(self, origin: float, unit: float) -> Self:
        """This model, which must be on the standard scale, on a log one. Errors follow the delta method."""
        kernel, (_, rows, window, floor) = replace(self.kernel, origin=origin, unit=unit), self.response
        # A wide interval, such as that of non-detects, has its rows and so its error near its upper end.
        at = np.where(rows.width > 0, np.maximum(rows.middle, rows.upper - rows.side), rows.middle)
        log_slope = np.asarray(kernel.log_slope(kernel.to_working(at)))
        lower, upper, (low, high) = map(kernel.to_working, (rows.lower, rows.upper, np.array(window)))
        moved = GroupedRows(lower, upper, rows.side * np.exp(log_slope), rows.counts)
        return replace(
            self,
            response=Response(kernel, moved, (low, high), floor * math.exp(log_slope.min())),
            log_jacobian=float((rows.counts * log_slope)[rows.lower == rows.upper].sum())
            - _excess_mass(moved),
        )

    @cached_property
    def normality(self) -> float:
        """How well runs of normals fit the rows, as a log-likelihood for each row on the standard scale."""
        log_slopes = self.seen.counts * self.kernel.log_slope(self.seen.middle)
        return self.segments.score + float(log_slopes.sum() / self.seen.counts.sum())

    @cached_property
    def strays(self) -> Array:
        """Their density, as rows of `theta`: a normal over the bulk, and wider ones out to far values."""
        centre, extent = self.bulk
        widths = np.abs(self.guide.middle - centre) / (_STRAY_WIDTH * extent)
        decades = np.unique(np.round(np.log10(widths[widths > math.sqrt(10)])))
        sds = _STRAY_WIDTH * extent * 10 ** np.append(0, decades[::-1][evenly(len(decades), _MOST_WIDER)])
        return self.components(np.full(len(sds), 1 / len(sds)), np.full(len(sds), centre), sds)

    def model(self, log_p_k: Array, concentration: float, shared_spread: bool) -> Model:
        spreads = SHARED if shared_spread else OWN
        structures = {(OWN, spreads, kind, kind, kind): chance for kind, chance in SHAPES.items()}
        strays = TRUNCATED_STRAY_SHARE if np.isfinite(self.response.window).any() else STRAY_SHARE
        prior = component_prior(log_p_k, concentration, self.priors(LEAST_ROWS), structures, strays)
        model = Model(likelihood_of([self.response]), prior)
        background = np.exp(self.strays[:, 0]) @ component_likelihoods(model, workspace(model), self.strays)
        return Model(model.likelihood._replace(background=background), prior)

    def spreads(self, theta: Array) -> Array:
        return np.hypot(np.exp(theta[..., 2]), self.response.floor)

    def populations(self, theta: Array, rows: Array) -> tuple[NDArray[np.int64], Pooled]:
        """Each component's population or STRAY, and the populations on the working scale, for each draw."""
        weight, location, spread = np.exp(theta[..., 0]), theta[..., 1], self.spreads(theta)
        if not self.are_fused:
            labels = np.where(np.isnan(weight), STRAY, np.arange(weight.shape[1]))
            return labels, pooled(labels, weight, location, spread)
        least = np.minimum(min(LEAST_ROWS, self.n / 10), np.nanmax(rows, axis=1, keepdims=True))
        labels = fused(self.kernel, theta, rows >= least, self.error, self.response.floor)
        hills = pooled(labels, weight, location, spread)
        is_stray = np.zeros(hills.weight.shape, bool)
        if (doubtful := has_light_hill(hills)).any():
            weight, mean, sd = (array[doubtful] for array in hills)
            seen = Pooled(weight, mean, np.hypot(sd, self.error))
            is_stray[doubtful] = is_scatter(seen)
            if self.error == 0:  # rows with errors were not typed
                given = self.centre + self.unit * self.kernel.from_working(mean)
                given_sd = self.unit * sd * np.exp(-self.kernel.log_slope(mean))
                is_stray[doubtful] |= is_slip(Pooled(weight, given, given_sd))
        labels[np.take_along_axis(is_stray, labels, axis=1)] = STRAY
        return labels, hills._replace(weight=hills.weight * ~is_stray)


def _excess_mass(rows: GroupedRows) -> float:
    """What the delta method adds to the log-likelihood of rows on a log scale, by not integrating to 1.

    If errors grow as the power b of the values, a row's density integrates to 1 + 2 (1 - b)^2 error^2.
    """
    rows = rows.take(rows.side > 0)
    if len(rows.side) < 2 or np.ptp(rows.middle) == 0:
        return 0.0
    slope = np.polyfit(rows.middle, np.log(rows.side), 1, w=np.sqrt(rows.counts))[0]  # b - 1
    return float(2 * np.clip(slope, -1, 0) ** 2 * rows.counts @ rows.side**2)
