"""`unmix.density`: a smooth density without clusters, from a Gaussian-process latent variable model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.api.chunked import takes_chunks
from unmix.api.responses import DensityResponse, read_responses
from unmix.api.units import takes_units
from unmix.data.rounding import lattice_step
from unmix.latent import additive, conditional, tilted
from unmix.latent.cells import BoundsTransform
from unmix.latent.centers import UNBOUNDED
from unmix.latent.ordering import order_responses
from unmix.latent.rows import WeightedRows, without_errors
from unmix.latent.sampling import LatentModel, sample
from unmix.latent.summaries import readable
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array, evenly
from unmix.numerics.blas import one_blas_thread
from unmix.results.latent.density import Density
from unmix.results.latent.joint import JointDensity
from unmix.results.result import LEVEL, Draws, finite_or_none
from unmix.samplers.diagnostics import INTERRUPTED
from unmix.samplers.driver import Run

MAX_REGRESSION_ROWS = 200_000
_LEAST_REGRESSION_ROWS = 10
_PROBES = np.array([0.03, 0.25, 0.5, 0.75, 0.97])
_ESS, _REGRESSION_ESS = 1000, 400  # by default
_NOTABLY_ROUNDED = 0.1  # of the rows
_SMALLEST_RANGE = 1e-100


@takes_units
@takes_chunks
def density(
    y: Any,
    given: Any = None,
    center: Any = "normal",
    *,
    bounds: Any = None,
    errors: Any = None,
    counts: Any = None,
    unit: Any = None,
    literal: bool = False,
    model: str = "adaptive",
    level: float = LEVEL,
    ess: float | None = None,
    seed: int | None = None,
    effort: float = 1.0,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Density | JointDensity:
    """The posterior of a density: y = transfer(latent) + noise, with a Gaussian process in the transfer.

    Parameters
    ----------
    y
        Values, or rows x columns for the joint density of several responses.
    given
        One predictor, or rows x predictors, for the density of `y` as it changes with them.
    center
        The family that the prior is centred on: "normal", "lognormal", "gamma", "student", or any continuous
        SciPy distribution or its name. Its parameters are learned, and its support counts as bounds. With
        several responses, one for all or a list.
    bounds
        (lower, upper), beyond which there is no mass; None leaves an end open. With several responses, one
        pair for all or a list of pairs.
    errors
        Each row's known standard error. The result is then the density of the true values.
    counts
        How often each row occurs.
    unit
        The values' unit, which results show. Astropy and Pint quantities are converted to it.
    literal
        Whether to read no value as a missing-value code, and no heaps on round numbers as coarser rounding.
    model
        "adaptive" keeps the transfer function increasing and lets the noise vary with the latent value.
        "paper" is the model exactly as Pati, Bhattacharya & Dunson (2011) state it, for one variable.
    level
        The probability within the intervals that are printed, saved and drawn.
    ess
        Effective draws to reach; by default 1,000, or 400 for each regression.
    seed
        The same seed gives the same result, on any number of `threads`.
    effort
        A factor on the work after which an unconverged run stops.
    time_limit
        Seconds, after which the draws so far are returned, marked as such. Ctrl-C does the same.
    threads
        As for `fit`.
    progress
        As for `fit`.

    Returns
    -------
    Density or JointDensity
        The posterior for one response, or for several.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> len(unmix.density(x, seed=1).modes())
    2
    """
    interval_ends(level)
    run = Run(_ESS if ess is None else ess, seed, effort, threads, progress, time_limit)
    responses = read_responses(y, given, center, bounds, errors, counts, model, literal)
    with one_blas_thread():  # its idle threads spin, and take the cores from the chains
        if len(responses) == 1:
            return _fit(responses[0], model, run, ess, literal).with_level(level)
        return _fit_jointly(responses, run, ess, literal).with_level(level)


def _fit(response: DensityResponse, model: str, run: Run, ess: float | None, literal: bool) -> Density:
    seen = ~np.isnan(response.values) & ~np.isnan(response.given).any(axis=1)
    used = seen if response.counts is None else seen & (response.counts > 0)
    values, given = response.values[used], response.given[used]
    counts, errors = (None if side is None else side[used] for side in (response.counts, response.errors))
    _check_varies(response.name, values)
    rows, notes = WeightedRows.of(values, counts, errors), list(response.notes)
    may_heap = not (literal or response.given_names or rows.errors.any())
    if may_heap and (counts is None or lattice_step(rows.values, rows.weights)):  # uneven bins are no heaps
        rows, has_heaps = rows.without_heaps()
        notes += ["Heaps on round numbers are read as more coarsely rounded."] * has_heaps
    if response.given_names:
        run = replace(run, ess=_REGRESSION_ESS) if ess is None else run
        prepared, probes = _regression(response, values, given, counts, run)
    else:
        paper = model == "paper"
        prepared = (
            additive.prepare(rows, response.center)
            if paper
            else tilted.prepare(rows, response.center, response.walls)
        )
        points = np.clip(without_errors(rows)[0].quantiles(_PROBES), *response.walls)
        probes = [(points, np.empty(0))]
    draws, diagnostics = sample(prepared, probes, run)
    draws |= readable(prepared, draws, np.array([row for _, row in probes]))

    skipped = int(np.sum(~seen))
    notes += [f"Rows left out for a missing value: {skipped:,}."] * (skipped > 0)
    if rows.weights[rows.reach > 0].sum() > _NOTABLY_ROUNDED * rows.weights.sum():
        notes.append(
            f"Repeated values are read as rounded, to about {2 * np.median(rows.reach[rows.reach > 0]):.3g}."
        )
    if rows.errors.any():
        notes.append("This is the density of the true values, with the errors taken out.")
    walls = UNBOUNDED if model == "paper" else response.walls
    settings = {
        "model": model,
        "center": response.center.name,
        "bounds": finite_or_none(walls),
        **run.settings,
    }
    if units := response.given_units:  # a joint density's earlier responses come after its predictors
        settings["given_units"] = units + [None] * (len(response.given_names) - len(units))
    return Density(
        len(values) if counts is None else round(counts.sum()),
        skipped,
        response.name,
        response.given_names,
        response.values,
        response.given,
        np.empty(0) if response.errors is None else response.errors,
        np.empty(0) if response.counts is None else np.array(response.counts),
        prepared.law,
        Draws(draws),
        diagnostics,
        settings,
        tuple(notes),
    )


def _check_varies(name: str, values: Array) -> None:
    if len(values) == 0:
        raise ValueError(f"No row has a value for {name} and for all that it is given. Check the columns.")
    if np.ptp(values) <= max(_SMALLEST_RANGE, 1e3 * np.spacing(np.abs(values).max())):
        raise ValueError(
            f"{name} is {values[0]:g} in every row, or too near it to tell apart, so it has no density and "
            "predicts nothing. Give values that differ, or leave the column out."
        )


def _regression(
    response: DensityResponse, values: Array, given: Array, counts: Array | None, run: Run
) -> tuple[LatentModel, list[tuple[Array, Array]]]:
    """The model, and the rows at which to watch its density."""
    total = len(values) if counts is None else counts.sum()
    if not _LEAST_REGRESSION_ROWS <= total <= MAX_REGRESSION_ROWS:
        advice = (
            "Fit a random sample of them." if total > MAX_REGRESSION_ROWS else "Give more, or fewer columns."
        )
        raise ValueError(
            f"The density of {response.name} given other columns takes {_LEAST_REGRESSION_ROWS} to "
            f"{MAX_REGRESSION_ROWS:,} complete rows, and there are {total:,.0f}. {advice}"
        )
    for name, column in zip(response.given_names, given.T, strict=True):
        _check_varies(name, column)
    order = np.lexsort((*given.T, values))  # so that the rows' order changes nothing
    order = order if counts is None else np.repeat(order, counts[order].astype(int))
    values, given = values[order], given[order]
    rooms = np.abs(values[:, np.newaxis] - response.walls)
    link = BoundsTransform(*response.walls, min(rooms[rooms > 0].min(initial=math.inf), np.ptp(values)) / 4)
    mapped = conditional.spread_ties(values, link, np.random.default_rng(run.seed))
    watched = np.argsort(given[:, 0], kind="stable")[evenly(len(values), 13)[1::2]]
    probes = [(link.back(mapped[[row]]), given[row]) for row in watched]
    return conditional.prepare(mapped, given, response.center, link), probes


def _fit_jointly(
    responses: list[DensityResponse], run: Run, ess: float | None, literal: bool
) -> JointDensity:
    first = responses[0]
    values = np.column_stack([response.values for response in responses])
    counts = np.ones(len(values)) if first.counts is None else first.counts
    seen = ~np.isnan(values).all(axis=1) & ~np.isnan(first.given).any(axis=1)
    complete = seen & ~np.isnan(values).any(axis=1) & (counts > 0)
    if not _LEAST_REGRESSION_ROWS <= counts[complete].sum() <= counts[seen].sum() <= MAX_REGRESSION_ROWS:
        raise ValueError(
            f"A joint density takes at least {_LEAST_REGRESSION_ROWS} complete rows, and at most "
            f"{MAX_REGRESSION_ROWS:,} rows; there are {counts[complete].sum():,.0f} complete. "
            "Give more rows, or a random sample of too many."
        )
    for response in responses:
        _check_varies(response.name, response.values[complete])
    repeated = np.repeat(values[complete], counts[complete].astype(int), axis=0)
    order = order_responses(repeated, np.random.default_rng(run.seed))
    factors: list[Density] = []
    for place, column in enumerate(order):
        earlier = order[:place]
        names = first.given_names + tuple(responses[each].name for each in earlier)
        response = replace(
            responses[column], notes=[], given_names=names, given=np.hstack([first.given, values[:, earlier]])
        )
        is_interrupted = any(factor.diagnostics.stopped == INTERRUPTED for factor in factors)
        own = run.until(0.0 if is_interrupted else (place + 1) / len(order))
        factors.append(_fit(response, "adaptive", own, ess, literal))
    skipped = int(np.sum(~seen))
    notes = (*first.notes, *[f"Rows left out for missing values: {skipped:,}."] * (skipped > 0))
    names = tuple(response.name for response in responses)
    return JointDensity(int(counts[seen].sum()), skipped, names, first.given_names, tuple(factors), notes)
