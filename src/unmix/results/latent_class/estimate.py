"""A point estimate of a mixture whose columns are independent within each component."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.models.latent_class.indicators import Indicator, parts_of
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array
from unmix.results.latent_class.result import ClassMixtures, ClassResult
from unmix.results.latent_class.summary import density_plot, profile_rows, reading, rows_sentence, shortened
from unmix.results.likelihood_estimate import LikelihoodEstimate
from unmix.results.membership import membership_columns
from unmix.results.result import Component, Parts
from unmix.results.text import aligned, counted, paragraphs
from unmix.results.univariate.estimate import likelihood_lines, point_cells


@dataclass(frozen=True, repr=False, eq=False)
class LatentClassEstimate(ClassResult, LikelihoodEstimate):
    """What `unmix.estimate` returns for angles, for counts in several columns, and for categories.

    `theta` has a row for each of the `weights`.
    """

    weights: Array
    theta: Array
    indicators: tuple[Indicator, ...]
    rows: IndicatorRows

    gradient = None

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def noun(self) -> str:
        return "population" if "categorical" in self.settings else f"{self.settings['kernel']} component"

    @property
    def predictive(self) -> ClassMixtures:
        return ClassMixtures(self.weights[np.newaxis] + 1e-300, self.theta[np.newaxis])

    def classes(self, k: int | None = None) -> ClassMixtures:
        if k not in (None, self.k):
            raise ValueError(f"This estimate has {counted(self.k, 'component')}. Estimate again with k={k}.")
        return self.predictive

    @property
    def components(self) -> list[Component]:
        """Each component's weight and parameters, as in `LatentClassFit` but without intervals."""
        described = [indicator.describe(theta) for indicator, theta in parts_of(self.indicators, self.theta)]
        figures = {"weight": self.weights} | self._figures(described)
        found = (Component({name: each[j].tolist() for name, each in figures.items()}) for j in range(self.k))
        return list(map(self._with_labels, found))

    def table(self) -> list[Any]:
        """The cells of the table of components, with its heading."""
        if self.angle:
            return point_cells(self.components)
        heading = [["", *map(str, range(1, self.k + 1))], ["weight", *(f"{w:.4g}" for w in self.weights)]]
        return profile_rows(self, heading)

    def summary(self) -> str:
        lines = [
            rows_sentence(self),
            f"Maximum likelihood: {counted(self.k, self.noun)}{', chosen by BIC' * bool(self.bic_by_k)}.",
            "",
            *density_plot(self),
            *(aligned if self.angle else shortened)(self.table()),
            "",
            *likelihood_lines(self),
        ]
        return "\n".join([*lines, *paragraphs([*reading(self), *self.notes])])

    def to_parts(self) -> Parts:
        own, arrays = self._table_parts(), {"weights": self.weights, "theta": self.theta}
        return Parts(self._shared_settings() | own.settings, data=own.data | arrays)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        fields = cls._shared_fields(parts.settings) | cls._table_fields(parts)
        return cls(**fields, weights=parts.data["weights"], theta=parts.data["theta"])

    def _row_columns(self, membership: Array, has_value: Any) -> dict[str, Array]:
        return membership_columns(membership, has_value)
