"""`unmix.minimum`."""

import math
from typing import Any

import numpy as np

from unmix.api.column import error_settings
from unmix.api.units import takes_units
from unmix.data.columns import as_columns
from unmix.data.missing_codes import codes_note
from unmix.data.observations import Intervals, Observations, observe, standard_errors
from unmix.dating.grains import Grains, MeasuredGrains
from unmix.dating.minimum_age import MinimumAgeModel, MostLikely
from unmix.numerics.arguments import interval_ends, number, whole_number
from unmix.numerics.arrays import Array
from unmix.results.dating.limit import LEVEL, AgeLimit
from unmix.results.dating.minimum import MinimumAge

LEAST_GRAINS, MOST_GRAINS = 3, 100_000
_BETTER_FIT = 3.3  # log-likelihood that one more parameter gains by chance once in a hundred
_ONE_SIGMA = 0.6827
_MOST_CHECKED = 2000  # rows; with more, checking the fit against others would take seconds
_MOST_RELATIVE_SD = 2.0
_LEAST_ERROR = 1e-9  # of the values' range


@takes_units
def minimum(
    x: Any,
    errors: Any = None,
    sd: float = 0.0,
    *,
    parameters: int = 3,
    log: bool = True,
    maximum: bool = False,
    error_sigma: float | None = None,
    error_percent: bool = False,
    level: float = LEVEL,
    literal: bool = False,
    unit: Any = None,
    seed: int | None = None,
) -> MinimumAge:
    """Galbraith's minimum age model: the least true value among grains that were measured with error.

    Parameters
    ----------
    x
        Each grain's dose or age.
    errors
        Each grain's standard error.
    sd
        Sigma-b, by which grains of one true value scatter on top of their errors. It is relative, such as 0.1
        for 10%, unless `log` is False.
    parameters
        3, or 4 to let the grains above the minimum have a mode of their own.
    log
        Whether to model the logs. Values that are near 0 or below it need False.
    maximum
        Find the greatest true value instead (Olley et al. 2006).
    error_sigma
        As for `fit`.
    error_percent
        As for `fit`.
    literal
        As for `fit`.
    unit
        As for `fit`.
    level
        Of the intervals that are printed, saved and drawn.
    seed
        It is accepted as by the other entry points. Nothing here is random.

    Returns
    -------
    MinimumAge
        Its `estimate` and `profile_interval` are by maximum likelihood. Its `median` and `interval` are from
        the posterior.

    Examples
    --------
    >>> round(unmix.minimum([19, 20, 20, 21, 35, 60], errors=1, sd=0.1).estimate)
    20
    """
    for name, flag in (("log", log), ("maximum", maximum)):
        if flag not in (True, False):
            raise ValueError(f"{name} must be True or False, not {flag!r}.")
    sd, parameters = number("sd", sd, least=0), whole_number("parameters", parameters, 3, 4)
    if log and sd > _MOST_RELATIVE_SD:
        raise ValueError(
            f"sd is a relative spread, such as 0.1 for 10%, so {sd:g} is too large. Give a share."
        )
    if errors is None and sd == 0:
        raise ValueError("The minimum age model needs each grain's error. Give errors, or at least an sd.")
    interval_ends(level)
    settings: dict[str, Any] = {
        "parameters": parameters,
        "log": bool(log),
        "maximum": bool(maximum),
        "sd": sd,
    }
    settings |= {"error_sigma": 1.0, "error_percent": False, "level": float(level)}
    settings |= error_settings(errors, error_sigma, error_percent)

    column, rows = _read(x, 0.0 if errors is None else errors, literal)
    values, errors = (
        np.array(rows.lower),
        standard_errors(rows, settings["error_sigma"], settings["error_percent"]),
    )
    if log:
        rows.refuse(
            values <= 0,
            lambda i: (
                f"its value is {values[i]:g}, which has no log. Leave it out, or use the unlogged model."
            ),
        )
    grains = _working_grains(values, errors, settings)
    rows.refuse(
        grains.errors <= _LEAST_ERROR * max(np.ptp(grains.values), 1e-4 * np.abs(grains.values).max()),
        lambda i: "its error is 0, or nearly, and so is sd. Give it a positive error, or give sd.",
    )
    limit = find_minimum(grains, parameters)
    notes = [codes_note(rows.codes)] if rows.codes else []
    if LEAST_GRAINS < len(values) <= _MOST_CHECKED:
        notes += _cautions(grains, limit, values, settings)
    limit = limit.mirrored() if maximum else limit
    return MinimumAge(rows.rows_skipped, column, values, np.array(errors), limit, settings, tuple(notes))


def find_minimum(grains: Grains, parameters: int) -> AgeLimit:
    model = MinimumAgeModel(grains, parameters)
    best, profile = model.profile()
    if parameters == 4:  # where its mode gains nothing, many minima are equally likely
        simpler = MinimumAgeModel(grains, 3).profile()[0]
        best = simpler if simpler.log_likelihood > best.log_likelihood - 1e-3 else best
    return AgeLimit(best, profile, model.posterior(profile))


def check_size(rows: int) -> None:
    if not LEAST_GRAINS <= rows <= MOST_GRAINS:
        raise ValueError(
            f"The age models take {LEAST_GRAINS} to {MOST_GRAINS:,} grains, and there are {rows:,}."
        )


def _working_grains(values: Array, errors: Array, settings: dict[str, Any]) -> MeasuredGrains:
    """With sigma-b in their errors, and turned over if their maximum is wanted."""
    if settings["log"]:
        values, errors = np.log(values), errors / values
    return MeasuredGrains(-values if settings["maximum"] else values, np.hypot(errors, settings["sd"]))


def _read(x: Any, errors: Any, literal: bool) -> tuple[str, Observations]:
    if isinstance(x, Intervals):
        raise ValueError("The minimum age model takes values with errors, not intervals or censored values.")
    table, names = as_columns(x)
    if table.shape[1] > 1:
        raise ValueError(f"minimum takes one column, not {table.shape[1]}. Give the errors as errors=.")
    rows = observe(table, side=errors, codes=() if literal else None)
    check_size(rows.n)
    return names[0] if names else "", rows


def _cautions(grains: MeasuredGrains, limit: AgeLimit, values: Array, settings: dict[str, Any]) -> list[str]:
    """The model has two weaknesses: one stray grain can set the answer, and so can a wrong shape."""

    def shown(best: MostLikely) -> str:
        working = -best.minimum if settings["maximum"] else best.minimum
        return f"{math.exp(working) if settings['log'] else working:.4g}"

    notes, stray = [], int(np.argmin(grains.values + 2 * grains.errors))
    others = MeasuredGrains(np.delete(grains.values, stray), np.delete(grains.errors, stray))
    without = MinimumAgeModel(others, settings["parameters"]).profile()[0]
    if without.minimum > limit.profile_interval(LEVEL)[1]:
        notes.append(
            f"The answer rests on one grain, at {values[stray]:.4g}. Without it the estimate "
            f"is {shown(without)}."
        )
    if settings["parameters"] == 3:
        freer = MinimumAgeModel(grains, 4).profile()[0]
        gain, (low, high) = (
            freer.log_likelihood - limit.best.log_likelihood,
            limit.profile_interval(_ONE_SIGMA),
        )
        if gain > _BETTER_FIT and not low < freer.minimum < high:
            notes.append(
                f"The four-parameter model fits clearly better, by {gain:.1f} in log-likelihood. Its "
                f"estimate is {shown(freer)}."
            )
    return notes
