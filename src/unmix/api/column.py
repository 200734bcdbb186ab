"""The data and kernel arguments for one column, which `fit` and `estimate` share."""

import math
from dataclasses import dataclass
from typing import Any

from unmix.api.arguments import limits, number
from unmix.base.observations import Observations, observe
from unmix.model.kernels import kernel_named
from unmix.model.kernels.interface import Kernel
from unmix.model.problem import Problem, pose
from unmix.results.univariate.predictive import Predictor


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


def read_column(
    x: Any,
    *,
    kernel: str | Kernel = "normal",
    sd: float | str | None = None,
    errors: Any = None,
    counts: Any = None,
    trials: Any = None,
    exposure: Any = None,
    truncated: Any = None,
    rounded: float | None = None,
) -> Column:
    """Check the arguments against each other and the rows, and sketch the rows."""
    kernel = kernel if isinstance(kernel, Kernel) else kernel_named(str(kernel).strip().lower())
    sides = {"errors": errors, "exposure": exposure, "trials": trials}
    side = sides.pop(kernel.link.side_name)
    for name, value in sides.items():
        if value is not None:
            raise ValueError(f"{name} cannot be combined with the {kernel.name} kernel. Leave it out.")
    kernel = kernel if errors is None else kernel.with_errors()
    spread = _known_spread(kernel, sd, errors is not None)
    truncated = None if truncated is None else limits("truncated", truncated, may_be_open=True)
    rounded = None if rounded is None else number("rounded", rounded or 0, least=0)
    rows = observe(x, counts=counts, side=side, side_name=kernel.link.side_name)
    _check_rows(rows, spread, truncated)
    problem = pose(rows, kernel, truncated=truncated, rounded=rounded, known_spread=spread)
    if spread is None and not (problem.outline.grain or problem.side):
        found = "There is only one value" if rows.n == 1 else "Every value is the same"
        raise ValueError(f"{found}, so no spread can be learned. Give more data, or a known sd.")
    settings: dict[str, Any] = {
        "kernel": kernel.name,
        "sd": sd if spread is None or sd is None else float(sd),
    }
    if truncated is not None:
        settings["truncated"] = [end if math.isfinite(end) else None for end in truncated]
    if not math.isnan(problem.rounded):
        settings["rounded"] = problem.rounded
    notes = []
    if problem.rounded:
        how = "; their steps are uneven" if math.isnan(problem.rounded) else f" to {problem.rounded:.6g}"
        why = "" if rounded else " Most are tied; set rounded to 0 to take them as exact."
        notes.append(f"Values were read as rounded{how}.{why}")
    predictor = Predictor(kernel, problem.side, truncated)
    standard = None if spread is None else spread / problem.unit
    return Column(rows, problem, predictor, standard, sd == "shared", settings, notes)


def _known_spread(kernel: Kernel, sd: Any, has_errors: bool) -> float | None:
    if kernel.only_spread is not None:
        if sd is not None:
            raise ValueError(f"sd has no meaning for the {kernel.name} kernel, whose mean fixes its spread.")
        return kernel.only_spread
    if sd is None or (isinstance(sd, str) and sd == "shared"):
        return None
    if isinstance(sd, str):
        raise ValueError(f"sd must be a number or 'shared', not {sd!r}.")
    if number("sd", sd, least=0) == 0 and not has_errors:
        raise ValueError(
            "sd may be 0 only with errors, which then explain all the scatter. Give a positive sd."
        )
    return float(sd)


def _check_rows(rows: Observations, spread: float | None, truncated: tuple[float, float] | None) -> None:
    if spread == 0 and rows.side is not None:
        rows.refuse(
            rows.side == 0,
            lambda i: "its error is 0, and so is sd. Give it a positive error, or let sd be learned.",
        )
    if truncated is not None:
        low, high = truncated
        touches = (rows.lower < rows.upper) & ((rows.upper == low) | (rows.lower == high))
        rows.refuse(
            (rows.upper < low) | (rows.lower > high) | touches,
            lambda i: (
                f"it lies outside truncated=({low:g}, {high:g}), where nothing could be seen. Widen them."
            ),
        )
