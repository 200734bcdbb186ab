"""The likelihood of one component at every row, and its derivatives.

Given its component, a row's responses are independent, and each comes from a kernel. Predictors may shift a
response's location, and may multiply a component's weight by exp(coefficients . predictors).

A row's likelihood is divided by that of its *normaliser*, a further row whose responses are anything that
could have been seen. That normalises the weights, whatever their predictors, and allows for truncation.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.data.rows import GroupedRows
from unmix.families.interface import Kernel
from unmix.numerics.arrays import Array
from unmix.numerics.compiling import apart, inner
from unmix.numerics.memory import WORD, call, start_of
from unmix.numerics.vectormath import LANES, vexp

TINY = 1e-280
"""No row's likelihood counts as less."""

_DIFFERENCE = 1e-6  # the step of the finite differences, which only ever shape proposals
_LEAST_COST = 5.0  # nominal nanoseconds for a point, with what surrounds its kernel
_STEEPEST = 1e6  # in units of that step

_TERM = np.dtype(
    [(name, int) for name in ("exact", "points", "first", "slopes", "end")]
    + [
        ("floor", float),
        ("log_density", int, 2),
        ("tail", int, 2),
    ],  # the kernel's, then its `plain` one's
    align=True,
)


class Response(NamedTuple):
    """One column of the rows, on its kernel's working scale. A missing value is open at both ends.

    Only values in `window` could be seen, and no spread is under `floor`.
    """

    kernel: Kernel
    rows: GroupedRows
    window: tuple[float, float] = (-math.inf, math.inf)
    floor: float = 0.0


class Likelihood(NamedTuple):
    """The rows and then their normalisers, which have negative counts.

    `power` is already in `counts`, and in their total over the rows, `weighed_rows`. `cost` is the nominal
    nanoseconds that the kernels take for one component.

    Each response is a term. Its kernel is evaluated at its `points` (x, side, log constant): the density at
    exact values, and then the smaller tail at the ends of intervals. A row's factor is the
    difference between the two values that `ends` picks. `row_of` gives a row whose predictors a point has.

    If there are `runs`, each is a first term, an end term and a number of patterns. The `ends` and the
    derivatives of those terms are then by pattern, and `pattern_of` has each row's pattern in each run.
    """

    counts: Array
    normaliser: NDArray[np.int64]
    background: Array
    terms: Any
    points: Array
    ends: NDArray[np.uint32]
    row_of: NDArray[np.uint32]
    predictors: Array
    weight_predictors: Array
    power: float
    weighed_rows: float
    cost: float
    runs: NDArray[np.int64] = np.empty((0, 3), np.int64)
    pattern_of: NDArray[np.uint32] = np.empty((0, 0), np.uint32)

    @property
    def columns(self) -> int:
        """The weight; each response's location, log spread, shape and slopes; and the weight's slopes."""
        return int(self.terms["end"][-1]) + len(self.weight_predictors)

    @property
    def locations(self) -> list[int]:
        """The columns that shift a response: each one's location and slopes."""
        return [a for term in self.terms for a in (term["first"], *range(term["slopes"], term["end"]))]

    @property
    def rows(self) -> int:
        return len(self.normaliser)

    def with_power(self, power: float) -> "Likelihood":
        ratio = power / self.power
        return self._replace(counts=self.counts * ratio, power=power, weighed_rows=self.weighed_rows * ratio)


def likelihood_of(
    responses: Sequence[Response], predictors: Array | None = None, weight_predictors: Array | None = None
) -> Likelihood:
    """The responses share their rows and counts. Predictors are rows x predictors, with no intercept."""
    count = responses[0].rows.counts
    predictors, weight_predictors = (
        np.empty((len(count), 0)) if table is None else table for table in (predictors, weight_predictors)
    )
    truncated = [response for response in responses if np.isfinite(response.window).any()]
    bearing = [weight_predictors, *(r.rows.side for r in truncated), *([predictors] if truncated else [])]
    _, examples, group = np.unique(
        np.column_stack([np.zeros(len(count)), *bearing]), return_index=True, return_inverse=True, axis=0
    )
    source = np.append(np.arange(len(count)), examples)

    terms, tables, first, cost = np.zeros(len(responses), _TERM), [], 1, 0.0
    for index, response in enumerate(responses):
        kernel, is_regression = response.kernel, predictors.shape[1] > 0
        points, ends, row_of, exact = _points(response, source, is_regression)
        slopes = first + 2 + max(1, len(kernel.parameters))
        density = [each.density_address(is_regression) if exact else 0 for each in (kernel, kernel.plain)]
        tail = [
            each.tail_address(is_regression) if exact < len(row_of) else 0 for each in (kernel, kernel.plain)
        ]
        terms[index] = (
            exact,
            len(row_of),
            first,
            slopes,
            slopes + predictors.shape[1],
            response.floor,
            density,
            tail,
        )
        tables.append((points, ends, row_of))
        cost += float(np.maximum(kernel.costs, _LEAST_COST) @ [exact, len(row_of) - exact])
        first = slopes + predictors.shape[1]

    def padded(array: NDArray[Any]) -> NDArray[Any]:
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, terms["points"].max() - array.shape[-1])])

    return Likelihood(
        np.append(count, -np.bincount(group.ravel(), count)),
        len(count) + group.ravel().astype(np.int64),
        np.zeros(len(source)),
        terms,
        np.array([padded(points) for points, _, _ in tables]),
        np.array([ends for _, ends, _ in tables], np.uint32),
        np.array([padded(row_of) for _, _, row_of in tables], np.uint32),
        np.ascontiguousarray(predictors[source].T),
        np.ascontiguousarray(weight_predictors[source].T),
        1.0,
        float(count.sum()),
        cost,
    )


def _points(
    response: Response, source: NDArray[np.intp], is_regression: bool
) -> tuple[Array, NDArray[np.intp], NDArray[np.intp], int]:
    """The points of one term, the `ends` of its rows, a row for each point, and how many points are exact."""
    rows, normalisers = response.rows, len(source) - len(response.rows.counts)
    ends = np.hstack(
        [[rows.lower, rows.upper], np.repeat(np.transpose([response.window]), normalisers, axis=1)]
    )
    is_exact = ends[0] == ends[1]
    ends[0, is_exact] = -np.inf
    row = np.broadcast_to(np.arange(len(source)), ends.shape)[is_finite := np.isfinite(ends)]
    keys = np.array([rows.side[source[row]], ends[is_finite], row * is_regression, ~is_exact[row]])
    order = np.lexsort(keys)
    is_new = np.append(True, (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0))
    chosen, place = order[is_new], np.empty_like(order)
    exact, intervals = map(_in_lanes, np.split(chosen, [distinct := is_exact[row[chosen]].sum()]))
    place[order] = np.cumsum(is_new) - 1
    chosen, place = np.append(exact, intervals), place + (len(exact) - distinct) * (place >= distinct)
    picks = len(chosen) + (ends > 0)  # the two places after the points stand for probabilities of 0 and 1
    picks[is_finite] = place
    points = np.array([keys[1, chosen], keys[0, chosen], np.zeros(len(chosen))])
    points[2, : len(exact)] = response.kernel.log_constant(keys[1, exact], keys[0, exact])
    return points, picks, row[chosen], len(exact)


def _in_lanes(points: NDArray[np.intp]) -> NDArray[np.intp]:
    """Repeat points to fill the last vector, since a loop takes as long over one left over as over five."""
    return np.resize(points, len(points) + (-len(points) % LANES if len(points) >= LANES - 2 else 0))


@apart
def _factor(likelihood: Likelihood, t: int, component: Array, work: Array, out: Array) -> None:
    """Each row's density or probability under response `t`. `work` is 2 x (points + 2)."""
    term, points, values, locations = likelihood.terms[t], likelihood.points[t], work[0], work[1]
    location, spread = component[term.first], math.hypot(math.exp(component[term.first + 1]), term.floor)
    shape = start_of(component) + WORD * (term.first + 2)
    if term.end > term.slopes:
        row_of = likelihood.row_of[t]
        for i in range(term.points):
            locations[i] = location
        for m in range(term.end - term.slopes):
            slope, predictor = component[term.slopes + m], likelihood.predictors[m]
            for i in range(term.points):
                locations[i] += slope * predictor[row_of[i]]
    is_plain = 1
    for a in range(term.first + 2, term.slopes):
        is_plain &= component[a] == 0
    density, tail = term.log_density[is_plain], term.tail[is_plain]
    for function, first, end in ((density, 0, term.exact), (tail, term.exact, term.points)):
        x, side, into = (
            start_of(points[0]) + WORD * first,
            start_of(points[1]) + WORD * first,
            start_of(values) + WORD * first,
        )
        if first < end and term.end > term.slopes:
            call(function, (x, side, end - first, start_of(locations) + WORD * first, spread, shape, into))
        elif first < end:
            call(function, (x, side, end - first, location, spread, shape, into))

    constant = points[2]
    for i in range(term.exact):
        values[i] = vexp(values[i] + constant[i])
    values[term.points], values[term.points + 1] = 0.0, -1e-305
    lower, upper = likelihood.ends[t, 0], likelihood.ends[t, 1]
    for i in range(len(out)):
        low, high = values[lower[i]], values[upper[i]]
        out[i] = max(1 + high - low if (high < 0) & (low >= 0) else high - low, 0.0)


@apart
def evaluate(likelihood: Likelihood, component: Array, work: Array, spare: Array, out: Array) -> None:
    """The component's likelihood at each row, times whatever its predictors add to its weight there."""
    for r in range(len(likelihood.runs)):
        run, pattern = likelihood.runs[r], likelihood.pattern_of[r]
        table, factor = spare[: run[2]], spare[run[2] : 2 * run[2]]
        for t in range(run[0], run[1]):
            _factor(likelihood, t, component, work, factor)
            for i in range(len(table)):
                table[i] = factor[i] * (table[i] if t > run[0] else 1.0)
        for i in range(len(out)):
            out[i] = table[pattern[i]] * (out[i] if r else 1.0)
    for t in range(0 if len(likelihood.runs) else len(likelihood.terms)):
        _factor(likelihood, t, component, work, spare if t else out)
        for i in range(len(out) if t else 0):
            out[i] *= spare[i]
    for m in range(len(likelihood.weight_predictors)):
        slope, predictor = component[likelihood.terms[-1].end + m], likelihood.weight_predictors[m]
        for i in range(len(out)):
            spare[i] = slope * predictor[i] + (spare[i] if m else 0.0)
    for i in range(len(out) if len(likelihood.weight_predictors) else 0):
        out[i] *= vexp(min(spare[i], 300.0))


@inner
def run_of(likelihood: Likelihood, column: int) -> int:
    """The run whose patterns the derivatives by this column go by, or -1 if they go by row."""
    for r in range(len(likelihood.runs) if column else 0):
        if column < likelihood.terms[likelihood.runs[r, 1] - 1].end:
            return r
    return -1


@apart
def differentiate(
    likelihood: Likelihood,
    component: Array,
    kinds: NDArray[np.int64],
    density: Array,
    work: Array,
    spare: Array,
    out: Array,
) -> None:
    """Columns x rows: the derivative of the log of `density` by each parameter whose kind is not 0."""
    is_whole = len(likelihood.terms) == 1 and len(likelihood.weight_predictors) + len(likelihood.runs) == 0
    for t in range(len(likelihood.terms)):
        term = likelihood.terms[t]
        r = run_of(likelihood, term.first)
        size = len(spare) if r < 0 else likelihood.runs[r, 2]
        base = density if is_whole else spare[:size]
        if not is_whole:
            _factor(likelihood, t, component, work, base)
        for a in range(term.first, term.slopes):
            if kinds[a] or a == term.first:
                value, slope, step = component[a], out[a][:size], _DIFFERENCE
                if a == term.first:  # a location is judged against the spread
                    step *= min(1.0, math.hypot(math.exp(component[a + 1]), term.floor + 1e-5))
                component[a] = value + step
                _factor(likelihood, t, component, work, slope)
                component[a] = value
                for i in range(len(slope)):
                    change = (slope[i] - base[i]) / (base[i] + TINY)
                    slope[i] = min(max(change, -_STEEPEST * _DIFFERENCE), _STEEPEST * _DIFFERENCE) / step
        for a in range(term.slopes, term.end):
            slope, along, predictor = out[a], out[term.first], likelihood.predictors[a - term.slopes]
            for i in range(len(slope)):
                slope[i] = along[i] * predictor[i]
    for m in range(len(likelihood.weight_predictors)):
        slope, predictor = out[likelihood.terms[-1].end + m], likelihood.weight_predictors[m]
        for i in range(len(slope)):
            slope[i] = predictor[i]
