"""The posterior of a mixture, in one column or several."""

from abc import abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.numerics.arrays import Array
from unmix.priors.on_k import KPrior, PriorOnK
from unmix.results.result import Draws, Result
from unmix.samplers.diagnostics import Diagnostics

if TYPE_CHECKING:
    from unmix.results.sensitivity import Sensitivity

VALLEY = 0.5
"""Between two well-separated groups, the density falls below this share of the lower peak."""
LEAST_GROUP = 3
"""Fewer rows than this are strays, not a group."""


class Component(dict[str, Any]):
    """One component's figures, as keys or as attributes: `weight`, `mean`, `weight_interval`, ..."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"A component has no '{name}'. It has: {', '.join(self)}.")
        return self[name]


def shares(values: NDArray[Any]) -> dict[int, float]:
    """{whole number: the share of `values` that equal it}."""
    distinct, counts = np.unique(values, return_counts=True)
    return {int(value): float(count / values.size) for value, count in zip(distinct, counts, strict=True)}


def mode_of(probabilities: dict[Any, float]) -> Any:
    """The key with the highest probability."""
    return max(probabilities, key=probabilities.__getitem__)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """A posterior over mixtures.

    `draws` has at least `k`, `occupied`, `log_likelihood` and `weight`. `settings` records the call,
    seed included, and `notes` says how the data were read.
    """

    n: int
    rows_skipped: int
    columns: tuple[str, ...]
    prior_k: KPrior
    draws: Draws
    diagnostics: Diagnostics
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @cached_property
    def p_k(self) -> dict[int, float]:
        """{k: posterior probability} for the number of components."""
        return shares(self.draws.k)

    @property
    def k(self) -> int:
        """The most probable number of components."""
        return mode_of(self.p_k)

    @cached_property
    def prior_p_k(self) -> dict[int, float]:
        """{k: prior probability}, for each plausible k. There are never fewer than are known."""
        least = len(self.settings.get("known", ()))
        log_p = self.prior_k.log_pmf(self.n)[least:]
        prior = enumerate(np.exp(log_p - np.logaddexp.reduce(log_p)), least)
        return {k: float(p) for k, p in prior if p >= 1e-4 or k in self.p_k}

    @cached_property
    def p_occupied(self) -> dict[int, float]:
        """{count: probability} for the clusters: components that hold at least one row."""
        return shares(self.draws.occupied)

    @property
    @abstractmethod
    def p_groups(self) -> dict[int, float]:
        """{count: probability} for well-separated groups of components."""

    @property
    def components(self) -> list[Component]:
        """The components given the most probable k, in order of location, with 90% intervals."""
        return self.components_for(self.k)

    @abstractmethod
    def components_for(self, k: int, level: float = 0.9) -> list[Component]:
        """The components given `k`, in order of location, with central intervals at `level`."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Array:
        """The log of the posterior predictive density, averaged over k."""

    def pdf(self, x: ArrayLike) -> Array:
        """The posterior predictive density, averaged over k."""
        return np.exp(self.logpdf(x))

    @abstractmethod
    def membership(self, x: ArrayLike, k: int | None = None) -> Array:
        """Rows x components: the probability that each row came from each component, given k."""

    @abstractmethod
    def sample(self, size: int, seed: int | None = None) -> Array:
        """New rows from the posterior predictive distribution, in random order."""

    def sensitivity(self, *priors: PriorOnK) -> "Sensitivity":
        """`p_k` under each of these priors on k, or under a standard set, by reweighting the draws.

        A prior that the draws cannot speak for gets a refusal in place of probabilities.
        """
        from unmix.results.sensitivity import sensitivity

        return sensitivity(self, priors)

    def draws_with(self, k: int) -> NDArray[np.intp]:
        """The positions, chains end to end, of the draws that have `k` components."""
        if k not in self.p_k:
            raise ValueError(
                f"No draw has k = {k}; the draws have k = {', '.join(map(str, self.p_k))}. "
                f"Fit again with k={k} to see those components."
            )
        return np.flatnonzero(self.draws.flat("k") == k)

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "columns": list(self.columns),
            "k": self.k,
            "p_k": text_keys(self.p_k),
            "prior_k": str(self.prior_k),
            "prior_p_k": text_keys(self.prior_p_k),
            "p_occupied": text_keys(self.p_occupied),
            "p_groups": text_keys(self.p_groups),
            "components": [dict(component) for component in self.components],
            "diagnostics": self.diagnostics.to_dict(),
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def _shared_settings(self) -> dict[str, Any]:
        """This class's fields, the draws apart, as values that JSON can hold."""
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "columns": list(self.columns),
            "prior_k": asdict(self.prior_k),
            "diagnostics": asdict(self.diagnostics),
            "settings": self.settings,
            "notes": list(self.notes),
        }

    @staticmethod
    def _shared_fields(settings: dict[str, Any], posterior: dict[str, NDArray[Any]]) -> dict[str, Any]:
        """The inverse of `_shared_settings`: arguments for the constructor."""
        return {
            "n": settings["n"],
            "rows_skipped": settings["rows_skipped"],
            "columns": tuple(settings["columns"]),
            "prior_k": KPrior(**settings["prior_k"]),
            "draws": Draws(posterior),
            "diagnostics": Diagnostics(**settings["diagnostics"]),
            "settings": settings["settings"],
            "notes": tuple(settings["notes"]),
        }


def text_keys(probabilities: dict[int, float]) -> dict[str, float]:
    return {str(count): p for count, p in probabilities.items()}


def membership_columns(membership: Array, has_value: Any = True) -> dict[str, Array]:
    """Each row's most probable component, counted from 1, and its probability of each; or NaN."""
    shares = {f"p_{j}": column for j, column in enumerate(membership.T, 1)}
    columns = {"component": membership.argmax(axis=1) + 1.0, **shares}
    return {name: np.where(has_value, column, np.nan) for name, column in columns.items()}
