"""The options that say where a result goes."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from unmix.command.option_groups import option
from unmix.command.options import Json
from unmix.files.atomic import check_writable

if TYPE_CHECKING:
    from unmix.results.result import Result


@dataclass(frozen=True)
class OutputOptions:
    heading: ClassVar[str] = "Output"

    as_json: Json = False
    out: Annotated[str | None, option("--out", "FILE", "Save the result, as NetCDF.")] = None
    report: Annotated[
        str | None, option("--report", "FILE.html", "Write a page with the answer, figures and methods.")
    ] = None
    plot: Annotated[str | None, option("--plot", "FILE", "Write a figure, as .png, .pdf or .svg.")] = None
    figure: Annotated[
        str | None, option("--figure", "KIND", "The figure for --plot, such as density, k, mixing or traces.")
    ] = None
    centre: Annotated[
        float | None,
        option("--centre", "VALUE", "The centre of a radial plot; the central value by default."),
    ] = None

    def check(self, *inputs: str, rows: str | None = None) -> None:
        """Refuse, before any work is done, a path that cannot be written or that would cost another file."""
        check_outputs(
            {"--out": self.out, "--report": self.report, "--plot": self.plot, "--rows": rows}, inputs
        )
        if self.plot is not None:
            from unmix.plots import check_request

            check_request(self.plot, self.figure)
        elif self.figure is not None or self.centre is not None:
            name = "--centre" if self.figure is None else "--figure"
            raise ValueError(f"{name} chooses what --plot draws. Add --plot FILE, or leave it out.")

    def deliver(self, result: "Result") -> None:
        """Write the files and print the result. Neither a full disk nor a closed pipe costs the other."""
        try:
            if self.out is not None:
                result.save(self.out)
            if self.report is not None:
                result.report(self.report)
            if self.plot is not None:
                from unmix.plots import write_figure

                options: dict[str, Any] = {} if self.centre is None else {"centre": self.centre}
                write_figure(
                    result.plot(self.figure or ("radial" if options else None), **options), self.plot
                )
        finally:
            show(result, self.as_json)


def check_outputs(outputs: dict[str, str | None], inputs: tuple[str, ...]) -> None:
    """`outputs` maps each option to its path."""
    taken = dict.fromkeys(inputs, "the input")
    for name, path in outputs.items():
        if path is None:
            continue
        if path == "-":
            raise ValueError(f"{name} writes a file, not standard output. Give a file's name.")
        for other, use in taken.items():
            if _is_same_file(path, other):
                raise ValueError(f"{name} {path!r} would overwrite {use}. Choose another path.")
        check_writable(path)
        taken[path] = f"the file of {name}"


def _is_same_file(*paths: str) -> bool:
    first, second = (os.path.realpath(os.path.expanduser(path)) for path in paths)
    return os.path.samefile(first, second) if all(map(os.path.exists, (first, second))) else first == second


def show(result: "Result", as_json: bool) -> None:
    """Print a result's summary, or its JSON and nothing else."""
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result.summary(), flush=True)


def end_if_interrupted(result: Any) -> None:
    """A run that Ctrl-C cut short has given its result, but a script that called it must stop too."""
    from unmix.samplers.diagnostics import INTERRUPTED

    if result.diagnostics.stopped == INTERRUPTED:
        raise KeyboardInterrupt
