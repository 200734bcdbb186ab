"""`unmix measure`."""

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
def measure(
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
    """The mixing measure's posterior: its mode, best estimate, credible ball and merged atoms."""
    if len(data.column or ()) > 1:
        raise ValueError("measure takes one column. Choose one, or use fit.")
    with open_table(file, sheet, decimal, data.wanted) as table:
        result = unmix.fit(
            **data.arguments(table), **vars(priors), ess=ess, seed=seed, effort=effort, threads=threads
        )
    show(result.measure, as_json)
