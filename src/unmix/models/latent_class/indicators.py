"""The kinds of column in a latent class model, where each column is called an indicator.

An indicator's `theta` is its part of a component: the location, the log spread and the shape, along the last
axis. Its values are in the user's units, with categories numbered from 0 and NaN for a gap.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.fft import dct, idct
from scipy.special import logit, softmax

from unmix.data.categories import is_number
from unmix.data.grouped import GroupedRows
from unmix.families import kernel_named
from unmix.families.categorical import Categorical
from unmix.families.interface import Kernel, Link
from unmix.families.von_mises import VonMises
from unmix.models.column import ColumnModel
from unmix.numerics.arrays import Array
from unmix.priors.components import FIXED, OWN, ColumnPrior
from unmix.samplers.reversible_jump.likelihood import Response

_LEVEL_SD = 1.0  # of a contrast's mean over the classes, about its value in the whole table
_TREND_SCATTERS = (0.35, 1.0, 2.2)  # for two categories, the log odds have sqrt(2) times these sds
_BEND_SCATTERS = (0.2, 0.5, 1.2)
_SCATTER_CHANCES = (0.25, 0.4, 0.35)
_NOMINAL_SCATTER = 1.2  # one value, so that the order of the categories changes nothing
_CONTRAST_SPLIT = 0.7
_STRAY_WIDTH = 0.6  # of the bulk's range
_SEED_PULL = 0.45  # of a seed's probabilities, towards its row's category
_SEED_SPREADS = (0.03, 0.4)  # of the column's, for the first seed and the last


@dataclass(frozen=True)
class Indicator(ABC):
    """No spread is under `floor`, on the working scale. The values in `gaps` are codes for missing ones."""

    kind: ClassVar[str]
    name: str
    floor: float = 0.0
    gaps: tuple[float, ...] = ()

    @property
    @abstractmethod
    def kernel(self) -> Kernel: ...

    @property
    def width(self) -> int:
        """The length of its `theta`."""
        return 2 + max(1, len(self.kernel.parameters))

    @property
    def kinds(self) -> list[int]:
        """Which entries of `theta` are each component's own."""
        shapes = [OWN] * len(self.kernel.parameters) or [FIXED]
        return [OWN, FIXED if self.kernel.only_spread else OWN, *shapes]

    @property
    def log_slope(self) -> float:
        """The log of the derivative of `working`."""
        return 0.0

    def working(self, values: Array) -> Array:
        return values

    def recorded(self, values: Array, side: Array) -> tuple[Array, Array]:
        """The working values and sides that are fitted."""
        return self.working(values), side

    def parameters(self, theta: Array) -> tuple[Array, ...]:
        """The location, the spread and any further parameters, as the kernel takes them."""
        shapes = np.moveaxis(theta[..., 2 : 2 + len(self.kernel.parameters)], -1, 0)
        return theta[..., 0], np.hypot(np.exp(theta[..., 1]), self.floor), *shapes

    def priors(self, response: Response) -> list[ColumnPrior]:
        """One for each entry of `theta`. The response has no missing values."""
        return ColumnModel(response).priors()

    def overall(self, response: Response) -> Array:
        """A `theta` that roughly suits all the rows."""
        return ColumnModel(response).overall()[1, 1:]

    def seeds(self, overall: Array, rows: GroupedRows) -> Array:
        """Rows x `theta`: a component about each row, with spreads from narrow to wide."""
        theta = np.tile(overall, (len(rows.lower), 1))
        theta[:, 0] = rows.lower
        theta[:, 1] += np.log(np.geomspace(*_SEED_SPREADS, len(theta)))
        return theta

    def describe(self, theta: Array) -> dict[str, Array]:
        """The parameters that users read."""
        return self.kernel.describe(*self.parameters(theta))

    @abstractmethod
    def moments(self, theta: Array) -> tuple[Array, Array]:
        """A mean vector and one variance, on a scale where a component's rows are roughly normal."""

    def sample(self, rng: np.random.Generator, theta: Array, side: Array) -> Array:
        location, spread, *shape = self.parameters(theta)
        return self.kernel.from_working(self.kernel.sample(rng, location, spread, side, *shape))

    def stray(self, response: Response) -> Array:
        """A `theta` so broad that it suits any row."""
        return self.overall(response)

    def pooled(self, shares: Array, theta: Array) -> Array:
        """The `theta` with the moments of each set of components. `shares` is ... x sets x components."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind} | asdict(self)


@dataclass(frozen=True)
class Measurement(Indicator):
    """A continuous column, which is normal within each class."""

    kind = "measurement"
    centre: float = 0.0
    unit: float = 1.0

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_named("normal")

    @property
    def log_slope(self) -> float:
        return -math.log(self.unit)

    def working(self, values: Array) -> Array:
        return (values - self.centre) / self.unit

    def describe(self, theta: Array) -> dict[str, Array]:
        location, spread = self.parameters(theta)
        return {"mean": self.centre + self.unit * location, "sd": self.unit * spread}

    def moments(self, theta: Array) -> tuple[Array, Array]:
        return theta[..., :1], self.parameters(theta)[1] ** 2

    def sample(self, rng: np.random.Generator, theta: Array, side: Array) -> Array:
        return self.centre + self.unit * super().sample(rng, theta, side)

    def stray(self, response: Response) -> Array:
        centre, extent = ColumnModel(response).bulk
        return np.array([centre, math.log(_STRAY_WIDTH * extent), 0.0])

    def pooled(self, shares: Array, theta: Array) -> Array:
        own, variance = theta[..., np.newaxis, :, 0], np.exp(2 * theta[..., np.newaxis, :, 1])
        mean = np.sum(shares * own, axis=-1)
        variance = np.sum(shares * (variance + np.square(own - mean[..., np.newaxis])), axis=-1)
        return np.stack([mean, np.log(variance) / 2, 0 * mean], -1)


@dataclass(frozen=True)
class Angle(Indicator):
    """`step` and `bin_width` are in radians, as in `Circle`."""

    kind = "angle"
    period: float = 360.0
    origin: float = 0.0
    step: float = 0.0
    bin_width: float = 0.0

    @cached_property
    def kernel(self) -> VonMises:
        return VonMises(self.period, self.origin)

    @property
    def log_slope(self) -> float:
        return -math.log(self.kernel.radian)

    def working(self, values: Array) -> Array:
        return self.kernel.to_working(values)

    def recorded(self, values: Array, side: Array) -> tuple[Array, Array]:
        angles = np.round(self.working(values), 10)  # so that 0 and 360 are one value
        if self.bin_width:
            angles = self.bin_width * np.round(angles / self.bin_width)
        return angles, np.full(len(angles), self.step or self.bin_width)

    def priors(self, response: Response) -> list[ColumnPrior]:
        location, *rest = super().priors(_without_sides(response))
        return [replace(location, centre=0.0, reach=math.pi), *rest]

    def overall(self, response: Response) -> Array:
        return super().overall(_without_sides(response))

    def moments(self, theta: Array) -> tuple[Array, Array]:
        """Of the points on the unit circle, so they do not depend on where it was cut."""
        log_length = -np.square(self.describe(theta)["sd"] / self.kernel.radian) / 2
        point = np.stack([np.cos(theta[..., 0]), np.sin(theta[..., 0])], -1)
        return np.exp(log_length)[..., np.newaxis] * point, -np.expm1(2 * log_length) / 2


def _without_sides(response: Response) -> Response:
    """`ColumnModel` would take the widths of the cells for errors."""
    return response._replace(rows=response.rows._replace(side=0 * response.rows.side))


@dataclass(frozen=True)
class Count(Indicator):
    """Counts under the kernel called `family`. `side` is a typical row's trials or exposure."""

    kind = "count"
    family: str = "poisson"
    side: float = 1.0

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_named(self.family)

    def seeds(self, overall: Array, rows: GroupedRows) -> Array:
        theta, events = np.tile(overall, (len(rows.lower), 1)), rows.lower + 0.5
        is_share = self.kernel.link == Link.LOG_ODDS
        theta[:, 0] = np.log(events / (rows.side - rows.lower + 0.5 if is_share else rows.side))
        return theta

    def moments(self, theta: Array) -> tuple[Array, Array]:
        """After the angular or the square root transformation."""
        mean, shape = self.describe(theta)["mean"], self.parameters(theta)[2:]
        root = np.arcsin(np.sqrt(mean)) if self.kernel.link == Link.LOG_ODDS else np.sqrt(mean)
        excess = self.kernel.overdispersion(self.side * mean, self.side, *shape)
        return root[..., np.newaxis], np.broadcast_to(excess / (4 * self.side), mean.shape)

    def stray(self, response: Response) -> Array:
        """Of an overdispersed kernel: a uniform probability, or an exponential rate."""
        if self.kernel.link == Link.LOG_ODDS:
            return np.array([0.0, 0.0, -math.log(2)])
        rows = response.rows
        return np.array([math.log((rows.counts @ rows.lower + 1) / (rows.counts @ rows.side)), 0.0, 0.0])

    def pooled(self, shares: Array, theta: Array) -> Array:
        is_share, described = self.kernel.link == Link.LOG_ODDS, self.describe(theta)
        own, dispersion = (described[name][..., np.newaxis, :] for name in ("mean", "dispersion"))
        mean = np.sum(shares * own, axis=-1)
        spread = dispersion * own * (1 - own if is_share else own) + np.square(own - mean[..., np.newaxis])
        pooled = np.sum(shares * spread, axis=-1) / (mean * (1 - mean if is_share else mean))
        link = logit if is_share else np.log
        return np.stack([link(mean), 0 * mean, link(pooled)], -1)


@dataclass(frozen=True)
class Category(Indicator):
    """Binary, nominal or ordinal. Classes differ mostly by a trend across ordered categories."""

    kind = "category"
    labels: tuple[str, ...] = ()
    is_ordinal: bool = False

    @cached_property
    def kernel(self) -> Categorical:
        return Categorical(len(self.labels))

    @property
    def kinds(self) -> list[int]:
        trend, *bends = (OWN if order < len(self.labels) else FIXED for order in range(1, self.width))
        return [trend, FIXED, *bends]

    @property
    def has_numbers(self) -> bool:
        return all(map(is_number, self.labels))

    @property
    def scores(self) -> Array:
        """What `mean` and `sd` are of: the labels if they are numbers, and else their places from 0."""
        return np.array(self.labels if self.has_numbers else range(len(self.labels)), float)

    def probabilities(self, theta: Array) -> Array:
        """Along a last axis, for each category."""
        contrasts = np.concatenate([0 * theta[..., :1], theta[..., :1], theta[..., 2:]], -1)
        return softmax(idct(contrasts[..., : len(self.labels)], norm="ortho"), axis=-1)[..., ::-1]

    def theta_for(self, probabilities: Array) -> Array:
        """The inverse of `probabilities`."""
        theta = np.zeros((*probabilities.shape[:-1], self.width))
        theta[..., : len(self.labels)] = dct(np.log(probabilities[..., ::-1]), norm="ortho")
        theta[..., 0], theta[..., 1] = theta[..., 1], math.log(len(self.labels))
        return theta

    def priors(self, response: Response) -> list[ColumnPrior]:
        trend, log_levels, *bends = self.overall(response)
        stretch = math.sqrt(len(self.labels) / 2)  # so that the trend moves each log probability as far
        if self.is_ordinal or len(self.labels) == 2:
            first, rest = tuple(stretch * scatter for scatter in _TREND_SCATTERS), _BEND_SCATTERS
            law = ColumnPrior(0.0, _LEVEL_SD, rest, _SCATTER_CHANCES, split=_CONTRAST_SPLIT / 2)
            trend_law = replace(law, scatters=first, split=stretch * _CONTRAST_SPLIT)
        else:
            law = trend_law = ColumnPrior(0.0, _LEVEL_SD, (_NOMINAL_SCATTER,), split=_CONTRAST_SPLIT)
        laws = [replace(law, centre=bend) for bend in bends]
        return [replace(trend_law, centre=trend), ColumnPrior(log_levels), *laws]

    def overall(self, response: Response) -> Array:
        codes, counts = response.rows.lower.astype(np.intp), response.rows.counts
        return self.theta_for(np.add(np.bincount(codes, counts, len(self.labels)), 0.5))

    def seeds(self, overall: Array, rows: GroupedRows) -> Array:
        is_own = rows.lower[:, np.newaxis] == np.arange(len(self.labels))
        return self.theta_for(_SEED_PULL * is_own + (1 - _SEED_PULL) * self.probabilities(overall))

    def describe(self, theta: Array) -> dict[str, Array]:
        probabilities = self.probabilities(theta)
        mean = probabilities @ self.scores
        variance = np.sum(probabilities * np.square(self.scores - mean[..., np.newaxis]), axis=-1)
        return {"mean": mean, "sd": np.sqrt(variance), "categories": probabilities}

    def moments(self, theta: Array) -> tuple[Array, Array]:
        return np.sqrt(self.probabilities(theta)), np.full(theta.shape[:-1], 1 / 4)

    def sample(self, rng: np.random.Generator, theta: Array, side: Array) -> Array:
        return rng.multinomial(1, self.probabilities(theta)).argmax(axis=-1).astype(float)

    def pooled(self, shares: Array, theta: Array) -> Array:
        return self.theta_for(shares @ self.probabilities(theta))


def parts_of(indicators: Sequence[Indicator], theta: Array) -> Iterator[tuple[Indicator, Array]]:
    """Each indicator with its part of `theta`, whose last axis has them end to end."""
    ends = np.cumsum([indicator.width for indicator in indicators])
    return zip(indicators, np.split(theta, ends[:-1], axis=-1), strict=True)


def column_moments(indicators: Sequence[Indicator], theta: Array) -> tuple[Array, Array]:
    """The indicators' means side by side, and a variance for each entry."""
    found = [indicator.moments(part) for indicator, part in parts_of(indicators, theta)]
    variance = np.concatenate([np.broadcast_to(own[..., np.newaxis], mean.shape) for mean, own in found], -1)
    return np.concatenate([mean for mean, _ in found], -1), np.clip(variance, 1e-100, 1e100)


def indicator_from(entries: dict[str, Any]) -> Indicator:
    """The inverse of `Indicator.to_dict`."""
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in entries.items()}
    kinds: dict[str, Any] = {kind.kind: kind for kind in (Measurement, Angle, Count, Category)}
    return kinds[str(fields.pop("kind"))](**fields)
