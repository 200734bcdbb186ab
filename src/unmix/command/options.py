"""The options that several commands take."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import typer

from unmix.command.option_groups import Holds, option

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="CSV or other text, Excel or Parquet, gzipped or not; - for standard input."
    ),
]
Saved = Annotated[str, typer.Argument(metavar="SAVED", help="A result that --out wrote.")]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "-c",
        metavar="NAME",
        help="The column to use, by name or by number from 1. Not needed if only one is numeric.",
    ),
]
AllColumns = Annotated[
    bool, typer.Option("--all-columns", help="Use every numeric column that no other option names.")
]
Unit = Annotated[str | None, option("--unit", "UNIT", "The values' unit, if the cells do not give it.")]
Literal = Annotated[
    bool, typer.Option("--literal", help="Read no value as a missing-value code, a floor or a ceiling.")
]
ErrorSigma = Annotated[
    float | None, option("--error-sigma", "LEVEL", "2 if errors are quoted at 2 sigma; 1 by default.")
]
ErrorPercent = Annotated[bool, typer.Option("--error-percent", help="Errors are in percent of the value.")]
Trials = Annotated[
    list[str] | None,
    option("--trials", "COL", "Each row's binomial size; one for each --column."),
    Holds.NUMBERS,
]
Failures = Annotated[
    list[str] | None,
    option("--failures", "COL", "Trials less successes, such as reference reads."),
    Holds.NUMBERS,
]
Exposure = Annotated[
    list[str] | None, option("--exposure", "COL", "Each row's Poisson exposure."), Holds.NUMBERS
]
Failed = Annotated[
    str | None, option("--failed", "COL", "1 where the value was reached, 0 where it is right-censored.")
]
Censored = Annotated[
    str | None, option("--censored", "COL", "1 where the true value is at least the one given.")
]
LeftCensored = Annotated[str | None, option("--left-censored", "COL", "1 where it is at most the one given.")]
Lower = Annotated[str | None, option("--lower", "COL", "The lower end of each row's interval.")]
Upper = Annotated[str | None, option("--upper", "COL", "Its upper end; inf for an open one.")]
ErrorCorrelations = Annotated[
    list[str] | None,
    option(
        "--error-correlations", "COL", "Those of the errors of columns 1 and 2, 1 and 3, ..., 2 and 3, ..."
    ),
]
Counts = Annotated[str | None, option("--counts", "COL", "How often each row occurs."), Holds.NUMBERS]
Samples = Annotated[
    str | None, option("--samples", "COL", "Each row's sample, which has its own weights."), Holds.LABELS
]
WeightsGiven = Annotated[
    list[str] | None,
    option("--weights-given", "COL", "A predictor of the weights. Repeatable."),
    Holds.PREDICTORS,
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Level = Annotated[
    float | None, option("--level", "P", "The probability within each interval, 0.9 by default.")
]
Seed = Annotated[int | None, option("--seed", "N", "The same seed gives the same result.")]
Ess = Annotated[int, option("--ess", "N", "Effective draws to reach.")]


@dataclass(frozen=True)
class RunOptions:
    """How the chains run, under the names that `fit` and `density` give them."""

    heading: ClassVar[str] = "How it runs"

    ess: Ess = 1000
    seed: Seed = None
    effort: Annotated[float, option("--effort", "TIMES", "Multiplies the work allowed before giving up.")] = (
        1.0
    )
    time_limit: Annotated[
        float | None,
        option("--time-limit", "SECONDS", "Stop then, and give the result so far, as Ctrl-C does."),
    ] = None
    threads: Annotated[int | None, option("--threads", "N", "Threads to use. The default is every core.")] = (
        None
    )
