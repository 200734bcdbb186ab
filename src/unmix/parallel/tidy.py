"""The results of many groups, as one table."""

import io
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from unmix.files.atomic import PathLike, check_writable, write_atomically
from unmix.files.export import as_csv
from unmix.results.fit import mode_of
from unmix.results.text import counted, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]

_MOST_LISTED = 10
_ONE_POPULATION = {"rows": "rows_with_error", "p_value": "mswd_p_value"}  # names that need their context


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
        rows = [(group, row) for group, result in enumerate(self.values()) for row in _rows(result)]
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


def _rows(result: Row) -> list[Row]:
    if "error" in result:
        return [{"notes": None, "error": result["error"]}]
    first: Row = {
        name: result[name] for name in ("n", "rows_skipped", "k", "log_likelihood") if name in result
    }
    if "p_k" in result:
        first["p_k"] = result["p_k"][str(result["k"])]
    diagnostics = result.get("diagnostics", {})
    figures = result.get("error_statistics") or {}
    first |= {_ONE_POPULATION.get(name, name): value for name, value in figures.items()}
    if unit := result.get("settings", {}).get("unit"):
        first["unit"] = unit if isinstance(unit, str) else ", ".join(own or "" for own in unit)
    last = {name: diagnostics[name] for name in ("ess", "rhat", "converged") if name in diagnostics}
    last |= {"notes": " ".join(result.get("notes", ())) or None, "error": None}
    if "components" in result:
        middles = [
            {"component": place}
            | _component(component, result.get("coefficient_names") or result.get("columns"))
            | _own_weights(result, place - 1)
            for place, component in enumerate(result["components"], 1)
        ]
    elif "profile_interval" in result:
        middles = [_age_limit(result, "") | result["parameters"]]
    elif "peaks" in result:
        middles = _track_ages(result)
    else:
        middles = [
            {"column": density["column"]} | _law(law)
            for density in result.get("factors", [result])
            for law in density.get("conditional", [density])
        ]
    return [first | middle | last for middle in middles]


def _component(component: Row, columns: list[str] | None) -> Row:
    row: Row = {}
    for name, value in component.items():
        interval = component.get(f"{name}_interval")
        if name == "group":
            row["separated_group"] = value
        elif name == "categories":
            for column, chances in value.items():
                for label, p in chances.items():
                    row |= _figure(f"p[{column} = {label}]", p, interval and interval[column][label])
        elif name == "covariance":
            names = columns or range(1, len(value) + 1)
            for (i, one), (j, other) in itertools.combinations(enumerate(names), 2):
                row |= _figure(f"covariance[{one}, {other}]", value[i][j], interval and interval[i][j])
        elif isinstance(value, list) and not name.endswith("_interval"):
            for i, column in enumerate(columns or range(1, len(value) + 1)):
                row |= _figure(f"{name}[{column}]", value[i], interval and interval[i])
        elif not isinstance(value, list | dict):
            row |= _figure(name, value, interval)
    return row


def _own_weights(result: Row, j: int) -> Row:
    """Component j's weight in each sample, or at some values of each predictor of the weights."""
    row: Row = {}
    for own in result.get("samples", ()):
        row |= _figure(f"weight[{own['sample']}]", own["weights"][j], own["weight_intervals"][j])
    for name, profile in result.get("weights_given", {}).items():
        for i, value in enumerate(profile["values"]):
            interval = profile["weight_intervals"][i][j] if "weight_intervals" in profile else None
            if isinstance(value, str):
                row |= _figure(f"weight[{name} = {value}]", profile["weights"][i][j], interval)
            else:  # each group has its own values
                row[f"{name}[{i + 1}]"] = value
                row |= _figure(f"weight[{name}[{i + 1}]]", profile["weights"][i][j], interval)
    return row


def _age_limit(figures: Row, prefix: str) -> Row:
    likeliest = _figure(f"{prefix}estimate", figures["estimate"], figures["profile_interval"])
    return likeliest | _figure(f"{prefix}median", figures["median"], figures["interval"])


def _track_ages(result: Row) -> list[Row]:
    """A row for each peak, beside the figures of the whole sample."""
    sample = {name: result[name] for name in ("spontaneous", "induced")}
    for part in ("chi_squared", "pooled", "central"):
        sample |= {f"{part}_{name}": value for name, value in result[part].items()}
    sample |= _age_limit(result["minimum"], "minimum_")
    return [
        sample | {"peak": number} | {f"peak_{name}": value for name, value in peak.items()}
        for number, peak in enumerate(result["peaks"], 1)
    ]


def _law(law: Row) -> Row:
    row = {f"given[{name}]": value for name, value in dict(law["given"]).items()}
    row |= _figure("mean", law["mean"], law["mean_interval"])
    for quantile in law["quantiles"]:
        row |= _figure(f"q{100 * quantile['p']:02.0f}", quantile["value"], quantile["interval"])
    modes = mode_of(law["p_modes"])
    return row | {"modes": int(modes), "p_modes": law["p_modes"][modes]}


def _figure(name: str, value: Any, interval: list[float] | None) -> Row:
    return {name: value} | ({f"{name}_low": interval[0], f"{name}_high": interval[1]} if interval else {})
