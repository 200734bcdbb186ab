"""`unmix.density`: a smooth density without clusters, from a Gaussian-process latent variable model."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.api.chunked import takes_chunks
from unmix.base.columns import as_columns, per_row
from unmix.base.errors import RowError
from unmix.inference.driver import Run
from unmix.inference.latent import additive, conditional, tilted
from unmix.inference.latent.ordering import order_responses
from unmix.inference.latent.rows import Rows, without_errors
from unmix.inference.latent.sampling import Model, sample
from unmix.inference.latent.summaries import readable
from unmix.model.cells import Link
from unmix.model.centers import UNBOUNDED, Bounds, Center, as_center
from unmix.model.latent_laws import evenly
from unmix.model.processes import Array
from unmix.results.density import Density
from unmix.results.joint_density import JointDensity
from unmix.results.result import Draws

MODELS = ("adaptive", "paper")
MAX_PREDICTORS = 12
MAX_REGRESSION_ROWS = 200_000
_LEAST_REGRESSION_ROWS = 10
_PROBES = np.array([0.03, 0.25, 0.5, 0.75, 0.97])
_SMALLEST_RANGE, _LARGEST_VALUE = 1e-100, 1e100


@dataclass(frozen=True)
class _Response:
    """One response with everything that its fit needs. The arrays still hold the rows that are skipped."""

    name: str
    values: Array
    given_names: tuple[str, ...]
    given: Array
    errors: Array | None
    counts: Array | None
    center: Center
    bounds: Bounds

    @property
    def walls(self) -> Bounds:
        """The bounds, narrowed to the centre's support."""
        return max(self.bounds[0], self.center.support[0]), min(self.bounds[1], self.center.support[1])


@takes_chunks
def density(
    y: Any,
    given: Any = None,
    center: Any = "normal",
    *,
    bounds: Any = None,
    errors: Any = None,
    counts: Any = None,
    model: str = "adaptive",
    ess: float | None = None,
    seed: int | None = None,
    effort: float = 1.0,
    threads: int | None = None,
    progress: bool = True,
) -> Density | JointDensity:
    """The posterior of a density: y = transfer(latent) + noise, with a Gaussian process in the transfer.

    Parameters
    ----------
    y : values, or rows x columns for the joint density of several responses.
    given : one predictor, or rows x predictors, for the density of `y` as it changes with them.
    center : the family that the prior is centred on: "normal", "lognormal", "gamma", "student", or any
        continuous SciPy distribution or its name. Its parameters are learned, and its support counts as
        bounds. With several responses, one for all or a list.
    bounds : (lower, upper), beyond which there is no mass; None leaves an end open. With several responses,
        one pair for all or a list of pairs.
    errors : each row's known standard error. The result is then the density of the true values.
    counts : how often each row occurs.
    model : "adaptive" keeps the transfer function increasing and lets the noise vary with the latent value.
        "paper" is the model exactly as Pati, Bhattacharya & Dunson (2011) state it, for one variable.
    ess : effective draws to reach; by default 1,000, or 400 for each regression.
    seed : the same seed gives the same result, on any number of `threads`.
    effort : a factor on the work after which an unconverged run stops.
    """
    run = Run(1000 if ess is None else ess, seed, effort, threads, progress)
    if not (isinstance(model, str) and model in MODELS):
        raise ValueError(f"model must be {' or '.join(map(repr, MODELS))}, not {model!r}.")
    values, names = _named(y, "y")
    rows, width = values.shape
    predictors, given_names = (np.empty((rows, 0)), ()) if given is None else _named(given, "given", "x")
    if len(predictors) != rows:
        raise ValueError(f"given has {len(predictors):,} rows, but y has {rows:,}. Give one for each.")
    if len({*names, *given_names}) < width + len(given_names):
        raise ValueError(
            f"A column appears twice among {', '.join(names + given_names)}. Drop or rename one."
        )
    _refuse_what_cannot_apply(width + len(given_names) - 1, model, errors, bounds)
    errors = None if errors is None else _side(errors, values, "errors")
    counts = None if counts is None else _side(counts, values, "counts")

    responses = []
    for name, column, family, ends in zip(
        names, values.T, _each(center, width, "center"), _all_bounds(bounds, width), strict=True
    ):
        own = _Response(name, column, given_names, predictors, errors, counts, as_center(family, ends), ends)
        _check_support(own)
        responses.append(own)
    if width == 1:
        return _fit(responses[0], model, run, ess)
    return _fit_jointly(responses, run, ess)


def _named(data: Any, argument: str, stem: str = "y") -> tuple[Array, tuple[str, ...]]:
    values, names = as_columns(data, argument)
    if np.any(np.abs(values) > _LARGEST_VALUE):
        row = int(np.argmax(np.any(np.abs(values) > _LARGEST_VALUE, axis=1)))
        raise RowError(row, f"{argument} is past {_LARGEST_VALUE:g}. Correct it, or change the units.")
    numbered = tuple(f"{stem}{place + 1}" for place in range(values.shape[1]))
    return values.copy(), names or (numbered if len(numbered) > 1 else (stem,))


def _refuse_what_cannot_apply(predictors: int, model: str, errors: Any, bounds: Any) -> None:
    if predictors > MAX_PREDICTORS:
        raise ValueError(
            f"The responses and predictors make {predictors + 1:,} columns, and the most is "
            f"{MAX_PREDICTORS + 1}. Choose fewer, or check that the table is rows x columns."
        )
    if predictors and errors is not None:
        raise ValueError(
            "errors applies to one response without predictors. Leave out errors, or the other columns."
        )
    if predictors and model == "paper":
        raise ValueError("model='paper' applies to one response without predictors. Leave out model.")
    if model == "paper" and bounds is not None:
        raise ValueError(
            "bounds cannot apply to model='paper', whose noise crosses any bound. Leave out model."
        )


def _side(data: Any, values: Array, name: str) -> Array:
    """Errors or counts: one for each row, of which those of rows without a value are not looked at."""
    side = np.where(np.isnan(values).all(axis=1), 0.0, per_row(data, len(values), name))
    bad = ~((side >= 0) & (side <= _LARGEST_VALUE)) | ((side != np.round(side)) & (name == "counts"))
    if bad.any():
        wanted = "a whole number" if name == "counts" else "a standard error"
        raise RowError(int(bad.argmax()), f"{name} is {side[bad.argmax()]:g}. Give {wanted}, 0 or more.")
    return side


def _each(option: Any, width: int, name: str) -> list[Any]:
    if not isinstance(option, list | tuple):
        return [option] * width
    if len(option) != width:
        raise ValueError(
            f"{name} has {len(option)} entries for {width} responses. Give one, or one for each."
        )
    return list(option)


def _all_bounds(bounds: Any, width: int) -> list[Bounds]:
    bounds = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    nested = isinstance(bounds, list | tuple) and any(isinstance(each, list | tuple) for each in bounds)
    found = []
    for pair in _each(bounds, width, "bounds") if nested else [bounds] * width:
        try:
            ends = zip(UNBOUNDED if pair is None else pair, UNBOUNDED, strict=True)
            lower, upper = (open_end if end is None else float(end) for end, open_end in ends)
        except (TypeError, ValueError):
            lower = upper = math.nan
        if not lower < upper:
            raise ValueError(
                f"bounds must be (lower, upper) with lower < upper and None for no bound, not {pair!r}."
            )
        found.append((lower, upper))
    return found


def _check_support(response: _Response) -> None:
    """An error may carry a row out of bounds; nothing else can."""
    exact = np.ones(len(response.values), bool) if response.errors is None else response.errors == 0
    exact &= True if response.counts is None else response.counts > 0
    limits = (
        (response.bounds, "the bounds", "Correct the value or the bounds."),
        (
            response.center.support,
            f"the range of a {response.center.name}",
            "Choose another center, or give bounds.",
        ),
    )
    for (lower, upper), what, advice in limits:
        outside = exact & ((response.values < lower) | (response.values > upper))
        if outside.any():
            value = response.values[outside.argmax()]
            problem = f"{response.name} is {value:g}, outside {what} ({lower:g} to {upper:g}). {advice}"
            raise RowError(int(outside.argmax()), problem)


def _fit(response: _Response, model: str, run: Run, ess: float | None) -> Density:
    seen = ~np.isnan(response.values) & ~np.isnan(response.given).any(axis=1)
    used = seen if response.counts is None else seen & (response.counts > 0)
    values, given = response.values[used], response.given[used]
    counts, errors = (None if side is None else side[used] for side in (response.counts, response.errors))
    _check_varies(response.name, values)
    rows = Rows.of(values, counts, errors)
    if response.given_names:
        run = replace(run, ess=400) if ess is None else run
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
    notes = [f"Rows left out for a missing value: {skipped:,}."] * (skipped > 0)
    if rows.weights[rows.reach > 0].sum() > 0.1 * rows.weights.sum():
        notes.append(
            f"Repeated values are read as rounded, to about {2 * np.median(rows.reach[rows.reach > 0]):.3g}."
        )
    if rows.errors.any():
        notes.append("This is the density of the true values, with the errors taken out.")
    walls = UNBOUNDED if model == "paper" else response.walls
    settings = {
        "model": model,
        "center": response.center.name,
        "bounds": [end if math.isfinite(end) else None for end in walls],
        "ess": float(run.ess),
        "effort": float(run.effort),
        "seed": run.seed,
    }
    return Density(
        int(rows.weights.sum()),
        skipped,
        response.name,
        response.given_names,
        response.values,
        response.given,
        np.empty(0) if response.errors is None else response.errors,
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
    response: _Response, values: Array, given: Array, counts: Array | None, run: Run
) -> tuple[Model, list[tuple[Array, Array]]]:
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
    link = Link(*response.walls, min(rooms[rooms > 0].min(initial=math.inf), np.ptp(values)) / 4)
    mapped = conditional.spread_ties(values, link, np.random.default_rng(run.seed))
    watched = np.argsort(given[:, 0], kind="stable")[evenly(len(values), 13)[1::2]]
    probes = [(link.back(mapped[[row]]), given[row]) for row in watched]
    return conditional.prepare(mapped, given, response.center, link), probes


def _fit_jointly(responses: list[_Response], run: Run, ess: float | None) -> JointDensity:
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
    factors = []
    for place, column in enumerate(order):
        earlier = order[:place]
        names = first.given_names + tuple(responses[each].name for each in earlier)
        response = replace(
            responses[column], given_names=names, given=np.hstack([first.given, values[:, earlier]])
        )
        factors.append(_fit(response, "adaptive", run, ess))
    skipped = int(np.sum(~seen))
    notes = (f"Rows left out for missing values: {skipped:,}.",) * (skipped > 0)
    names = tuple(response.name for response in responses)
    return JointDensity(int(counts[seen].sum()), skipped, names, first.given_names, tuple(factors), notes)
