"""Which rows a kernel can have produced."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.families.interface import Kernel, Link

_MOST_EVENTS = 1e13  # past this, floats cannot hold the total log-likelihood closely enough


def supported(rows: Observations, kernel: Kernel) -> Observations:
    """Refuse a row outside the kernel's support, and leave out those that say nothing."""
    if kernel.link != Link.SHIFT:
        return _counts(rows, kernel)
    if not kernel.on_log_scale or kernel.error_scale:
        return rows
    lower, upper = rows.lower, rows.upper
    rule = "0 or more" if kernel.allows_zero else "above 0"
    rows.refuse(
        (upper < 0) | ((upper == 0) & ((lower < 0) | (not kernel.allows_zero))),
        lambda i: (
            f"{_shown(rows, i)}, but {kernel.name} values are {rule}. Correct it, give it as an interval "
            "from 0 to a detection limit, or use another kernel."
        ),
    )
    return rows if rows.all_exact else rows.skip((lower <= 0) & (upper == np.inf))


def within(rows: Observations, kernel: Kernel, truncated: tuple[float, float]) -> None:
    """Refuse a row that truncation would have hidden."""
    (low, high), lower, upper = truncated, rows.lower, rows.upper
    if kernel.link != Link.SHIFT:
        outside = np.floor(np.minimum(upper, high)) < np.ceil(np.maximum(lower, low))
    else:
        outside = (upper < low) | (lower > high) | ((lower < upper) & ((upper == low) | (lower == high)))
    rows.refuse(
        outside,
        lambda i: (
            f"{_shown(rows, i)}, outside truncated=({low:g}, {high:g}), where nothing could be seen. "
            "Widen those limits, or leave the row out."
        ),
    )


def zero_limit(rows: Observations, rounded: float | None) -> float:
    """What a value of 0, whose log does not exist, is read as lying below."""
    ends = np.append(rows.lower, rows.upper)
    limit = (rounded or float(np.min(ends, where=ends > 0, initial=np.inf))) / 2
    if limit == np.inf:
        raise ValueError("Every value is 0, so no scale can be learned. Give more data.")
    return limit


def as_recorded(rows: Observations, settings: Mapping[str, Any]) -> Observations:
    """The rows as a fit with these settings reads them.

    A value among dilutions reaches halfway to the next on a log scale. One at the `floor` or the `ceiling` is
    censored there, or at any `detection_limit`, and so is any under `censored_below`. No lifetime is left at
    exactly 0: one that was `rounded_down` moves to the middle of its step, and otherwise 0 lies below
    `zero_limit`.
    """
    if settings.keys() & {"floor", "ceiling", "dilution"}:
        x = np.maximum(rows.lower, settings.get("least_dilution", -np.inf))
        reach, is_exact = np.sqrt(settings.get("dilution", 1.0)), rows.lower == rows.upper
        lower, upper = np.sort([x / reach, x * reach], axis=0)
        is_low, is_high = (x == settings.get(name, np.nan) for name in ("floor", "ceiling"))
        lower = np.where(is_low, -np.inf, lower)
        upper = np.select([is_low, is_high], [settings.get("detection_limit", upper), np.inf], upper)
        rows = replace(
            rows, lower=np.where(is_exact, lower, rows.lower), upper=np.where(is_exact, upper, rows.upper)
        )
    if (limit := settings.get("censored_below")) and (is_below := rows.upper < limit).any():
        rows = replace(
            rows, lower=np.where(is_below, -np.inf, rows.lower), upper=np.maximum(rows.upper, limit)
        )
    if step := settings.get("rounded_down"):
        shift = step / 2 * (rows.lower == rows.upper)
        lower = rows.lower + shift
        return replace(rows, lower=lower, upper=lower if rows.all_exact else rows.upper + shift)
    is_zero = rows.upper == 0
    if "zero_limit" in settings and is_zero.any():
        return replace(rows, upper=np.where(is_zero, settings["zero_limit"], rows.upper))
    return rows


def _counts(rows: Observations, kernel: Kernel) -> Observations:
    lower, upper, side = rows.lower, rows.upper, rows.side
    least = np.ceil(np.maximum(lower, 0))
    rows.refuse(
        least > upper,
        lambda i: (
            f"{_shown(rows, i)}, but {kernel.name} values are whole numbers, 0 or more. "
            "Give the count itself, not a rate or a share."
        ),
    )
    if np.sum(least if rows.counts is None else least * rows.counts) > _MOST_EVENTS:
        raise ValueError(f"The values add up to over {_MOST_EVENTS:.0e}. Use the normal or lognormal kernel.")
    says_nothing = (least == 0) & (upper == np.inf)
    if side is not None:
        if kernel.link == Link.LOG_ODDS:
            rows.refuse(
                side != np.round(side), lambda i: f"it has {side[i]:g} trials. Give a whole number of them."
            )
            rows.refuse(
                least > side,
                lambda i: (
                    f"it has {least[i]:g} successes in {side[i]:g} trials. Give successes as the values, "
                    "and successes plus failures as the trials."
                ),
            )
            says_nothing = (least == 0) & (upper >= side)
        else:
            rows.refuse(
                (side == 0) & (least > 0),
                lambda i: f"it has {least[i]:g} events with an exposure of 0. Give a positive exposure.",
            )
            says_nothing |= side == 0
    return rows.skip(says_nothing)


def _shown(rows: Observations, i: int) -> str:
    lower, upper = rows.lower[i], rows.upper[i]
    return f"its value is {lower:.15g}" if lower == upper else f"it runs from {lower:g} to {upper:g}"
