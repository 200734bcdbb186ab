"""`unmix reproduce`."""

import enum
import importlib
from pathlib import Path
from typing import Annotated

import typer

from unmix.command.option_groups import option
from unmix.files.atomic import check_writable


class Experiment(enum.StrEnum):
    """Each is named after its module in `unmix.reproduce`."""

    measure_errors = "1"
    component_counts = "2"
    error_rates = "rates"
    latent_rates = "latent"


def reproduce(
    experiments: Annotated[
        list[Experiment] | None, typer.Argument(help="The experiments to run. By default, all of them.")
    ] = None,
    out: Annotated[Path, option("--out", "FOLDER", "Where the tables and figures go.")] = Path(
        "unmix-results"
    ),
    quick: Annotated[
        bool, typer.Option("--quick", help="Fewer sizes and repeats, for a first look.")
    ] = False,
    seed: Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Fixes the data and the fits.")] = 0,
) -> None:
    """Rerun the papers' experiments, and write their tables and figures."""
    folder = out.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "experiment1.csv")
    for experiment in dict.fromkeys(experiments or Experiment):
        importlib.import_module(f"unmix.reproduce.{experiment.name}").run(folder, quick, seed)
    print(f"The tables and figures are in {folder}.")
