"""`unmix fit`."""

import unmix
from unmix.command.data import DataOptions
from unmix.command.groups import with_groups
from unmix.command.output import OutputOptions
from unmix.command.priors import PriorOptions
from unmix.command.rows import RowOptions
from unmix.command.shared import FileOptions, Level, RunOptions, end_if_interrupted
from unmix.command.spreading import Files, SpreadOptions


@with_groups
def fit(
    files: Files,
    data: DataOptions,
    priors: PriorOptions,
    output: OutputOptions,
    spread: SpreadOptions,
    per_row: RowOptions,
    run: RunOptions,
    reader: FileOptions,
    level: Level = None,
) -> None:
    """How many populations the data hold, with probabilities, and what each one is."""
    with spread.open(files, reader, data.wanted, output, per_row) as table:
        arguments = data.arguments(table) | vars(priors) | vars(run)
        arguments |= {} if level is None else {"level": level}
        if spread.by:
            return spread.each_group(unmix.fit, arguments, table, output)
        copied = per_row.copied(table, arguments, data.wanted)
        result = unmix.fit(**arguments)
        try:
            result = result.with_checks() if per_row.check else result
            per_row.write(result, arguments, copied)
        finally:
            output.deliver(result)
        end_if_interrupted(result)
