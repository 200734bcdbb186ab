"""The options that set the prior, under the names that `fit` gives them."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import typer

from unmix.command.option_groups import option


@dataclass(frozen=True)
class PriorOptions:
    heading: ClassVar[str] = "The prior and the sampler"

    k: Annotated[int | None, option("--k", "K", "Fix the number of components.")] = None
    prior_k: Annotated[
        str | None,
        option(
            "--prior-k",
            "LAW",
            "poisson:L, geometric:P, binomial:M,P, uniform:M, ohn-lin, ohn-lin:FAMILY,a,A[,KMAX], "
            "dp:C or dp:ohn-lin.",
        ),
    ] = None
    prior: Annotated[str | None, option("--prior", "NAME", "richardson-green for that paper's prior.")] = None
    bounds: Annotated[
        tuple[float, float] | None,
        option("--bounds", "LO HI", "Each component's mean is uniform on this range."),
    ] = None
    background: Annotated[
        bool,
        typer.Option(
            "--background", help="Add a flat component over --truncated, or over the values' range."
        ),
    ] = False
    covariance: Annotated[
        str | None, option("--covariance", "KIND", "For several columns: full, shared or diagonal.")
    ] = None
    weight_concentration: Annotated[
        float | None, option("--weight-concentration", "G", "Of the Dirichlet prior on the weights.")
    ] = None
    alpha: Annotated[float | None, option("--alpha", "POWER", "A power on the likelihood.")] = None
    coarsen: Annotated[
        float | None,
        option(
            "--coarsen", "ROWS", "Use the power ROWS / (ROWS + n), which forgives a slightly wrong kernel."
        ),
    ] = None
    sampler: Annotated[
        str | None, option("--sampler", "NAME", "marginal or allocation, to check one against the other.")
    ] = None
