"""`unmix density`."""

from dataclasses import dataclass
from typing import Annotated

import typer

import unmix
from unmix.command.batch import BatchOptions, Files
from unmix.command.option_groups import option, with_groups
from unmix.command.options import AllColumns, Column, Counts, Level, Literal, RunOptions, Unit
from unmix.command.output import OutputOptions, end_if_interrupted
from unmix.command.reading import FileOptions
from unmix.command.values import measured_arguments


@dataclass(frozen=True)
class DensityRunOptions(RunOptions):
    ess: Annotated[
        int | None, option("--ess", "N", "Effective draws to reach: 1000, or 400 for a regression.")
    ] = None  # type: ignore[assignment]


@with_groups
def density(
    files: Files,
    output: OutputOptions,
    batch: BatchOptions,
    column: Column = None,
    all_columns: AllColumns = False,
    given: Annotated[
        list[str] | None, typer.Option("--given", metavar="COL", help="A predictor. Repeat it for several.")
    ] = None,
    center: Annotated[
        list[str] | None,
        typer.Option(
            "--center",
            metavar="FAMILY",
            help="normal (the default), lognormal, gamma, student, or a name in scipy.stats. "
            "Repeat it to give each column its own.",
        ),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option("--bounds", metavar="LO HI", help="No mass lies beyond these. inf leaves an end open."),
    ] = None,
    errors: Annotated[
        str | None,
        typer.Option("--errors", metavar="COL", help="Each row's standard error, to be taken out."),
    ] = None,
    counts: Counts = None,
    unit: Unit = None,
    literal: Literal = False,
    model: Annotated[
        str, typer.Option("--model", metavar="NAME", help="adaptive, or paper for the model as published.")
    ] = "adaptive",
    *,
    run: DensityRunOptions,
    reader: FileOptions,
    level: Level = None,
) -> None:
    """Estimate a smooth density, without clusters: of one column, of several, or given predictors."""
    if all_columns and column:
        raise ValueError("--all-columns replaces --column. Give one or the other.")
    others = [*(given or ()), errors, counts]
    with batch.open(files, reader, [*(column or ()), *others], output) as table:
        columns = table.observed(table.all_numeric(others) if all_columns else column, besides=others)
        measured = measured_arguments(
            table, columns, [errors] if errors else None, unit=unit, censoring=False
        )
        arguments = {
            "y": measured["x"],
            "unit": measured["unit"],
            "given": table.columns(given) if given else None,
            "center": center if center and len(center) > 1 else (center or ["normal"])[0],
            "bounds": bounds,
            "errors": measured["errors"],
            "counts": None if counts is None else table.numbers(counts),
            "literal": literal,
            "model": model,
            **vars(run),
        } | ({} if level is None else {"level": level})
        if batch.by:
            return batch.each_group(unmix.density, arguments, table, output)
        result = unmix.density(**arguments)
    output.deliver(result)
    end_if_interrupted(result)
