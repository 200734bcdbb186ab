"""Checks on the arguments that fix parameters of components, or bound them."""

from collections.abc import Mapping, Sequence
from typing import Any

from unmix.families.interface import Kernel, Link
from unmix.numerics.arguments import limits, number
from unmix.priors.on_k import MAX_COMPONENTS


def fixed_settings(
    kernel: Kernel, has_errors: bool, *, sd: Any, shape: Any, mean: Any, known: Any
) -> dict[str, Any]:
    """The arguments as a result records them, and as `Fixed.of` reads them."""
    settings: dict[str, Any] = {"sd": None}
    for name, value in (("sd", sd), ("shape", shape)):
        if value is None:
            continue
        if kernel.only_spread is not None:
            raise ValueError(f"{name} has no meaning for the {kernel.name} kernel, whose mean fixes it.")
        if isinstance(value, str) and value != "shared":
            raise ValueError(f"{name} must be a number or 'shared', not {value!r}.")
        if name != kernel.spread_name and not (name == "sd" and isinstance(value, str)):
            raise ValueError(
                f"{name} cannot be set for the {kernel.name} kernel. Give {kernel.spread_name} instead."
            )
        if isinstance(value, str):
            settings["sd"] = "shared"
        else:
            settings[name] = _spread(name, value, has_errors)
    if sd is not None and shape is not None:
        raise ValueError("sd and shape both say how wide the components are. Give one of them.")
    if mean is not None:
        if kernel.location_name != "mean":
            raise ValueError(f"mean cannot be fixed for the {kernel.name} kernel. Fit the logs instead.")
        if kernel.only_spread is not None or sd is not None or shape is not None:
            raise ValueError(
                "With mean fixed, components can differ only in spread, and here they cannot. To fix the "
                "mean of one component, use known."
            )
        settings["mean"] = _centre(kernel, "mean", mean)
    if components := _known(kernel, known, has_errors):
        settings["known"] = components
    return settings


def checked_bounds(kernel: Kernel, bounds: Any, settings: Mapping[str, Any]) -> list[float] | None:
    """`settings` is from `fixed_settings`."""
    if bounds is None:
        return None
    if "mean" in settings:
        raise ValueError("mean fixes the components' means, so bounds has no meaning. Give one of them.")
    low, high = limits("bounds", bounds)
    if kernel.link == Link.LOG_ODDS and not (low >= 0 and high <= 1):
        raise ValueError(
            f"bounds are on the probability of success, so they lie from 0 to 1, not ({low:g}, {high:g})."
        )
    if (kernel.on_log_scale or kernel.link == Link.LOG_RATE) and low < 0:
        raise ValueError(f"bounds starts at {low:g}, but no {kernel.name} mean is negative. Start it at 0.")
    return [low, high]


def _known(kernel: Kernel, known: Any, has_errors: bool) -> list[dict[str, float]]:
    components = [] if known is None else [known] if isinstance(known, Mapping) else known
    names = [kernel.location_name] + [kernel.spread_name] * (kernel.only_spread is None)
    if not (isinstance(components, Sequence) and all(isinstance(c, Mapping) and c for c in components)):
        example = dict.fromkeys(names, 1)
        raise ValueError(f"known must list components' fixed parameters, as in [{example}], not {known!r}.")
    if len(components) >= MAX_COMPONENTS:
        raise ValueError(f"known has {len(components)} components, and the limit is {MAX_COMPONENTS - 1}.")
    for name in {name for component in components for name in component} - set(names):
        raise ValueError(f"A known {kernel.name} component can fix its {' or '.join(names)}, not {name!r}.")
    return [
        {
            name: _centre(kernel, f"A known {name}", value)
            if name == kernel.location_name
            else _spread(f"A known {name}", value, has_errors)
            for name, value in component.items()
        }
        for component in components
    ]


def _centre(kernel: Kernel, name: str, value: Any) -> float:
    if kernel.link == Link.SHIFT:
        return number(name, value, above=0) if kernel.on_log_scale else number(name, value)
    return number(name, value, least=0, most=1 if kernel.link == Link.LOG_ODDS else float("inf"))


def _spread(name: str, value: Any, has_errors: bool) -> float:
    if not name.endswith("sd"):
        return number(name, value, above=0)
    if number(name, value, least=0) == 0 and not has_errors:
        raise ValueError(
            f"{name} may be 0 only with errors, which then explain all the scatter. Give a positive sd."
        )
    return float(value)
