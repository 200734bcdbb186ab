"""The `unmix` command: its subcommands, and how it ends."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

import unmix
from unmix.command.dating import fission_tracks, minimum
from unmix.command.density import density
from unmix.command.estimate import estimate
from unmix.command.fit import fit
from unmix.command.help import GroupedHelp
from unmix.command.measure import measure
from unmix.command.predict import predict
from unmix.command.reproduce import reproduce
from unmix.command.sensitivity import power_path, sensitivity
from unmix.command.show import show

# Without markup, brackets in help and in users' names stay as they are.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)
_FITTING = (fit, estimate, measure, density, minimum, fission_tracks)
for _command in (*_FITTING, reproduce, sensitivity, power_path, show, predict):
    app.command(cls=GroupedHelp)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unmix {unmix.__version__}", flush=True)
        raise typer.Exit


@app.callback(help=unmix.__doc__)
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _fail(message: str) -> NoReturn:
    print(f"unmix: {message}", file=sys.stderr)
    sys.exit(2)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit: with 2 after bad input, and with 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an old terminal must not cost the result
    try:
        app(arguments, prog_name="unmix")  # Typer handles Ctrl-C and a closed pipe
    except (ValueError, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory for this job.")
