"""Groups of options that several commands take, each written once as a dataclass."""

import copy
import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


class Holds(enum.Enum):
    """In an option's annotation, says that it names columns of the file, and what their cells hold."""

    NUMBERS = enum.auto()
    LABELS = enum.auto()
    PREDICTORS = enum.auto()  # numbers or labels


def named_columns(group: Any) -> dict[str, tuple[Holds, str | list[str]]]:
    """The options of a group that are marked with `Cells` and were given, with the names they were given."""
    return {
        field.name: (mark, getattr(group, field.name))
        for field in dataclasses.fields(group)
        for mark in getattr(field.type, "__metadata__", ())
        if isinstance(mark, Holds) and getattr(group, field.name)
    }


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass.

    In the help, they stand under the dataclass's `heading`.
    """
    parameters = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in fields[name]})  # type: ignore[operator]
        command(**given)

    flat = [
        _under(getattr(groups.get(name), "heading", None), parameter)
        for name, own in parameters.items()
        for parameter in fields.get(name, {name: own}).values()
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _under(heading: str | None, parameter: inspect.Parameter) -> inspect.Parameter:
    annotation = parameter.annotation
    if heading is not None:
        kind, info, *marks = get_args(annotation)
        info = copy.copy(info)
        info.rich_help_panel = heading
        annotation = Annotated[kind, info, *marks]
    return parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
