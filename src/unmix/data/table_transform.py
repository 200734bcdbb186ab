"""A shifted logarithm for each column (Box & Cox 1964), which takes the skew out of its populations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.table_errors import scaled_errors
from unmix.numerics.arrays import Array

_MOST_BEND = 9.0
_BEND_SD = 2.0  # of the normal prior on each bend
_LEAST_GAIN = 3.0  # in log-likelihood, without which a column stays straight
_TAIL = 0.005  # the share of rows beyond each end
_REACH = 2.0  # in spans; beyond it the flat side goes on straight, so that no power of e can overflow
_STEP = 1e-5  # of a difference quotient
_RIDGE = 1e-9


class Transform(NamedTuple):
    """Each column's map onto the whole line. It takes `low` to 0 and `high` to 1.

    `bend` is the log of the slope at `low` over that at `high`. A positive bend is log(x - origin) with an
    origin below `low`, a negative one is its mirror image, and 0 is a straight line. On the origin's side the
    map goes on straight, so any value has an image.
    """

    low: Array
    high: Array
    bend: Array

    @classmethod
    def straight(cls, values: Array) -> "Transform":
        low, high = np.nanquantile(values, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
        flat = low == high
        low, high = (
            np.where(flat, np.nanmin(values, axis=0), low),
            np.where(flat, np.nanmax(values, axis=0), high),
        )
        return cls(low, high, np.zeros(len(low)))

    def take(self, columns: NDArray[np.intp]) -> "Transform":
        return Transform(*(array[columns] for array in self))

    def forward(self, values: Array) -> Array:
        images, bent = (values - self.low) / (self.high - self.low), np.flatnonzero(self.bend)
        part = self.take(bent)
        position, rate = part._mirrored(images[:, bent]), part._rate
        inside = np.clip(position, 0, _REACH)
        image = np.log1p(rate * inside) + (position - inside) * rate / (1 + rate * inside)
        images[:, bent] = part._mirrored(image / np.log1p(rate))
        return images

    def with_errors(self, values: Array, errors: Array | None) -> tuple[Array, Array | None]:
        """The images, and their errors by the slope at each."""
        if errors is not None:
            errors = scaled_errors(errors, np.exp(self.log_slope(np.nan_to_num(values))))
        return self.forward(values), errors

    def log_slope(self, values: Array) -> Array:
        position, rate = self._mirrored((values - self.low) / (self.high - self.low)), self._rate
        return np.log(rate / np.log1p(rate) / (self.high - self.low)) - np.log1p(
            rate * np.clip(position, 0, _REACH)
        )

    def inverse(self, images: Array) -> Array:
        rate = self._rate
        image = self._mirrored(images) * np.log1p(rate)
        inside = np.clip(image, 0, np.log1p(rate * _REACH))
        position = (np.expm1(inside) + (image - inside) * np.exp(inside)) / rate
        return self.low + (self.high - self.low) * self._mirrored(position)

    @property
    def origin(self) -> Array:
        """Of each column's logarithm, or of its mirror image."""
        return self.low + (self.high - self.low) * self._mirrored(-1 / self._rate)

    @property
    def _rate(self) -> Array:
        """The span over the distance to the origin. The least is straight to the last digit."""
        return np.maximum(np.expm1(np.abs(self.bend)), 1e-30)

    def _mirrored(self, position: Array) -> Array:
        return np.where(self.bend < 0, 1 - position, position)


def fit_bends(
    start: Transform,
    values: Array,
    group: NDArray[np.intp],
    latent: Array,
    pooling: float,
    free: NDArray[np.bool_],
) -> Transform:
    """The most probable bends of the `free` columns, if each `group` of the rows is then normal.

    The groups' means and covariances are profiled out. A covariance is drawn towards the common one as if by
    `pooling` rows, and `latent` multiplies each row's precision.
    """
    from scipy.optimize import minimize

    n, d = values.shape
    members = [np.flatnonzero(group == j) for j in np.unique(group)]

    def loss(bend: Array) -> tuple[float, Array]:
        here, beside = start._replace(bend=bend), start._replace(bend=bend + _STEP)
        images, log_slope = here.forward(values), here.log_slope(values).sum(axis=0)
        change = (beside.forward(values) - images) / _STEP
        residuals = [
            images[rows] - np.average(images[rows], axis=0, weights=latent[rows]) for rows in members
        ]
        weighted = [latent[rows, np.newaxis] * part for rows, part in zip(members, residuals, strict=True)]
        scatter = np.array([left.T @ right for left, right in zip(weighted, residuals, strict=True)])
        moved = np.array([left.T @ change[rows] for left, rows in zip(weighted, members, strict=True)])
        # Few rows say little of the correlations, so those are shrunk.
        keep = np.where(np.eye(d, dtype=bool), 1 + _RIDGE, 1 - min(1.0, (2 * d / n) ** 2))
        scatter, moved = (keep * (stack + pooling / n * stack.sum(axis=0)) for stack in (scatter, moved))
        sizes = np.array([len(rows) for rows in members])
        value = sizes @ np.linalg.slogdet(scatter)[1] / 2 - log_slope.sum()
        gradient = np.einsum("j,jab,jab->b", sizes, np.linalg.inv(scatter), moved)
        gradient -= (beside.log_slope(values).sum(axis=0) - log_slope) / _STEP
        return value + bend @ bend / (2 * _BEND_SD**2), gradient + bend / _BEND_SD**2

    def best(bend: Array, bent: NDArray[np.bool_]) -> Array:
        bounds = np.outer(bent, [-_MOST_BEND, _MOST_BEND])
        return minimize(
            loss, bend * bent, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60}
        ).x

    bend = best(start.bend, free)
    gains = np.array([loss(bend * (np.arange(d) != a))[0] for a in range(d)]) - loss(bend)[0]
    return start._replace(bend=best(bend, free & (gains > _LEAST_GAIN)))
