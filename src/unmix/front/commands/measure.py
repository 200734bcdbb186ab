"""`unmix measure`."""

import unmix
from unmix.front.commands.data import DataOptions
from unmix.front.commands.groups import with_groups
from unmix.front.commands.priors import PriorOptions
from unmix.front.commands.shared import File, FileOptions, Json, RunOptions, show


@with_groups
def measure(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    run: RunOptions,
    reader: FileOptions,
    as_json: Json = False,
) -> None:
    """The mixing measure's posterior: its mode, best estimate, credible ball and merged atoms."""
    if len(data.column or ()) > 1:
        raise ValueError("measure takes one column. Choose one, or use fit.")
    with reader.open(file, data.wanted) as table:
        result = unmix.fit(**data.arguments(table), **vars(priors), **vars(run))
    show(result.measure, as_json)
