"""`unmix estimate`."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import unmix
from unmix.command.batch import BatchOptions, Files
from unmix.command.data import DataOptions
from unmix.command.option_groups import option, with_groups
from unmix.command.options import Seed
from unmix.command.output import OutputOptions
from unmix.command.reading import FileOptions


@dataclass(frozen=True)
class MethodOptions:
    heading: ClassVar[str] = "The method"

    method: Annotated[
        str,
        option(
            "--method", "NAME", "em (maximum likelihood), dmm (moments) or npmle (any number of components)."
        ),
    ] = "em"
    k: Annotated[
        int | None, option("--k", "K", "The number of components. Without it, em chooses by BIC.")
    ] = None
    bounds: Annotated[
        tuple[float, float] | None, option("--bounds", "LO HI", "Each component's mean lies in this range.")
    ] = None
    restarts: Annotated[int | None, option("--restarts", "N", "For em: random starts; 10 by default.")] = None
    least_sd: Annotated[float | None, option("--least-sd", "SD", "For em: the least spread to learn.")] = None
    prior: Annotated[
        str | None, option("--prior", "NAME", "For em: the mode under the default or richardson-green prior.")
    ] = None
    weight_concentration: Annotated[
        float | None, option("--weight-concentration", "G", "For em: of a Dirichlet prior on the weights.")
    ] = None
    extra_moments: Annotated[
        int | None, option("--extra-moments", "N", "For dmm: moments past 2k - 1 to use; 6 by default.")
    ] = None
    batches: Annotated[
        int | None, option("--batches", "N", "For dmm: take each moment's median over this many batches.")
    ] = None


@with_groups
def estimate(
    files: Files,
    data: DataOptions,
    method: MethodOptions,
    output: OutputOptions,
    batch: BatchOptions,
    seed: Seed = None,
    *,
    reader: FileOptions,
) -> None:
    """One mixture that fits a column, by maximum likelihood or by moments."""
    with batch.open(files, reader, data.wanted, output) as table:
        arguments = data.arguments(table) | vars(method) | {"seed": seed}
        if batch.by:
            return batch.each_group(unmix.estimate, arguments, table, output)
        result = unmix.estimate(**arguments)
    output.deliver(result)
