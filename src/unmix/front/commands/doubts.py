"""`unmix sensitivity` and `unmix power-path`: how far k depends on its prior, and on the kernel."""

from typing import Annotated

import unmix
from unmix.front.commands.data import DataOptions
from unmix.front.commands.groups import option, with_groups
from unmix.front.commands.output import OutputOptions
from unmix.front.commands.priors import PriorOptions
from unmix.front.commands.shared import (
    Decimal,
    Effort,
    Ess,
    File,
    Json,
    Seed,
    Sheet,
    Threads,
    open_table,
    show,
)

Others = Annotated[
    list[str] | None, option("--try", "LAW", "Another prior on k; repeatable. By default, a standard set.")
]
Powers = Annotated[
    list[float] | None, option("--power", "POWER", "From 0 to 1; repeatable. By default, a ladder up to 1.")
]


@with_groups
def sensitivity(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    others: Others = None,
    ess: Ess = 4000,
    seed: Seed = None,
    effort: Effort = 1.0,
    threads: Threads = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    as_json: Json = False,
) -> None:
    """The posterior of k under other priors on k, from one fit."""
    if priors.k is not None:
        raise ValueError("--k fixes the number of components, so no prior on k matters. Leave it out.")
    with open_table(file, sheet, decimal, data.wanted) as table:
        result = unmix.fit(
            **data.arguments(table), **vars(priors), ess=ess, seed=seed, effort=effort, threads=threads
        )
    show(result.sensitivity(*others or ()), as_json)


@with_groups
def power_path(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    output: OutputOptions,
    powers: Powers = None,
    ess: Ess = 1000,
    seed: Seed = None,
    effort: Effort = 1.0,
    threads: Threads = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """The posterior of k at each power on the likelihood: which components survive doubt of the kernel."""
    run = {"ess": ess, "seed": seed, "effort": effort, "threads": threads}
    output.check(file)
    with open_table(file, sheet, decimal, data.wanted) as table:
        path = unmix.power_path(**data.arguments(table), powers=powers, **vars(priors), **run)
    output.deliver(path)
