"""`unmix predict`."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Annotated, Any

import typer

import unmix
from unmix.command.categories import mixed_arguments
from unmix.command.option_groups import option, with_groups
from unmix.command.options import (
    Censored,
    ErrorCorrelations,
    Exposure,
    Failed,
    Failures,
    File,
    LeftCensored,
    Lower,
    Samples,
    Saved,
    Trials,
    Upper,
    WeightsGiven,
)
from unmix.command.output import check_outputs
from unmix.command.reading import FileOptions
from unmix.command.values import (
    correlated,
    interval_arguments,
    measured_arguments,
    predictor_arguments,
    with_flags,
)

if TYPE_CHECKING:
    from unmix.files.tables import Table


@dataclass(frozen=True)
class NewRows:
    column: Annotated[
        list[str] | None,
        typer.Option(
            "--column", "-c", metavar="NAME", help="The values, if not named as they were in the fit."
        ),
    ] = None
    given: Annotated[
        list[str] | None, option("--given", "COL", "The predictors, if not named as in the fit.")
    ] = None
    weights_given: WeightsGiven = None
    samples: Samples = None
    errors: Annotated[
        list[str] | None, option("--errors", "COL", "Each row's standard error, quoted as in the fit.")
    ] = None
    error_correlations: ErrorCorrelations = None
    trials: Trials = None
    failures: Failures = None
    exposure: Exposure = None
    lower: Lower = None
    upper: Upper = None
    failed: Failed = None
    censored: Censored = None
    left_censored: LeftCensored = None
    ids: Annotated[
        list[str] | None,
        option("--id", "COL", "A column to copy to the output. Repeatable."),
    ] = None

    @property
    def named(self) -> list[str]:
        groups = ([value] if isinstance(value, str) else value or [] for value in vars(self).values())
        return [name for group in groups for name in group]

    def arguments(self, table: "Table", result: Any) -> dict[str, Any]:
        """What `predictions` takes. Columns that the options leave out are found by the fit's names."""
        predictors = _names(result)[1]
        arguments = self._row_columns(table, result)
        if "given" not in getattr(result, "row_columns", ()):
            arguments["given"] = _in_order(table, self.given or predictors, predictors, "--given")
        for side in ("trials", "failures", "exposure"):
            arguments[side] = table.columns(names) if (names := getattr(self, side)) else None
        arguments |= self._measured(table, result)
        return {name: value for name, value in arguments.items() if value is not None}

    def _row_columns(self, table: "Table", result: Any) -> dict[str, Any]:
        """The predictors of a mixture, and the rows' samples if the table has them."""
        from unmix.files.tables.layout import holds_names

        fitted, found = getattr(result, "row_columns", {}), {}
        for name in ("weights_given", *(["given"] if "given" in fitted else [])):
            own = fitted.get(name, [])
            if names := _ordered(getattr(self, name) or own, own, f"--{name.replace('_', '-')}"):
                found[name] = dict(zip(own, predictor_arguments(table, names).values(), strict=True))
        if self.samples or ("samples" in fitted and holds_names(table.names, fitted["samples"])):
            return found | {"samples": table.labels(self.samples or fitted["samples"][0])}
        return found

    def _measured(self, table: "Table", result: Any) -> dict[str, Any]:
        """`x` and `errors`, in the fit's order."""
        import numpy as np

        responses, predictors = _names(result)
        errors = self.errors and _ordered(self.errors, responses, "--errors")
        settings = getattr(result, "settings", {})
        as_fitted = {"unit": settings.get("unit"), "is_percent": settings.get("error_percent", False)}
        flags = (self.failed, self.censored, self.left_censored)
        if any(flags) and not hasattr(result, "predictor"):
            raise ValueError("Censoring flags apply only to a mixture of one column. Leave them out.")
        if self.lower is not None or self.upper is not None:
            if self.lower is None or self.upper is None or self.column or any(flags):
                raise ValueError("--lower and --upper go together, and replace --column and its flags.")
            measured = interval_arguments(table, self.lower, self.upper, errors, **as_fitted)
        elif len(getattr(result, "indicators", ())) > 1:
            names = _ordered(self.column or responses, responses, "--column")
            is_text = (not getattr(indicator, "has_numbers", True) for indicator in result.indicators)
            found = mixed_arguments(table, names, list(compress(names, is_text)), errors, **as_fitted)
            return {
                "x": dict(zip(responses, found["x"].values(), strict=True)),
                "errors": found.get("errors"),
            }
        elif names := self._value_columns(
            table, responses, bool(predictors) or hasattr(result, "weight_design")
        ):
            columns = table.observed(_ordered(names, responses, "--column"))
            as_fitted |= {"kernel": settings.get("kernel"), "censoring": not any(flags)}
            measured = measured_arguments(table, columns, errors, **as_fitted)
            measured["x"] = with_flags(table, measured["x"], *flags) if any(flags) else measured["x"]
            measured = correlated(table, measured, self.error_correlations)
        else:
            return {"errors": _in_order(table, errors, responses, "--errors")}
        return {
            name: np.column_stack(list(value.values())) if isinstance(value, dict) else value
            for name, value in measured.items()
            if name != "unit"
        }

    def _value_columns(self, table: "Table", responses: list[str], is_optional: bool) -> list[str]:
        from unmix.files.tables.layout import holds_names

        if self.column or len(responses) > 1 or holds_names(table.names, responses):
            return self.column or responses
        if is_optional:
            return []
        if responses[0] not in ("", "y"):  # another column that happens to be numeric is no substitute
            table.numbers(responses[0])
        return list(table.choose(besides=self.named).values())


def _names(result: Any) -> tuple[list[str], list[str]]:
    """The columns that a result describes, and those that it is given."""
    responses = [result.column] if hasattr(result, "column") else list(getattr(result, "columns", ())) or [""]
    return responses, list(getattr(result, "given_columns", ()))


def _in_order(table: "Table", names: list[str] | None, fitted: list[str], flag: str) -> Any:
    import numpy as np

    return np.column_stack([*map(table.numbers, _ordered(names, fitted, flag))]) if names else None


def _ordered(names: list[str], fitted: list[str], flag: str) -> list[str]:
    """In the fit's order: by name if the names are the fit's own, and else as given."""
    if len(names) != len(fitted):
        needed = f"{len(fitted)} of {flag}, for {', '.join(fitted)}" if fitted else f"no {flag}"
        raise ValueError(f"The saved result takes {needed}, and got {len(names)}.")
    return fitted if set(names) == set(fitted) else names


@with_groups
def predict(
    saved: Saved,
    file: File,
    rows: NewRows,
    k: Annotated[
        int | None, option("--k", "K", "Use this many components, not the most probable number.")
    ] = None,
    out: Annotated[
        str | None, option("--out", "FILE.csv", "Write the table here, not to standard output.")
    ] = None,
    *,
    reader: FileOptions,
) -> None:
    """Apply a saved result to rows: a CSV of each one's component, with probabilities, and its density."""
    from unmix.files.export import print_table, write_table
    from unmix.results.predictions import predictions

    check_outputs({"--out": out}, (saved, file))
    result = unmix.load(saved)
    responses, predictors = _names(result)
    usual = [*(() if rows.column else responses), *(() if rows.given else predictors)]
    for name, names in getattr(result, "row_columns", {}).items():
        usual += names if name != "samples" and not getattr(rows, name) else []
    with reader.open(file, [*rows.named, *filter(None, usual)]) as table:
        found = predictions(result, k=k, **rows.arguments(table, result))
        kept = {column.name: column for column in map(table.text, rows.ids or ())}
        if clash := sorted(kept.keys() & {"line", *found}):
            raise ValueError(f"The output has its own column {clash[0]!r}. Rename that one to keep it.")
        columns = {"line": table.lines} | kept | found
    if out is None:
        print_table(columns)
    else:
        write_table(out, columns)
