"""A latent density with its latent variable on a grid: a normal mixture of many narrow cells."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr, ndtri

from unmix.latent.centers import UNBOUNDED, Bounds
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import compiled
from unmix.numerics.gauss_rules import normal_rule
from unmix.numerics.vectormath import vexp

_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_TABLE = 1 << 20  # entries in the largest temporary array
_CLOSE = 0.65  # sds: neighbours on a grid without ripples are within twice this
_REACH = 9.0  # sds beyond which a cell's reflection is nothing


@dataclass(frozen=True)
class BoundsTransform:
    """A map of (lower, upper) onto the line: nothing, a log or a logit.

    A value on a bound itself is read as lying `nudge` inside it.
    """

    lower: float = -math.inf
    upper: float = math.inf
    nudge: float = 0.0

    def forward(self, values: Array) -> tuple[Array, Array]:
        """The mapped values (infinite out of bounds), and the log of the map's slope."""
        if (self.lower, self.upper) == UNBOUNDED:
            return values, np.zeros_like(values)
        mapped, log_slope = np.zeros_like(values), np.zeros_like(values)
        for sign, bound in ((1, self.lower), (-1, self.upper)):
            if math.isfinite(bound):
                room = sign * (values - bound)
                log_room = np.log(np.where(room > 0, room, self.nudge))
                mapped += sign * np.where(room < 0, -np.inf, log_room)
                log_slope -= np.where(np.isinf(room), 0, log_room)
        width = self.upper - self.lower
        return mapped, log_slope + (math.log(width) if math.isfinite(width) else 0.0)

    def back(self, mapped: Array) -> Array:
        if math.isfinite(self.upper - self.lower):
            return np.minimum(self.lower + (self.upper - self.lower) * expit(mapped), self.upper)
        with np.errstate(over="ignore"):
            if math.isfinite(self.lower):
                return self.lower + np.exp(mapped)
            return self.upper - np.exp(-mapped) if math.isfinite(self.upper) else mapped


def images(atoms: Array, walls: Bounds) -> list[Array]:
    """The atoms, and their mirror images in each finite wall."""
    return [atoms, *(2 * wall - atoms for wall in walls if math.isfinite(wall))]


def normal_mass(lower: Array, upper: Array) -> Array:
    """P(lower < Z < upper), accurate in both tails."""
    flip = lower > 0
    return ndtr(np.where(flip, -lower, upper)) - ndtr(np.where(flip, -upper, lower))


def mass_within(atoms: Array, sds: Array, walls: Bounds) -> Array:
    """How much of each cell and its images lies between the walls: nearly 1 for a narrow cell."""
    return np.sum(
        [normal_mass((walls[0] - at) / sds, (walls[1] - at) / sds) for at in images(atoms, walls)], 0
    )


@dataclass(frozen=True)
class CellMixtures:
    """Mixtures x cells. Cells are reflected at `walls`; or else they lie on the scale of `link`.

    The last `extra` cells are broad ones that stand for stray values, and are no part of the transfer
    function. Methods take points that all the mixtures share, and return mixtures x points.
    """

    weights: Array
    atoms: Array
    sds: Array
    extra: int = 0
    walls: Bounds = UNBOUNDED
    link: BoundsTransform = BoundsTransform()

    def pooled(self) -> "CellMixtures":
        """The mixtures' average, as one mixture."""
        weights, atoms, sds = (part.reshape(1, -1) for part in np.broadcast_arrays(*self._parts))
        return replace(self, weights=weights / len(self.weights), atoms=atoms, sds=sds, extra=0)

    def logpdf(self, points: Array) -> Array:
        mapped, log_slope = self.link.forward(points)
        weights, atoms, sds = self._unfolded
        result = np.empty((len(weights), len(points)))
        log_peaks = np.log(np.maximum(weights, 1e-300)) - np.log(sds * _ROOT_TWO_PI)
        _log_heights(np.array(mapped, float), log_peaks, atoms, 1 / sds, result)
        outside = (points < self.walls[0]) | (points > self.walls[1]) | np.isinf(mapped)
        return np.where(outside, -np.inf, np.where(np.isnan(points), np.nan, result + log_slope))

    def cdf(self, points: Array, above: bool = False) -> Array:
        """The mass below each point, or above it."""
        mapped = np.clip(self.link.forward(points)[0], *self.walls)
        mapped = np.where(
            points == self.link.lower, -np.inf, np.where(points == self.link.upper, np.inf, mapped)
        )
        pieces = np.array_split(mapped, 1 + len(mapped) * self._unfolded[0].size // _TABLE)
        return np.clip(np.hstack([self._tail(piece[np.newaxis], above) for piece in pieces]), 0, 1)

    def quantile(self, shares: Array) -> Array:
        pieces = np.array_split(shares, 1 + len(shares) * self._unfolded[0].size // _TABLE)
        return self.link.back(np.hstack([self._invert(piece) for piece in pieces]))

    def mean(self) -> Array:
        """One for each mixture. Behind a log link, the outer 1e-5 of each tail counts at its inner edge."""
        weights, atoms, sds = self._unfolded
        if self.link == BoundsTransform():
            lower, upper = ((wall - atoms) / sds for wall in self.walls)
            edges = (np.exp(-(lower**2) / 2) - np.exp(-(upper**2) / 2)) / _ROOT_TWO_PI
            return np.sum(weights * (atoms * normal_mass(lower, upper) + sds * edges), axis=1)
        nodes, shares = normal_rule(9)
        least, most = self._invert(np.array([1e-5, 1 - 1e-5])).T[..., np.newaxis, np.newaxis]
        mapped = np.clip(atoms[..., np.newaxis] + sds[..., np.newaxis] * nodes, least, most)
        return np.sum(weights * (self.link.back(mapped) @ shares), axis=1)

    def sample(self, size: int, generator: np.random.Generator) -> Array:
        """From the first mixture."""
        weights, atoms, sds = (part[0] for part in self._unfolded)
        lower, upper = (ndtr((wall - atoms) / sds) for wall in self.walls)
        masses = weights * (upper - lower)
        chosen = generator.choice(len(masses), size, p=masses / masses.sum())
        scores = ndtri(generator.uniform(lower[chosen], upper[chosen]))
        return self.link.back(np.clip(atoms[chosen] + sds[chosen] * scores, *self.walls))

    def mixing(self) -> tuple[Array, Array, Array]:
        """The weights, atoms and sds of the transfer function's cells, in order of their atoms."""
        kept = slice(self.weights.shape[1] - self.extra)
        weights, atoms, sds = (part[:, kept] for part in np.broadcast_arrays(*self._parts))
        order = np.argsort(atoms, axis=1)
        weights, atoms, sds = (np.take_along_axis(part, order, axis=1) for part in (weights, atoms, sds))
        return weights / weights.sum(axis=1, keepdims=True), atoms, sds

    def transfer(self, latent: Array) -> Array:
        """The increasing transfer function. Each atom's weight is spread halfway to any close neighbour."""
        weights, atoms, sds = self.mixing()
        halves = np.pad(np.diff(atoms) / 2, ((0, 0), (1, 1)), mode="edge")
        reach = _CLOSE * sds
        edges = np.stack(
            [atoms - np.minimum(halves[:, :-1], reach), atoms + np.minimum(halves[:, 1:], reach)], axis=2
        )
        totals = np.repeat(np.pad(np.cumsum(weights, axis=1), ((0, 0), (1, 0))), 2, axis=1)[:, 1:-1]
        curves = [np.interp(latent, total, edge.ravel()) for total, edge in zip(totals, edges, strict=True)]
        return self.link.back(np.clip(curves, *self.walls))

    def latent_position(self, points: Array, errors: Array) -> Array:
        """The mean latent value of a row at each point, averaged over the mixtures."""
        weights, atoms, sds = (part[..., np.newaxis] for part in self.mixing())
        middles = np.cumsum(weights, axis=1) - weights / 2
        log_weights = np.log(np.maximum(weights, 1e-300))
        pairs = np.stack([np.clip(self.link.forward(points)[0], -1e100, 1e100), errors])
        positions = []
        for mapped, error in np.array_split(pairs, 1 + len(points) * weights.size // _TABLE, axis=1):
            variances = sds**2 + error**2
            logs = log_weights - ((mapped - atoms) ** 2 / variances + np.log(variances)) / 2
            shares = np.exp(logs - logs.max(axis=1, keepdims=True))
            positions.append(np.mean(np.sum(shares * middles, axis=1) / shares.sum(axis=1), axis=0))
        return np.concatenate(positions)

    @property
    def _parts(self) -> tuple[Array, Array, Array]:
        return self.weights, self.atoms, self.sds

    @cached_property
    def _unfolded(self) -> tuple[Array, Array, Array]:
        """The cells and their images, weighted so that the mass between the walls is 1."""
        weights, atoms, sds = np.broadcast_arrays(*self._parts)
        parts = [(weights, atoms, sds)]
        if self.walls != UNBOUNDED:
            weights = weights / mass_within(self.atoms, self.sds, self.walls)
            parts = []
            for image in images(atoms, self.walls):
                near = np.any(np.abs(image - np.clip(image, *self.walls)) < _REACH * sds, axis=0)
                parts.append((weights[:, near], image[:, near], sds[:, near]))
        weights, atoms, sds = (np.ascontiguousarray(np.hstack(group)) for group in zip(*parts, strict=True))
        return weights, atoms, sds

    def _tail(self, mapped: Array, above: bool) -> Array:
        """The mass from one wall to `mapped`, which is (mixtures or 1) x points."""
        weights, atoms, sds = (part[:, np.newaxis] for part in self._unfolded)
        sign, wall = (-1, self.walls[1]) if above else (1, self.walls[0])
        masses = ndtr(sign * (mapped[..., np.newaxis] - atoms) / sds)
        if math.isfinite(wall):
            masses -= ndtr(sign * (wall - atoms) / sds)
        return np.einsum("gpj,gj->gp", masses, weights[:, 0])

    def _invert(self, shares: Array) -> Array:
        """Quantiles on the link's scale, by Newton steps that fall back on halving a bracket."""
        weights, atoms, sds = self._unfolded
        guess = replace(self, link=BoundsTransform()).transfer(shares)
        low = np.full_like(guess, max(np.min(atoms - 40 * sds), self.walls[0]))
        high = np.full_like(guess, min(np.max(atoms + 40 * sds), self.walls[1]))
        inside = (shares > 0) & (shares < 1)
        for _ in range(200):
            excess = np.where(inside, self._tail(guess, above=False) - shares, 0)
            low, high = np.where(excess < 0, guess, low), np.where(excess > 0, guess, high)
            settled = np.abs(excess) <= 1e-9 * np.minimum(shares, 1 - shares) + 1e-15
            if np.all(settled | ~inside | (high - low <= 2 * np.spacing(np.abs(guess)))):
                break
            scores = (guess[..., np.newaxis] - atoms[:, np.newaxis]) / sds[:, np.newaxis]
            heights = np.einsum("gpj,gj->gp", np.exp(-(scores**2) / 2), weights / sds) / _ROOT_TWO_PI
            with np.errstate(all="ignore"):
                newton = guess - excess / heights
            guess = np.where(
                settled, guess, np.where((newton > low) & (newton < high), newton, (low + high) / 2)
            )
        return np.select([inside, shares == 0, shares == 1], [guess, *self.walls], np.nan)


@compiled
def _log_heights(points: Array, log_peaks: Array, atoms: Array, rates: Array, result: Array) -> None:
    cells = atoms.shape[1]
    for g in range(len(atoms)):
        for p in range(len(points)):
            top, total = 0.0, 0.0
            for j in range(cells):
                total += vexp(log_peaks[g, j] - 0.5 * ((points[p] - atoms[g, j]) * rates[g, j]) ** 2)
            if not 1e-280 < total < 1e280:  # far out: take the largest term out of the sum
                top, total = -math.inf, 0.0
                for j in range(cells):
                    top = max(top, log_peaks[g, j] - 0.5 * ((points[p] - atoms[g, j]) * rates[g, j]) ** 2)
                for j in range(cells):
                    term = log_peaks[g, j] - 0.5 * ((points[p] - atoms[g, j]) * rates[g, j]) ** 2
                    total += math.exp(term - top) if term < top - 1e-9 * abs(top) else 1.0
            result[g, p] = top + math.log(total)
