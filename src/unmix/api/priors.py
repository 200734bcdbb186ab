"""The prior that the arguments of a one-column fit ask for."""

from typing import Any

import numpy as np

from unmix.api.column import Column
from unmix.numerics.arguments import limits, number
from unmix.priors.defaults import (
    default_k,
    default_locations,
    default_spreads,
    richardson_green,
    uniform_means,
)
from unmix.priors.on_k import PriorOnK, choose_k_prior
from unmix.priors.one_column import GammaPrecisions, LogNormalSpreads, NormalLocations, Prior, UniformMeans

_PRESET = "richardson-green"


def choose_prior(
    column: Column,
    *,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    prior: str | None = None,
    bounds: Any = None,
    weight_concentration: float = 1.0,
    power: float = 1.0,
) -> Prior:
    problem = column.problem
    concentration = checked_weight_concentration(weight_concentration)
    if prior is not None and prior_k is None and k is None:
        prior_k = "uniform:30"
    if prior_k is None and k is None:
        prior_k = default_k(problem, power, column.predictor.truncated)
    on_k = choose_k_prior(prior_k, k, problem.n)
    locations: NormalLocations | UniformMeans
    spreads: LogNormalSpreads | GammaPrecisions | float
    if prior is None:
        beside_null = column.location is not None and (column.location, 0.0) in column.known
        spreads = default_spreads(problem, on_k, beside_null) if column.spread is None else column.spread
        if bounds is None:
            locations = default_locations(problem, column.spread, column.predictor.truncated)
        else:
            locations = uniform_means(problem, limits("bounds", bounds))
    else:
        _check_preset(column, prior, bounds)
        outline = problem.outline
        locations, spreads = richardson_green(
            outline.wild.min(initial=outline.low), outline.wild.max(initial=outline.high)
        )
    if not np.isfinite(on_k.log_pmf(problem.n)[len(column.known) :]).any():
        raise ValueError(
            f"The prior on k, {on_k.label}, leaves no room for {len(column.known)} known components."
        )
    return Prior(on_k, locations, spreads, column.shared_spread, concentration, column.known, column.location)


def checked_weight_concentration(given: float, least: float = 1e-3) -> float:
    return number("weight_concentration", given, least=least, most=1e6)


def choose_power(alpha: float | None, coarsen: float | None, n: int) -> float:
    """The power on the likelihood. Coarsening is that of Miller & Dunson (2019)."""
    if coarsen is None:
        return 1.0 if alpha is None else number("alpha", alpha, least=0, most=1)
    if alpha is not None:
        raise ValueError("alpha and coarsen both set the power on the likelihood. Give one of them.")
    return number("coarsen", coarsen, above=0) / (coarsen + n)


def _check_preset(column: Column, prior: str, bounds: Any) -> None:
    if str(prior).strip().lower() != _PRESET:
        raise ValueError(f"There is no prior called {prior!r}. The one preset is '{_PRESET}'.")
    clashes = {
        "bounds": bounds is not None,
        f"the {column.problem.kernel.name} kernel": not column.problem.kernel.scalable,
        "a known sd": column.spread is not None,
        "values that are all the same": not column.problem.outline.grain,
    }
    for name, clash in clashes.items():
        if clash:
            raise ValueError(
                f"prior='{_PRESET}' sets the laws of means and spreads, so it cannot go with {name}."
            )
