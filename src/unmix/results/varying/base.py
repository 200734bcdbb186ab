"""What a fit gains when its weights differ between rows."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from unmix.data.observations import Intervals
from unmix.data.units import in_fitted_unit
from unmix.numerics.arrays import Array
from unmix.results.asked import as_points
from unmix.results.fit import Fit
from unmix.results.kinds import kind_of, opened
from unmix.results.membership import Partition
from unmix.results.result import Parts, Result


@dataclass(frozen=True, repr=False, eq=False)
class VaryingFit(Result):
    """A `pooled` fit, whose weights are those of all rows together, and how single rows differ from it.

    Whatever is not defined here is the pooled fit's, such as `k`, `components` and `pdf`. `coded` has a row
    of numbers for each row that the pooled fit keeps, which says what its weights are.
    """

    option: ClassVar[str]
    """The argument of `fit` that `coded` was read from."""

    pooled: Any
    coded: Array

    def __getattr__(self, name: str) -> Any:
        if name == "pooled" or name.startswith("__"):  # as while it is being unpickled
            raise AttributeError(name)
        return getattr(self.pooled, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.pooled)})

    def with_level(self, level: float) -> Self:
        """This fit, with its intervals at another level."""
        return replace(self, pooled=self.pooled.with_level(level))

    def revised(self, **fields: Any) -> Self:
        return replace(self, pooled=self.pooled.revised(**fields))

    def with_checks(self) -> Self:
        """This fit, with the checks of the pooled rows in its summary."""
        return replace(self, pooled=self.pooled.with_checks())

    @in_fitted_unit
    def membership(self, x: Any = None, k: int | None = None, **options: Any) -> Array:
        """Rows x components: the probability that each row came from each, under the row's own weights.

        `samples` or `weights_given` says which those are, as in the call to `fit`. Without it the fitted rows
        have their own, and any others the pooled weights.
        """
        given = options.pop(self.option, None)
        if x is None and hasattr(self.pooled, "data"):
            pooled = _shares(self.pooled.per_row(k=k, **options), int(k or self.k))
        else:
            pooled = self.pooled.membership(x, k, **options)
        return self._reweighted(pooled, x, given, k)

    @in_fitted_unit
    def per_row(self, x: Any = None, k: int | None = None, **options: Any) -> dict[str, Array]:
        """The pooled fit's columns, with the memberships under each row's own weights."""
        given = options.pop(self.option, None)
        columns = self.pooled.per_row(x, k, **options)
        membership = self._reweighted(_shares(columns, int(k or self.k)), x, given, k)
        return columns | self.pooled._row_columns(np.nan_to_num(membership), ~np.isnan(columns["component"]))

    def partition(self, x: Any = None, k: int | None = None, **options: Any) -> Partition:
        """The labelling that is expected to misplace the fewest rows, given k."""
        return Partition.of(self.membership(x, k, **options))

    def summary(self) -> str:
        return "\n".join([self.pooled.summary(), "", *self._summary_lines()])

    def to_parts(self) -> Parts:
        settings, data = self._own_parts()
        settings |= {"pooled": kind_of(self.pooled)}
        return Parts(settings, data=data | {"coded": self.coded}, members=(self.pooled.to_parts(),))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        [member] = parts.members
        return cls(opened(parts.settings["pooled"], member), parts.data["coded"], **cls._own_fields(parts))

    @abstractmethod
    def _code(self, given: Any) -> Array:
        """The value of `option` for new rows, as `coded` has it."""

    @abstractmethod
    def _weights_of(self, coded: Array, k: int | None) -> Array:
        """Rows x components, for rows that lack no code."""

    @abstractmethod
    def _summary_lines(self) -> list[str]: ...

    @abstractmethod
    def _own_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """A subclass's fields, as entries for the `settings` and the `data` of `Parts`."""

    @staticmethod
    @abstractmethod
    def _own_fields(parts: Parts) -> dict[str, Any]:
        """The inverse of `_own_parts`."""

    def _reweighted(self, membership: Array, x: Any, given: Any, k: int | None) -> Array:
        """Bayes's rule, with each row's mean weights in place of the pooled ones."""
        coded = self._fitted_codes(x, membership, k) if given is None else self._code(given)
        if coded is None:
            return membership
        if len(coded) not in (1, len(membership)):
            raise ValueError(f"{self.option} has {len(coded):,} rows, but x has {len(membership):,}.")
        is_known, odds = ~np.isnan(coded).any(axis=1), np.ones((len(coded), membership.shape[1]))
        odds[is_known] = self._weights_of(coded[is_known], k) / self.pooled.matching(k).weight.mean(axis=0)
        joint = membership * np.maximum(odds, 1e-100)
        return joint / joint.sum(axis=1, keepdims=True)

    def _fitted_codes(self, x: Any, membership: Array, k: int | None) -> Array | None:
        """`coded` for all the rows as they were given, if `x`, which has this `membership`, is those rows."""
        if not hasattr(self.pooled, "data"):
            if x is not None and len(membership) == len(self.coded):
                is_same = np.isclose(membership, self.pooled.membership(None, k)) | np.isnan(membership)
                x = None if is_same.all() else x
            return self.coded if x is None else None
        rows = self.pooled.data
        if x is not None:
            values, own = (
                as_points(x.lower if isinstance(x, Intervals) else x).ravel(),
                rows.in_place(rows.lower),
            )
            is_exact = rows.in_place(rows.upper) == own  # others may have been read as censored
            if len(own) != len(values) or not np.array_equal(values[is_exact], own[is_exact]):
                return None
        return np.column_stack([rows.in_place(column) for column in self.coded.T])


def _shares(columns: dict[str, Array], k: int) -> Array:
    return np.column_stack([columns[f"p_{j + 1}"] for j in range(k)])


Fit.register(VaryingFit)  # type: ignore[type-abstract]
