"""`unmix fit`."""

import unmix
from unmix.command.batch import BatchOptions, Files
from unmix.command.data import DataOptions
from unmix.command.option_groups import with_groups
from unmix.command.options import Level, RunOptions
from unmix.command.output import OutputOptions, end_if_interrupted
from unmix.command.priors import PriorOptions
from unmix.command.reading import FileOptions
from unmix.command.rows import RowOptions


@with_groups
def fit(
    files: Files,
    data: DataOptions,
    priors: PriorOptions,
    output: OutputOptions,
    batch: BatchOptions,
    per_row: RowOptions,
    run: RunOptions,
    reader: FileOptions,
    level: Level = None,
) -> None:
    """How many populations the data hold, with probabilities, and what each one is."""
    with batch.open(files, reader, data.wanted, output, per_row) as table:
        arguments = data.arguments(table) | vars(priors) | vars(run)
        arguments |= {} if level is None else {"level": level}
        if batch.by:
            return batch.each_group(unmix.fit, arguments, table, output)
        copied = per_row.copied(table, arguments, data.wanted)
        result = unmix.fit(**arguments)
        try:
            result = result.with_checks() if per_row.check else result
            per_row.write(result, arguments, copied)
        finally:
            output.deliver(result)
        end_if_interrupted(result)
