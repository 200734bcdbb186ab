"""The posterior of a mixture whose weights follow predictors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from unmix.data.design import Design
from unmix.numerics.arrays import Array
from unmix.results.matching import Matching
from unmix.results.result import Parts
from unmix.results.univariate.mixtures import draws_for
from unmix.results.varying.base import VaryingFit
from unmix.results.varying.logit import FollowsPredictors, Logits


@dataclass(frozen=True, repr=False, eq=False)
class VaryingWeightsFit(FollowsPredictors, VaryingFit):
    """What `unmix.fit` returns with `weights_given`.

    Either the `pooled` fit comes from the same joint posterior, with each weight averaged over the rows; or
    it came first, and the `logits` are those of its components at the most probable k.
    """

    option: ClassVar[str] = "weights_given"

    weight_design: Design
    logits: Logits

    @property
    def weight_rows(self) -> Array:
        return self.coded[~np.isnan(self.coded).any(axis=1)]

    @property
    def row_columns(self) -> dict[str, list[str]]:
        """The options that new rows take, and the names of the columns that the fit had for them."""
        return {self.option: self.weight_design.names}

    def to_dict(self) -> dict[str, Any]:
        return self.pooled.to_dict() | self._weight_dict()

    @property
    def _level(self) -> float:
        return self.pooled.level

    def _logits(self, k: int | None) -> tuple[Logits, Matching]:
        if not self.settings.get("two_step"):
            return self.logits, self.pooled.matching(k)
        if k not in (None, self.k):
            raise ValueError(f"The predictors' effects are those for k = {self.k}. Fit again with k={k}.")
        draw, place = np.indices(self.logits.home.shape)
        return self.logits, self.pooled.matching()._replace(draw=draw, place=place, weight=0.0 * draw)

    def _code(self, given: Any) -> Array:
        return self.weight_design.code(given)

    def _weights_of(self, coded: Array, k: int | None) -> Array:
        distinct, place = np.unique(coded, axis=0, return_inverse=True)
        return self._weight_figures(distinct, k, draws=draws_for(len(distinct), 20, 500))[0, place.ravel()]

    def _summary_lines(self) -> list[str]:
        return self._weight_lines()[:-1]

    def _own_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"weight_design": self.weight_design.to_json()}, self.logits._asdict()

    @staticmethod
    def _own_fields(parts: Parts) -> dict[str, Any]:
        logits = Logits(*(parts.data[name] for name in Logits._fields))
        return {"weight_design": Design.from_json(parts.settings["weight_design"]), "logits": logits}
