"""`unmix fit`."""

import unmix
from unmix.front.commands.data import DataOptions
from unmix.front.commands.groups import with_groups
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


@with_groups
def fit(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    ess: Ess = 1000,
    seed: Seed = None,
    effort: Effort = 1.0,
    threads: Threads = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    as_json: Json = False,
) -> None:
    """How many components the data hold, with probabilities, and what each one is."""
    with open_table(file, sheet, decimal, data.wanted) as table:
        result = unmix.fit(
            **data.arguments(table), **vars(priors), ess=ess, seed=seed, effort=effort, threads=threads
        )
    show(result, as_json)
