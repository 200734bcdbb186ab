"""The prior on a mixture whose components have any number of parameters.

A mixture is a table `theta`, with a row for each component and a column for each parameter, on scales where
any real value is allowed. Column 0 is the log of an unnormalised weight. Row 0 is the background, a fixed
density such as that of strays, of which only the weight is used.

The shares of the components are Dirichlet, and that of the background is beta. The log of the components'
total weight is standard normal; no likelihood depends on it, and it lets one weight move by itself. Every
other column is independent of the rest, and a *structure* says whether it is fixed, shared by all components
or each one's own. Own values are normal about a common level, with an sd from a short list. The level and
the sd are integrated out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.vectormath import vexp, vlog
from unmix.priors.on_k import MAX_COMPONENTS

FIXED, SHARED, OWN = range(3)
LOG_2PI = math.log(2 * math.pi)
_MOST_SCATTERS = 6
_LEAST_CURVATURE = 0.8  # of a log weight's posterior, in units of its concentration, when it holds no row


@dataclass(frozen=True)
class ColumnPrior:
    """The prior on one parameter.

    The level is normal about `centre` with the sd `sd`. Components lie about the level with an sd among
    `scatters`, which have these `chances`. A shared value has the law of one component's. With a `reach`,
    values are instead uniform within that distance of `centre`.

    The last three fields only shape proposals. The halves of a split differ by about `split`, in units of the
    spread in the column `spread_column`, if there is one, widened by `blur`.
    """

    centre: float = 0.0
    sd: float = 0.0
    scatters: tuple[float, ...] = (1.0,)
    chances: tuple[float, ...] = (1.0,)
    reach: float = math.inf
    split: float = 1.0
    spread_column: int = 0
    blur: float = 0.0


_COLUMN = np.dtype(
    [(name, float) for name in ("centre", "sd", "reach", "split", "blur", "shared_sd")]
    + [("spread_column", int), ("levels", int)]
    + [("scatters", float, _MOST_SCATTERS), ("log_heights", float, (MAX_COMPONENTS + 1, _MOST_SCATTERS))],
    align=True,
)


class ComponentPrior(NamedTuple):
    """`kinds` is structures x columns. `background` is the beta law of its share, or else zeros.

    `log_dirichlet` is the log of the Dirichlet density's constant for each k.
    """

    log_p_k: Array
    concentration: float
    log_dirichlet: Array
    background: tuple[float, float]
    log_p_structure: Array
    kinds: NDArray[np.int64]
    columns: Any


def component_prior(
    log_p_k: Array,
    concentration: float,
    columns: Sequence[ColumnPrior],
    structures: Mapping[Any, float],
    background: tuple[float, float] = (0.0, 0.0),
) -> ComponentPrior:
    """`structures` has the probability of each way to fix or share the `columns` after the weight."""
    table, k = np.zeros(1 + len(columns), _COLUMN), np.arange(MAX_COMPONENTS + 1)[:, np.newaxis]
    for row, column in zip(table[1:], columns, strict=True):
        for name in ("centre", "sd", "reach", "split", "blur", "spread_column"):
            row[name] = getattr(column, name)
        levels = row["levels"] = len(column.scatters)
        row["scatters"][:levels] = column.scatters
        if max(column.scatters) > 0:  # the chance of each scatter, times the height of its density for each k
            within = np.square(column.scatters)
            log_volume = k * LOG_2PI + (k - 1) * np.log(within) + np.log(within + k * column.sd**2)
            row["log_heights"][:, :levels] = np.log(column.chances) - log_volume / 2
        row["shared_sd"] = math.sqrt(column.sd**2 + np.dot(column.chances, np.square(column.scatters)))
    kinds = np.array([(OWN, *kinds) for kinds in structures], np.int64)
    log_p = np.log(np.array(list(structures.values())) / sum(structures.values()))
    log_dirichlet = (gammaln(k * concentration) - k * gammaln(concentration)).ravel()
    return ComponentPrior(log_p_k, float(concentration), log_dirichlet, background, log_p, kinds, table)


@inner
def log_total_weight(theta: Array, k: int) -> float:
    total = 0.0
    for j in range(1, k + 1):
        total += math.exp(theta[j, 0])
    return math.log(total)


@inner
def _sums(theta: Array, k: int, a: int, centre: float) -> tuple[float, float]:
    """The sum of a column's distances from `centre`, and their sum of squares about their own mean."""
    total, squares = 0.0, 0.0
    for j in range(1, k + 1):
        total += theta[j, a] - centre
    for j in range(1, k + 1):
        squares += (theta[j, a] - centre - total / k) ** 2
    return total, squares


@inner
def _log_level(column: Any, level: int, k: int, total: float, squares: float) -> float:
    """The joint log density of one of the `scatters` and of a column's k own values."""
    within = column.scatters[level] ** 2
    overall = within + k * column.sd**2
    return column.log_heights[k, level] - (squares / within + total**2 / (k * overall)) / 2


@inner
def _own(column: Any, theta: Array, k: int, a: int) -> tuple[float, float, float, float]:
    """The log density of a column of own values, and what gives its gradient.

    Averaged over the `scatters`, its precision matrix is `diagonal` I - `common` 11'.
    """
    if column.reach < math.inf:
        log_density = -k * math.log(2 * column.reach)
        for j in range(1, k + 1):
            log_density = log_density if abs(theta[j, a] - column.centre) <= column.reach else -math.inf
        return log_density, 3 / column.reach**2, 0.0, 0.0
    total, squares = _sums(theta, k, a, column.centre)
    peak, mass, diagonal, common = -1e300, 0.0, 0.0, 0.0
    for level in range(column.levels):  # a running log-sum-exp
        value = _log_level(column, level, k, total, squares)
        ratio = vexp(-abs(peak - value))
        before, chance = (ratio, 1.0) if value > peak else (1.0, ratio)
        within = column.scatters[level] ** 2
        mass = mass * before + chance
        diagonal = diagonal * before + chance / within
        common = common * before + chance * column.sd**2 / (within * (within + k * column.sd**2))
        peak = max(peak, value)
    return peak + vlog(mass), diagonal / mass, common / mass, total


@apart
def log_prior_of_columns(prior: ComponentPrior, theta: Array, k: int, structure: int) -> float:
    """The log density of everything but the weights."""
    value = 0.0
    for a in range(1, theta.shape[1]):
        column = prior.columns[a]
        if prior.kinds[structure, a] == OWN:
            value += _own(column, theta, k, a)[0]
        elif prior.kinds[structure, a] == SHARED:
            value -= (LOG_2PI + ((theta[1, a] - column.centre) / column.shared_sd) ** 2) / 2
            value -= math.log(column.shared_sd)
    return value


@inner
def log_prior_of_weights(
    prior: ComponentPrior, theta: Array, k: int, structure: int, log_total: float
) -> float:
    """The joint log density of k, the structure and the labelled weights, up to a constant."""
    value = prior.log_p_k[k] + prior.log_p_structure[structure] + prior.log_dirichlet[k] - log_total**2 / 2
    for j in range(1, k + 1):
        value += prior.concentration * (theta[j, 0] - log_total)
    a, b = prior.background
    if a:
        log_odds = theta[0, 0] - log_total
        value += a * log_odds - (a + b) * vlog(1 + math.exp(log_odds))
    return value


@apart
def add_prior_geometry(
    prior: ComponentPrior, theta: Array, k: int, block: NDArray[np.int64], gradient: Array, metric: Array
) -> None:
    """Add the gradient of the log prior, and a positive definite stand-in for its curvature.

    Each row of `block` is a coordinate: a component, or -1 for a shared value, and a column. Those of one
    column are together, and the weights come first.
    """
    weights = 0
    while weights < len(block) and block[weights, 1] == 0:
        weights += 1
    _add_weights_geometry(prior, theta, k, block[:weights], gradient, metric)
    first, diagonal, common, total = weights, 0.0, 0.0, 0.0
    for c in range(weights, len(block)):
        j, a = block[c, 0], block[c, 1]
        column = prior.columns[a]
        if j < 0:
            gradient[c] -= (theta[1, a] - column.centre) / column.shared_sd**2
            metric[c, c] += 1 / column.shared_sd**2
            continue
        if c == weights or a != block[c - 1, 1]:
            first = c
            _, diagonal, common, total = _own(column, theta, k, a)
        if column.reach == math.inf:
            gradient[c] += common * total - diagonal * (theta[j, a] - column.centre)
        metric[c, c] += diagonal
        for other in range(first, c + 1):
            metric[c, other] -= common


@inner
def _add_weights_geometry(
    prior: ComponentPrior, theta: Array, k: int, block: NDArray[np.int64], gradient: Array, metric: Array
) -> None:
    gamma, log_total, (a, b) = prior.concentration, log_total_weight(theta, k), prior.background
    outside = 1 / (1 + math.exp(log_total - theta[0, 0]))
    slope, bend = a - (a + b) * outside, max((a + b) * outside * (1 - outside), _LEAST_CURVATURE * a)
    least, all_bends = _LEAST_CURVATURE * gamma, 1 + bend
    for j in range(1, k + 1):
        all_bends += max(k * gamma * math.exp(theta[j, 0] - log_total), least)
    for c in range(len(block)):
        share = math.exp(theta[block[c, 0], 0] - log_total) if block[c, 0] else 0.0
        own = max(k * gamma * share, least) if block[c, 0] else bend
        gradient[c] += (gamma if block[c, 0] else slope) - share * (k * gamma + log_total + slope)
        metric[c, c] += own
        for d in range(c + 1):
            other = vexp(theta[block[d, 0], 0] - log_total) if block[d, 0] else 0.0
            others = max(k * gamma * other, least) if block[d, 0] else bend
            metric[c, d] += all_bends * share * other - own * other - others * share


@inner
def draw_component(prior: ComponentPrior, theta: Array, k: int, structure: int, rng: Any) -> None:
    """Fill row k + 1, apart from its weight, from its prior given the k rows before it."""
    for a in range(1, theta.shape[1]):
        column = prior.columns[a]
        if prior.kinds[structure, a] != OWN:
            theta[k + 1, a] = theta[1, a]
        elif column.reach < math.inf:
            theta[k + 1, a] = column.centre + column.reach * (2 * rng.random() - 1)
        else:
            total, squares = _sums(theta, k, a, column.centre)
            log_density, level, rest = _own(column, theta, k, a)[0], -1, rng.random()
            while rest >= 0 and level < column.levels - 1:
                level += 1
                rest -= math.exp(_log_level(column, level, k, total, squares) - log_density)
            within = column.scatters[level] ** 2
            trust = column.sd**2 / (within + k * column.sd**2)
            theta[k + 1, a] = column.centre + trust * total
            theta[k + 1, a] += math.sqrt(within * (1 + trust)) * rng.standard_normal()
