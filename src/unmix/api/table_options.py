"""Checks on the box that truncates several columns, and on their known components."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unmix.numerics.arguments import limits
from unmix.numerics.arrays import Array
from unmix.numerics.box import Box
from unmix.numerics.errors import RowError
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.results.asked import places_of

_KNOWN = ("mean", "sd", "covariance")


def checked_box(truncated: Any, background: bool, values: Array, names: Sequence[str]) -> Box | None:
    """`truncated` is (low, high) for all columns, or has such a pair or None for each, in order or by name.

    A background closes each open end one mean gap past the rows, which is its unbiased estimate.
    """
    if truncated is None and not background:
        return None
    pairs = [
        limits(f"truncated for column '{name}'", (None, None) if pair is None else pair, may_be_open=True)
        for name, pair in zip(names, _pairs(truncated, names), strict=True)
    ]
    low, high = np.transpose(pairs)
    if (outside := (values < low) | (values > high)).any():
        row, a = divmod(int(outside.argmax()), len(names))
        raise RowError(
            row,
            f"column '{names[a]}' is {values[row, a]:g}, outside its limits of {low[a]:g} and {high[a]:g}. "
            "truncated takes a pair (low, high) for each column.",
        )
    if background:
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        margin = (most - least) / np.maximum((~np.isnan(values)).sum(axis=0) - 1, 1)
        low, high = (
            np.where(np.isinf(low), least - margin, low),
            np.where(np.isinf(high), most + margin, high),
        )
    box = Box(low, high, bool(background))
    return box if box.is_limited.any() or background else None


def box_settings(box: Box | None) -> dict[str, Any]:
    if box is None:
        return {}
    pairs = [[end if math.isfinite(end) else None for end in pair] for pair in np.transpose(box[:2]).tolist()]
    return {"truncated": pairs} | ({"background": True} if box.is_flat else {})


def checked_known(known: Any, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each known component's `mean` and any `covariance`, as lists."""
    components = [] if known is None else [known] if isinstance(known, Mapping) else known
    if not (isinstance(components, Sequence) and all(isinstance(each, Mapping) for each in components)):
        raise ValueError(
            f"known must list components' fixed parameters, as in [{{'mean': [0, 0]}}], not {known!r}."
        )
    if len(components) >= MAX_COMPONENTS:
        raise ValueError(f"known has {len(components)} components, and the limit is {MAX_COMPONENTS - 1}.")
    return [_component(each, names) for each in components]


def _pairs(truncated: Any, names: Sequence[str]) -> Sequence[Any]:
    if truncated is None or isinstance(truncated, Mapping):
        given = dict(zip(places_of(truncated or {}, names), (truncated or {}).values(), strict=True))
        return [given.get(a) for a in range(len(names))]
    if not np.iterable(truncated) or not any(map(np.iterable, truncated)):
        return [truncated] * len(names)
    pairs = list(truncated)
    if len(pairs) != len(names):
        raise ValueError(
            f"truncated must give (low, high) for each of the {len(names)} columns, but it has "
            f"{len(pairs)}. Give None, or -inf and inf, for a column with no limits."
        )
    return pairs


def _component(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    for name in given.keys() - set(_KNOWN):
        raise ValueError(f"A known component can fix its mean, and its sd or covariance, not {name!r}.")
    if "mean" not in given or len(given) == len(_KNOWN):
        raise ValueError(
            "With several columns, a known component needs its mean, and may add sd or covariance."
        )
    d, found = len(names), {}
    for name, value in given.items():
        shape = (d, d) if name == "covariance" else (d,)
        try:
            value = [value[column] for column in names] if isinstance(value, Mapping) else value
            found[name] = (
                np.full(shape, value, float) if np.ndim(value) in (0, len(shape)) else np.full(shape, np.nan)
            )
        except (TypeError, ValueError, KeyError):
            found[name] = np.full(shape, np.nan)
        if not np.isfinite(found[name]).all():
            wanted = (
                f"a {d} x {d} matrix" if name == "covariance" else f"one number or {d}, one for each column"
            )
            raise ValueError(f"A known {name} must be {wanted}, not {value!r}.")
    if "sd" in found:
        found["covariance"] = np.diag(np.maximum(found.pop("sd"), 0) ** 2)
    if "covariance" in found and not _is_covariance(found["covariance"]):
        raise ValueError(
            "A known sd must be positive, and a known covariance symmetric and positive definite."
        )
    return {name: value.tolist() for name, value in found.items()}


def _is_covariance(matrix: Array) -> bool:
    if (np.diag(matrix) <= 0).any():
        return False
    correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    return bool(np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 0)
