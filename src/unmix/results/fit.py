"""The posterior of a mixture, in one column or several."""

import copy
from abc import abstractmethod
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmix.numerics.arrays import Array
from unmix.priors.on_k import KPrior, PriorOnK
from unmix.results.matching import Matching, Moments, match
from unmix.results.membership import membership_columns
from unmix.results.probabilities import mode_of, shares, text_keys
from unmix.results.result import Component, Draws, IntervalResult
from unmix.samplers.diagnostics import Diagnostics

if TYPE_CHECKING:
    from unmix.results.sensitivity import Sensitivity

VALLEY = 0.5
"""Between two well-separated groups, the density falls below this share of the lower peak."""
LEAST_GROUP = 3
"""Fewer rows than this are strays, not a group."""
_GROUPED_DRAWS = 25  # that vote on which components share a group


@dataclass(frozen=True, repr=False, eq=False)
class Fit(IntervalResult):
    """A posterior over mixtures.

    `draws` has at least `k`, `occupied`, `log_likelihood` and `weight`. `settings` records the call,
    seed included, and `notes` says how the data were read.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> fit = unmix.fit(x, seed=1)
    >>> fit.k, fit.n
    (2, 200)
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

    @property
    def fuses_components(self) -> bool:
        """Whether a population may be several components. `prior_k` and `prior_p_k` then count those."""
        is_free = self.noun == "population" and self.prior_k.family != "fixed"
        return is_free and "component_population" in vars(self.draws)

    @cached_property
    def p_occupied(self) -> dict[int, float]:
        """{count: probability} for the clusters: components that hold at least one row."""
        return shares(self.draws.occupied)

    @property
    @abstractmethod
    def p_groups(self) -> dict[int, float]:
        """{count: probability} for well-separated groups of components."""

    @property
    def noun(self) -> str:
        """What k counts."""
        if self.settings.get("kernel") == "auto":
            return "population"
        return "cluster" if self.prior_k.is_dirichlet_process else "component"

    @property
    def strays(self) -> float:
        """The share of rows that belong to no population."""
        return float(self.draws.strays.mean()) if "strays" in vars(self.draws) else 0.0

    @property
    def background(self) -> float:
        """The share of rows in the flat background, if the fit has one. It takes the place of strays."""
        return float(self.draws.background.mean()) if "background" in vars(self.draws) else 0.0

    @property
    def components(self) -> list[Component]:
        """The components given the most probable k, in order of location."""
        return self.components_for(self.k)

    def components_for(self, k: int, level: float | None = None) -> list[Component]:
        """The `k` components that are typical of the draws with that many, in order of location.

        Parameters
        ----------
        k
            The number of components, which must be a key of `p_k`.
        level
            The probability within each interval. The default is the fit's own.

        Returns
        -------
        list of Component
            Each has its `probability` of existing, over all draws. Its weight is a posterior mean and its
            other parameters are medians, each with a central interval. Components with the same `group`,
            counted from 1, share a hill of the density. An `ambiguous` one is often missing even from the
            draws with k components, or is hard to tell from another. Under truncation, `observed_share`
            is its share of the rows that were seen.

        Examples
        --------
        >>> [round(each.mean) for each in fit.components_for(2)]
        [0, 6]
        """
        matching, ends = self.matching(k), self._ends(level)
        described = {"weight": matching.weight} | self._parameters(matching)
        figures = self._estimates(described) | {"weight": matching.weight.mean(axis=0)}
        for name, drawn in described.items():
            figures[f"{name}_interval"] = np.moveaxis(np.quantile(drawn, ends, axis=0), 0, -1)
        figures |= {"probability": matching.probability, "ambiguous": matching.ambiguous}
        if "truncated" in self.settings:
            sizes, rest = matching.of(self.draws.flat("size")).mean(axis=0), self.strays + self.background
            figures["observed_share"] = (1 - rest) * sizes / max(sizes.sum(), 1e-300)
        figures["group"] = self._group_labels(k) + 1
        places = range(len(matching.probability))
        return [Component({name: values[j].tolist() for name, values in figures.items()}) for j in places]

    @property
    def groups(self) -> list[Component]:
        """The well-separated groups that `components` form."""
        return self.groups_for(self.k)

    def groups_for(self, k: int, level: float | None = None) -> list[Component]:
        """The well-separated groups that `k` components form.

        Parameters
        ----------
        k
            The number of components, which must be a key of `p_k`.
        level
            The probability within each interval. The default is the fit's own.

        Returns
        -------
        list of Component
            Each group's `components`, counted from 1, and its `weight` with a central interval. One that
            `is_stray` holds too few rows to count in `p_groups`.

        Examples
        --------
        >>> [group.components for group in fit.groups_for(2)]
        [[1], [2]]
        """
        matching, labels, ends = self.matching(k), self._group_labels(k), self._ends(level)
        is_stray = ~self._counts_as_group(self._group_sizes(k, labels))
        weights = _by_group(matching.weight, labels).T if labels.any() else np.ones((1, 1))
        return [
            Component(
                group=label + 1,
                components=(np.flatnonzero(labels == label) + 1).tolist(),
                weight=float(weight.mean()),
                weight_interval=np.quantile(weight, ends).tolist(),
                is_stray=bool(is_stray[label] and not is_stray.all()),
            )
            for label, weight in enumerate(weights)
        ]

    def matching(self, k: int | None = None) -> Matching:
        """Where each of the components that `components_for(k)` reports is in the draws."""
        k = self.k if k is None else k
        if k not in self._matchings:
            self.draws_with(k)
            k = int(k)  # R gives 2 as 2.0
            known = len(self.settings.get("known", ()))
            self._matchings[k] = match(self._moments(), self.draws.flat("size") > 0, k, known)
        return self._matchings[k]

    def with_matching(self, matching: Matching) -> Self:
        """This fit, with these as its only matched mixtures for their k."""
        other = copy.copy(self)
        vars(other)["_matchings"] = {matching.weight.shape[1]: matching}
        return other

    @abstractmethod
    def _moments(self) -> Moments:
        """Every component of every draw, in the terms by which they are matched."""

    @abstractmethod
    def _parameters(self, matching: Matching) -> dict[str, Array]:
        """The parameters that `components` reports besides the weight, each as mixtures x k x ...."""

    def _estimates(self, parameters: dict[str, Array]) -> dict[str, Array]:
        """One value of each parameter for each component."""
        return {name: np.median(drawn, axis=0) for name, drawn in parameters.items()}

    @abstractmethod
    def _groupings(self, matching: Matching) -> list[NDArray[np.intp]]:
        """For each of the matched mixtures, labels that are the same for components on the same hill."""

    def _counts_as_group(self, sizes: NDArray[Any]) -> NDArray[np.bool_]:
        """Which hills, with these numbers of rows, are more than a few strays."""
        return sizes >= LEAST_GROUP

    def _group_sizes(self, k: int, labels: NDArray[np.intp]) -> Array:
        return np.median(_by_group(self.matching(k).of(self.draws.flat("size")), labels), axis=0)

    def _group_labels(self, k: int) -> NDArray[np.intp]:
        """Each component's group, from 0: the commonest grouping that has the most probable number."""
        if k not in self._labels:
            found = self._groupings(self.matching(k).spaced(_GROUPED_DRAWS))
            votes = Counter(tuple(in_order_of_appearance(labels)) for labels in found)

            def merit(labels: tuple[int, ...]) -> tuple[bool, int]:
                count = self._counts_as_group(self._group_sizes(k, np.array(labels))).sum()
                return max(count, 1) == mode_of(self.p_groups), votes[labels]

            self._labels[k] = np.array(max(votes, key=merit) if len(votes) > 1 else next(iter(votes)))
        return self._labels[k]

    def _row_columns(self, membership: Array, has_value: Any = True) -> dict[str, Array]:
        """`membership_columns`, and under a named kernel each row's `group` and its probability `p_group`."""
        columns = membership_columns(membership, has_value)
        if self.noun == "population":
            return columns
        by_group = _by_group(membership, self._group_labels(membership.shape[1]))
        own = {"group": by_group.argmax(axis=1) + 1.0, "p_group": np.minimum(by_group.max(axis=1), 1)}
        return columns | {name: np.where(has_value, column, np.nan) for name, column in own.items()}

    @cached_property
    def _matchings(self) -> dict[int, Matching]:
        return {}

    @cached_property
    def _labels(self) -> dict[int, NDArray[np.intp]]:
        return {}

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
        """`p_k` under other priors on k, found by reweighting the draws.

        Parameters
        ----------
        *priors
            Priors as `prior_k` takes them. The default is a standard set.

        Returns
        -------
        Sensitivity
            A table to print. A prior that the draws cannot speak for gets a refusal in place of
            probabilities.

        Examples
        --------
        >>> table = fit.sensitivity("poisson:1", "uniform:10")
        """
        from unmix.results.sensitivity import sensitivity

        return sensitivity(self, priors)

    def draws_with(self, k: int) -> NDArray[np.intp]:
        """Where the draws with `k` components are.

        Parameters
        ----------
        k
            The number of components, which must be a key of `p_k`.

        Returns
        -------
        ndarray
            Positions in the arrays of `draws.flat`, which has the chains end to end.

        Examples
        --------
        >>> weights = fit.draws.flat("weight")[fit.draws_with(2), :2]
        """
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
            "level": self.level,
            "components": [dict(component) for component in self.components],
            "groups": [dict(group) for group in self.groups],
            "strays": self.strays,
            **({"background": self.background} if "background" in self.settings else {}),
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


def in_order_of_appearance(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The same partition, with its parts numbered from 0 as they first appear."""
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[labels]


def _by_group(values: Array, labels: NDArray[np.intp]) -> Array:
    """Rows x groups: the sums of rows x components."""
    return values @ (labels[:, np.newaxis] == np.arange(labels.max() + 1))
