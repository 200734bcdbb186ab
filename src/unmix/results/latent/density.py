"""The posterior of a latent variable density of one response, with or without predictors."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.units import in_fitted_unit
from unmix.latent.cells import CellMixtures
from unmix.latent.laws import AdditiveLaw, ConditionalLaw, Law, TiltedLaw
from unmix.latent.predictors import Predictors
from unmix.measures.mixture import Mixture
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.interpolation import interpolated
from unmix.results.latent.figures import as_dict, medians, over_draws
from unmix.results.latent.modes import MODE_DRAWS, find_modes
from unmix.results.latent.pairing import paired, read_given
from unmix.results.latent.summary import summarise
from unmix.results.probabilities import shares
from unmix.results.result import Band, Draws, IntervalResult, Parts
from unmix.samplers.diagnostics import Diagnostics

_DRAWS, _REGRESSION_DRAWS, _POSITION_DRAWS = 1000, 400, 40
_LAWS = {law.__name__: law for law in (TiltedLaw, AdditiveLaw, ConditionalLaw)}

_QUANTITIES: dict[str, Callable[[CellMixtures, Array], Array]] = {
    "pdf": lambda cells, at: np.exp(cells.logpdf(at)),
    "logpdf": CellMixtures.logpdf,
    "cdf": CellMixtures.cdf,
    "exceedance": lambda cells, at: cells.cdf(at, above=True),
    "quantile": CellMixtures.quantile,
    "mean": lambda cells, at: np.repeat(cells.mean()[:, np.newaxis], len(at), axis=1),
    "transfer": CellMixtures.transfer,
}


@dataclass(frozen=True, repr=False, eq=False)
class Density(IntervalResult):
    """A posterior over densities of y = transfer(latent) + noise, as `unmix.density` returns it.

    With `errors`, every density here is that of the true values.

    Attributes
    ----------
    y, given, errors, counts
        The data, skipped rows included. `given` is rows x predictors.
    draws
        `noise`, `length_scale`, `amplitude`, `departure` and `center_NAME` for each parameter of the centre,
        beside the raw `coefficients`, `hyper` and `level`.

    Examples
    --------
    >>> fit = unmix.density(np.random.default_rng(1).normal([0, 6] * 200), seed=1)
    >>> fit.n
    400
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

    @in_fitted_unit
    def logpdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The log of the posterior predictive density.

        Parameters
        ----------
        y
            The points.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each point.

        Examples
        --------
        >>> np.exp(fit.logpdf([0, 6])).round(1)
        array([0.2, 0.2])
        """
        return self._predict("logpdf", y, given)

    @in_fitted_unit
    def pdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The posterior predictive density.

        Parameters
        ----------
        y
            The points.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each point.

        Examples
        --------
        >>> fit.pdf([0, 3, 6]).round(1)
        array([0.2, 0. , 0.2])
        """
        return self._predict("pdf", y, given)

    @in_fitted_unit
    def cdf(self, y: ArrayLike, given: Any = None) -> Array:
        """The probability of a value up to `y`.

        Parameters
        ----------
        y
            The points.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each point.

        Examples
        --------
        >>> fit.cdf([3, 12]).round(1)
        array([0.5, 1. ])
        """
        return self._predict("cdf", y, given)

    @in_fitted_unit
    def exceedance(self, y: ArrayLike, given: Any = None) -> Array:
        """The probability of a value above `y`.

        Parameters
        ----------
        y
            The points.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each point.

        Examples
        --------
        >>> fit.exceedance([3, 12]).round(1)
        array([0.5, 0. ])
        """
        return self._predict("exceedance", y, given)

    def quantile(self, p: ArrayLike, given: Any = None) -> Array:
        """The value below which a share `p` of the predictive distribution lies.

        Parameters
        ----------
        p
            Shares, from 0 to 1.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each share.

        Examples
        --------
        >>> fit.quantile([0.75]).round()
        array([6.])
        """
        return self._predict("quantile", p, given)

    def mean(self, given: Any = None) -> Array:
        """The mean of the predictive distribution.

        Parameters
        ----------
        given
            Rows of predictors, if the fit had any.

        Returns
        -------
        ndarray
            One value, or one for each row.

        Examples
        --------
        >>> round(float(fit.mean()))
        3
        """
        return self._predict("mean", 0.0, given)

    def transfer(self, latent: ArrayLike, given: Any = None) -> Array:
        """The posterior mean of the increasing transfer function.

        Parameters
        ----------
        latent
            Latent values, from 0 to 1.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value for each point.

        Examples
        --------
        >>> fit.transfer([0.75]).round()
        array([6.])
        """
        return self._each("transfer", latent, given, lambda values: values.mean(axis=0, keepdims=True))[0]

    @in_fitted_unit
    def band(
        self, at: ArrayLike | None = None, given: Any = None, level: float | None = None, of: str = "pdf"
    ) -> Band:
        """A pointwise credible band.

        Parameters
        ----------
        at
            The first argument of the method that `of` names. It is left out for the mean.
        given
            The predictors, if the fit had any: one row, or one for each point.
        level
            The probability within the band. The default is the density's own `level`.
        of
            "pdf", "logpdf", "cdf", "exceedance", "quantile", "transfer" or "mean".

        Returns
        -------
        Band
            Its `lower` and `upper` ends.

        Examples
        --------
        >>> lower, upper = fit.band(3, of="cdf")
        >>> bool(lower < 0.5 < upper)
        True
        """
        if of not in _QUANTITIES:
            raise ValueError(f"of must be one of {', '.join(_QUANTITIES)}, not {of!r}.")
        if (at is None) != (of == "mean"):
            raise ValueError(
                "The mean's band takes no points." if of == "mean" else f"Give points for the {of}."
            )
        ends = self._ends(level)
        return Band(
            *self._each(of, 0.0 if at is None else at, given, lambda values: over_draws(values, ends))
        )

    def sample(self, size: int | None = None, seed: int | None = None, given: Any = None) -> Array:
        """New values from the posterior predictive distribution.

        Parameters
        ----------
        size
            How many. By default, one for each row of `given`.
        seed
            The same seed gives the same values.
        given
            Rows of predictors, if the fit had any.

        Returns
        -------
        ndarray
            The values.

        Examples
        --------
        >>> fit.sample(5, seed=1).shape
        (5,)
        """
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
        """The posterior mean of the law of transfer(latent), which the noise blurs into the density.

        Parameters
        ----------
        given
            One row of predictors, if the fit had any.

        Returns
        -------
        Mixture
            It has an atom for each cell of the grid.

        Examples
        --------
        >>> fit.mixing_measure().moments(1).round()
        array([3.])
        """
        cells = self.cells(given)
        weights, atoms, _ = cells.mixing()
        distinct, which = np.unique(cells.link.back(atoms), return_inverse=True)
        return Mixture(np.bincount(which.ravel(), weights.ravel()) / len(weights), distinct)

    @in_fitted_unit
    def latent_position(self, y: ArrayLike | None = None, given: Any = None) -> Array:
        """Each row's posterior mean latent value.

        Parameters
        ----------
        y
            The points. By default, the rows that were fitted.
        given
            The predictors, if the fit had any: one row, or one for each point.

        Returns
        -------
        ndarray
            A value between 0 and 1 for each point.

        Examples
        --------
        >>> fit.latent_position([3]).round(1)
        array([0.5])
        """
        if y is None and given is not None:
            raise ValueError("Give y along with given, or neither for the rows that were fitted.")
        own_errors = y is None and self.errors.size > 0
        if y is None:
            y, given = self.y, self.given if self.given_columns else None

        def position(row: Array, at: Array) -> Array:
            cells = self._drawn(row, _POSITION_DRAWS)
            if own_errors:
                return cells.latent_position(at, self.errors)[np.newaxis]
            return interpolated(lambda some: cells.latent_position(some, np.zeros(len(some))), at)[np.newaxis]

        return self._paired(y, given, position)[0]

    @cached_property
    def p_modes(self) -> dict[int, float]:
        """{count: probability} for the density's modes. A mode must hold 1% of the mass."""
        return self.p_modes_for(None)

    def p_modes_for(self, given: Any) -> dict[int, float]:
        """`p_modes` at some predictors.

        Parameters
        ----------
        given
            One row of predictors, if the fit had any.

        Returns
        -------
        dict
            The probability of each number of modes.

        Examples
        --------
        >>> fit.p_modes_for(None) == fit.p_modes
        True
        """
        return shares(find_modes(self.cells(given, MODE_DRAWS)).counts)

    def modes(self, given: Any = None) -> Array:
        """Where the predictive density peaks.

        Parameters
        ----------
        given
            One row of predictors, if the fit had any.

        Returns
        -------
        ndarray
            The places of the peaks, in order.

        Examples
        --------
        >>> len(fit.modes())
        2
        """
        return find_modes(self.cells(given, MODE_DRAWS)).places

    def cells(self, given: Any = None, most: int | None = None) -> CellMixtures:
        """The draws of the density itself.

        Parameters
        ----------
        given
            One row of predictors, if the fit had any.
        most
            The most draws to take; by default 1,000, or 400 with predictors.

        Returns
        -------
        CellMixtures
            A mixture of narrow normal cells for each draw.

        Examples
        --------
        >>> fit.cells(most=10).logpdf(np.array([0.0, 6.0])).shape
        (10, 2)
        """
        return self._drawn(self._one_row(given), most)

    @property
    def departure(self) -> float:
        """How far the data pull the transfer function from the centre: the posterior median of its root mean
        square distance from the family's nearest quantile function, in units of its own sd."""
        return float(np.median(self.draws.departure))

    @property
    def center_parameters(self) -> dict[str, float]:
        """Posterior medians for that nearest member, under SciPy's names."""
        return {name: figures["median"] for name, figures in medians(self, "center_").items()}

    def summary(self) -> str:
        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        return as_dict(self)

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
        settings = parts.settings
        data = {"law_strays": np.empty((3, 0))} | parts.data  # empty arrays are not saved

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

    @property
    def _state(self) -> tuple[Array, Array]:
        return self.draws.flat("coefficients"), self.draws.flat("level")

    def _drawn(self, row: Array, most: int | None = None) -> CellMixtures:
        coefficients, levels = self._state
        chosen = evenly(len(levels), most or (_REGRESSION_DRAWS if self.given_columns else _DRAWS))
        return self.law.cells(coefficients[chosen], levels[chosen], row)

    @cached_property
    def _marginal(self) -> CellMixtures:
        return self.law.predictive(*self._state, np.empty(0))

    def _predictive(self, row: Array) -> CellMixtures:
        return self.law.predictive(*self._state, row) if self.given_columns else self._marginal

    def _predict(self, quantity: str, at: ArrayLike, given: Any) -> Array:
        return self._paired(at, given, lambda row, at: _on_many(quantity, self._predictive(row), at))[0]

    def _each(self, quantity: str, at: ArrayLike, given: Any, reduce: Callable[[Array], Array]) -> Array:
        """A quantity in every draw, reduced over the draws a few points at a time."""

        def reduced(row: Array, at: Array) -> Array:
            cells = self._drawn(row)
            pieces = np.array_split(at, 1 + len(at) // 2000)
            return np.hstack([reduce(_evaluate(quantity, cells, piece)) for piece in pieces])

        return self._paired(at, given, reduced)

    def _paired(self, at: Any, given: Any, answer: Callable[[Array, Array], Array]) -> Array:
        return paired(at, given, read_given(given, self), answer)

    def _one_row(self, given: Any) -> Array:
        rows = read_given(given, self)
        if len(rows) != 1 or np.isnan(rows).any():
            raise ValueError("given must be one complete row of predictors here.")
        return rows[0]


def _evaluate(quantity: str, cells: CellMixtures, at: Array) -> Array:
    if quantity in ("quantile", "transfer") and np.any((at < 0) | (at > 1)):
        raise ValueError(f"The {quantity} function takes shares from 0 to 1, not percentages or values.")
    return _QUANTITIES[quantity](cells, at)


def _on_many(quantity: str, pooled: CellMixtures, at: Array) -> Array:
    """`_evaluate` for one mixture. Probabilities are interpolated as logs, so tails keep their digits."""

    def function(points: Array) -> Array:
        return _evaluate(quantity, pooled, points)[0]

    if quantity in ("quantile", "mean"):
        return function(at)[np.newaxis]
    centres = pooled.link.back(pooled.atoms)
    with np.errstate(invalid="ignore"):  # a broad cell may pass the largest float
        peaks = centres, pooled.link.back(pooled.atoms + pooled.sds) - centres
    if quantity == "logpdf":
        return interpolated(function, at, peaks)[np.newaxis]
    with np.errstate(divide="ignore"):
        values = np.exp(interpolated(lambda points: np.log(function(points)), at, peaks))[np.newaxis]
    return values if quantity == "pdf" else np.minimum(values, 1)
