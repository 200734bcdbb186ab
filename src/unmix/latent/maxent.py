"""The density of greatest entropy on an interval with given moments (Mead & Papanicolaou 1984).

It is the exponential of a polynomial, so it is infinitely smooth. Pati, Bhattacharya & Dunson (2011) use it
to replace a mixing measure by one whose quantile function a Gaussian process can follow.
"""

import math
import numbers
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from unmix.data.columns import as_vector
from unmix.measures.mixture import Mixture
from unmix.numerics.arguments import limits
from unmix.numerics.arrays import Array
from unmix.numerics.gauss_rules import legendre_rule
from unmix.numerics.line_search import backtrack

MAX_ORDER = 16
_PANELS, _NODES = 300, 8
_TOLERANCE = 1e-9  # on each moment, in units of the sd of its power


@dataclass(frozen=True)
class MaxEntropy:
    """exp(exponent((x - origin) / unit)) / unit between the bounds, and 0 outside them."""

    bounds: tuple[float, float]
    origin: float
    unit: float
    exponent: Polynomial

    def logpdf(self, x: ArrayLike) -> Array:
        """The log density at the points `x`."""
        x = np.asarray(x, float)
        inside = self.exponent(self._standard(x)) - math.log(self.unit)
        return np.where((x < self.bounds[0]) | (x > self.bounds[1]), -np.inf, inside)

    def pdf(self, x: ArrayLike) -> Array:
        """The density at the points `x`."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Array:
        """The probability of a value up to each of `x`."""
        edges, totals = self._table
        at = self._standard(np.asarray(x, float))
        panel = np.searchsorted(edges[1:-1], at)
        nodes, weights = legendre_rule(edges[panel], at, _NODES)
        return np.minimum(totals[panel] + np.sum(weights * np.exp(self.exponent(nodes)), axis=-1), 1)

    def quantile(self, p: ArrayLike) -> Array:
        """The value below which each share `p` lies. It is the transfer function from a uniform variable."""
        p = np.asarray(p, float)
        if not np.all((p >= 0) & (p <= 1)):
            raise ValueError("The quantile function takes shares from 0 to 1, not percentages or values.")
        edges, totals = self._table
        panel = np.searchsorted(totals[1:-1], p)
        low, high = (self.origin + self.unit * edges[panel + side] for side in (0, 1))
        for _ in range(45):
            below = self.cdf(middle := (low + high) / 2) < p
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.where(p == 1, self.bounds[1], np.clip(low, *self.bounds))

    def sample(self, size: int, seed: int | None = None) -> Array:
        """`size` new values. The same `seed` gives the same ones."""
        return self.quantile(np.random.default_rng(seed).random(size))

    def moments(self, order: int) -> Array:
        """The raw moments of orders 1 to `order`."""
        nodes, masses = self._rule
        return masses @ np.power.outer(self.origin + self.unit * nodes, np.arange(1, order + 1))

    @property
    def entropy(self) -> float:
        """The differential entropy, in nats."""
        nodes, masses = self._rule
        return float(math.log(self.unit) - masses @ self.exponent(nodes))

    def _standard(self, x: Array) -> Array:
        return (np.clip(x, *self.bounds) - self.origin) / self.unit

    @cached_property
    def _edges(self) -> Array:
        lower, upper = self._standard(np.array(self.bounds))
        return _mesh(lower, upper, 2 * _PANELS + 1)

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        nodes, weights = legendre_rule(self._edges[:-1], self._edges[1:], _NODES)
        return nodes.ravel(), (weights * np.exp(self.exponent(nodes))).ravel()

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        masses = self._rule[1].reshape(len(self._edges) - 1, -1).sum(axis=1)
        return self._edges, np.append(0, np.cumsum(masses))


def max_entropy(moments: Any, bounds: tuple[float, float], order: int | None = None) -> MaxEntropy:
    """The density of greatest entropy that has the raw moments E x, E x^2, and so on.

    Parameters
    ----------
    moments
        Up to 16 raw moments, or a `Mixture` whose moments are to be matched.
    bounds
        (low, high), beyond which there is no mass.
    order
        How many of a mixture's moments to match. The default is 2k - 1 for k atoms, the most that any density
        can share with them, but no more than 7.

    Returns
    -------
    MaxEntropy
        The exponential of a polynomial, with `pdf`, `quantile` and `moments`.

    Examples
    --------
    >>> unmix.max_entropy([0.3, 0.12], bounds=(0, 1)).moments(2).round(2)
    array([0.3 , 0.12])
    """
    lower, upper = limits("bounds", bounds)
    raw = (
        _of_mixture(moments, lower, upper, order)
        if isinstance(moments, Mixture)
        else _as_given(moments, order)
    )
    if not lower < raw[1] < upper:
        raise ValueError(
            f"No density on ({lower:g}, {upper:g}) has the mean {float(raw[1]):g}. Widen the bounds."
        )
    origin = float(raw[1])
    variance = float(raw[2] - raw[1] ** 2) if len(raw) > 2 else min(origin - lower, upper - origin) ** 2
    unit = math.sqrt(variance) if variance > 0 else 1.0
    # Exact arithmetic, since central moments are small differences of large raw ones.
    central = [
        sum(math.comb(k, j) * raw[j] * Fraction(-origin) ** (k - j) for j in range(k + 1))
        / Fraction(unit) ** k
        for k in range(len(raw))
    ]
    targets, span = np.array(central, float), ((lower - origin) / unit, (upper - origin) / unit)
    _check_possible(targets, *span)
    found = MaxEntropy((lower, upper), origin, unit, _solve(targets, *span))
    nodes, masses = found._rule  # a finer rule than the one that was solved on
    powers = np.vander(nodes, len(targets), increasing=True)
    if not np.all(np.abs(masses @ powers - targets) <= 1e3 * _TOLERANCE * np.sqrt(masses @ powers**2)):
        raise ValueError(
            "These moments are so near the edge of what is possible that their density is spikes too narrow "
            "to compute. Match fewer moments, or draw the bounds closer."
        )
    return found


def _as_given(moments: Any, order: int | None) -> list[Fraction]:
    if order is not None:
        raise ValueError("order applies only to a Mixture. Give just the moments that you want matched.")
    values = as_vector(moments, "moments")
    if len(values) > MAX_ORDER or np.isnan(values).any():
        raise ValueError(f"Give 1 to {MAX_ORDER} moments, from the mean on, with none missing.")
    return [Fraction(1), *map(Fraction, values.tolist())]


def _of_mixture(measure: Mixture, lower: float, upper: float, order: int | None) -> list[Fraction]:
    if measure.atoms.ndim != 1 or measure.atoms.min() < lower or measure.atoms.max() > upper:
        raise ValueError(f"The atoms must be numbers from {lower:g} to {upper:g}. Widen the bounds.")
    most = min(2 * len(np.unique(measure.atoms[measure.weights > 0])) - 1, MAX_ORDER)
    order = min(most, 7) if order is None else order
    if not (isinstance(order, numbers.Integral) and 1 <= order <= most):
        raise ValueError(f"A density can be given 1 to {most} moments of this mixture; order is {order!r}.")
    mean = float(measure.weights @ measure.atoms)
    central = [
        Fraction(1),
        *(Fraction(measure.weights @ (measure.atoms - mean) ** k) for k in range(1, order + 1)),
    ]
    return [
        sum((math.comb(k, j) * central[j] * Fraction(mean) ** (k - j) for j in range(k + 1)), Fraction(0))
        for k in range(order + 1)
    ]


def _check_possible(moments: Array, lower: float, upper: float) -> None:
    """Hausdorff's conditions: w p^2 has a positive mean for every polynomial p and each weight w below."""
    above, below = Polynomial([-lower, 1]), Polynomial([upper, -1])
    for order in range(2, len(moments)):
        for weight in (above, below) if order % 2 else (Polynomial([1.0]), above * below):
            means = np.correlate(moments[: order + 1], np.asarray(weight.coef, float), "valid")
            half = np.arange((len(means) + 1) // 2)
            hankel = means[np.add.outer(half, half)]
            sizes = np.sqrt(np.abs(np.diag(hankel))) + 1e-150
            if not np.linalg.eigvalsh(hankel / np.outer(sizes, sizes))[0] > 1e-13:
                raise ValueError(
                    f"No density between these bounds has these moments: moment {order} is impossible given "
                    "those before it. They must be raw moments from the mean on (E x, E x^2, ...), in full "
                    "precision. Match fewer, or widen the bounds."
                )


def _mesh(lower: float, upper: float, panels: int) -> Array:
    """Edges that are close near the mean, and nearer still at the ends, where spikes can form."""
    middle = np.sinh(np.linspace(math.asinh(lower), math.asinh(upper), panels + 1))[1:-1]
    ends = (upper - lower) * np.geomspace(1e-12, 0.5, panels // 3)
    return np.unique([lower, upper, *middle, *(lower + ends), *(upper - ends)])


def _solve(targets: Array, lower: float, upper: float) -> Polynomial:
    """Newton's method on the convex dual (Mead & Papanicolaou 1984), adding two moments at a time."""
    edges = _mesh(lower, upper, _PANELS)
    nodes, weights = (part.ravel() for part in legendre_rule(edges[:-1], edges[1:], _NODES))
    every = np.vander(nodes, len(targets), increasing=True)
    coefficients = np.array([-1.0, 0.0, -0.5] if len(targets) > 2 else [-1.0, -np.sign(lower + upper)])
    for size in [*range(3, len(targets), 2), len(targets)]:
        powers, wanted = every[:, :size], targets[:size]
        coefficients = np.pad(coefficients, (0, size - len(coefficients)))
        for _ in range(400):
            masses = weights * np.exp(powers @ coefficients)
            scales = np.sqrt(masses @ powers**2)
            misses = (wanted - masses @ powers) / scales
            if np.abs(misses).max() < _TOLERANCE:
                break
            root: Any = np.linalg.qr(powers / scales * np.sqrt(masses)[:, np.newaxis], mode="r")
            step = np.linalg.solve(root, np.linalg.solve(root.T, misses)) / scales
            share = _downhill_share(masses, weights, powers @ coefficients, powers @ step, step @ wanted)
            if not share:
                break
            coefficients = coefficients + share * step
    return Polynomial(coefficients)


def _downhill_share(masses: Array, weights: Array, logs: Array, changes: Array, linear: float) -> float:
    """The dual is the total mass less a linear term, which a whole step changes by `linear`."""
    with np.errstate(over="ignore", invalid="ignore"):
        return backtrack(
            lambda share: np.sum(weights * np.exp(logs + share * changes) - masses) <= share * linear + 1e-14
        )
