"""The options for a job of many files or many groups, and for a cluster to run it on."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from unmix.command.option_groups import option
from unmix.command.output import OutputOptions
from unmix.command.reading import FileOptions, reading
from unmix.command.rows import RowOptions

if TYPE_CHECKING:
    from unmix.parallel.results import GroupResults

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV or other text, Excel or Parquet, gzipped or not; - for standard input. "
        "Several files, a folder or a pattern are read as one table.",
    ),
]


@dataclass(frozen=True)
class BatchOptions:
    heading: ClassVar[str] = "How it runs"

    by: Annotated[
        list[str] | None,
        option("--by", "COL", "Fit each group, and make one table. With --out, a stopped run resumes."),
    ] = None
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "A Dask cluster, to share out groups or large files.")
    ] = None

    @contextlib.contextmanager
    def open(
        self,
        files: Sequence[str],
        reader: FileOptions,
        wanted: Sequence[str | None],
        output: OutputOptions,
        per_row: RowOptions | None = None,
    ) -> Iterator[Any]:
        """Check the outputs, and then do as `reader.open` does, for any number of files of any size."""
        from unmix.files.tables import read_table
        from unmix.files.tables.parquet import is_parquet
        from unmix.parallel.files import FileSet, find_files
        from unmix.parallel.workers import connected

        paths, per_row = find_files(files), per_row or RowOptions()
        output.check(*paths, rows=per_row.rows)
        is_set = len(paths) > 1 or is_parquet(paths[0])
        if self.scheduler is not None and not (self.by or is_set):
            raise ValueError("--scheduler needs --by, several files or a Parquet file. Leave it out.")
        for name, value in (vars(output) | vars(per_row)).items():
            if self.by and value and name not in ("as_json", "out", "plot", "figure"):
                shown = "--id" if name == "ids" else f"--{name}"
                raise ValueError(f"{shown} is for one result, and --by makes a table. Leave out one of them.")
        how: dict[str, Any] = vars(reader) | {"wanted": [*wanted, *(self.by or ())]}
        table = (
            FileSet(paths, bool(self.by or per_row.rows), **how) if is_set else read_table(paths[0], **how)
        )
        if self.by:
            table.set_aside(self.by)
            table.faults = {}
        with reading(table), connected(self.scheduler):
            yield table

    def each_group(
        self, function: Callable[..., Any], arguments: dict[str, Any], table: Any, output: OutputOptions
    ) -> None:
        """Call `function` for each group and deliver the table. Exits with 1 if a group failed."""
        from unmix.parallel.grouped import fit_groups

        labels = {column.name: column for column in map(table.labels, self.by or ())}
        results = fit_groups(
            function, arguments, labels, output.out, table.faults, table.error_at, bool(output.plot)
        )
        _show(results, output)
        if output.plot is not None:
            from unmix.plots import write_figure

            write_figure(results.plot(output.figure), output.plot)
        if results.failures:
            raise typer.Exit(1)


def _show(results: "GroupResults", output: OutputOptions) -> None:
    """Standard output gets the JSON; or else the table, unless a file has it."""
    from unmix.files.export import print_table

    if output.as_json:
        print(json.dumps(results.to_dict(), allow_nan=False), flush=True)
    elif output.out is None:
        print_table(results.table)
    print(results.summary(), file=sys.stderr if output.as_json or output.out is None else sys.stdout)
