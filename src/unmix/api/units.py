"""Lets an entry point take quantities, and the option `unit`."""

import functools
import inspect
from dataclasses import replace
from typing import Any, cast

from unmix.api.chunked import Function, by_name
from unmix.data.units import Unit, in_one_unit


def takes_units(function: Function) -> Function:
    """The function sees only plain numbers and no `unit`, which is added to its result's settings."""
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def run(*positional: Any, **named: Any) -> Any:
        options = in_one_unit(by_name(function, *positional, **named), first)
        unit = options.pop("unit", None)
        result = function(**options)
        return _with_unit(result, unit) if unit else result

    return cast(Function, run)


def _with_unit(result: Any, unit: Unit) -> Any:
    count = len(getattr(result, "columns", ()))
    unit = [unit] * count if count > 1 and isinstance(unit, str) else unit
    if not hasattr(result, "factors"):
        return result.revised(settings=result.settings | {"unit": unit})
    own = dict(zip(result.columns, unit or (), strict=True))
    return replace(result, factors=tuple(_with_unit(factor, own[factor.column]) for factor in result.factors))
