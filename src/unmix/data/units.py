"""Astropy and Pint quantities, as plain numbers in the unit of the values.

Neither library is imported: their objects are recognised by their modules' names.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from unmix.data.columns import library_of, named_columns
from unmix.data.observations import Intervals

Method = TypeVar("Method", bound=Callable[..., Any])
Unit = str | list[str | None] | None
"""One unit, or a list with one for each of several columns."""

_POSITIONS = {"mean", "median", "bounds", "truncated"}
_DIFFERENCES = {"sd", "least_sd", "rounded", "period"}  # which a scale's zero, as of °C, does not shift


def in_one_unit(arguments: Mapping[str, Any], first: str) -> dict[str, Any]:
    """A call's arguments without quantities, and with `unit` if there is one. `first` holds the values."""
    x, asked = arguments[first], arguments.get("unit")
    named = None if isinstance(x, Intervals) else named_columns(x)
    own = [unit_of(column) for _, column in named] if named else [unit_of(x)]
    if isinstance(asked, list | tuple) and named and len(asked) != len(own):
        raise ValueError(f"unit has {len(asked)} entries, but there are {len(own)} columns.")
    wanted = list(asked) if isinstance(asked, list | tuple) else [asked] * len(own)
    own = own if named else own * len(wanted)
    units = [unit if aim is None else str(aim) for aim, unit in zip(wanted, own, strict=True)]
    if named and any(own):
        x = {label: _plain(column, unit, first) for (label, column), unit in zip(named, units, strict=True)}
    elif own[0]:
        label, values = getattr(x, "name", None), _plain(x, _same(units, first), first)
        x = {label: values} if isinstance(label, str) else values
    plain = {**arguments, first: x}
    for name, value in arguments.items():
        if name == "errors":
            plain[name] = _errors(value, x, units, bool(arguments.get("error_percent")))
        elif name == "known" and isinstance(value, Mapping | list | tuple):
            components = [value] if isinstance(value, Mapping) else value
            plain[name] = [
                _parameters(each, units[0]) if isinstance(each, Mapping) else each for each in components
            ]
        elif len(units) == 1:
            plain |= _parameters({name: value}, units[0]) if name != first else {}
    return plain | ({"unit": units if len(units) > 1 else units[0]} if any(units) else {})


def in_fitted_unit(method: Method) -> Method:
    """Lets a result's method take its points and their `errors` as quantities."""

    @functools.wraps(method)
    def call(self: Any, *positional: Any, **named: Any) -> Any:
        first = method.__code__.co_varnames[1]
        x, unit = positional[0] if positional else named.get(first), self.settings.get("unit")
        parts = (named_columns(each) or [("", each)] for each in (x, named.get("errors")))
        if x is None or not unit or not any(unit_of(own) for part in parts for _, own in part):
            return method(self, *positional, **named)
        if isinstance(unit, list) and (columns := named_columns(x)):
            by_name = dict(zip(self.columns, unit, strict=True))
            unit = [by_name[label] for label, _ in columns] if all(c in by_name for c, _ in columns) else unit
        given = {first: x, "unit": unit, "errors": named.get("errors")}
        plain = in_one_unit(given | {"error_percent": self.settings.get("error_percent")}, first)
        named = {name: plain.get(name, value) for name, value in named.items()}
        return method(self, *([plain[first], *positional[1:]] if positional else ()), **named)

    return cast(Method, call)


def plain_predictors(values: Any, option: str) -> tuple[Any, list[str | None]]:
    """Predictors without quantities, and the unit of each, or no units if none has one."""
    named = named_columns(values)
    if not any(units := [unit_of(column) for _, column in named or [("", values)]]):
        return values, []
    plain = predictors_in(values, [str(label) for label, _ in named or ()], units, option)
    if isinstance(label := None if named else getattr(values, "name", None), str):
        return {label: plain}, units
    return plain, units * np.shape(plain)[1] if not named and np.ndim(plain) == 2 else units


def predictors_in(values: Any, names: Sequence[str], units: Sequence[str | None], option: str) -> Any:
    """New rows of the predictors `names`, with any quantities converted to the `units` of the fit."""
    units, named = units or [None] * len(names), named_columns(values)
    if named and any(unit_of(column) for _, column in named):
        labels = [str(label) for label, _ in named]
        wanted = dict(zip(names if set(names) <= set(labels) else labels, units, strict=False))
        return {
            label: _plain(column, wanted[str(label)], str(label)) if str(label) in wanted else column
            for label, column in named
        }
    if isinstance(values, list | tuple) and len(values) == len(units) > 1 and np.ndim(values[0]) == 0:
        return [_plain(value, unit, option) for value, unit in zip(values, units, strict=True)]
    return values if named or not unit_of(values) else _plain(values, _same(units, option), option)


def unit_of(data: Any) -> str | None:
    """The unit of a quantity, or of the first among several."""
    if isinstance(data, Intervals):
        return unit_of(data.lower) or unit_of(data.upper)
    if isinstance(data, list | tuple):
        return next(filter(None, map(unit_of, data[:2])), None)
    library = library_of(data)
    if library == "pint":
        return f"{data.units:~C}" or None
    return str(getattr(data, "unit", None) or "") or None if library == "astropy" else None


def of_percent(errors: Any, x: Any) -> Any:
    """Errors in percent of the values, in the values' own unit."""
    if isinstance(x, Intervals):
        x = np.where(np.isfinite(np.asarray(x.lower, float)), x.lower, x.upper)
    return np.abs(np.asarray(x, float)) * errors / 100


def _same(units: Sequence[str | None], name: str) -> str | None:
    if len(set(units)) > 1:
        raise ValueError(f"{name} has one unit, but the columns have several. Give it as a table of columns.")
    return units[0]


def _parameters(values: Mapping[str, Any], unit: str | None) -> dict[str, Any]:
    return {
        name: _plain(value, unit, name, name in _DIFFERENCES) if name in _POSITIONS | _DIFFERENCES else value
        for name, value in values.items()
    }


def _errors(errors: Any, x: Any, units: list[str | None], is_percent: bool) -> Any:
    def plain(own: Any, values: Any, unit: str | None) -> Any:
        if is_percent or (unit_of(own) == "%" and unit != "%"):
            percent = _plain(own, "%", "errors")
            return percent if is_percent else of_percent(percent, values)
        return _plain(own, unit, "errors", is_difference=True)

    named = named_columns(errors)
    if not any(unit_of(own) for _, own in named or [("", errors)]):
        return errors
    columns = [column for _, column in named_columns(x) or [("", x)]]
    if named and len(named) == len(units) == len(columns):
        order = dict(zip((label for label, _ in named_columns(x) or ()), range(len(units)), strict=False))
        places = (
            [order[label] for label, _ in named] if order.keys() == dict(named).keys() else range(len(units))
        )
        return {
            label: plain(own, columns[at], units[at]) for (label, own), at in zip(named, places, strict=True)
        }
    if named:
        return {label: _plain(own, _same(units, "errors"), "errors", True) for label, own in named}
    if isinstance(errors, list | tuple) and len(errors) == len(units) > 1:
        return [_plain(own, unit, "errors", True) for own, unit in zip(errors, units, strict=True)]
    return plain(
        errors, columns[0] if len(columns) == 1 else np.column_stack(columns), _same(units, "errors")
    )


def _plain(data: Any, unit: str | None, name: str, is_difference: bool = False) -> Any:
    """Quantities in `unit`. Anything else is taken to be in it already."""
    if (own := unit_of(data)) is None:
        return data
    if isinstance(data, Intervals):
        return Intervals(_plain(data.lower, unit, name), _plain(data.upper, unit, name), data.name)
    if isinstance(data, list | tuple):
        return [_plain(each, unit, name, is_difference) for each in data]
    if unit is None:
        raise ValueError(f"{name} is in {own}, but the values have no unit. Give them one, or pass unit=.")
    is_pint = library_of(data) == "pint"
    values = data.magnitude if is_pint else data.value
    values = np.asarray(values.astype(float).filled(np.nan) if hasattr(values, "filled") else values, float)

    def converted(values: Any) -> Any:
        if is_pint:
            return type(data)(values, str(data.units).removeprefix("delta_")).m_as(unit)
        return data.unit.to(unit, values)

    try:
        if own != unit and not (is_difference and unit.startswith(f"{own}(")):  # as mag is to mag(AB)
            values = converted(values) - (converted(0.0) if is_difference else 0.0)
    except (TypeError, ValueError, AttributeError):  # the two libraries' errors derive from these
        raise ValueError(f"{name} is in {own}, which cannot be converted to {unit}.") from None
    return values if np.ndim(values) else float(values)
