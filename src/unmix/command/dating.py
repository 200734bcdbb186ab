"""`unmix minimum` and `unmix fission-tracks`."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import typer

import unmix
from unmix.command.batch import BatchOptions, Files
from unmix.command.data import number_or_text
from unmix.command.option_groups import option, with_groups
from unmix.command.options import Column, ErrorPercent, ErrorSigma, Literal, Seed, Unit
from unmix.command.output import OutputOptions
from unmix.command.reading import FileOptions
from unmix.command.values import measured_arguments

Parameters = Annotated[
    int, option("--parameters", "N", "3, or 4 to let the grains above the minimum have a mode of their own.")
]
AgeLevel = Annotated[float, option("--level", "P", "The probability within each interval.")]


@dataclass(frozen=True)
class GrainOptions:
    heading: ClassVar[str] = "The grains and the model"

    column: Column = None
    errors: Annotated[str | None, option("--errors", "COL", "Each grain's standard error.")] = None
    error_sigma: ErrorSigma = None
    error_percent: ErrorPercent = False
    sd: Annotated[
        float, option("--sd", "SD", "Sigma-b: the further scatter of grains of one age, such as 0.1 for 10%.")
    ] = 0.0
    parameters: Parameters = 3
    log: Annotated[
        bool,
        typer.Option("--log/--no-log", help="Model the logs. Without them, --sd is in the values' unit."),
    ] = True
    maximum: Annotated[bool, typer.Option("--maximum", help="Find the maximum age instead.")] = False
    level: AgeLevel = 0.95
    unit: Unit = None
    literal: Literal = False


@with_groups
def minimum(
    files: Files,
    grains: GrainOptions,
    output: OutputOptions,
    batch: BatchOptions,
    seed: Seed = None,
    *,
    reader: FileOptions,
) -> None:
    """The minimum or maximum age of grains with errors, by Galbraith's model."""
    with batch.open(files, reader, [*(grains.column or ()), grains.errors], output) as table:
        arguments = {name: value for name, value in vars(grains).items() if name != "column"} | {"seed": seed}
        arguments |= measured_arguments(
            table,
            table.observed(grains.column, besides=[grains.errors]),
            None if grains.errors is None else [grains.errors],
            unit=grains.unit,
            is_percent=grains.error_percent,
            censoring=False,
        )
        if batch.by:
            return batch.each_group(unmix.minimum, arguments, table, output)
        result = unmix.minimum(**arguments)
    output.deliver(result)


@dataclass(frozen=True)
class CalibrationOptions:
    """Each is a number, or the name of a column that has it."""

    heading: ClassVar[str] = "The calibration, as numbers or columns"

    zeta: Annotated[str, option("--zeta", "ZETA", "In years x cm^2, such as 350.")]
    rho_d: Annotated[str, option("--rho-d", "RHO", "The dosimeter's tracks per cm^2, such as 1.2e6.")]
    zeta_error: Annotated[str | None, option("--zeta-error", "SE", "The standard error of zeta.")] = None
    rho_d_error: Annotated[str | None, option("--rho-d-error", "SE", "That of the dosimeter's density.")] = (
        None
    )
    dosimeter_tracks: Annotated[
        str | None, option("--dosimeter-tracks", "ND", "The tracks counted on it, in place of --rho-d-error.")
    ] = None

    def given(self) -> dict[str, Any]:
        return {name: number_or_text(text) for name, text in vars(self).items() if text is not None}


@with_groups
def fission_tracks(
    files: Files,
    calibration: CalibrationOptions,
    output: OutputOptions,
    batch: BatchOptions,
    spontaneous: Annotated[str, option("--spontaneous", "COL", "Each grain's spontaneous tracks.")] = "Ns",
    induced: Annotated[str, option("--induced", "COL", "Its induced tracks.")] = "Ni",
    k: Annotated[int | None, option("--k", "K", "The number of peaks. By default BIC chooses it.")] = None,
    parameters: Parameters = 3,
    level: AgeLevel = 0.95,
    seed: Seed = None,
    *,
    reader: FileOptions,
) -> None:
    """Pooled, central, peak and minimum ages from counts of spontaneous and induced tracks."""
    given = {"spontaneous": spontaneous, "induced": induced} | calibration.given()
    columns = {name: value for name, value in given.items() if isinstance(value, str)}
    with batch.open(files, reader, list(columns.values()), output) as table:
        arguments: dict[str, Any] = given | {name: table.numbers(column) for name, column in columns.items()}
        arguments |= {"k": k, "parameters": parameters, "level": level, "seed": seed or 0}
        if batch.by:
            return batch.each_group(unmix.fission_tracks, arguments, table, output)
        result = unmix.fission_tracks(**arguments)
    output.deliver(result)
