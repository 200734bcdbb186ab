"""The results of many groups, as one table."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from unmix.files.atomic import PathLike, check_writable, write_atomically
from unmix.files.export import as_csv
from unmix.parallel.tidy import Row, tidy_rows
from unmix.results.text import counted, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 10


def check_table_path(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"The groups make one table, so {str(path)!r} must end in .csv or .parquet.")
    check_writable(path)
    return Path(path).expanduser()


class GroupResults(Mapping[Any, Row]):
    """What `by_group` returns: {label: that group's `to_dict()`}, or {"error": cause} if it failed.

    With several columns of labels, a label is a tuple.

    Attributes
    ----------
    seed
        The seed of every group.
    rows_without_group
        How many rows had a missing label.
    whole
        {label: result}, after `keep=True`.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> groups = unmix.by_group(unmix.estimate, x, ["north"] * 100 + ["south"] * 100, keep=True)
    >>> groups.table["group"].to_list()
    ['north', 'north', 'south', 'south']
    """

    def __init__(
        self,
        labels: pl.DataFrame,
        results: list[Row],
        seed: int,
        rows_without_group: int,
        kept: Mapping[int, Any] | None = None,
    ) -> None:
        self.seed, self.rows_without_group = seed, rows_without_group
        self._labels = labels
        keys = labels.rows() if labels.width > 1 else labels.to_series().to_list()
        self._results = dict(zip(keys, results, strict=True))
        self.whole = {keys[group]: result for group, result in sorted((kept or {}).items())}

    def __getitem__(self, label: Any) -> Row:
        return self._results[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def failures(self) -> dict[Any, str]:
        """{label: cause} for each group that failed."""
        return {label: result["error"] for label, result in self.items() if "error" in result}

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each component of each group; for a density, for each law that its summary describes."""
        rows = [(group, row) for group, result in enumerate(self.values()) for row in tidy_rows(result)]
        figures = pl.DataFrame([row for _, row in rows], infer_schema_length=None)
        last = [pl.col(name).cast(pl.String) for name in ("notes", "error")]
        figures = figures.select(pl.exclude("notes", "error"), *last)
        labels = self._labels[[group for group, _ in rows]]
        return labels.rename(lambda name: f"by_{name}" if name in figures else name).hstack(figures)

    def to_dict(self) -> Row:
        """What `--json` prints."""
        return {
            "by": self._labels.columns,
            "seed": self.seed,
            "failed": len(self.failures),
            "rows_without_group": self.rows_without_group,
            "groups": [{"group": label} | result for label, result in self.items()],
        }

    def save(self, path: PathLike) -> None:
        """Write the `table`.

        Parameters
        ----------
        path
            A name that ends in .csv or .parquet.

        Examples
        --------
        >>> groups.save("groups.csv")
        """
        if check_table_path(path).suffix.lower() == ".csv":
            write_atomically(path, as_csv(self.table))
        else:
            self.table.write_parquet(buffer := io.BytesIO())
            write_atomically(path, buffer.getvalue())

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A panel for each group, on a common axis. It needs `keep=True`.

        Parameters
        ----------
        kind
            Any of a result's figures of one panel.
        **options
            Those of that figure.

        Returns
        -------
        Figure
            A Matplotlib figure.

        Examples
        --------
        >>> figure = groups.plot("density")
        """
        from unmix.plots.panels import small_multiples

        if not self.whole:
            raise ValueError("The groups' results were not kept. Call by_group with keep=True.")
        named = {
            ", ".join(map(str, label if isinstance(label, tuple) else [label])): result
            for label, result in self.whole.items()
        }
        return small_multiples(named, kind, options)

    def failure_lines(self) -> list[str]:
        """A sentence for each group that failed."""
        return [printable(f"Group {label!r} failed: {cause}") for label, cause in self.failures.items()]

    def summary(self) -> str:
        """A short account for a terminal."""
        failed = self.failure_lines()
        lines = [
            f"Fitted {len(self) - len(failed):,} of {counted(len(self), 'group')}, with seed {self.seed}."
        ]
        found = Counter(result["k"] for result in self.values() if "k" in result)
        lines += [f"  k = {k} in {counted(found[k], 'group')}" for k in sorted(found)]
        if rough := sum(result.get("diagnostics", {}).get("converged") is False for result in self.values()):
            lines.append(f"{counted(rough, 'group')} did not converge; see the column 'converged'.")
        if self.rows_without_group:
            lines.append(f"{counted(self.rows_without_group, 'row')} had no group, and stayed out.")
        lines += failed[:_MOST_LISTED]
        if len(failed) > _MOST_LISTED:
            lines.append(f"{len(failed) - _MOST_LISTED:,} more failed; see the column 'error'.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()
