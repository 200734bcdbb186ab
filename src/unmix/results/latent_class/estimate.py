"""A point estimate of a mixture whose columns are independent within each component."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.models.latent_class.indicators import Indicator, parts_of
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array
from unmix.results.fit import Component, membership_columns, text_keys
from unmix.results.latent_class.result import Classes, ClassResult
from unmix.results.latent_class.summary import density_plot, profile_rows, reading, rows_sentence, shortened
from unmix.results.result import Parts, Result
from unmix.results.text import aligned, counted, paragraphs
from unmix.results.univariate.estimate import likelihood_lines, point_cells

_PLAIN = ("n", "rows_skipped", "log_likelihood", "bic", "converged", "settings")


@dataclass(frozen=True, repr=False, eq=False)
class LatentClassEstimate(ClassResult, Result):
    """What `unmix.estimate` returns for angles, for counts in several columns, and for categories.

    `theta` has a row for each of the `weights`. The `log_likelihood` has every constant, and `bic_by_k` holds
    each k that was compared.
    """

    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    weights: Array
    theta: Array
    log_likelihood: float
    bic: float
    bic_by_k: dict[int, float]
    converged: bool
    settings: dict[str, Any]
    notes: tuple[str, ...]
    indicators: tuple[Indicator, ...]
    rows: IndicatorRows

    method = "em"
    gradient = None

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def noun(self) -> str:
        return "population" if "categorical" in self.settings else f"{self.settings['kernel']} component"

    @property
    def predictive(self) -> Classes:
        return Classes(self.weights[np.newaxis] + 1e-300, self.theta[np.newaxis])

    def classes(self, k: int | None = None) -> Classes:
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

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PLAIN if name != "converged"} | {
            "columns": list(self.columns),
            "method": self.method,
            "k": self.k,
            "weights": self.weights.tolist(),
            "components": [dict(component) for component in self.components],
            "bic_by_k": text_keys(self.bic_by_k),
            "diagnostics": {"converged": self.converged},
            "notes": list(self.notes),
        }

    def to_parts(self) -> Parts:
        own, plain = self._table_parts(), {name: getattr(self, name) for name in _PLAIN}
        lists = {
            "columns": list(self.columns),
            "notes": list(self.notes),
            "bic_by_k": text_keys(self.bic_by_k),
        }
        return Parts(
            plain | lists | own.settings, data=own.data | {"weights": self.weights, "theta": self.theta}
        )

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings = parts.settings
        return cls(
            **{name: settings[name] for name in _PLAIN},
            **cls._table_fields(parts),
            columns=tuple(settings["columns"]),
            notes=tuple(settings["notes"]),
            bic_by_k={int(k): bic for k, bic in settings["bic_by_k"].items()},
            weights=parts.data["weights"],
            theta=parts.data["theta"],
        )

    def _row_columns(self, membership: Array, has_value: Any) -> dict[str, Array]:
        return membership_columns(membership, has_value)
