"""A point estimate of a mixture of regressions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.fit import Component, text_keys
from unmix.results.matching import Matching
from unmix.results.regression.base import Regression
from unmix.results.regression.lines import Lines
from unmix.results.regression.summary import parameter_rows, reading, rows_sentence
from unmix.results.result import Parts, Result
from unmix.results.text import aligned, counted, paragraphs
from unmix.results.univariate.estimate import likelihood_lines

_PLAIN = ("n", "rows_skipped", "log_likelihood", "bic", "converged", "settings")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionEstimate(Regression, Result):
    """What `unmix.estimate` returns with `given` or `weights_given`.

    `best` holds one mixture, in order of the components' means at the average predictors. The other fields
    are as in `Estimate`.
    """

    best: Lines
    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    log_likelihood: float
    bic: float
    bic_by_k: dict[int, float]
    converged: bool
    settings: dict[str, Any]
    notes: tuple[str, ...]

    method = "em"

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
            *paragraphs([rows_sentence(self)]),
            f"Maximum likelihood: {found}{', chosen by BIC' if self.bic_by_k else ''}.",
            "",
            *aligned(self.component_rows()),
            "",
            *self._weight_lines(),
            *likelihood_lines(self),
        ]
        return "\n".join([*lines, *paragraphs([*reading(self), *self.notes])])

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in self._plain().items() if name != "converged"}
        return own | {
            "method": self.method,
            "k": self.k,
            "weights": self.weights.tolist(),
            "components": [dict(component) for component in self.components],
            "coefficient_names": self.coefficient_names,
            "diagnostics": {"converged": self.converged},
            **self._weight_dict(),
        }

    def to_parts(self) -> Parts:
        settings, data = self._regression_parts()
        return Parts(settings | self._plain(), data=data | self.best.as_draws(self.predictor.kernel))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings, fields = parts.settings, cls._regression_fields(parts)
        sizes = (fields[name].columns for name in ("design", "weight_design"))
        return cls(
            **fields | {name: settings[name] for name in _PLAIN},
            best=Lines.from_draws(parts.data, fields["predictor"].kernel, *sizes),
            columns=tuple(settings["columns"]),
            notes=tuple(settings["notes"]),
            bic_by_k={int(k): bic for k, bic in settings["bic_by_k"].items()},
        )

    @property
    def _level(self) -> None:
        return None

    def _plain(self) -> dict[str, Any]:
        lists = {
            "columns": list(self.columns),
            "notes": list(self.notes),
            "bic_by_k": text_keys(self.bic_by_k),
        }
        return {name: getattr(self, name) for name in _PLAIN} | lists
