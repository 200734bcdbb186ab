"""`unmix show`."""

from typing import Any

import unmix
from unmix.command.option_groups import with_groups
from unmix.command.options import Level, Saved
from unmix.command.output import OutputOptions


@with_groups
def show(saved: Saved, output: OutputOptions, level: Level = None) -> None:
    """Print a saved result again, draw it, or write its report."""
    output.check(saved)
    result: Any = unmix.load(saved)
    if level is not None and not hasattr(result, "with_level"):
        raise ValueError("--level applies only to fits, densities and ages. Leave it out.")
    output.deliver(result if level is None else result.with_level(level))
