"""`unmix measure`."""

import unmix
from unmix.command.data import DataOptions
from unmix.command.option_groups import with_groups
from unmix.command.options import File, Json, RunOptions
from unmix.command.output import show
from unmix.command.priors import PriorOptions
from unmix.command.reading import FileOptions


@with_groups
def measure(
    file: File,
    data: DataOptions,
    priors: PriorOptions,
    run: RunOptions,
    reader: FileOptions,
    as_json: Json = False,
) -> None:
    """The mixing measure's posterior: its mode, best estimate, credible ball and merged atoms.

    Its atoms are components of one family, so the kernel is normal unless another is named.
    """
    if len(data.column or ()) > 1 or data.all_columns:
        raise ValueError("measure takes one column. Choose one, or use fit.")
    with reader.open(file, data.wanted) as table:
        result = unmix.fit(**{"kernel": "normal"} | data.arguments(table), **vars(priors), **vars(run))
    show(result.measure, as_json)
