"""The data and kernel arguments for one column, which `fit` and `estimate` share."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from unmix.api.known import fixed_settings
from unmix.api.row_weights import weights_notes, with_weights
from unmix.data.count_sides import with_trials
from unmix.data.dilutions import dilution_note, dilution_settings
from unmix.data.error_model import are_additive
from unmix.data.missing_codes import codes_note
from unmix.data.observations import Observations, observe, standard_errors
from unmix.data.pile_ups import pile_notes, piled_limits
from unmix.data.problem import Problem, pose
from unmix.data.row_weights import without_spikes
from unmix.data.support import as_recorded, supported, within, zero_limit
from unmix.families import kernel_named
from unmix.families.interface import Kernel, Link
from unmix.families.lognormal import LognormalPlusErrors, LognormalWithErrors
from unmix.numerics.arguments import limits, number
from unmix.numerics.arrays import Array
from unmix.priors.fixed import Fixed
from unmix.results.result import finite_or_none
from unmix.results.univariate.predictive import Predictor

_FEW_TRIALS = 20
_NEAR_ZERO = 0.5  # times the least error

KERNELS_TAKING = {
    "errors": "'auto', 'normal' or 'lognormal'",
    "exposure": "'poisson' or 'negative-binomial'",
    "trials": "'binomial' or 'beta-binomial'",
    "failures": "'binomial' or 'beta-binomial'",
}


@dataclass(frozen=True)
class Column:
    """The rows, and what is known of their components on the standard scale.

    `spread`, `known` and `location` are as in `Prior`. `settings` and `notes` go in the result.
    """

    rows: Observations
    problem: Problem
    predictor: Predictor
    spread: float | None
    shared_spread: bool
    settings: dict[str, Any]
    notes: list[str]
    known: tuple[tuple[float | None, float | None], ...] = ()
    location: float | None = None

    def parameters(self, location: Array, spread: Array, *shape: Array) -> dict[str, Array]:
        """Standard components, the known ones first, on the working scale and as users read them."""
        fixed = Fixed.of(self.problem.kernel, self.settings)
        location, spread = self.problem.unscaled(location, spread)
        fixed.restore(location, spread)
        return {"location": location, "spread": spread} | fixed.describe(location, spread, *shape)


def read_column(
    x: Any,
    *,
    kernel: str | Kernel = "normal",
    sd: float | str | None = None,
    shape: float | str | None = None,
    df: float | str | None = None,
    mean: float | None = None,
    known: Any = None,
    errors: Any = None,
    error_sigma: float | None = None,
    error_percent: bool = False,
    counts: Any = None,
    trials: Any = None,
    failures: Any = None,
    exposure: Any = None,
    truncated: Any = None,
    rounded: float | None = None,
    literal: bool = False,
    row_weights: Any = None,
    effective_n: float | None = None,
    is_for_posterior: bool = False,
) -> Column:
    """Check the arguments against each other and the rows, and sketch the rows."""
    sides = {"errors": errors, "exposure": exposure, "trials": trials, "failures": failures}
    kernel, side = _kernel_and_side(x, kernel, df, sides)
    settings = {"kernel": kernel.name, **asdict(kernel)}
    settings |= fixed_settings(kernel, errors is not None, sd=sd, shape=shape, mean=mean, known=known)
    settings |= error_settings(errors, error_sigma, error_percent)
    truncated = None if truncated is None else limits("truncated", truncated, may_be_open=True)
    rounded = None if rounded is None else number("rounded", rounded or 0, least=0)
    if rounded and kernel.link != Link.SHIFT:
        raise ValueError(f"rounded cannot be combined with the {kernel.name} kernel. Give intervals instead.")

    fixed = Fixed.of(kernel, settings)
    location, spread = fixed.working(fixed.common)
    components = [fixed.working(parameters) for parameters in fixed.known]
    spreads = [value for _, value in [(location, spread), *components] if value is not None]

    rows = observe(
        x, counts=counts, side=side, side_name=kernel.link.side_name, codes=() if literal else None
    )
    if rows.codes:
        settings["missing_codes"] = list(rows.codes)
    if errors is not None:
        rows = replace(rows, side=standard_errors(rows, settings["error_sigma"], settings["error_percent"]))
        if type(kernel) is LognormalWithErrors and not error_percent and are_additive(rows):
            settings |= _additive_settings(rows)
            kernel, rows = LognormalPlusErrors(settings["error_scale"]), as_recorded(rows, settings)
    rows = supported(rows, kernel)
    if errors is not None:
        rows.refuse(
            np.equal(rows.side, 0) & (0 in spreads),  # type: ignore[arg-type]
            lambda i: "its error is 0, and so is sd. Give it a positive error, or let sd be learned.",
        )
    if truncated is not None:
        within(rows, kernel, truncated)
        settings["truncated"] = finite_or_none(truncated)
    if kernel.link == Link.SHIFT and not literal:
        low, high = truncated or (-math.inf, math.inf)
        series = dilution_settings(rows) if rounded is None and errors is None else {}
        settings |= series or piled_limits(rows, (max(low, 0) if kernel.on_log_scale else low, high))
        rows = as_recorded(rows, settings)
    if kernel.allows_zero and not rows.upper.all():
        settings |= _zero_settings(rows, kernel, rounded, truncated is None, spread)
        rows, rounded = as_recorded(rows, settings), settings.get("rounded_down", rounded)

    step_was_given = bool(rounded)
    if row_weights is not None or effective_n is not None:
        rows, rounded, recorded = with_weights(rows, kernel, row_weights, effective_n, rounded, spread)
        settings |= recorded

    are_units = 0 < settings.get("effective_n", 0) <= len(rows.lower) and kernel.link == Link.SHIFT
    posed = without_spikes(rows) if are_units and is_for_posterior else rows
    problem = pose(posed, kernel, truncated=truncated, rounded=rounded, known_spread=spread)
    if spread is None and not (problem.outline.grain or problem.side):
        found = "There is only one value" if rows.n == 1 else "Every value is the same"
        raise ValueError(
            f"{found}, so no spread can be learned. Give more data, or a known {kernel.spread_name}."
        )
    problem = replace(problem, floor=min([problem.floor, *(value / problem.unit for value in spreads)]))
    if not math.isnan(problem.rounded):
        settings["rounded"] = problem.rounded

    def standard(location: float | None, spread: float | None) -> tuple[float | None, float | None]:
        return (
            None if location is None else (location - problem.centre) / problem.unit,
            None if spread is None else spread / problem.unit,
        )

    location, spread = standard(location, spread)
    return Column(
        rows,
        problem,
        Predictor(kernel, problem.side, truncated),
        spread,
        settings["sd"] == "shared",
        settings,
        _notes(rows, problem, step_was_given, settings) + weights_notes(settings),
        tuple(standard(*component) for component in components),
        location,
    )


def _kernel_and_side(
    x: Any, kernel: str | Kernel, df: float | str | None, sides: dict[str, Any]
) -> tuple[Kernel, Any]:
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        kernel = kernel()
    if not isinstance(kernel, Kernel):
        kernel = kernel_named(str(kernel).strip(), **({} if df is None else {"df": df}))
    elif df is not None:
        raise ValueError("df cannot be combined with a Kernel object. Set it on the object.")
    sides = with_trials(x, sides) if kernel.link == Link.LOG_ODDS else sides
    side = sides.pop(kernel.link.side_name)
    for name, value in sides.items():
        if value is not None:
            advice = f"Give kernel={KERNELS_TAKING[name]}."
            raise ValueError(f"{name} cannot be combined with the {kernel.name} kernel. {advice}")
    if side is None and kernel.link == Link.LOG_ODDS:
        raise ValueError(
            f"The {kernel.name} kernel needs trials or failures: one number, or one for each row."
        )
    return kernel.with_errors() if side is not None and kernel.link == Link.SHIFT else kernel, side


def error_settings(errors: Any, sigma: float | None, percent: bool) -> dict[str, Any]:
    if percent not in (True, False):
        raise ValueError(f"error_percent must be True or False, not {percent!r}. The sizes go in errors.")
    if errors is not None:
        level = 1.0 if sigma is None else number("error_sigma", sigma, above=0)
        return {"error_sigma": level, "error_percent": bool(percent)}
    if sigma is not None or percent:
        name = "error_percent" if percent else "error_sigma"
        raise ValueError(f"{name} says how to read errors, and there are none. Give errors, or leave it out.")
    return {}


def _additive_settings(rows: Observations) -> dict[str, float]:
    """An additive error can take a value to 0 or below, which has no log. So values near 0 are censored."""
    assert rows.side is not None
    return {
        "error_scale": float(np.median(rows.values[rows.values > 0])),
        "censored_below": _NEAR_ZERO * float(rows.side[rows.side > 0].min()),
    }


def _zero_settings(
    rows: Observations, kernel: Kernel, rounded: float | None, is_whole: bool, spread: float | None
) -> dict[str, float]:
    """How lifetimes with zeros among them are read. `is_whole` says that none were truncated."""
    if rounded is None and is_whole and rows.condensed is None:
        from unmix.estimators.flooring import step_rounded_down

        if step := step_rounded_down(rows, kernel, spread):
            return {"rounded_down": step}
    return {"zero_limit": zero_limit(rows, rounded)}


def _notes(rows: Observations, problem: Problem, step_was_given: bool, settings: dict[str, Any]) -> list[str]:
    notes = [codes_note(rows.codes)] if rows.codes else []
    notes += [dilution_note(settings)] if "dilution" in settings else []
    notes += pile_notes(rows, settings)
    if settings.get("error_scale"):
        notes.append(
            "The errors do not grow with the values, so they were added to the values and not to their logs. "
            "Errors that are given in percent are always read as relative."
        )
    if (limit := settings.get("censored_below")) and (rows.upper == limit).any():
        notes.append(
            f"Values under {limit:.6g}, which errors can take below 0, were read only as below that."
        )
    if step := settings.get("rounded_down"):
        notes.append(
            f"Values were read as rounded down to steps of {step:.6g}, which explains the zeros better. "
            f"If they were rounded to the nearest, set rounded to {step:.6g}."
        )
    elif problem.rounded:
        how = "; their steps are uneven" if math.isnan(problem.rounded) else f" to {problem.rounded:.6g}"
        why = "" if step_was_given else " Most are tied; set rounded to 0 to take them as exact."
        notes.append(f"Values were read as rounded{how}.{why}")
    if zeros_below := settings.get("zero_limit"):
        notes.append(f"Values of 0 were read as below {zeros_below:.6g}.")
    if problem.kernel.link == Link.LOG_ODDS and (most := int(np.max(rows.side))) < _FEW_TRIALS:  # type: ignore[arg-type]
        # m trials show m moments of the mixing measure, and k components have 2k - 1 parameters.
        notes.append(
            f"No row has more than {most} trial{'s' * (most > 1)}, so k cannot be identified above "
            f"{(most + 1) // 2}, however many rows there are."
        )
    return notes
