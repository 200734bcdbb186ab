"""Populations on a flat background, such as a star cluster among the stars of its field."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from unmix.data.segmentation import Segments
from unmix.models.populations.fusing import STRAY
from unmix.models.populations.model import PopulationModel
from unmix.models.populations.strays import Pooled
from unmix.numerics.arrays import Array
from unmix.priors.components import ColumnPrior
from unmix.samplers.reversible_jump.state import Model

_SHARE = (1.0, 1.0)  # the beta prior on the background's share of the rows
_SD = 3.0  # windows; two normals that are two such sds apart are flat between them to 1 part in 10,000
_DETECTED = 4.0  # the signal-to-noise ratio that a further population needs
_DENSE = 1.3  # times the mean density, above which a run of rows may be a population


@dataclass(frozen=True)
class BackgroundModel(PopulationModel):
    """The background takes the place of strays, over the response's window. It is flat on no other scale."""

    is_normal: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "are_fused", self.are_fused and not self.is_normal)

    def on_log_scale(self, origin: float, unit: float) -> Self:
        return self

    @cached_property
    def strays(self) -> Array:
        """Their weights are such that the window holds a total of 1."""
        low, high = self.response.window
        sd, inside = _SD * (high - low), ndtr(1 + 0.5 / _SD) - ndtr(1 - 0.5 / _SD)
        return self.components(
            np.full(2, 0.5 / inside), (low + high) / 2 + np.array([-sd, sd]), np.full(2, sd)
        )

    def model(self, log_p_k: Array, concentration: float, shared_spread: bool) -> Model:
        likelihood, prior = super().model(log_p_k, concentration, shared_spread)
        if self.is_normal:
            prior = prior._replace(kinds=prior.kinds[:1], log_p_structure=np.zeros(1))
        return Model(likelihood, prior._replace(background=_SHARE))

    def priors(self, least_rows: float = 0.0) -> list[ColumnPrior]:
        """A population lies in the window, or one outside it could pass for a slope of the background."""
        (location, *rest), (low, high) = super().priors(least_rows), self.response.window
        return [replace(location, centre=(low + high) / 2, reach=(high - low) / 2), *rest]

    def populations(self, theta: Array, rows: Array) -> tuple[NDArray[np.int64], Pooled]:
        """A faint hill is a ripple of the background. Its signal-to-noise ratio is the matched filter's."""
        labels, hills = super().populations(theta, rows)
        if not self.are_fused:
            return labels, hills
        density = np.maximum(self.n - np.nansum(rows, axis=1, keepdims=True), 1) / np.ptp(
            self.response.window
        )
        is_member = labels[:, np.newaxis] == np.arange(labels.shape[1])[:, np.newaxis]
        signal = (is_member * np.nan_to_num(rows)[:, np.newaxis]).sum(axis=2)
        noise = np.sqrt(2 * math.sqrt(math.pi) * np.hypot(hills.sd, self.error) * density) + 1e-300
        ratio = np.where(hills.weight > 0, signal / noise, -1.0)
        is_faint = ratio < np.minimum(_DETECTED, ratio.max(axis=1, keepdims=True))
        labels[np.take_along_axis(is_faint, labels, axis=1)] = STRAY
        return labels, hills._replace(weight=hills.weight * ~is_faint)

    def _runs(self, found: Segments, least_rows: float) -> tuple[Array, Array, Array]:
        """Only those that stand out of the background set the priors and the starts."""
        share, mean, sd = super()._runs(found, least_rows)
        density = share * np.ptp(self.response.window) / (math.sqrt(12) * sd)
        is_dense = density >= min(_DENSE, density.max())
        return share[is_dense], mean[is_dense], sd[is_dense]
