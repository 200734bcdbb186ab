"""`unmix fit`."""

import unmix
from unmix.front.commands.data import DataOptions
from unmix.front.commands.groups import with_groups
from unmix.front.commands.output import OutputOptions
from unmix.front.commands.priors import PriorOptions
from unmix.front.commands.rows import RowOptions
from unmix.front.commands.shared import (
    Decimal,
    Effort,
    Ess,
    File,
    Seed,
    Sheet,
    Threads,
    open_table,
)


@with_groups
def fit(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    output: OutputOptions,
    per_row: RowOptions,
    ess: Ess = 1000,
    seed: Seed = None,
    effort: Effort = 1.0,
    threads: Threads = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
) -> None:
    """How many components the data hold, with probabilities, and what each one is."""
    output.check(file, rows=per_row.rows)
    with open_table(file, sheet, decimal, data.wanted) as table:
        arguments = data.arguments(table)
        copied = per_row.copied(table, arguments, data.wanted)
        result = unmix.fit(**arguments, **vars(priors), ess=ess, seed=seed, effort=effort, threads=threads)
        try:
            result = result.with_checks() if per_row.check else result
            per_row.write(result, arguments, copied)
        finally:
            output.deliver(result)
