"""The parametric families on which a latent density is centred."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from unmix.numerics.arrays import Array

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)

_SCIPY_NAMES = {"lognormal": "lognorm", "student": "t", "exponential": "expon", "weibull": "weibull_min"}
_DIFFERENCE = 1e-4
_MOST_DEGREES = 100.0  # past this a Student t's fit wanders, though its shape no longer changes


class _NormalLaw:
    """The part of `scipy.stats.norm` that is used here, without the second that it takes to import."""

    name, shapes, a, b = "normal", None, -math.inf, math.inf

    def fit(self, values: Array) -> tuple[float, float]:
        return values.mean(), values.std()

    def logpdf(self, values: Array, loc: float, scale: float) -> Array:
        return -0.5 * ((values - loc) / scale) ** 2 - np.log(scale * math.sqrt(2 * math.pi))

    def ppf(self, shares: Array, loc: Array, scale: Array) -> Array:
        return loc + scale * ndtri(shares)


@dataclass(frozen=True)
class Center:
    """A family in SciPy's form, the range that it lives on, and one member of it.

    `parameters` are the shapes, then loc and scale. Those that would move the ends of the range are fixed.
    """

    name: str
    family: Any
    support: Bounds
    parameters: tuple[float, ...] = ()

    @property
    def names(self) -> list[str]:
        """Of the free parameters."""
        shapes = [shape.strip() for shape in (self.family.shapes or "").split(",") if shape]
        return shapes + [["loc", "scale"], ["scale"], []][int(np.isfinite(self.support).sum())]

    def fitted(self, values: Array) -> "Center":
        """The member of highest likelihood. `values` lie strictly inside the support."""
        lower, upper = self.support
        origin = lower if math.isfinite(lower) else float(np.median(values))
        unit = upper - lower if math.isfinite(upper) else float(np.abs(values - origin).mean())
        fixed = {"floc": 0.0} if math.isfinite(lower) else {}
        fixed |= {"fscale": 1.0} if math.isfinite(upper) else {}
        if not self.names:
            return replace(self, parameters=(origin, unit))
        try:
            with warnings.catch_warnings(action="ignore"):  # the optimiser tries impossible members
                *shapes, loc, scale = self.family.fit((values - origin) / unit, **fixed)
        except RuntimeError as error:
            raise ValueError(f"SciPy could not fit a {self.name} ({error}) Choose another center.") from None
        found = replace(self, parameters=(*shapes, origin + unit * loc, unit * scale))
        return found._at(np.zeros(len(self.names)))

    def moved(self, steps: Array) -> dict[str, Array]:
        """Every parameter after `steps` (... x free parameters), which have no units."""
        every = [*(name for name in self.names if name not in ("loc", "scale")), "loc", "scale"]
        values = {name: np.asarray(value) for name, value in zip(every, self.parameters, strict=True)}
        for name, step in zip(self.names, np.moveaxis(steps, -1, 0), strict=True):
            if name == "loc":
                values[name] = values[name] + step * self.parameters[-1]
            else:
                values[name] = values[name] * np.exp(step) if values[name] > 0 else values[name] + step
        return values

    def quantile_tangent(self, shares: Array) -> tuple[Array, Array]:
        """The quantile function, and its derivatives in the free parameters (parameters x shares)."""
        return self._with_slopes(self.family.ppf, shares)

    def nearest(self, shares: Array, curves: Array) -> tuple[dict[str, Array], Array]:
        """For each row of `curves`, the member whose quantile function is nearest in least squares.

        Returns their parameters, and the root mean square distances in units of each curve's sd.
        """
        center, middle = self, np.median(curves, axis=0)
        for _ in range(8):
            base, slopes = center.quantile_tangent(shares)
            step = np.linalg.lstsq(slopes.T, middle - base, rcond=1e-4)[0]
            center = center._at(step / max(1.0, np.max(np.abs(step), initial=0)))
        base, slopes = center.quantile_tangent(shares)
        steps = np.linalg.lstsq(slopes.T, (curves - base).T, rcond=1e-4)[0].T
        distances = np.sqrt(np.mean((curves - base - steps @ slopes) ** 2, axis=1)) / curves.std(axis=1)
        member = center.moved(np.clip(steps, -5, 5))
        if "scale" in self.names:  # the quantiles are linear in it, so this is exact
            member["scale"] = center.parameters[-1] * np.abs(1 + steps[:, -1])
        return {name: member[name] for name in self.names}, distances

    def tangent(self, values: Array) -> tuple[Array, Array]:
        """The log density, and its derivatives in the free parameters (parameters x values).

        Their linear combinations are exactly the family if it is an exponential one (normal, lognormal,
        gamma, beta), and match any other to first order.
        """
        base, scores = self._with_slopes(self.family.logpdf, values)
        possible = np.isfinite(base)
        return np.where(possible, base, np.min(base[possible], initial=0) - 5), scores

    def _with_slopes(self, function: Callable[..., Array], at: Array) -> tuple[Array, Array]:
        steps = _DIFFERENCE * np.eye(len(self.names))
        with np.errstate(all="ignore"):
            sides = [function(at, *self.moved(step).values()) for step in (*steps, *-steps)]
            up, down = np.reshape(sides, (2, len(steps), len(at)))
            slopes = (up - down) / (2 * _DIFFERENCE)
            return function(at, *self.parameters), np.where(np.isfinite(slopes), slopes, 0.0)

    def _at(self, step: Array) -> "Center":
        *shapes, loc, scale = map(float, self.moved(step).values())
        shapes = [min(shapes[0], _MOST_DEGREES)] if self.family.name == "t" else shapes
        return replace(self, parameters=(*shapes, loc, scale))


def as_center(center: Any, bounds: Bounds) -> Center:
    """Read a name or a continuous SciPy distribution. Known bounds anchor a family that has ends."""
    if isinstance(center, str) and center in ("normal", "norm"):
        return Center("normal", _NormalLaw(), UNBOUNDED)
    from scipy import stats

    frozen = hasattr(center, "dist")
    if isinstance(center, str):
        family = getattr(stats, _SCIPY_NAMES.get(center, center), None)
    else:
        family = center.dist if frozen else center
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(
            f"center must be normal, lognormal, gamma, student, or a continuous distribution of scipy.stats "
            f"(such as scipy.stats.gumbel_r, or its name), not {center!r}."
        )
    name = center if isinstance(center, str) else family.name
    if family.a != 0 or family.b not in (1, math.inf):
        return Center(name, family, UNBOUNDED)
    lower, upper = map(float, center.support()) if frozen else (0.0, family.b)
    if not frozen and math.isfinite(bounds[0]):
        lower = bounds[0]
        upper = (bounds[1] if math.isfinite(bounds[1]) else lower + 1) if family.b == 1 else math.inf
    return Center(name, family, (lower, upper))
