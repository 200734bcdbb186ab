"""The posterior of a latent variable density of several responses."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unmix.data.units import in_fitted_unit
from unmix.numerics.arrays import Array
from unmix.results.asked import as_rows
from unmix.results.latent.density import Density
from unmix.results.latent.pairing import read_given
from unmix.results.result import Parts, Result
from unmix.results.text import printable
from unmix.samplers.diagnostics import Diagnostics


@dataclass(frozen=True, repr=False, eq=False)
class JointDensity(Result):
    """The density of several responses, as `unmix.density` returns it.

    Each response has a latent variable of its own, and is moved by those of the responses before it.

    Attributes
    ----------
    columns
        The responses, in the order in which methods take and return them.
    factors
        The `Density` of each response given any predictors and the earlier responses, in the order that the
        fit chose.

    Examples
    --------
    >>> a, b = np.random.default_rng(1).normal(size=(2, 100))
    >>> fit = unmix.density({"a": a, "b": a + b}, seed=1)
    >>> len(fit.factors)
    2
    """

    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    given_columns: tuple[str, ...]
    factors: tuple[Density, ...]
    notes: tuple[str, ...]

    @property
    def settings(self) -> dict[str, Any]:
        units = [self.factors[place].settings.get("unit") for place in np.argsort(self._order)]
        return (
            self.factors[0].settings
            | ({"unit": units} if any(units) else {})
            | {
                name: [self.factors[place].settings[name] for place in np.argsort(self._order)]
                for name in ("center", "bounds")
            }
        )

    @property
    def y(self) -> Array:
        """The responses as given, skipped rows included."""
        return self._in_columns([factor.y for factor in self.factors])

    @property
    def diagnostics(self) -> Diagnostics:
        """Those of the factor that is furthest from converged."""
        return min(
            (factor.diagnostics for factor in self.factors), key=lambda each: (each.converged, each.ess)
        )

    @in_fitted_unit
    def logpdf(self, y: Any, given: Any = None) -> Array:
        """The log of the posterior predictive density.

        Parameters
        ----------
        y
            Rows x responses, in the order of `columns` or by name.
        given
            The predictors, if the fit had any: one row, or one for each row of `y`.

        Returns
        -------
        ndarray
            A value for each row.

        Examples
        --------
        >>> fit.logpdf([0, 0]).round()
        array([-2.])
        """
        return np.sum([factor.logpdf(*rows) for factor, rows in self._inputs(y, given)], axis=0)

    def pdf(self, y: Any, given: Any = None) -> Array:
        """The posterior predictive density.

        Parameters
        ----------
        y
            Rows x responses, in the order of `columns` or by name.
        given
            The predictors, if the fit had any: one row, or one for each row of `y`.

        Returns
        -------
        ndarray
            A value for each row.

        Examples
        --------
        >>> fit.pdf([[0, 0], [3, -3]]).round(1)
        array([0.2, 0. ])
        """
        return np.exp(self.logpdf(y, given))

    @in_fitted_unit
    def latent_position(self, y: Any = None, given: Any = None) -> Array:
        """Each response's posterior mean latent value.

        Parameters
        ----------
        y
            Rows x responses. By default, the rows that were fitted.
        given
            The predictors, if the fit had any: one row, or one for each row of `y`.

        Returns
        -------
        ndarray
            Rows x responses, between 0 and 1.

        Examples
        --------
        >>> fit.latent_position([0, 0]).shape
        (1, 2)
        """
        if y is None:
            return self._in_columns([factor.latent_position(None, given) for factor in self.factors])
        return self._in_columns([factor.latent_position(*rows) for factor, rows in self._inputs(y, given)])

    def sample(self, size: int | None = None, seed: int | None = None, given: Any = None) -> Array:
        """New rows from the posterior predictive distribution.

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
            Rows x responses.

        Examples
        --------
        >>> fit.sample(5, seed=1).shape
        (5, 2)
        """
        seeds = np.random.default_rng(seed).integers(2**63, size=len(self.factors)).tolist()
        drawn = [self.factors[0].sample(size, seeds[0], given)]
        rows = np.broadcast_to(read_given(given, self), (len(drawn[0]), len(self.given_columns)))
        for factor, own_seed in zip(self.factors[1:], seeds[1:], strict=True):
            drawn.append(
                factor.sample(None, own_seed, np.column_stack([rows, *drawn])) if len(rows) else drawn[0]
            )
        return self._in_columns(drawn)

    @property
    def level(self) -> float:
        """The probability that the intervals hold, wherever they are printed, saved or drawn."""
        return self.factors[0].level

    def with_level(self, level: float) -> Self:
        """This density, with its intervals at another level.

        Parameters
        ----------
        level
            The probability within each interval, such as 0.95.

        Returns
        -------
        JointDensity
            A copy that shares the draws.

        Examples
        --------
        >>> fit.with_level(0.95).level
        0.95
        """
        return replace(self, factors=tuple(factor.with_level(level) for factor in self.factors))

    def summary(self) -> str:
        heading = f"Joint density of {', '.join(self.columns)}, from {self.n:,} rows, as a product of:"
        return "\n\n".join(
            [
                *filter(None, [self.diagnostics.warning]),
                "\n".join(map(printable, [*self.notes, heading])),
                *(factor.summary() for factor in self.factors),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        factors = [factor.to_dict() for factor in self.factors]
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "columns": list(self.columns),
            "given": list(self.given_columns),
            "factors": factors,
            "diagnostics": self.diagnostics.to_dict(),
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def to_parts(self) -> Parts:
        settings = {
            name: getattr(self, name) for name in ("n", "rows_skipped", "columns", "given_columns", "notes")
        }
        return Parts(settings, members=tuple(factor.to_parts() for factor in self.factors))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        settings, factors = parts.settings, tuple(map(Density.from_parts, parts.members))
        columns, given_columns, notes = (
            tuple(settings[name]) for name in ("columns", "given_columns", "notes")
        )
        return cls(settings["n"], settings["rows_skipped"], columns, given_columns, factors, notes)

    @property
    def _order(self) -> list[int]:
        return [self.columns.index(factor.column) for factor in self.factors]

    def _in_columns(self, by_factor: list[Array]) -> Array:
        return np.column_stack(by_factor)[:, np.argsort(self._order)]

    def _inputs(self, y: Any, given: Any) -> list[tuple[Density, tuple[Array, Array | None]]]:
        values, rows = as_rows(y, self.columns, "y")[:, self._order], read_given(given, self)
        if len(rows) != len(values) and 1 not in (len(rows), len(values)):
            raise ValueError(f"y has {len(values):,} rows but given has {len(rows):,}. Give the same number.")
        count = max(len(rows), len(values))
        table = np.hstack([np.broadcast_to(part, (count, part.shape[1])) for part in (rows, values)])
        ends = range(rows.shape[1], table.shape[1])
        return [
            (factor, (table[:, end], table[:, :end] if end else None))
            for factor, end in zip(self.factors, ends, strict=True)
        ]
