"""The options that say what the rows are and which kernel describes them."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import typer

from unmix.command.categories import all_columns, mixed_arguments, text_columns
from unmix.command.option_groups import Holds, named_columns, option
from unmix.command.options import (
    AllColumns,
    Censored,
    Column,
    Counts,
    ErrorCorrelations,
    ErrorPercent,
    ErrorSigma,
    Exposure,
    Failed,
    Failures,
    LeftCensored,
    Literal,
    Lower,
    Samples,
    Trials,
    Unit,
    Upper,
    WeightsGiven,
)
from unmix.command.values import (
    correlated,
    interval_arguments,
    measured_arguments,
    predictor_arguments,
    with_flags,
)

if TYPE_CHECKING:
    from unmix.files.tables import Table

_MAKE_UP_X = {"column", "all_columns", "lower", "upper", "failed", "censored", "left_censored"}
_PART_OF_OTHERS = {"error_correlations", "box"}
_KERNELS = (
    "auto, which fit uses by default, learns each population's shape. Or normal, lognormal, student, "
    "laplace, exponential, gamma, weibull, poisson, binomial, negative-binomial, beta-binomial or von-mises."
)


@dataclass(frozen=True)
class DataOptions:
    """Each field that is set reaches `fit` under its own name; one marked with `Cells`, as its columns."""

    heading: ClassVar[str] = "What the rows and components are"

    column: Column = None
    all_columns: AllColumns = False
    kernel: Annotated[str | None, option("--kernel", "NAME", _KERNELS)] = None
    sd: Annotated[
        str | None,
        option("--sd", "SD", "A known standard deviation, or 'shared'. By default each has its own."),
    ] = None
    shape: Annotated[str | None, option("--shape", "SHAPE", "Like --sd, for gamma and weibull.")] = None
    df: Annotated[
        str | None, option("--df", "DF", "Degrees of freedom for student: 4, another number, or learned.")
    ] = None
    period: Annotated[
        float | None, option("--period", "TURN", "For von-mises: 360 by default, 180 for axes, 24 for hours.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        option(
            "--categorical", "COL", "A column of categories; repeatable. Text and yes/no need only --column."
        ),
    ] = None
    ordinal: Annotated[
        list[str] | None, option("--ordinal", "COL", "A column of numbered, ordered categories; repeatable.")
    ] = None
    mean: Annotated[float | None, option("--mean", "MEAN", "A known mean for every component.")] = None
    known: Annotated[
        list[str] | None,
        option(
            "--known",
            "FIXED",
            "A component that is always present, such as mean=0,sd=1 or mean=0:5. Repeatable.",
        ),
    ] = None
    errors: Annotated[
        list[str] | None,
        option("--errors", "COL", "Each row's standard error; one for each --column."),
        Holds.NUMBERS,
    ] = None
    error_sigma: ErrorSigma = None
    error_percent: ErrorPercent = False
    error_correlations: ErrorCorrelations = None
    counts: Counts = None
    row_weights: Annotated[
        str | None,
        option("--row-weights", "COL", "Survey weights or percentages, on any scale."),
        Holds.NUMBERS,
    ] = None
    effective_n: Annotated[
        float | None, option("--effective-n", "N", "How many rows the weights are worth, if that is known.")
    ] = None
    samples: Samples = None
    given: Annotated[
        list[str] | None,
        option("--given", "COL", "A predictor within components, for a mixture of regressions. Repeatable."),
        Holds.PREDICTORS,
    ] = None
    weights_given: WeightsGiven = None
    linear_weights: Annotated[
        bool, typer.Option("--linear-weights", help="Keep the weights' log odds linear in their predictors.")
    ] = False
    trials: Trials = None
    failures: Failures = None
    exposure: Exposure = None
    lower: Lower = None
    upper: Upper = None
    failed: Failed = None
    censored: Censored = None
    left_censored: LeftCensored = None
    truncated: Annotated[
        tuple[float, float] | None,
        option("--truncated", "LO HI", "Only values in this range could be seen; inf for an open end."),
    ] = None
    box: Annotated[
        list[str] | None,
        option("--box", "COL=LO:HI", "Like --truncated, for one of several columns. Repeatable."),
    ] = None
    rounded: Annotated[
        float | None, option("--rounded", "STEP", "The step that values were rounded to; 0 for exact values.")
    ] = None
    unit: Unit = None
    literal: Literal = False

    @property
    def wanted(self) -> list[str | None]:
        """Every column that the options name."""
        return [*(self.column or ()), *self._categories, self.lower, self.upper, *self._side_columns]

    def arguments(self, table: "Table") -> dict[str, Any]:
        """The data and kernel arguments of `fit` and `estimate` that were given, `x` among them."""
        arguments = {
            name: value for name, value in vars(self).items() if name not in _MAKE_UP_X | _PART_OF_OTHERS
        } | {
            "sd": number_or_text(self.sd),
            "df": number_or_text(self.df),
            "shape": number_or_text(self.shape),
            "known": [_parameters(text) for text in self.known or ()],
        }
        for name, given in (("categorical", self.categorical), ("ordinal", self.ordinal)):
            arguments[name] = given and list(table.choose(given))
        arguments |= (measured := correlated(table, self._measured(table), self.error_correlations))
        arguments["truncated"] = self._limits(table, measured["x"])
        for argument, (cells, names) in named_columns(self).items():
            if argument in measured:
                continue
            if cells is Holds.LABELS:
                arguments[argument] = table.labels(str(names))
            elif cells is Holds.PREDICTORS:
                arguments[argument] = predictor_arguments(table, names)
            else:
                arguments[argument] = table.numbers(names) if isinstance(names, str) else table.columns(names)
        return {name: value for name, value in arguments.items() if _is_set(value)}

    @property
    def _categories(self) -> list[str]:
        return [*(self.categorical or ()), *(self.ordinal or ())]

    @property
    def _flag_columns(self) -> list[str]:
        return [name for name in (self.failed, self.censored, self.left_censored) if name is not None]

    @property
    def _side_columns(self) -> list[str | None]:
        named = ([names] if isinstance(names, str) else names for _, names in named_columns(self).values())
        return [*itertools.chain(*named), *(self.error_correlations or ()), *self._flag_columns]

    def _measured(self, table: "Table") -> dict[str, Any]:
        """`x`, with the errors and the unit that go with it."""
        if self.all_columns and (self.column or self.lower):
            raise ValueError("--all-columns replaces --column. Give one or the other.")
        if self.lower is not None or self.upper is not None:
            if self.lower is None or self.upper is None:
                raise ValueError("--lower and --upper go together. Give both.")
            if self.column or self._flag_columns:
                raise ValueError("--lower and --upper replace --column and its flags. Give one or the other.")
            return interval_arguments(
                table, self.lower, self.upper, self.errors, unit=self.unit, is_percent=self.error_percent
            )
        names = all_columns(table, self._side_columns) if self.all_columns else self.column or []
        if self._categories:
            names = list(((table.choose(names) if names else {}) | table.choose(self._categories)).values())
        if len(names) > 1 and not self._flag_columns and (text := text_columns(table, names)):
            return mixed_arguments(table, names, text, self.errors, unit=self.unit, kernel=self.kernel)
        measured = measured_arguments(
            table,
            table.observed(names, besides=self._side_columns),
            self.errors,
            unit=self.unit,
            is_percent=self.error_percent,
            censoring=not self._flag_columns,
            kernel=self.kernel,
        )
        if self._flag_columns:
            measured["x"] = with_flags(table, measured["x"], self.failed, self.censored, self.left_censored)
        return measured

    def _limits(self, table: "Table", x: Any) -> Any:
        if not isinstance(x, dict) or len(x) == 1:
            if self.box:
                raise ValueError("--box is for several columns. For one, give --truncated LO HI.")
            return self.truncated
        if self.truncated:
            raise ValueError("--truncated is for one column. Give --box COL=LO:HI for each that has limits.")
        return {
            next(iter(table.choose([name]))): ends for name, ends in map(_column_limits, self.box or ())
        } or None


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and not (isinstance(value, list) and not value)


def _parameters(text: str) -> dict[str, Any]:
    """Colons divide the values for several columns, and a covariance is listed row by row."""
    found: dict[str, Any] = {}
    try:
        for name, listed in (part.split("=") for part in text.split(",")):
            values = [float(value) for value in listed.split(":")]
            found[name.strip()] = values if len(values) > 1 else values[0]
    except ValueError:
        raise ValueError(f"--known takes names and numbers, as in mean=0,sd=1, not {text!r}.") from None
    if isinstance(flat := found.get("covariance"), list):
        d = math.isqrt(len(flat))
        found["covariance"] = [flat[start : start + d] for start in range(0, len(flat), d)]
    return found


def _column_limits(text: str) -> tuple[str, tuple[float | None, ...]]:
    name, _, ends = text.rpartition("=")
    try:
        low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        name = ""
    if not name:
        raise ValueError(f"--box takes a column and its limits, as in x=0:10 or x=0:inf, not {text!r}.")
    return name, (low, high)


def number_or_text(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
