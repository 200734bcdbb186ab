"""`row_weights` and `effective_n`: a weighted likelihood that is worth a stated number of rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.data.observations import MAX_TOTAL, Observations
from unmix.data.row_weights import (
    as_counts,
    checked_weights,
    design_effect,
    is_table,
    kish,
    not_ties,
    principal_points,
    thinned,
)
from unmix.data.working_rows import working_rows
from unmix.families.interface import Kernel
from unmix.numerics.arguments import number
from unmix.numerics.arrays import Array

_TABLE_ROWS = 1000  # that a table counts as in `estimate`, where only BIC's choice of k depends on it
_TOLERATED_EFFECT = 1.2  # at which a 90% interval still covers 87% of the time
_LEAST_SHARE_ROWS = 5  # of a component, for its design effect to mean anything


def with_weights(
    rows: Observations,
    kernel: Kernel,
    row_weights: Any,
    effective_n: float | None,
    rounded: float | None,
    known_spread: float | None,
) -> tuple[Observations, float | None, dict[str, Any]]:
    """The rows with their weights as counts, the step to read them as rounded to, and settings to record."""
    has_value = np.ones(len(rows.lower), bool) if rows.present is None else rows.present
    counts, settings = weights_as_counts(
        row_weights, effective_n, has_value, rows.counts is not None, is_table(rows)
    )
    rows, counts = rows.select(counts > 0), counts[counts > 0]
    condensed = None
    if settings["effective_n"] <= len(counts):  # a heavy row is one unit, and not a tie
        plain = working_rows(rows, kernel, None, rounded, known_spread)
        rounded = None if math.isnan(plain.rounded) else plain.rounded
        condensed = None if plain.rounded or plain.floor else not_ties(counts, 0.0)
    return replace(rows, counts=counts, condensed=condensed), rounded, settings


def weights_as_counts(
    row_weights: Any,
    effective_n: float | None,
    has_value: NDArray[np.bool_],
    has_counts: bool,
    are_shares: bool,
) -> tuple[Array, dict[str, Any]]:
    """The weights of the rows that have a value as counts, and settings to record."""
    if row_weights is None:
        raise ValueError("effective_n says how many rows the weights are worth. Give row_weights too.")
    if has_counts:
        raise ValueError("counts and row_weights both weigh the rows. Give one of them.")
    weights = checked_weights(row_weights, has_value)
    if effective_n is not None:
        source, worth = "given", number("effective_n", effective_n, least=1, most=MAX_TOTAL)
    else:
        source, worth = ("table", _TABLE_ROWS) if are_shares else ("kish", kish(weights))
    counts = as_counts(weights, worth)
    used = int(np.count_nonzero(counts))
    return counts, {"row_weights": source, "effective_n": round(counts.sum()), "weighted_rows": used}


def fit_thinned(values: Array, options: dict[str, Any], fit: Callable[[dict[str, Any]], Any]) -> Any:
    """`fit` under these options, of rows x columns that have weights, for a sampler that takes none."""
    from scipy.stats import rankdata

    has_value, counts = np.asarray(~np.isnan(values).all(axis=1)), np.zeros(len(values))
    given = options["row_weights"], options["effective_n"], has_value, options["counts"] is not None
    counts[has_value], settings = weights_as_counts(*given, False)
    ranks = rankdata(values[counts > 0], axis=0, nan_policy="omit")
    counts[counts > 0] = thinned(counts[counts > 0], principal_points(ranks))
    found = fit(options | {"row_weights": None, "effective_n": None, "counts": counts})
    settings |= {"row_weights": "thinned", "effective_n": round(counts.sum())}
    return found.revised(settings=found.settings | settings, notes=(*found.notes, *weights_notes(settings)))


def weights_notes(settings: dict[str, Any]) -> list[str]:
    if "row_weights" not in settings:
        return []
    opening = f"The {settings['weighted_rows']:,} weighted rows count as {settings['effective_n']:,}"
    endings = {
        "given": f"{opening}.",
        "kish": f"{opening}, which is Kish's effective sample size.",
        "design": (
            f"{opening}. That is below Kish's effective sample size, since the weights differ between the "
            "components and make a share less certain."
        ),
        "thinned": f"{opening}: so many were fitted, and were chosen in proportion to their weights.",
        "table": (
            f"A table of shares has no sample size, so the log-likelihood and BIC are those of "
            f"{_TABLE_ROWS:,} rows. Only a choice of k depends on that; set effective_n to change it."
        ),
    }
    return [endings[settings["row_weights"]]]


def require_sample_size(settings: dict[str, Any]) -> None:
    if settings.get("row_weights") == "table":
        raise ValueError(
            "These rows are a table of shares in each class, which does not say how much was measured. Give "
            "effective_n, the number of independent observations that it is worth, or use estimate."
        )


def allowing_for_design(fit: Any, refit: Callable[[float], Any]) -> Any:
    """The fit, or one with fewer effective rows if the weights' design needs it.

    Kish's size assumes that weights are unrelated to values. It is too generous where a component's rows were
    sampled thinly and so weigh much.
    """
    if fit.settings.get("row_weights") != "kish" or fit.k == 1 or fit.diagnostics.stopped:
        return fit
    if hasattr(fit, "data"):
        weights, membership = fit.data.counts, fit.kept_membership()
    else:
        weights, membership = fit.rows.counts, fit.membership()
    is_large = membership.sum(axis=0) >= _LEAST_SHARE_ROWS
    effect = design_effect(weights, membership[:, is_large]) if np.any(is_large) else 1.0
    if effect <= _TOLERATED_EFFECT:
        return fit
    again = refit(max(1.0, fit.n / effect))
    [given], settings = weights_notes(again.settings), again.settings | {"row_weights": "design"}
    notes = tuple(weights_notes(settings)[0] if note == given else note for note in again.notes)
    return again.revised(settings=settings, notes=notes)
