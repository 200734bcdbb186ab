"""A point estimate of a mixture of regressions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.likelihood_estimate import LikelihoodEstimate
from unmix.results.matching import Matching
from unmix.results.regression.base import Regression
from unmix.results.regression.lines import Lines
from unmix.results.regression.summary import parameter_rows, reading
from unmix.results.result import Component, Parts
from unmix.results.text import aligned, counted, paragraphs
from unmix.results.univariate.estimate import likelihood_lines
from unmix.results.univariate.summary import rows_sentence


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionEstimate(Regression, LikelihoodEstimate):
    """What `unmix.estimate` returns with `given` or `weights_given`.

    `best` holds one mixture, in order of the components' means at the average predictors.
    """

    best: Lines

    @property
    def lines(self) -> Lines:
        return self.best

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def weights(self) -> Array:
        """Each component's, averaged over the rows."""
        return self.best.weight[0]

    @property
    def components(self) -> list[Component]:
        """Each one's `weight` and `coefficients`, and its parameters at the average predictors."""
        columns = {"weight": self.weights} | self._described(self.best.at(0))
        return [
            Component({name: values[j].tolist() for name, values in columns.items()}) for j in range(self.k)
        ]

    @property
    def parameter_names(self) -> list[str]:
        return list(self.components[0])[2:]

    def matching(self, k: int | None = None) -> Matching:
        if k not in (None, self.k):
            raise ValueError(f"This estimate has k = {self.k}. Estimate again with k={k}.")
        place = np.arange(self.k)[np.newaxis]
        return Matching(0 * place, place, self.best.weight, np.ones(self.k), np.zeros(self.k, bool))

    def component_rows(self) -> list[list[str]]:
        """The table of components, side by side, with its heading."""
        heading = ["component", *(str(j + 1) for j in range(self.k))]
        return [heading, ["weight", *(f"{weight:.4g}" for weight in self.weights)], *parameter_rows(self)]

    def summary(self) -> str:
        found = counted(self.k, f"{self.predictor.kernel.name} component")
        lines = [
            *paragraphs([rows_sentence(self, self.design.names)]),
            f"Maximum likelihood: {found}{', chosen by BIC' if self.bic_by_k else ''}.",
            "",
            *aligned(self.component_rows()),
            "",
            *self._weight_lines(),
            *likelihood_lines(self),
        ]
        return "\n".join([*lines, *paragraphs([*reading(self), *self.notes])])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"coefficient_names": self.coefficient_names} | self._weight_dict()

    def to_parts(self) -> Parts:
        settings, data = self._regression_parts()
        return Parts(
            settings | self._shared_settings(), data=data | self.best.as_draws(self.predictor.kernel)
        )

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        fields = cls._regression_fields(parts)
        sizes = (fields[name].columns for name in ("design", "weight_design"))
        best = Lines.from_draws(parts.data, fields["predictor"].kernel, *sizes)
        return cls(**fields, **cls._shared_fields(parts.settings), best=best)

    @property
    def _level(self) -> None:
        return None
