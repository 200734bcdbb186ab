"""A point estimate of a mixture for one column."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.count_sides import with_trials
from unmix.data.observations import Intervals, Observations
from unmix.data.units import in_fitted_unit
from unmix.measures.mixture import Mixture
from unmix.numerics.arrays import Array
from unmix.priors.fixed import Fixed
from unmix.results.probabilities import text_keys, whole_keys
from unmix.results.result import Component, Parts, Result
from unmix.results.text import aligned, counted, paragraphs
from unmix.results.univariate.column import ColumnResult, column_fields, column_parts
from unmix.results.univariate.matched import Matched
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor, asked_rows
from unmix.results.univariate.summary import density_plot, rows_sentence

_PLAIN = ("method", "n", "rows_skipped", "log_likelihood", "bic", "converged", "settings", "gradient")
_ARRAYS = ("weights", "locations", "spreads")
_TITLES = {"em": "Maximum likelihood", "dmm": "Denoised moments", "npmle": "Nonparametric maximum likelihood"}


@dataclass(repr=False, eq=False)
class Estimate(ColumnResult, Result, Mixture):
    """What `unmix.estimate` returns: a `Mixture` with its kernel.

    `locations` and `spreads` are on the kernel's working scale, in the order of `atoms`. The
    `log_likelihood` has every constant, for values in the user's units. `bic_by_k` holds each k that was
    compared, and `gradient` is the highest value of the NPMLE's gradient function. `shapes` is components x
    further parameters, if the kernel has any.
    """

    method: str
    weights: Array
    locations: Array
    spreads: Array
    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    log_likelihood: float
    bic: float
    converged: bool
    settings: dict[str, Any]
    notes: tuple[str, ...]
    predictor: Predictor
    data: Observations
    span: tuple[float, float]
    bic_by_k: dict[int, float] = field(default_factory=dict)
    gradient: float | None = None
    shapes: Array | None = None

    def __post_init__(self) -> None:
        order = np.lexsort((self.spreads, self.locations))
        self.locations, self.spreads = self.locations[order], self.spreads[order]
        self.shapes = None if self.shapes is None else self.shapes[order]
        Mixture.__init__(self, self.weights[order], self._described()[self.predictor.kernel.location_name])

    @property
    def mixtures(self) -> Mixtures:
        return Mixtures.of(*(array[np.newaxis] for array in (self.weights, *self._parameters)))

    @property
    def predictive(self) -> Mixtures:
        return self.mixtures

    @property
    def components(self) -> list[Component]:
        """Each component's weight and parameters in the user's units, in order of location."""
        columns = {"weight": self.weights} | self._described()
        table = np.transpose(list(columns.values()))
        return [Component(zip(columns, row, strict=True)) for row in table.tolist()]

    def matched(self) -> Matched:
        """The densities of the components."""
        return Matched(self.predictor, self.mixtures._replace(weight=self.mixtures.weight + 1e-300), self.k)

    @in_fitted_unit
    def membership(self, x: "ArrayLike | Intervals", **side: Any) -> Array:
        """Rows x components: the probability that each row came from each component."""
        rows = asked_rows(x, self._side_given(with_trials(x, side)), self.data, self.settings)
        return self.matched().membership(rows)

    def summary(self) -> str:
        title = "Posterior mode" if self.settings.get("prior") else _TITLES[self.method]
        found = counted(self.k, f"{self.predictor.kernel.name} component")
        components = self.components
        lines = [
            rows_sentence(self),
            f"{title}: {found}{', chosen by BIC' if self.bic_by_k else ''}.",
            "",
            *density_plot(self),
            *point_table(components),
            "",
            *likelihood_lines(self),
        ]
        if self.gradient is not None:
            lines.append(f"The gradient function is at most 1 + {max(self.gradient - 1, 1e-12):.0e}.")
        return "\n".join([*lines, *paragraphs(self.notes)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "columns": list(self.columns),
            "method": self.method,
            "k": self.k,
            "weights": self.weights.tolist(),
            "atoms": self.atoms.tolist(),
            "components": [dict(component) for component in self.components],
            "log_likelihood": self.log_likelihood,
            "bic": self.bic,
            "bic_by_k": text_keys(self.bic_by_k),
            "diagnostics": {"converged": self.converged, "gradient": self.gradient},
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def to_parts(self) -> Parts:
        settings, data = column_parts(self.predictor, self.data, self.span)
        settings |= {name: getattr(self, name) for name in _PLAIN}
        settings |= {
            "columns": list(self.columns),
            "notes": list(self.notes),
            "bic_by_k": text_keys(self.bic_by_k),
        }
        data |= {} if self.shapes is None else {"shapes": self.shapes}
        return Parts(settings, data=data | {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings, fields = parts.settings, column_fields(parts)
        fields |= {name: settings[name] for name in _PLAIN} | {name: parts.data[name] for name in _ARRAYS}
        return cls(
            **fields,
            shapes=parts.data.get("shapes"),
            columns=tuple(settings["columns"]),
            notes=tuple(settings["notes"]),
            bic_by_k=whole_keys(settings["bic_by_k"]),
        )

    @property
    def _parameters(self) -> tuple[Array, ...]:
        return self.locations, self.spreads, *(() if self.shapes is None else self.shapes.T)

    def _described(self) -> dict[str, Array]:
        return Fixed.of(self.predictor.kernel, self.settings).describe(*self._parameters)


def likelihood_lines(estimate: Any) -> list[str]:
    lines, by_k = (
        [f"Log-likelihood {estimate.log_likelihood:.3f}, BIC {estimate.bic:.2f}."],
        estimate.bic_by_k,
    )
    excesses = [f"{bic - min(by_k.values()):.1f}" for bic in by_k.values()]
    return lines + (aligned([["k", *map(str, by_k)], ["BIC above the least", *excesses]]) if by_k else [])


def point_table(components: list[Component]) -> list[str]:
    return aligned(point_cells(components))


def point_cells(components: list[Component]) -> list[tuple[str, ...]]:
    """Components that have no intervals, with enough digits to tell neighbours apart."""
    cells = []
    for name in components[0]:
        values = np.array([component[name] for component in components])
        gap = np.ptp(values) or np.inf
        digits = int(np.clip(4 + np.log10(np.abs(values).max() / gap + 1), 5, 15))
        cells.append([name, *(f"{value:.{4 if name == 'weight' else digits}g}" for value in values)])
    numbers = ["", *map(str, range(1, len(components) + 1))]
    return list(zip(numbers, *cells, strict=True))
