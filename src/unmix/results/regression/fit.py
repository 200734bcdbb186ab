"""The posterior of a mixture of regressions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmix.families.interface import Link
from unmix.numerics.arrays import Array, evenly
from unmix.results.fit import Fit
from unmix.results.matching import Matching, Moments
from unmix.results.probabilities import shares
from unmix.results.regression.base import Regression
from unmix.results.regression.lines import Lines
from unmix.results.regression.summary import parameter_rows, reading
from unmix.results.result import Parts
from unmix.results.summary import component_columns, fit_summary, in_panels
from unmix.results.univariate.matched import bulk
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.summary import rows_sentence

_APART = 2.0  # sds, by which two normal curves must differ to have a valley between them
_GROUP_DRAWS = 200


@dataclass(frozen=True, repr=False, eq=False)
class RegressionFit(Regression, Fit):
    """What `unmix.fit` returns with `given`.

    `draws` also has each component's `size` in rows and the arrays of `Lines`. Components are in order of
    their mean at the average predictors.
    """

    matching = Fit.matching

    @cached_property
    def lines(self) -> Lines:
        flat = {name: self.draws.flat(name) for name in vars(self.draws)}
        return Lines.from_draws(flat, self.predictor.kernel, self.design.columns, self.weight_design.columns)

    @cached_property
    def p_groups(self) -> dict[int, float]:
        """{count: probability} for sets of regressions that lie well apart at a typical row."""
        chosen, found = evenly(self.draws.k.size, _GROUP_DRAWS), []
        moments = self._moments().at(chosen)
        for draw, size in enumerate(self.draws.flat("size")[chosen]):
            labels = _groups(moments.at((draw, size > 0)))
            found.append(max(1, self._counts_as_group(np.bincount(labels, size[size > 0])).sum()))
        return shares(np.array(found))

    @property
    def parameter_names(self) -> list[str]:
        return list(self._described(self.lines.at((0, slice(1)))))[1:]

    def component_rows(self) -> list[list[str]]:
        """The table of components, side by side, with its heading."""
        return [[name, *cells] for name, cells in component_columns(self).items()] + parameter_rows(self)

    def summary(self) -> str:
        tables = [*in_panels(self.component_rows()), "", *self._weight_lines()]
        return fit_summary(self, rows_sentence(self, self.design.names), [], tables[:-1], reading(self))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"coefficient_names": self.coefficient_names} | self._weight_dict()

    def to_parts(self) -> Parts:
        own, data = self._regression_parts()
        return Parts(self._shared_settings() | own, dict(vars(self.draws)), data)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        return cls(**cls._shared_fields(parts.settings, parts.posterior), **cls._regression_fields(parts))

    @property
    def _level(self) -> float:
        return self.level

    def _moments(self) -> Moments:
        """The design's columns are orthonormal, so the distance between two components' coefficients is the
        root mean square gap between their regressions."""
        lines, predictor = self.lines, self.predictor
        centre, width = bulk(predictor, Mixtures(*lines[:4]))
        if predictor.kernel.link != Link.SHIFT:  # to the scale of the link, by the delta method
            rest = predictor.side - centre if predictor.kernel.link == Link.LOG_ODDS else np.inf
            width = width * (1 / (centre + 0.5) + 1 / (rest + 0.5))
        unit = np.nanmedian(width) or 1.0
        mean = np.concatenate([lines.location[..., np.newaxis], lines.slopes], axis=-1) / unit
        variance = np.clip(width / unit, 1e-50, 1e50) ** 2
        return Moments(lines.weight, mean, variance[..., np.newaxis, np.newaxis] * np.eye(mean.shape[-1]))

    def _parameters(self, matching: Matching) -> dict[str, Array]:
        return self._described(self.lines.at((matching.draw, matching.place)))

    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        moments = self._moments()
        return [_groups(moments.at(where)) for where in zip(matching.draw, matching.place, strict=True)]


def _groups(moments: Moments) -> NDArray[np.intp]:
    """Labels that are the same for components which a chain of overlaps joins."""
    sd = np.sqrt(moments.covariance[:, 0, 0])
    gaps = np.linalg.norm(moments.mean[:, np.newaxis] - moments.mean, axis=2)
    is_joined = np.linalg.matrix_power(gaps <= _APART * np.sqrt(np.outer(sd, sd)), len(sd))
    return is_joined.argmax(axis=1) if len(sd) else np.empty(0, np.intp)
