"""What every result shares: it can be taken apart into plain values, saved and drawn."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from numpy.typing import NDArray

from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEVEL = 0.9
"""Of credible intervals, unless the user gives another."""


@dataclass(frozen=True)
class Parts:
    """A result as plain values.

    `settings` holds what JSON can; `posterior` holds arrays of chains x draws x ...; `data` holds any
    other numeric arrays. `members` are the results that this one is made of, if any.
    """

    settings: dict[str, Any]
    posterior: dict[str, NDArray[Any]] = field(default_factory=dict)
    data: dict[str, NDArray[Any]] = field(default_factory=dict)
    members: tuple["Parts", ...] = ()


class Component(dict[str, Any]):
    """One component's figures, as keys or as attributes: `weight`, `mean`, `weight_interval`, ..."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"A component has no '{name}'. It has: {', '.join(self)}.")
        return self[name]


class Band(NamedTuple):
    """The ends of pointwise central credible intervals."""

    lower: Array
    upper: Array


class Draws:
    """Posterior draws by name, each an array of chains x draws x ..., padded with NaN past a draw's k."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        vars(self).update(arrays)

    def __getattr__(self, name: str) -> NDArray[Any]:
        raise AttributeError(f"There are no draws of '{name}'. There are: {', '.join(vars(self))}.")

    def __repr__(self) -> str:
        return "Draws(" + ", ".join(f"{name}{values.shape}" for name, values in vars(self).items()) + ")"

    def flat(self, name: str) -> NDArray[Any]:
        """The draws of `name` with the chains end to end."""
        values = getattr(self, name)
        return values.reshape(-1, *values.shape[2:])


class Result(ABC):
    """What an entry point such as `fit` returns."""

    @abstractmethod
    def summary(self) -> str:
        """A short account for a terminal."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. Every number in it is finite."""

    @abstractmethod
    def to_parts(self) -> Parts:
        """Everything that `from_parts` needs to rebuild this result."""

    @classmethod
    @abstractmethod
    def from_parts(cls, parts: Parts) -> Self:
        """The inverse of `to_parts`."""

    def revised(self, **fields: Any) -> Self:
        """A copy with other `settings`, `notes` or `diagnostics`."""
        return replace(self, **fields)  # type: ignore[type-var]

    # The front ends sit above the results. These methods are the only place that reaches up to them.

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Figure":
        """A figure. Use its `savefig` or `show` to see it.

        Parameters
        ----------
        kind
            Such as "density", "k", "mixing", "traces", "radial" or "pairs". The default is an overview, and a
            wrong name lists this result's figures.
        ax
            The Matplotlib axes to draw on, for a figure of one panel.
        **options
            Those of that figure, such as `k`, `level`, `bins` and `limits`.

        Returns
        -------
        Figure
            A Matplotlib figure.

        Examples
        --------
        >>> figure = fit.plot()
        """
        from unmix.plots import plot

        return plot(self, kind, ax, options)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the answer, figures, diagnostics and a methods paragraph.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> fit.report("fit.html")
        """
        from unmix.report import write_report

        write_report(self, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NetCDF file that `unmix.load` and ArviZ open.

        Parameters
        ----------
        path
            The file to write. One that is already there stays whole until the new one is.

        Examples
        --------
        >>> fit.save("fit.nc")
        """
        from unmix.files.storage import save

        save(self, path)

    def to_datatree(self) -> "xarray.DataTree":
        """What `save` writes, in memory: the groups `posterior` and `constant_data`, as ArviZ has them."""
        from unmix.files.storage import to_datatree

        return to_datatree(self)

    def _repr_html_(self) -> str:
        from unmix.report import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return self.summary()


class IntervalResult(Result):
    """A result whose `settings` hold the level of its intervals."""

    settings: dict[str, Any]

    @property
    def level(self) -> float:
        """The probability that the intervals hold, wherever they are printed, saved or drawn."""
        return self.settings.get("level", LEVEL)

    def with_level(self, level: float) -> Self:
        """This result, with its intervals at another level.

        Parameters
        ----------
        level
            The probability within each interval, such as 0.95.

        Returns
        -------
        Result
            A copy that shares any draws.

        Examples
        --------
        >>> fit.with_level(0.95).level
        0.95
        """
        interval_ends(level)
        return self.revised(settings=self.settings | {"level": float(level)})

    def _ends(self, level: float | None) -> list[float]:
        return interval_ends(self.level if level is None else level)


def finite_or_none(ends: Iterable[float]) -> list[float | None]:
    """Limits as JSON holds them, with None for an open one."""
    return [end if math.isfinite(end) else None for end in ends]
