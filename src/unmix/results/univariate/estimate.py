"""A point estimate of a mixture for one column."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.base.measures import Mixture
from unmix.base.observations import Array, Intervals, Observations
from unmix.model.fixed import Fixed
from unmix.model.kernels import kernel_named
from unmix.model.kernels.interface import Link
from unmix.results.fit import Component, text_keys
from unmix.results.result import Parts, Result
from unmix.results.text import aligned, counted, paragraphs, printable
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor, as_points, asked_rows

_TITLES = {"em": "Maximum likelihood", "dmm": "Denoised moments", "npmle": "Nonparametric maximum likelihood"}


@dataclass(repr=False, eq=False)
class Estimate(Result, Mixture):
    """What `unmix.estimate` returns: a `Mixture` with its kernel.

    `locations` and `spreads` are on the kernel's working scale, in the order of `atoms`. The
    `log_likelihood` has every constant, for values in the user's units. `bic_by_k` holds each k that was
    compared, and `gradient` is the highest value of the NPMLE's gradient function.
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

    def __post_init__(self) -> None:
        order = np.lexsort((self.spreads, self.locations))
        self.locations, self.spreads = self.locations[order], self.spreads[order]
        self._described = Fixed.of(self.predictor.kernel, self.settings).describe(
            self.locations, self.spreads
        )
        Mixture.__init__(self, self.weights[order], self._described[self.predictor.kernel.location_name])

    @property
    def mixtures(self) -> Mixtures:
        return Mixtures(*(array[np.newaxis] for array in (self.weights, self.locations, self.spreads)))

    @property
    def components(self) -> list[Component]:
        """Each component's weight and parameters in the user's units, in order of location."""
        columns = {"weight": self.weights} | self._described
        table = np.nan_to_num(np.transpose(list(columns.values())))
        return [Component(zip(columns, row, strict=True)) for row in table.tolist()]

    def logpdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        """The log density, or log probability of a count. The options are those of a fit's `logpdf`."""
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.logpdf(predictor.seen(self.mixtures), points.reshape(-1)).reshape(points.shape)[()]

    def pdf(self, x: ArrayLike, **options: Any) -> Array:
        return np.exp(self.logpdf(x, **options))

    def cdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.cdf(predictor.seen(self.mixtures), points.reshape(-1)).reshape(points.shape)[()]

    def membership(self, x: "ArrayLike | Intervals", **side: Any) -> Array:
        """Rows x components: the probability that each row came from each component."""
        rows = asked_rows(x, self._side_given(side), self.data, self.settings)
        mixtures = self.mixtures._replace(weight=self.mixtures.weight + 1e-300)
        return self.predictor.membership(mixtures, rows)

    def sample(self, size: int, seed: int | None = None, *, population: bool = False, **side: float) -> Array:
        return self._predictor_for(population, side).sample(self.mixtures, size, seed)

    def summary(self) -> str:
        name = f" of {printable(self.columns[0])}" if self.columns else ""
        skipped = f" ({self.rows_skipped:,} more had no value and were left out)" if self.rows_skipped else ""
        title = "Posterior mode" if self.settings.get("prior") else _TITLES[self.method]
        found = counted(self.k, f"{self.predictor.kernel.name} component")
        components = self.components
        lines = [
            f"{counted(self.n, 'row')}{name}{skipped}.",
            f"{title}: {found}{', chosen by BIC' if self.bic_by_k else ''}.",
            "",
            *point_table(components),
            "",
            f"Log-likelihood {self.log_likelihood:.3f}, BIC {self.bic:.2f}.",
        ]
        if self.bic_by_k:
            least = min(self.bic_by_k.values())
            excesses = (f"{bic - least:.1f}" for bic in self.bic_by_k.values())
            lines += aligned([["k", *map(str, self.bic_by_k)], ["BIC above the least", *excesses]])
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
        kernel = self.predictor.kernel
        settings = {name: getattr(self, name) for name in _PLAIN} | {
            "columns": list(self.columns),
            "notes": list(self.notes),
            "bic_by_k": text_keys(self.bic_by_k),
            "kernel": kernel.name,
            "kernel_options": asdict(kernel),
            "side": self.predictor.side,
        }
        rows = {name: getattr(self.data, name) for name in ("lower", "side", "counts", "present")}
        rows["upper"] = None if self.data.all_exact else self.data.upper
        rows["span"] = np.array(self.span)
        rows["truncated"] = self.predictor.truncated and np.array(self.predictor.truncated)
        rows |= {name: getattr(self, name) for name in _ARRAYS}
        return Parts(settings, data={name: array for name, array in rows.items() if array is not None})

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings, data = parts.settings, parts.data
        kernel = kernel_named(settings["kernel"], **settings["kernel_options"])
        kernel = kernel.with_errors() if "side" in data and kernel.link == Link.SHIFT else kernel
        truncated = tuple(data["truncated"].tolist()) if "truncated" in data else None
        present = data["present"].astype(bool) if "present" in data else None
        upper = data.get("upper", data["lower"])
        rows = Observations(
            data["lower"], upper, data.get("side"), data.get("counts"), present, settings["rows_skipped"]
        )
        fields: dict[str, Any] = {name: settings[name] for name in _PLAIN}
        fields |= {name: data[name] for name in _ARRAYS}
        return cls(
            **fields,
            columns=tuple(settings["columns"]),
            notes=tuple(settings["notes"]),
            bic_by_k={int(k): bic for k, bic in settings["bic_by_k"].items()},
            predictor=Predictor(kernel, settings["side"], truncated),
            data=rows,
            span=tuple(data["span"].tolist()),
        )

    def _side_given(self, side: dict[str, Any]) -> Any:
        name = self.predictor.kernel.link.side_name
        if unknown := sorted(side.keys() - {name}):
            raise ValueError(f"{unknown[0]} has no meaning for this fit.")
        return side.get(name)

    def _predictor_for(self, population: bool, side: dict[str, Any]) -> Predictor:
        predictor, given = self.predictor, self._side_given(side)
        if given is not None:
            if not (np.ndim(given) == 0 and 0 <= given < np.inf):
                raise ValueError(f"{next(iter(side))} must be one number, 0 or more, not {given!r}.")
            predictor = predictor.with_side(float(given))
        return replace(predictor, truncated=None) if population else predictor


_PLAIN = ("method", "n", "rows_skipped", "log_likelihood", "bic", "converged", "settings", "gradient")
_ARRAYS = ("weights", "locations", "spreads")


def point_table(components: list[Component]) -> list[str]:
    """Components that have no intervals, with enough digits to tell neighbours apart."""
    cells = []
    for name in components[0]:
        values = np.array([component[name] for component in components])
        gap = np.ptp(values) or np.inf
        digits = int(np.clip(4 + np.log10(np.abs(values).max() / gap + 1), 5, 15))
        cells.append([name, *(f"{value:.{4 if name == 'weight' else digits}g}" for value in values)])
    numbers = ["", *map(str, range(1, len(components) + 1))]
    return aligned(list(zip(numbers, *cells, strict=True)))
