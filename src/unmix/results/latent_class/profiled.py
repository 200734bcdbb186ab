"""Populations that were found in the continuous columns, with the profile of each one's categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from unmix.models.latent_class.association import category_totals, log_joint
from unmix.models.latent_class.indicators import Category
from unmix.models.latent_class.model import IndicatorRows
from unmix.numerics.arrays import Array
from unmix.results.fit import Fit
from unmix.results.kinds import kind_of, opened
from unmix.results.latent_class.fit import LatentClassFit
from unmix.results.matching import Matching
from unmix.results.result import Parts

_NO_CHECKS = "These populations are those of the continuous columns, so there are no latent classes to check."


@dataclass(frozen=True, repr=False, eq=False)
class ProfiledFit(LatentClassFit):
    """What `unmix.fit` returns where categories show no classes besides those of the continuous columns.

    `populations` is the fit to those columns, and `draws` are its draws. Within each population the
    categories are independent of everything, and their probabilities have a Dirichlet posterior.
    """

    populations: Fit

    @property
    def noun(self) -> str:
        return self.populations.noun

    @cached_property
    def p_groups(self) -> dict[int, float]:
        return self.populations.p_groups

    @cached_property
    def prior_p_k(self) -> dict[int, float]:
        return self.populations.prior_p_k

    def matching(self, k: int | None = None) -> Matching:
        return self.populations.matching(k)

    def sensitivity(self, *priors: Any) -> Any:
        return self.populations.sensitivity(*priors)

    def check(self, seed: int | None = 0) -> NoReturn:
        raise ValueError(_NO_CHECKS)

    def loo(self) -> NoReturn:
        raise ValueError(_NO_CHECKS)

    def to_parts(self) -> Parts:
        own, member = self._table_parts(), self.populations.to_parts()
        settings = self._shared_settings() | own.settings | {"member_kind": kind_of(self.populations)}
        return Parts(settings, data=own.data, members=(member,))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        [member] = parts.members
        fields = cls._shared_fields(parts.settings, member.posterior) | cls._table_fields(parts)
        return cls(**fields, populations=opened(parts.settings["member_kind"], member))

    @cached_property
    def _categories(self) -> dict[int, Category]:
        return {a: each for a, each in enumerate(self.indicators) if isinstance(each, Category)}

    @cached_property
    def _known_totals(self) -> dict[int, list[Array]]:
        return {}

    def _split(self, rows: IndicatorRows) -> tuple[Array, Array]:
        """The measurements, and the categories."""
        return np.delete(rows.values, list(self._categories), axis=1), rows.values[:, list(self._categories)]

    def _totals(self, k: int) -> list[Array]:
        if k not in self._known_totals:
            measured, codes = self._split(self.rows)
            levels = [len(each.labels) for each in self._categories.values()]
            membership = self.populations.membership(measured, k)
            self._known_totals[k] = category_totals(codes, levels, membership, self.rows.counts)
        return self._known_totals[k]

    def with_matching(self, matching: Matching) -> Self:
        other = super().with_matching(matching)
        # The categories' totals stay those of the whole posterior.
        self._totals(matching.weight.shape[1])
        vars(other).update(
            populations=self.populations.with_matching(matching), _known_totals=self._known_totals
        )
        return other

    def _log_shares(self, rows: IndicatorRows, k: int) -> Array:
        measured, codes = self._split(rows)
        return log_joint(codes, self._totals(k), self.populations.membership(measured, k))

    def _membership(self, rows: IndicatorRows, k: int | None) -> Array:
        return softmax(self._log_shares(rows, self.k if k is None else k), axis=1)

    def _log_density(self, rows: IndicatorRows) -> Array:
        measured = self._split(rows)[0]
        marginal = np.where(np.isnan(measured).all(axis=1), 0.0, self.populations.logpdf(measured))
        return marginal + logsumexp(self._log_shares(rows, self.k), axis=1)

    def _sample(self, size: int, rng: np.random.Generator, sides: Array) -> Array:
        if size == 0:
            return sides
        measured = self.populations.sample(size, int(rng.integers(2**31))).reshape(size, -1)
        logs = np.log(self.populations.membership(measured) + 1e-300)
        population, columns = (logs + rng.gumbel(size=logs.shape)).argmax(axis=1), list(measured.T)
        for (a, category), total in zip(self._categories.items(), self._totals(self.k), strict=True):
            columns.insert(a, category.sample(rng, category.theta_for(total)[population], sides[:, a]))
        return np.column_stack(columns)

    def _described(self, matching: Matching) -> list[dict[str, Array]]:
        (mixtures, k), rng = matching.weight.shape, np.random.default_rng(0)
        found = self.populations._parameters(matching)
        means, sds = (np.moveaxis(found[name].reshape(mixtures, k, -1), -1, 0) for name in ("mean", "sd"))
        described = [{"mean": mean, "sd": sd} for mean, sd in zip(means, sds, strict=True)]
        for (a, category), total in zip(self._categories.items(), self._totals(k), strict=True):
            drawn = rng.gamma(total, size=(mixtures, *total.shape)) + 1e-300
            described.insert(a, category.describe(category.theta_for(drawn)))
        return described

    def _group_labels(self, k: int) -> NDArray[np.intp]:
        return self.populations._group_labels(k)
