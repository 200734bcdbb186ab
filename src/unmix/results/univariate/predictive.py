"""What mixtures say about rows in the user's units. Posteriors and point estimates both use this."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unmix.data.columns import per_row
from unmix.data.observations import Intervals, Observations, standard_errors
from unmix.data.support import as_recorded
from unmix.data.working import working_ends, working_side
from unmix.families.interface import Kernel, Link
from unmix.numerics.arguments import whole_number
from unmix.numerics.arrays import Array
from unmix.numerics.interpolation import interpolated
from unmix.results.asked import as_points
from unmix.results.univariate.mixtures import (
    CELLS,
    Mixtures,
    distinct_rows,
    draws_for,
    log_mixtures,
    responsibilities,
)


def asked_rows(
    x: "ArrayLike | Intervals", side: Any, data: Observations, settings: dict[str, Any]
) -> Observations:
    """Rows to be asked about, missing ones too. `side` is read as that of the fitted `data` was.

    Without it, the fitted rows have their own, and other rows none.
    """
    lower = as_points(x.lower if isinstance(x, Intervals) else x).reshape(-1)
    upper = per_row(x.upper, len(lower), "upper", allow_infinite=True) if isinstance(x, Intervals) else lower
    if codes := settings.get("missing_codes"):
        is_code = (lower == upper) & np.isin(lower, codes)
        lower = np.where(is_code, np.nan, lower)
        upper = np.where(is_code, np.nan, upper) if isinstance(x, Intervals) else lower
    if side is not None:
        rows = Observations(lower, upper, per_row(side, len(lower), "errors, exposure or trials"))
        is_negative = np.less(rows.side, 0) & ~np.isnan(lower)  # type: ignore[arg-type]
        rows.refuse(is_negative, lambda i: "its error, exposure or trials is negative.")
        sigma, percent = settings.get("error_sigma", 1.0), settings.get("error_percent", False)
        return as_recorded(replace(rows, side=standard_errors(rows, sigma, percent)), settings)
    present = np.ones(len(data.lower), bool) if data.present is None else data.present
    rows = as_recorded(Observations(lower, upper), settings)
    if data.side is None or len(present) != len(lower) or not np.array_equal(rows.lower[present], data.lower):
        return rows
    own = np.full(len(lower), np.median(data.side))
    own[present] = data.side
    return replace(rows, side=own)


@dataclass(frozen=True)
class Predictor:
    """`side` is the error, exposure or trials of a new row, on the working scale.

    With `truncated`, densities and samples are of the values that could be seen. An `error` is in the values'
    own units. It takes the place of `side` on a learned scale, where its size depends on the value.
    """

    kernel: Kernel
    side: float
    truncated: tuple[float, float] | None
    error: float = 0.0

    def with_side(self, side: float) -> "Predictor":
        kernel = self.kernel.with_errors() if self.kernel.link == Link.SHIFT else self.kernel
        return Predictor(kernel, side, self.truncated)

    def as_asked(self, side: float) -> "Predictor":
        """`with_side`, for an error, exposure or trials as a user gives it."""
        is_learned = bool(getattr(self.kernel, "unit", 0.0))
        return replace(self.with_side(0.0), error=side) if is_learned else self.with_side(side)

    def _widened(self, mixtures: Mixtures) -> Mixtures:
        """By the delta method, with `error` at its size on the working scale where each component lies."""
        if not self.error:
            return mixtures
        own = self.error * np.exp(self.kernel.log_slope(np.nan_to_num(mixtures.location)))
        return mixtures._replace(spread=np.hypot(mixtures.spread, own))

    def logpdf(self, mixtures: Mixtures, x: Array) -> Array:
        """Points x mixtures."""
        kernel, (low, high) = self.kernel, self.truncated or (-math.inf, math.inf)
        mixtures = self._widened(mixtures)
        possible = np.isfinite(x) & (x >= low) & (x <= high)
        if kernel.link != Link.SHIFT:
            possible &= (x >= 0) & (x == np.round(x)) & ((x <= self.side) | (kernel.link == Link.LOG_RATE))
        elif kernel.on_log_scale:
            possible &= x >= 0
        working = kernel.to_working(np.maximum(x[possible], 1e-300) if kernel.on_log_scale else x[possible])

        def on_working_scale(points: Array) -> Array:
            return log_mixtures(kernel, mixtures, points, 0.0, self.side).T

        constant = kernel.log_constant(working, np.array(self.side)) + kernel.log_slope(working)
        out = np.where(np.isnan(x), np.nan, -np.inf)[:, np.newaxis].repeat(len(mixtures.weight), axis=1)
        logs = interpolated(on_working_scale, working, self._peaks(mixtures))
        out[possible] = logs + np.reshape(constant, (-1, 1))
        return out

    def cdf(self, mixtures: Mixtures, x: Array) -> Array:
        """Points x mixtures."""
        low, high = self.truncated or (-math.inf, math.inf)
        mixtures = self._widened(mixtures)
        edge = 0.0 if self.kernel.on_log_scale or self.kernel.link != Link.SHIFT else -math.inf
        is_count = self.kernel.link != Link.SHIFT
        high = min(high, self.side) if self.kernel.link == Link.LOG_ODDS else high
        inside = ((x >= max(low, edge)) if is_count else (x > max(low, edge))) & (x < high)

        def below(points: Array) -> Array:
            start, width = working_ends(self.kernel, np.full(len(points), low - 0.5 * is_count), points)
            return np.exp(log_mixtures(self.kernel, mixtures, start, width, self.side).T)

        out = np.where(np.isnan(x), np.nan, x >= high)[:, np.newaxis].repeat(len(mixtures.weight), axis=1)
        if inside.any():
            out[inside] = np.clip(
                (below if is_count else lambda at: interpolated(below, at))(x[inside]), 0, 1
            )
        return out

    def seen(self, mixtures: Mixtures) -> Mixtures:
        """The mixtures with their weights divided by the chance of being seen, as `logpdf` and `cdf` need."""
        if self.truncated is None:
            return mixtures
        log_chance = self._log_chance_seen(mixtures)
        return mixtures._replace(weight=mixtures.weight * np.exp(np.minimum(-log_chance, 700)))

    def _peaks(self, mixtures: Mixtures) -> tuple[Array, Array] | None:
        is_shift = self.kernel.link == Link.SHIFT
        return (mixtures.location, np.hypot(mixtures.spread, self.side)) if is_shift else None

    def _log_chance_seen(self, mixtures: Mixtures) -> Array:
        start, width = working_ends(self.kernel, *np.array(self.truncated, float)[:, np.newaxis])
        if not np.isfinite(start[0]):
            return np.zeros((len(mixtures.weight), 1))
        return log_mixtures(self.kernel, self._widened(mixtures), start, width, self.side)

    def membership(self, mixtures: Mixtures, rows: Observations) -> Array:
        """Rows x components, averaged over mixtures that line up. A missing row gets the weights."""
        kernel = self.kernel if rows.side is None else self.with_side(0.0).kernel
        lower, upper = rows.lower, rows.upper
        if kernel.allows_zero:
            lower, upper = (np.where(rows.upper == 0, 1e-300, end) for end in (lower, upper))
        start, width = working_ends(kernel, lower, upper)
        with np.errstate(divide="ignore", invalid="ignore"):
            side = np.broadcast_to(self.side if rows.side is None else working_side(kernel, rows), len(start))
        if kernel.link == Link.LOG_ODDS:
            rows.refuse(
                lower > side,
                lambda i: f"it has {lower[i]:g} successes in {side[i]:g} trials. Give its trials.",
            )
        usable, k = np.isfinite(start) & ~np.isnan(width) & np.isfinite(side), mixtures.weight.shape[1]

        def shares(draws: Mixtures, x: Array, width: Array | float, side: Array | float) -> Array:
            blocks = responsibilities(kernel, draws, x, width, side)
            return np.concatenate([np.empty((0, k)), *(block.mean(axis=0).T for _, block in blocks)])

        out = np.tile(mixtures.weight.mean(axis=0), (len(start), 1))
        if rows.side is None and rows.all_exact:
            found = interpolated(
                lambda at: shares(mixtures, at, 0.0, self.side), start[usable], self._peaks(mixtures)
            )
            out[usable] = np.clip(found, 0, 1)
        elif usable.any():
            columns, place = distinct_rows(start[usable], width[usable], side[usable])
            out[usable] = shares(mixtures.spaced(draws_for(len(columns[0]), 20, 500)), *columns)[place]
        return out

    def sample(self, mixtures: Mixtures, size: int, seed: int | None) -> Array:
        """Values from the mixtures' average, in random order."""
        size = whole_number("size", size, 0)
        rng = np.random.default_rng(seed)
        seen = Mixtures(*(array[mixtures.weight > 0] for array in self._widened(self.seen(mixtures))))
        weight = seen.weight
        low, high = self.truncated or (-math.inf, math.inf)
        if weight.sum() / len(mixtures.weight) * size > 1e9:
            raise ValueError("So little of the population can be seen that sampling it would take too long.")
        kept = np.empty(0)
        while len(kept) < size:
            wanted = math.ceil((size - len(kept)) * weight.sum() / len(mixtures.weight))
            chosen = rng.choice(len(weight), min(wanted, max(size, CELLS)), p=weight / weight.sum())
            location, spread, *shape = (array[chosen] for array in seen.parameters)
            values = self.kernel.sample(rng, location, spread, np.full(len(chosen), self.side), *shape)
            values = self.kernel.from_working(values)
            kept = np.append(kept, values[(values >= low) & (values <= high)])
        return kept[:size]
