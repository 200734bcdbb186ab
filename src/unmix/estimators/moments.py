"""The denoised method of moments (Wu & Yang 2020) for normal components with a common sd.

Estimate the first 2k - 1 moments of the mixing measure, project them onto the moments that a measure
within the bounds can have, and read the atoms off by Gauss quadrature.

Projected moments lie on the edge of the valid ones, where a measure has fewer than k atoms, and noisy
moments of high order often land near that edge. Projecting a few more moments along with them leaves
the first 2k - 1 well inside.
"""

import numbers
from collections.abc import Callable

import numpy as np
from numpy.polynomial import hermite_e
from numpy.typing import ArrayLike, NDArray

from unmix.data.columns import as_vector, per_row
from unmix.measures.mixture import Mixture
from unmix.numerics.arguments import limits, number, whole_number
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError
from unmix.numerics.gauss_rules import Polynomials, gauss_rule, normal_rule

MAX_K = 15
MAX_BATCHES = 1000
MAX_BATCHED_ROWS = 200_000_000
_EXTRA_MOMENTS = 6
_GRID = 257
_MOST_ZOOMS = 40

# For each atom (columns), its moments minus the estimates (rows), each suitably weighted.
Misfit = Callable[[Array], Array]


class MomentEstimate(Mixture):
    """A mixing measure with its components' common `sd`, as it was given or estimated."""

    def __init__(self, weights: ArrayLike, atoms: ArrayLike, sd: float) -> None:
        super().__init__(weights, atoms)
        self.sd = float(sd)


def denoised_moments(
    values: ArrayLike,
    k: int,
    sd: float | None = None,
    *,
    counts: ArrayLike | None = None,
    bounds: tuple[float, float] | None = None,
    extra_moments: int | None = None,
    batches: int | None = None,
    seed: int | None = None,
) -> MomentEstimate:
    """At most `k` atoms within `bounds`, which default to the data's range. Missing values are left out.

    There are fewer atoms when the projected moments need fewer. Without `sd`, Lindsay's (1989) estimator
    finds it. `extra_moments` (default 6) join the projection; 0 gives Wu & Yang's estimator itself.
    `batches` instead takes each of the 2k - 1 moments as the median over that many random batches of rows,
    drawn with `seed` (Ohn & Lin 2020, Definition 3).
    """
    _check_options(k, sd, bounds, extra_moments, batches)
    points, masses = _rows(values, counts)
    if sd is not None and points.min() == points.max():
        return MomentEstimate([1.0], points[:1] if bounds is None else points[:1].clip(*bounds), sd)
    center = np.average(points, weights=masses)
    points = points - center
    unit = np.abs(points).max() or 1.0
    points /= unit
    low, high = (points.min(), points.max()) if bounds is None else (np.array(bounds) - center) / unit

    order, extra = 2 * k - 1, _EXTRA_MOMENTS if extra_moments is None else extra_moments
    nodes, weights = gauss_rule(points, masses / masses.sum(), order + extra + 1)
    noise = _lindsay_sd(nodes, weights, k) if sd is None else sd / unit
    grid = np.concatenate([np.linspace(low, high, _GRID), nodes.clip(low, high)])
    if batches is not None:
        medians = _median_moments(points, masses, order, noise, batches, np.random.default_rng(seed))
        atoms, shares = _project(_plain_misfit(medians, max(noise, 1.0)), grid, noise)
    else:
        misfit = _weighted_misfit(nodes, weights, order, noise)
        atoms, shares = _project(misfit, grid, noise)
        # Valid moments stand as they are up to order 3, and when Lindsay's sd was chosen to fit them.
        stand = (k <= 2 or sd is None) and np.linalg.norm(misfit(atoms) @ shares) < 1e-6
        if extra and not stand:
            grid = np.append(grid, gauss_rule(atoms, shares, k)[0].clip(low, high))
            misfit = _weighted_misfit(nodes, weights, order + extra, noise)
            atoms, shares = _project(misfit, grid, noise)
            # A Gauss rule spends its nodes on the slightest spread of a far group, and blurs the near ones.
            choices = gauss_rule(atoms, shares, k), _merge_neighbours(atoms, shares, k)
            atoms, shares = min(choices, key=lambda rule: float(np.linalg.norm(misfit(rule[0]) @ rule[1])))
    atoms, shares = _fewest_atoms(atoms, shares, k, noise)
    atoms = center + unit * atoms
    return MomentEstimate(shares, atoms if bounds is None else atoms.clip(*bounds), sd or unit * noise)


def hermite_moments(values: Array, weights: Array, order: int, sd: float) -> Array:
    """Unbiased estimates of the mixing measure's moments 1 to `order`: the means of sd^h He_h(x / sd)."""
    means = weights @ hermite_e.hermevander(values / sd, order)[:, 1:] / weights.sum()
    return means * sd ** np.arange(1, order + 1)


def _check_options(
    k: int, sd: float | None, bounds: tuple[float, float] | None, extra: int | None, batches: int | None
) -> None:
    if not (isinstance(k, numbers.Integral) and 1 <= k <= MAX_K):
        raise ValueError(f"The method of moments needs a whole number k from 1 to {MAX_K}, not {k!r}.")
    if sd is not None:
        number("sd", sd, above=0)
    if bounds is not None:
        limits("bounds", bounds)
    if batches is not None:
        whole_number("batches", batches, 1, MAX_BATCHES)
    if extra is not None:
        whole_number("extra_moments", extra, 0, 12)
    if batches is not None and (sd is None or extra):
        raise ValueError("The median of batches needs a known sd, and takes no extra_moments.")


def _rows(values: ArrayLike, counts: ArrayLike | None) -> tuple[Array, Array]:
    points = as_vector(values)
    masses = per_row(1 if counts is None else counts, len(points), "counts")
    observed = ~np.isnan(points)
    if (bad := observed & ~(masses >= 0)).any():
        raise RowError(int(bad.argmax()), "its count is negative or missing. Give 0 to leave the row out.")
    used = observed & (masses > 0)
    if not used.any():
        raise ValueError("No row has both a value and a count above 0.")
    return (points, masses) if used.all() else (points[used], masses[used])


def _lindsay_sd(nodes: Array, weights: Array, k: int) -> float:
    """The largest sd that can be taken out of the data and leave valid moments up to order 2k."""
    basis = Polynomials.of(nodes, weights, k + 1)
    if len(basis.diagonal) <= k:
        raise ValueError(f"Estimating the sd needs more than k = {k} distinct values. Lower k, or give sd.")
    normal, normal_weights = normal_rule(k + 1)
    low, high = 0.0, basis.off[0]
    for _ in range(55):
        sd = (low + high) / 2
        # Adding imaginary noise takes real noise away: E (x + i sd Z)^h = sd^h He_h(x / sd).
        at = basis.at(np.add.outer(nodes, 1j * sd * normal).ravel())
        gram = (at * np.outer(weights, normal_weights).ravel()) @ at.T
        low, high = (sd, high) if np.linalg.eigvalsh(gram.real)[0] > 0 else (low, sd)
    return high


def _weighted_misfit(nodes: Array, weights: Array, order: int, sd: float) -> Misfit:
    """The Hermite moments' misfit, weighted by their inverse covariance.

    Those moments are a linear map of the means of any polynomials up to that order. The means of
    orthonormal ones have the identity as covariance, so nothing ill-conditioned is ever inverted.
    """
    normal, normal_weights = normal_rule(order + 1)
    # A slight blur keeps the covariance regular when the data have few distinct values.
    blurred = np.add.outer(nodes, 0.3 * sd * normal).ravel()
    basis = Polynomials.of(blurred, np.outer(weights, normal_weights).ravel(), order + 1)
    observed = basis.at(nodes) @ weights
    return lambda atoms: (basis.at(np.add.outer(atoms, sd * normal)) @ normal_weights - observed[:, None])[1:]


def _median_moments(
    points: Array, counts: Array, order: int, sd: float, batches: int, rng: np.random.Generator
) -> Array:
    if not (batches <= counts.sum() <= MAX_BATCHED_ROWS and (counts % 1 == 0).all()):
        raise ValueError(f"{batches} batches need whole counts, and {batches} to {MAX_BATCHED_ROWS:,} rows.")
    rows = np.repeat(points, counts.astype(np.int64))
    rng.shuffle(rows)
    rules = (
        gauss_rule(batch, np.ones(len(batch)), order // 2 + 1) for batch in np.array_split(rows, batches)
    )
    return np.median([hermite_moments(*rule, order, sd) for rule in rules], axis=0)


def _plain_misfit(moments: Array, reach: float) -> Misfit:
    """Each moment's misfit by itself, for medians, which do not share the covariance of the means."""
    powers = np.arange(1, len(moments) + 1)[:, None]
    return lambda atoms: (atoms**powers - moments[:, None]) / reach**powers


def _project(misfit: Misfit, candidates: Array, sd: float) -> tuple[Array, Array]:
    """A measure within the candidates' range whose mean misfit is least, on a grid that zooms in on it.

    The valid moments are the convex hull of single atoms' moments, so this is non-negative least
    squares: adding a row that pulls the total weight to 1, then rescaling, gives the hull's nearest point.
    """
    from scipy.optimize import nnls

    low, high = candidates.min(), candidates.max()
    grid, step = candidates, (high - low) / (_GRID - 1)
    for _ in range(_MOST_ZOOMS):
        design = np.vstack([np.ones(len(grid)), misfit(grid)])
        lengths = np.linalg.norm(design, axis=0)
        weights = nnls(design / lengths, np.eye(len(design))[0], maxiter=100 * len(grid))[0] / lengths
        atoms, weights = grid[weights > 0], weights[weights > 0]
        if step < 2e-5 * sd:
            break
        step /= 2
        nearby = np.add.outer(atoms, step * np.array([-8, -4, -2, -1, 0, 1, 2, 4, 8])).clip(low, high)
        grid = np.union1d(candidates, nearby)
    return atoms, weights / weights.sum()


def _merge_neighbours(atoms: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Merge the pair of sorted atoms that loses the least variance, until at most k are left."""
    while len(atoms) > k:
        lost = np.diff(atoms) ** 2 / (1 / weights[:-1] + 1 / weights[1:])
        atoms, weights = _pool(atoms, weights, np.delete(np.arange(len(atoms)), lost.argmin() + 1))
    return atoms, weights


def _pool(atoms: Array, weights: Array, starts: NDArray[np.intp]) -> tuple[Array, Array]:
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(weights * atoms, starts) / totals, totals


def _fewest_atoms(atoms: Array, weights: Array, k: int, sd: float) -> tuple[Array, Array]:
    """The Gauss rule, without the twins that a grid puts on either side of an atom."""
    atoms, weights = gauss_rule(atoms, weights, k)
    atoms, weights = atoms[weights > 1e-15], weights[weights > 1e-15]
    return _pool(atoms, weights, np.flatnonzero(np.diff(atoms, prepend=-np.inf) > 1e-3 * sd))
