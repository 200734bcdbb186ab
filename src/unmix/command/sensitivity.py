"""`unmix sensitivity` and `unmix power-path`: how far k depends on its prior, and on the kernel."""

from dataclasses import dataclass
from typing import Annotated

import unmix
from unmix.command.data import DataOptions
from unmix.command.option_groups import option, with_groups
from unmix.command.options import Ess, File, Json, RunOptions
from unmix.command.output import OutputOptions, show
from unmix.command.priors import PriorOptions
from unmix.command.reading import FileOptions

Others = Annotated[
    list[str] | None, option("--try", "LAW", "Another prior on k; repeatable. By default, a standard set.")
]
Powers = Annotated[
    list[float] | None, option("--power", "POWER", "From 0 to 1; repeatable. By default, a ladder up to 1.")
]


@dataclass(frozen=True)
class LongRunOptions(RunOptions):
    ess: Ess = 4000  # reweighting uses up draws


@with_groups
def sensitivity(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    others: Others = None,
    *,
    run: LongRunOptions,
    reader: FileOptions,
    as_json: Json = False,
) -> None:
    """The posterior of k under other priors on k, from one fit."""
    if priors.k is not None:
        raise ValueError("--k fixes the number of components, so no prior on k matters. Leave it out.")
    with reader.open(file, data.wanted) as table:
        result = unmix.fit(**data.arguments(table), **vars(priors), **vars(run))
    show(result.sensitivity(*others or ()), as_json)


@with_groups
def power_path(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    output: OutputOptions,
    powers: Powers = None,
    *,
    run: RunOptions,
    reader: FileOptions,
) -> None:
    """The posterior of k at each power on the likelihood: which components survive doubt of the kernel."""
    output.check(file)
    with reader.open(file, data.wanted) as table:
        path = unmix.power_path(**data.arguments(table), powers=powers, **vars(priors), **vars(run))
    output.deliver(path)
