"""The posterior of a latent variable density of one response, with or without predictors."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.base.arguments import interval_ends, whole_number
from unmix.base.measures import Mixture
from unmix.inference.diagnostics import Diagnostics
from unmix.model.cells import Cells
from unmix.model.latent_laws import AdditiveLaw, ConditionalLaw, Law, TiltedLaw, evenly
from unmix.model.predictors import Predictors
from unmix.model.processes import Array
from unmix.results.density_inputs import paired, read_given
from unmix.results.density_modes import count_modes, modes_of
from unmix.results.density_text import describe
from unmix.results.fit import shares, text_keys
from unmix.results.result import Draws, Parts, Result
from unmix.results.text import PLOT_WIDTH, curve

_LAWS = {law.__name__: law for law in (TiltedLaw, AdditiveLaw, ConditionalLaw)}
_SUMMARY_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MANY_POINTS = 4000  # past this, latent positions are interpolated

_QUANTITIES: dict[str, Callable[[Cells, Array], Array]] = {
    "pdf": lambda cells, at: np.exp(cells.logpdf(at)),
    "logpdf": Cells.logpdf,
    "cdf": Cells.cdf,
    "exceedance": lambda cells, at: cells.cdf(at, above=True),
    "quantile": Cells.quantile,
    "mean": lambda cells, at: np.repeat(cells.mean()[:, np.newaxis], len(at), axis=1),
    "transfer": Cells.transfer,
}


class Band(NamedTuple):
    """The ends of pointwise central credible intervals."""

    lower: Array
    upper: Array


@dataclass(frozen=True, repr=False, eq=False)
class Density(Result):
    """A posterior over densities of y = transfer(latent) + noise.

    Methods that take `given` pair its rows with their first argument; either may be a single row. With
    `errors`, every density here is that of the true values.

    `y`, `given` (rows x predictors), `errors` and `counts` are the data as given, skipped rows included.
    `draws` has `noise`, `length_scale`, `amplitude`, `departure` and `center_NAME` for each parameter of the
    centre, beside the raw `coefficients`, `hyper` and `level`.
    """

    n: int
    rows_skipped: int
    column: str
    given_columns: tuple[str, ...]
    y: Array
    given: Array
    errors: Array
    counts: Array
    law: Law
    draws: Draws
    diagnostics: Diagnostics
    settings: dict[str, Any]
    notes: tuple[str, ...]

    def logpdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The log of the posterior predictive density."""
        return self._predict("logpdf", y, given)

    def pdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The posterior predictive density."""
        return self._predict("pdf", y, given)

    def cdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The probability of a value up to `y`."""
        return self._predict("cdf", y, given)

    def exceedance(self, y: ArrayLike, given: Any = None) -> Array:
        """The probability of a value above `y`."""
        return self._predict("exceedance", y, given)

    def quantile(self, p: ArrayLike, given: Any = None) -> Array:
        """The value below which a share `p` of the predictive distribution lies."""
        return self._predict("quantile", p, given)

    def mean(self, given: Any = None) -> Array:
        """The mean of the predictive distribution."""
        return self._predict("mean", 0.0, given)

    def transfer(self, latent: ArrayLike, given: Any = None) -> Array:
        """The posterior mean of the increasing transfer function, at latent values in [0, 1]."""
        return self._each("transfer", latent, given, lambda values: values.mean(axis=0, keepdims=True))[0]

    def band(
        self, at: ArrayLike | None = None, given: Any = None, level: float = 0.9, of: str = "pdf"
    ) -> Band:
        """A credible band of `pdf`, `logpdf`, `cdf`, `exceedance`, `quantile`, `transfer` or `mean`.

        `at` is that method's first argument, and is left out for the mean.
        """
        if of not in _QUANTITIES:
            raise ValueError(f"of must be one of {', '.join(_QUANTITIES)}, not {of!r}.")
        if (at is None) != (of == "mean"):
            raise ValueError(
                "The mean's band takes no points." if of == "mean" else f"Give points for the {of}."
            )
        ends = interval_ends(level)
        return Band(
            *self._each(of, 0.0 if at is None else at, given, lambda values: _quantiles(values, ends))
        )

    def sample(self, size: int | None = None, seed: int | None = None, given: Any = None) -> Array:
        """New values from the posterior predictive distribution: `size`, or one for each row of `given`."""
        if size is not None or given is None:
            size = whole_number("size", size, 0)
        generator = np.random.default_rng(seed)
        coefficients, levels = self._state

        def draw(row: Array, at: Array) -> Array:
            if len(at) > 1:
                return self._predictive(row).sample(len(at), generator)[np.newaxis]
            chosen = generator.integers(len(levels), size=1)
            return self.law.cells(coefficients[chosen], levels[chosen], row).sample(1, generator)[np.newaxis]

        return np.atleast_1d(self._paired(np.zeros(() if size is None else size), given, draw)[0])

    def mixing_measure(self, given: Any = None) -> Mixture:
        """The posterior mean of the law of transfer(latent), which the noise blurs into the density."""
        cells = self._drawn(self._one_row(given))
        weights, atoms, _ = cells.mixing()
        distinct, which = np.unique(cells.link.back(atoms), return_inverse=True)
        return Mixture(np.bincount(which.ravel(), weights.ravel()) / len(weights), distinct)

    def latent_position(self, y: ArrayLike | None = None, given: Any = None) -> Array:
        """Each row's posterior mean latent value, in (0, 1). By default, of the rows that were fitted."""
        if y is None and given is not None:
            raise ValueError("Give y along with given, or neither for the rows that were fitted.")
        own_errors = y is None and self.errors.size > 0
        if y is None:
            y, given = self.y, self.given if self.given_columns else None

        def position(row: Array, at: Array) -> Array:
            cells = self._drawn(row, 40)
            if own_errors:
                return cells.latent_position(at, self.errors)[np.newaxis]
            if len(at) <= _MANY_POINTS:
                return cells.latent_position(at, np.zeros(len(at)))[np.newaxis]
            mesh = np.nanquantile(at, np.sin(np.linspace(0, np.pi / 2, _MANY_POINTS)) ** 2, method="nearest")
            return np.interp(at, mesh, cells.latent_position(mesh, np.zeros(len(mesh))))[np.newaxis]

        return self._paired(y, given, position)[0]

    @cached_property
    def p_modes(self) -> dict[int, float]:
        """{count: probability} for the density's modes. A mode must hold 1% of the mass."""
        return self.p_modes_for(None)

    def p_modes_for(self, given: Any) -> dict[int, float]:
        """`p_modes` at one row of predictors."""
        return shares(count_modes(self._drawn(self._one_row(given))))

    def modes(self, given: Any = None) -> Array:
        """Where the predictive density peaks."""
        return modes_of(self._drawn(self._one_row(given)))

    @property
    def departure(self) -> float:
        """How far the data pull the transfer function from the centre: the posterior median of its root mean
        square distance from the family's nearest quantile function, in units of its own sd."""
        return float(np.median(self.draws.departure))

    @property
    def center_parameters(self) -> dict[str, float]:
        """Posterior medians for that nearest member, under SciPy's names."""
        return {name: figures["median"] for name, figures in self._figures("center_").items()}

    def summary(self) -> str:
        plot = []
        if not self.given_columns:
            low, high = self.quantile([0.002, 0.998])
            plot = curve(np.diff(self.cdf(np.linspace(low, high, PLOT_WIDTH + 1))), low, high)
        return describe(self.to_dict(), self.diagnostics, plot)

    def to_dict(self) -> dict[str, Any]:
        figures = self._figures("")
        result: dict[str, Any] = {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "column": self.column,
            "given": list(self.given_columns),
            "center": {"family": self.settings["center"], "parameters": self._figures("center_")},
            **{name: figures[name] for name in ("departure", "noise", "length_scale")},
        }
        if self.given_columns:
            result["conditional"] = [
                {"given": dict(zip(self.given_columns, row.tolist(), strict=True))} | self._description(row)
                for row in self.typical_rows()
            ]
        else:
            result |= self._description(None) | {"curve": self._curve()}
        return result | {
            "diagnostics": self.diagnostics.to_dict(),
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def typical_rows(self) -> Array:
        """Each predictor at its 10%, 50% and 90% points in turn, with the others at their medians."""
        points = np.nanquantile(self.given, [0.1, 0.5, 0.9], axis=0, method="nearest")
        rows = [
            np.where(moved, point, points[1])
            for moved in np.eye(points.shape[1], dtype=bool)
            for point in points
        ]
        return np.array(list(dict.fromkeys(map(tuple, rows))))

    def to_parts(self) -> Parts:
        plain = ("n", "rows_skipped", "column", "given_columns", "settings", "notes")
        settings = {name: getattr(self, name) for name in plain}
        settings |= {"law": type(self.law).__name__, "diagnostics": asdict(self.diagnostics)}
        law = asdict(self.law)
        law |= law.pop("predictors", {})
        data = {"y": self.y, "given": self.given, "errors": self.errors, "counts": self.counts}
        data |= {f"law_{name}": values for name, values in law.items()}
        return Parts(
            settings, dict(vars(self.draws)), {name: values for name, values in data.items() if values.size}
        )

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings, data = parts.settings, parts.data

        def rebuilt(kind: Any) -> Any:
            names = (field.name for field in fields(kind))
            return kind(
                *(rebuilt(Predictors) if name == "predictors" else data[f"law_{name}"] for name in names)
            )

        return cls(
            settings["n"],
            settings["rows_skipped"],
            settings["column"],
            tuple(settings["given_columns"]),
            data["y"],
            data.get("given", np.empty((len(data["y"]), 0))),
            data.get("errors", np.empty(0)),
            data.get("counts", np.empty(0)),
            rebuilt(_LAWS[settings["law"]]),
            Draws(parts.posterior),
            Diagnostics(**settings["diagnostics"]),
            settings["settings"],
            tuple(settings["notes"]),
        )

    def _figures(self, prefix: str) -> dict[str, dict[str, Any]]:
        """The median and 90% interval of each scalar draw whose name has the prefix."""
        found = {}
        for name, values in vars(self.draws).items():
            if name.startswith(prefix) and values.ndim == 2:
                lower, median, upper = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
                found[name.removeprefix(prefix)] = {"median": median, "interval": [lower, upper]}
        return found

    def _description(self, given: Array | None) -> dict[str, Any]:
        row = self._one_row(given)
        cells, predictive = self._drawn(row, 240 if self.given_columns else 400), self._predictive(row)
        ends = interval_ends(0.9)
        intervals = _quantiles(cells.quantile(_SUMMARY_SHARES), ends).T.tolist()
        quantiles = zip(
            _SUMMARY_SHARES.tolist(), predictive.quantile(_SUMMARY_SHARES)[0].tolist(), intervals, strict=True
        )
        return {
            "mean": float(predictive.mean()[0]),
            "mean_interval": _quantiles(cells.mean(), ends).tolist(),
            "quantiles": [{"p": p, "value": value, "interval": interval} for p, value, interval in quantiles],
            "p_modes": text_keys(self.p_modes_for(given)),
            "modes": modes_of(cells).tolist(),
        }

    def _curve(self) -> dict[str, list[float]]:
        """The density and its 90% band, at evenly spaced values and at evenly spaced quantiles."""
        quantiles = self.quantile(np.linspace(0.001, 0.999, 100))
        y = np.unique([*quantiles, *np.linspace(quantiles[0], quantiles[-1], 100)])
        columns = {"y": y, "pdf": self.pdf(y)} | self.band(y)._asdict()
        return {name: values.tolist() for name, values in columns.items()}

    @property
    def _state(self) -> tuple[Array, Array]:
        return self.draws.flat("coefficients"), self.draws.flat("level")

    def _drawn(self, row: Array, most: int | None = None) -> Cells:
        """A mixture for each of some evenly spaced draws."""
        coefficients, levels = self._state
        chosen = evenly(len(levels), most or (400 if self.given_columns else 1000))
        return self.law.cells(coefficients[chosen], levels[chosen], row)

    @cached_property
    def _marginal(self) -> Cells:
        return self.law.predictive(*self._state, np.empty(0))

    def _predictive(self, row: Array) -> Cells:
        return self.law.predictive(*self._state, row) if self.given_columns else self._marginal

    def _predict(self, quantity: str, at: ArrayLike, given: Any) -> Array:
        return self._paired(at, given, lambda row, at: _evaluate(quantity, self._predictive(row), at))[0]

    def _each(self, quantity: str, at: ArrayLike, given: Any, reduce: Callable[[Array], Array]) -> Array:
        """A quantity in every draw, reduced over the draws a few points at a time."""

        def reduced(row: Array, at: Array) -> Array:
            cells = self._drawn(row)
            pieces = np.array_split(at, 1 + len(at) // 2000)
            return np.hstack([reduce(_evaluate(quantity, cells, piece)) for piece in pieces])

        return self._paired(at, given, reduced)

    def _paired(self, at: Any, given: Any, answer: Callable[[Array, Array], Array]) -> Array:
        return paired(at, given, self.given_columns, answer)

    def _one_row(self, given: Any) -> Array:
        rows = read_given(given, self.given_columns)
        if len(rows) != 1 or np.isnan(rows).any():
            raise ValueError("given must be one complete row of predictors here.")
        return rows[0]


def _evaluate(quantity: str, cells: Cells, at: Array) -> Array:
    if quantity in ("quantile", "transfer") and np.any((at < 0) | (at > 1)):
        raise ValueError(f"The {quantity} function takes shares from 0 to 1, not percentages or values.")
    return _QUANTITIES[quantity](cells, at)


def _quantiles(values: Array, ends: list[float]) -> Array:
    return np.quantile(values, ends, axis=0, method="nearest")  # no interpolation, so infinities pass
