"""`unmix.fit`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

from unmix.api.background import background_window
from unmix.api.chunked import takes_chunks
from unmix.api.class_tables import CLASS_OPTIONS, PLAIN_KERNELS, class_table, family_of
from unmix.api.column import KERNELS_TAKING, Column, read_column
from unmix.api.known import checked_bounds
from unmix.api.options import left_over, taken_by
from unmix.api.priors import choose_power, choose_prior
from unmix.api.row_weights import allowing_for_design, fit_thinned, require_sample_size
from unmix.api.units import takes_units
from unmix.api.univariate import fit_column
from unmix.data.columns import as_columns
from unmix.data.observations import Intervals
from unmix.families.interface import Kernel
from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.priors.on_k import PriorOnK
from unmix.results.fit import Fit
from unmix.results.result import LEVEL
from unmix.samplers.driver import Run

_DONE_ANYWAY = {"sampler": "allocation", "alpha": 1}  # with several columns
_FIRST_STAGE_SHARE = 0.8  # of a time limit, if weights that differ between rows come after
_MEASUREMENTS_SHARE = 0.5  # of a time limit, where latent classes may have to follow


@takes_units
@takes_chunks
def fit(
    x: Any,
    *,
    kernel: str | Kernel | None = None,
    sd: float | str | None = None,
    shape: float | str | None = None,
    df: float | str | None = None,
    period: float | None = None,
    categorical: Any = None,
    ordinal: Any = None,
    mean: float | None = None,
    known: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    errors: Any = None,
    error_sigma: float | None = None,
    error_percent: bool = False,
    counts: Any = None,
    row_weights: Any = None,
    effective_n: float | None = None,
    trials: Any = None,
    failures: Any = None,
    exposure: Any = None,
    samples: Any = None,
    given: Any = None,
    weights_given: Any = None,
    linear_weights: bool = False,
    truncated: Any = None,
    background: bool = False,
    rounded: float | None = None,
    literal: bool = False,
    unit: Any = None,
    covariance: str | None = None,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    prior: str | None = None,
    bounds: tuple[float, float] | None = None,
    weight_concentration: float | None = None,
    alpha: float | None = None,
    coarsen: float | None = None,
    sampler: str | None = None,
    level: float = LEVEL,
    ess: float = 1000,
    seed: int | None = None,
    effort: float = 1.0,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Fit:
    """The posterior of how many populations the rows hold, and of what each one is.

    Parameters
    ----------
    x
        Values, rows x columns, or `Intervals`. Rows with no value are left out and counted.
    kernel
        "auto" for populations whose shapes are learned; or the family of each component, by name or as a
        `Kernel`. The default is "auto", but "normal" in a call that has a known `sd`, or `known`, `mean`,
        `bounds`, `prior`, `covariance`, `sampler`, `alpha`, `coarsen` or a Dirichlet process.
    sd
        None lets each component have its own, "shared" gives all the same, and a number is known.
    shape
        Like `sd`, for the gamma and Weibull kernels.
    df
        The degrees of freedom of the Student kernel, 4 by default; or "learned".
    period
        The von Mises kernel's period: 360 by default, 180 for axes, or 24 for hours of the day.
    categorical
        The columns that hold categories, by name or position from 0. Text, booleans and columns of two values
        need no naming.
    ordinal
        Likewise, the columns whose categories are ordered.
    mean
        A known mean for every component, which makes a scale mixture.
    known
        Components that are always present, each with what is fixed, as in [{"mean": 0, "sd": 1}].
    errors
        Each row's standard error. For several columns, a table of them or each row's covariance matrix.
    exposure
        Each row's exposure, for counts.
    trials
        Each row's number of trials, for successes.
    failures
        Each row's trials less its successes, such as reference reads beside variant ones.
    error_sigma
        Whether errors are quoted at 1 or 2 sigma.
    error_percent
        Whether errors are in percent of the value.
    counts
        How often each row occurs.
    row_weights
        Survey weights or percentages, whose scale changes nothing.
    effective_n
        How many rows they are worth. By default it is Kish's effective sample size.
    samples
        Each row's sample. Components are common to all samples, and weights are each one's own.
    given
        Predictors within the components, which makes a mixture of regressions. Text is categorical.
    weights_given
        Predictors of the weights.
    linear_weights
        Keep the weights' log odds straight in those predictors. By default they may bend.
    truncated
        (low, high), if only values in this range could be seen. For several columns, a pair for each.
    background
        Add a flat component over that range, or else over the values' own.
    rounded
        The step that values were rounded to, or 0. By default it is read from their ties.
    literal
        Take every value as it stands. By default a code such as -999 counts as missing, and values that pile
        up at a floor or a ceiling are censored there.
    unit
        The values' unit, which results show. Astropy and Pint quantities are converted to it.
    covariance
        "full", "shared" or "diagonal", for several columns.
    k
        Fixes the number of components.
    prior_k
        The prior on k, such as "poisson:1" or "uniform:10". docs/defaults.md describes the default.
    prior
        "richardson-green" for that paper's whole prior.
    bounds
        (low, high), on which each component's mean is uniform.
    weight_concentration
        The parameter of the weights' Dirichlet prior: 1 by default, 1.5 for populations, and 2 for
        regressions and latent classes.
    alpha
        A power on the likelihood, from 0 to 1.
    coarsen
        A number of rows c, which sets that power to c / (c + n).
    sampler
        "marginal" or "allocation", which check each other. By default the faster one is used.
    level
        The probability within the intervals that are printed, saved and drawn.
    ess
        The effective draws to reach.
    seed
        The same seed gives the same result, on any number of `threads`.
    effort
        Multiplies the work allowed before the run gives up.
    time_limit
        Seconds, after which the draws so far are returned, marked as such. Ctrl-C does the same.
    progress
        Whether a long run reports on standard error.
    threads
        How many cores to use. By default there is one for each chain, if the machine has them.

    Returns
    -------
    Fit
        The posterior. Print it for a summary, or start from `k`, `p_k` and `components`.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> fit = unmix.fit(x, seed=1)
    >>> fit.k, [round(each.mean) for each in fit.components]
    (2, [0, 6])
    """
    options = {name: value for name, value in locals().items() if name not in ("x", "level")}
    if weight_concentration is None:  # each model has its own default
        del options["weight_concentration"]
    if kernel is None:
        options["kernel"] = _default_kernel(options)
    interval_ends(level)
    run = Run(**taken_by(Run, options))
    _check_predictors(options)
    if given is None and _is_auto(options) and (clash := _needs_named_kernel(options)):
        raise ValueError(f"{clash} cannot be combined with kernel='auto'. Leave it out, or name a kernel.")
    x, table = class_table(x, options)
    options |= dict.fromkeys(CLASS_OPTIONS)
    if not table:
        return _measurements(x, run, options).with_level(level)
    return _in_stages(partial(_classes, table), len(table.model.rows.counts), run, options).with_level(level)


def _measurements(x: Any, run: Run, options: dict[str, Any]) -> Fit:
    names: tuple[str, ...] | None
    if isinstance(x, Intervals):
        names = (x.name,) if x.name else None
    else:
        x, names = as_columns(x)
    if isinstance(x, Intervals) or x.shape[1] == 1:
        found = _one_column(x, names or (), run, options)
        return allowing_for_design(
            found, lambda rows: _one_column(x, names or (), run, options | {"effective_n": rows})
        )
    return _in_stages(partial(_several_columns, x, names), len(x), run, options)


def _in_stages(
    pooled: Callable[[Run, dict[str, Any]], Fit], rows: int, run: Run, options: dict[str, Any]
) -> Fit:
    """`pooled` fits several columns under some options. Any weights that differ between rows come after."""
    plain = options | {"samples": None, "weights_given": None, "linear_weights": False}
    first = partial(pooled, run.until(_FIRST_STAGE_SHARE), plain)
    for name in ("samples", "weights_given"):
        if options[name] is not None and (options["background"] or options["truncated"] is not None):
            raise ValueError(f"With several columns, {name} cannot be combined with truncated or background.")
    if options["samples"] is not None:
        from unmix.api.samples import columns_by_sample

        return cast(Fit, columns_by_sample(first, rows, options["samples"], run))
    if options["weights_given"] is not None:
        from unmix.api.weights_given import columns_by_predictors

        return cast(Fit, columns_by_predictors(first, rows, run, options))
    return pooled(run, options)


def _classes(table: Any, run: Run, options: dict[str, Any]) -> Fit:
    """Angles, counts in several columns, or categories. Only measurements beside them take a `covariance`."""
    from unmix.api.indicators import read_indicators
    from unmix.api.latent_class import fit_classes, fit_profiles, subject

    refused = left_over(fit, options, read_indicators, fit_classes, Run)
    if set(refused) <= {"covariance"}:
        found = fit_profiles(table, lambda x: _measurements(x, run.until(_MEASUREMENTS_SHARE), options))
        if found is not None:
            return found
    if refused:
        raise ValueError(f"{refused[0]} cannot be combined with {subject(table)}. Leave it out.")
    given = taken_by(fit_classes, options)
    return allowing_for_design(
        fit_classes(table, run, **given), lambda rows: fit_classes(table.worth(rows), run, **given)
    )


def _check_predictors(options: dict[str, Any]) -> None:
    if options["linear_weights"] and options["weights_given"] is None:
        raise ValueError("linear_weights says how the weights follow weights_given. Give that too.")
    for name in ("given", "weights_given"):
        if options["samples"] is not None and options[name] is not None:
            raise ValueError(
                f"samples cannot be combined with {name}. Give the samples' labels as a predictor in "
                "weights_given instead."
            )


def _default_kernel(options: dict[str, Any]) -> str:
    has_power = options["alpha"] is not None or options["coarsen"] is not None
    return "normal" if has_power or _needs_named_kernel(options) else "auto"


def _is_auto(options: dict[str, Any]) -> bool:
    return family_of(options["kernel"]) == "auto"


def _needs_named_kernel(options: dict[str, Any]) -> str | None:
    """The first option that speaks of the components of one family, and so has no meaning for populations."""
    prior_k = options["prior_k"]
    given = {
        name: options[name] is not None
        for name in ("known", "mean", "bounds", "prior", "covariance", "sampler")
    }
    given["A known sd"] = not isinstance(options["sd"], str | None)
    given["A Dirichlet process"] = str(prior_k).strip().lower().startswith("dp:")
    return next((name for name, is_given in given.items() if is_given), None)


def _one_column(x: Any, names: tuple[str, ...], run: Run, options: dict[str, Any]) -> Fit:
    if options["covariance"] is not None:
        raise ValueError("covariance needs several columns. For one, use sd.")
    options = options | {"is_for_posterior": True}
    if options["background"]:
        return _pooled(_on_background(x, options), names, run, options)
    if options["given"] is not None:
        from unmix.api.regression import fit_regression

        return fit_regression(x, names, run, options)

    def first(column: Column, weights: Any) -> Fit:
        return _pooled(column, names, run.until(_FIRST_STAGE_SHARE), options, weights)

    if options["weights_given"] is not None:
        from unmix.api.weights_given import column_by_predictors

        return cast(Fit, column_by_predictors(first, x, run, options))
    column = read_column(x, **taken_by(read_column, options))
    if options["samples"] is None:
        return _pooled(column, names, run, options)
    from unmix.api.samples import column_by_sample

    may_be_joint = _needs_named_kernel(options) is None
    return cast(Fit, column_by_sample(first, column, options["samples"], run, may_be_joint))


def _pooled(
    column: Column, names: tuple[str, ...], run: Run, options: dict[str, Any], weights: Any = None
) -> Fit:
    require_sample_size(column.settings)
    if _is_auto(options) or options["background"]:
        from unmix.api.populations import fit_populations

        return fit_populations(column, names, run, weights, **taken_by(fit_populations, options))
    ends = checked_bounds(column.problem.kernel, options["bounds"], column.settings)
    power = choose_power(options["alpha"], options["coarsen"], column.problem.n)
    chosen = choose_prior(column, power=power, **taken_by(choose_prior, options))
    settings = {
        "prior": options["prior"],
        "bounds": ends,
        "weight_concentration": chosen.weight_concentration,
        "alpha": power,
        "sampler": options["sampler"],
    }
    if all(options[name] is None for name in ("k", "prior_k", "prior")):
        settings["prior_k"] = "default"
    return fit_column(column, names, chosen, power, run, settings, weights)


def _on_background(x: Any, options: dict[str, Any]) -> Column:
    """The column as populations read it, truncated to the background's window."""
    family = family_of(options["kernel"])
    clashes = [name for name in ("samples", "given", "weights_given") if options[name] is not None]
    clashes += [_needs_named_kernel(options) or ""] if family in PLAIN_KERNELS else [f"The {family} kernel"]
    if clash := clashes[0]:
        raise ValueError(f"{clash} cannot be combined with background. Leave one of them out.")
    given: dict[str, Any] = taken_by(read_column, options) | {"kernel": "auto"}
    given["truncated"] = background_window(read_column(x, **given))
    return read_column(x, **given)


def _several_columns(values: Array, names: tuple[str, ...] | None, run: Run, options: dict[str, Any]) -> Fit:
    """Any option that `fit_columns` does not take is refused, unless it asks for what is done anyway."""
    from unmix.api.multivariate import fit_columns

    if options["row_weights"] is not None or options["effective_n"] is not None:
        return fit_thinned(values, options, partial(_several_columns, values, names, run))
    if isinstance(options["sd"], str) and options["sd"] == "shared":
        if options["covariance"] not in (None, "shared"):
            raise ValueError(
                f"sd='shared' contradicts covariance={options['covariance']!r}. Give one of them."
            )
        options = options | {"sd": None, "covariance": "shared"}
    for name in left_over(fit, options, fit_columns, Run):
        value = options[name]
        if name in KERNELS_TAKING:
            raise ValueError(f"{name} is for counts. Give kernel={KERNELS_TAKING[name]}.")
        if name not in _DONE_ANYWAY or getattr(value, "name", value) != _DONE_ANYWAY[name]:
            shown = f"{name}={value!r}" if isinstance(value, str) else name
            raise ValueError(f"{shown} cannot be used with several columns. Leave it out, or fit one column.")
    return fit_columns(values, names, run=run, **taken_by(fit_columns, options))
