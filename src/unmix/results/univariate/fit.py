"""The posterior of a mixture for one column."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from unmix.base.columns import per_row
from unmix.base.observations import Array, Intervals, Observations
from unmix.model.fixed import Fixed
from unmix.model.kernels import kernel_named
from unmix.model.kernels.interface import Link
from unmix.results.fit import Component, Fit, shares, text_keys
from unmix.results.result import Parts
from unmix.results.univariate.hills import Hills, hills_of
from unmix.results.univariate.mixtures import Mixtures
from unmix.results.univariate.predictive import Predictor, as_points
from unmix.results.univariate.relabel import Relabelled, relabel
from unmix.results.univariate.summary import summarise

_PREDICTIVE_DRAWS = 2000
_MEMBERSHIP_DRAWS = 500
_HILL_DRAWS = 200
_AMBIGUOUS = 0.2


class Band(NamedTuple):
    lower: Array
    upper: Array


@dataclass(frozen=True, repr=False, eq=False)
class UnivariateFit(Fit):
    """What `unmix.fit` returns for one column.

    `draws` also has each component's `location` and `spread` on the kernel's working scale, its `size`
    in rows, and the parameters that `components` reports. `data` holds the rows, or a random 100,000
    of them, and `span` is the range of their bulk.
    """

    predictor: Predictor
    data: Observations
    span: tuple[float, float]

    @cached_property
    def mixtures(self) -> Mixtures:
        """Every draw, with the chains end to end."""
        return Mixtures(*map(self.draws.flat, Mixtures._fields))

    @cached_property
    def p_modes(self) -> dict[int, float]:
        """{count: probability} for the modes of the density that the occupied components make."""
        return shares(np.array([hills.modes for hills in self._hills]))

    @cached_property
    def p_groups(self) -> dict[int, float]:
        return shares(np.array([hills.groups for hills in self._hills]))

    def components_for(self, k: int, level: float = 0.9) -> list[Component]:
        """The components given `k`, in order of location, with central intervals at `level`.

        Weights are posterior means and other parameters medians, over the draws in which the component
        holds a row. Components with the same `group` share a hill of the density. An `ambiguous` one is
        often empty or hard to tell from another, so its figures blend several things.
        """
        ends = _ends(level)
        mixtures, size, doubt = self.relabelled(k)
        held = (size > 0) | ~(size > 0).any(axis=0)
        parameters = Fixed.of(self.predictor.kernel, self.settings).describe(*mixtures[1:])
        components, typical = [], []
        for j, weight in enumerate(mixtures.weight.T):
            low, middle, high = np.quantile(
                [values[held[:, j], j] for values in (*mixtures[1:], *parameters.values())],
                [ends[0], 0.5, ends[1]],
                axis=1,
            )
            typical.append((weight.mean(), *middle[:2], 1.0))
            component = Component(
                weight=float(weight.mean()), **dict(zip(parameters, middle[2:].tolist(), strict=True))
            )
            component["weight_interval"] = np.quantile(weight, ends).tolist()
            for name, interval in zip(parameters, np.transpose([low, high])[2:].tolist(), strict=True):
                component[f"{name}_interval"] = interval
            components.append(Component(component, ambiguous=bool(doubt[j] > _AMBIGUOUS)))
        groups = np.unique(hills_of(self.predictor, *np.transpose(typical)).group, return_inverse=True)[1]
        return [
            Component(component, group=int(group))
            for component, group in zip(components, groups, strict=True)
        ]

    def relabelled(self, k: int) -> Relabelled:
        """The draws that have `k` components, lined up as `components_for` reports them."""
        if k not in self._relabelled:
            chosen = self.draws_with(k)
            mixtures = Mixtures(*(array[chosen, :k] for array in self.mixtures))
            known = len(self.settings.get("known", ()))
            self._relabelled[k] = relabel(mixtures, self.draws.flat("size")[chosen, :k], known)
        return self._relabelled[k]

    def logpdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        """The log of the posterior predictive density, averaged over k. For counts it is a probability.

        A new row has a typical row's `errors`, `exposure` or `trials`, unless that keyword gives
        another (a relative error, under the lognormal kernel). After truncation the density is of what
        could be seen, unless `population`.
        """
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.logpdf(self._seen(predictor).pooled(), points.reshape(-1)).reshape(points.shape)[()]

    def pdf(self, x: ArrayLike, **options: Any) -> Array:
        """The posterior predictive density, averaged over k. The options are those of `logpdf`."""
        return np.exp(self.logpdf(x, **options))

    def cdf(self, x: ArrayLike, *, population: bool = False, **side: float) -> Array:
        """The posterior predictive probability of a value up to `x`."""
        predictor, points = self._predictor_for(population, side), as_points(x)
        return predictor.cdf(self._seen(predictor).pooled(), points.reshape(-1)).reshape(points.shape)[()]

    def band(
        self, x: ArrayLike, level: float = 0.9, *, of: str = "pdf", population: bool = False, **side: float
    ) -> Band:
        """A central credible interval at each point, for the `pdf` or the `cdf`."""
        if of not in ("pdf", "cdf"):
            raise ValueError(f"of must be 'pdf' or 'cdf', not {of!r}.")
        predictor, points = self._predictor_for(population, side), as_points(x)
        mixtures, ends = self._seen(predictor), _ends(level)
        blocks = [
            np.quantile(
                predictor.cdf(mixtures, at) if of == "cdf" else np.exp(predictor.logpdf(mixtures, at)),
                ends,
                axis=1,
            )
            for at in np.array_split(points.reshape(-1), 1 + points.size // 1024)
        ]
        return Band(*np.concatenate(blocks, axis=1).reshape(2, *points.shape))

    def membership(self, x: "ArrayLike | Intervals", k: int | None = None, **side: Any) -> Array:
        """Rows x components: the probability that each row came from each component, given k.

        `errors`, `exposure` or `trials` may give one value for each row.
        """
        mixtures = self.relabelled(self.k if k is None else k).mixtures.spaced(_MEMBERSHIP_DRAWS)
        given = self._side_given(side)
        rows = np.size(x.lower if isinstance(x, Intervals) else x)
        return self.predictor.membership(mixtures, x, None if given is None else per_row(given, rows, *side))

    def sample(self, size: int, seed: int | None = None, *, population: bool = False, **side: float) -> Array:
        return self._predictor_for(population, side).sample(self._predictive, size, seed)

    def summary(self) -> str:
        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"p_modes": text_keys(self.p_modes)}

    def to_parts(self) -> Parts:
        kernel = self.predictor.kernel
        own = {"kernel": kernel.name, "kernel_options": asdict(kernel), "side": self.predictor.side}
        rows = {name: getattr(self.data, name) for name in ("lower", "side", "counts", "present")}
        rows["upper"] = None if self.data.all_exact else self.data.upper
        rows["span"] = np.array(self.span)
        rows["truncated"] = self.predictor.truncated and np.array(self.predictor.truncated)
        data = {name: array for name, array in rows.items() if array is not None}
        return Parts(self._shared_settings() | own, dict(vars(self.draws)), data)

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
        return cls(
            **cls._shared_fields(settings, parts.posterior),
            predictor=Predictor(kernel, settings["side"], truncated),
            data=rows,
            span=tuple(data["span"].tolist()),
        )

    @cached_property
    def _relabelled(self) -> dict[int, Relabelled]:
        return {}

    @cached_property
    def _predictive(self) -> Mixtures:
        """The draws as a new row meets them: under a Dirichlet process it may open a cluster."""
        if not self.prior_k.is_dirichlet_process:
            return self.mixtures
        new = Mixtures(*(self.draws.flat(f"new_{name}") for name in Mixtures._fields))
        old = self.mixtures._replace(
            weight=self.mixtures.weight * (1 - new.weight.sum(axis=1, keepdims=True))
        )
        return Mixtures(*map(np.hstack, zip(old, new, strict=True)))

    @cached_property
    def _hills(self) -> list[Hills]:
        step = -(-self.draws.k.size // _HILL_DRAWS)
        draws = zip(*(array[::step] for array in (*self.mixtures, self.draws.flat("size"))), strict=True)
        return [hills_of(self.predictor, *(array[draw[0] > 0] for array in draw)) for draw in draws]

    def _seen(self, predictor: Predictor) -> Mixtures:
        return predictor.seen(self._predictive.spaced(_PREDICTIVE_DRAWS))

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


def _ends(level: float) -> list[float]:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, not {level!r}.")
    return [(1 - level) / 2, (1 + level) / 2]
