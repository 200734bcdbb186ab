"""`unmix.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from unmix.api.chunked import takes_chunks
from unmix.api.column import read_column
from unmix.api.known import checked_bounds
from unmix.api.priors import choose_power, choose_prior
from unmix.api.univariate import fit_column
from unmix.data.columns import as_columns
from unmix.data.observations import Intervals
from unmix.families.interface import Kernel
from unmix.priors.on_k import PriorOnK
from unmix.results.fit import Fit
from unmix.samplers.driver import Run


@takes_chunks
def fit(
    x: Any,
    *,
    kernel: str | Kernel = "normal",
    sd: float | str | None = None,
    shape: float | str | None = None,
    df: float | None = None,
    mean: float | None = None,
    known: Mapping[str, float] | Sequence[Mapping[str, float]] | None = None,
    errors: Any = None,
    error_sigma: float | None = None,
    error_percent: bool = False,
    counts: Any = None,
    trials: Any = None,
    exposure: Any = None,
    truncated: tuple[float | None, float | None] | None = None,
    rounded: float | None = None,
    covariance: str | None = None,
    k: int | None = None,
    prior_k: PriorOnK | None = None,
    prior: str | None = None,
    bounds: tuple[float, float] | None = None,
    weight_concentration: float = 1.0,
    alpha: float | None = None,
    coarsen: float | None = None,
    sampler: str | None = None,
    ess: float = 1000,
    seed: int | None = None,
    effort: float = 1.0,
    threads: int | None = None,
    progress: bool = True,
) -> Fit:
    """The posterior of a mixture with an unknown number of components.

    Parameters
    ----------
    x : values, rows x columns, or `Intervals`. Rows with no value are left out and counted.
    kernel : the family of each component, by name or as a `Kernel`.
    sd : None lets each component have its own, "shared" gives all the same, and a number is known.
    shape : like `sd`, for the gamma and Weibull kernels.
    df : the degrees of freedom of the Student kernel, 4 by default.
    mean : a known mean for every component, which makes a scale mixture.
    known : components that are always present, each with what is fixed, as in [{"mean": 0, "sd": 1}].
    errors, exposure, trials : each row's standard error, Poisson exposure or binomial size.
    error_sigma, error_percent : whether errors are quoted at 1 or 2 sigma, and in percent of the value.
    counts : how often each row occurs.
    truncated : (low, high), if only values in this range could be seen.
    rounded : the step that values were rounded to, or 0. By default it is read from their ties.
    covariance : "full", "shared" or "diagonal", for several columns.
    k : fixes the number of components.
    prior_k : such as "poisson:1" or "uniform:10". The default is Poisson with rate min(1, 1000 / n).
    prior : "richardson-green" for that paper's whole prior.
    bounds : (low, high), on which each component's mean is uniform.
    weight_concentration : of the Dirichlet prior on the weights.
    alpha : a power on the likelihood, from 0 to 1.
    coarsen : a number of rows c, which sets that power to c / (c + n).
    sampler : "marginal" or "allocation", which check each other. By default the faster one is used.
    ess : the effective draws to reach.
    seed : the same seed gives the same result, on any number of `threads`.
    effort : multiplies the work allowed before the run gives up.
    progress : whether a long run reports on standard error.
    """
    run = Run(ess, seed, effort, threads, progress)
    names = None
    if not isinstance(x, Intervals):
        x, names = as_columns(x)
    if not isinstance(x, Intervals) and x.shape[1] > 1:
        from unmix.api.multivariate import fit_columns

        one_column_only = {
            "trials": trials, "exposure": exposure, "truncated": truncated, "rounded": rounded,
            "shape": shape, "df": df, "mean": mean, "known": known,
            "error_sigma": error_sigma, "error_percent": error_percent or None,
            "prior": prior, "coarsen": coarsen, "bounds": bounds, "alpha": None if alpha == 1 else alpha,
            "A kernel other than the normal": None if getattr(kernel, "name", kernel) == "normal" else kernel,
            f"sampler={sampler!r}": None if sampler == "allocation" else sampler,
            "A known sd": None if isinstance(sd, str) and sd == "shared" else sd,
        }  # fmt: skip
        for name, value in one_column_only.items():
            if value is not None:
                raise ValueError(
                    f"{name} cannot be used with several columns. Leave it out, or fit one column."
                )
        if sd is not None and covariance not in (None, "shared"):
            raise ValueError(f"sd='shared' contradicts covariance={covariance!r}. Give one of them.")
        return fit_columns(
            x,
            names,
            errors=errors,
            counts=counts,
            covariance=covariance if sd is None else "shared",
            k=k,
            prior_k=prior_k,
            weight_concentration=weight_concentration,
            run=run,
        )
    if covariance is not None:
        raise ValueError("covariance needs several columns. For one, use sd.")
    column = read_column(
        x,
        kernel=kernel,
        sd=sd,
        shape=shape,
        df=df,
        mean=mean,
        known=known,
        errors=errors,
        error_sigma=error_sigma,
        error_percent=error_percent,
        counts=counts,
        trials=trials,
        exposure=exposure,
        truncated=truncated,
        rounded=rounded,
    )
    ends = checked_bounds(column.problem.kernel, bounds, column.settings)
    power = choose_power(alpha, coarsen, column.problem.n)
    chosen = choose_prior(
        column,
        k=k,
        prior_k=prior_k,
        prior=prior,
        bounds=bounds,
        weight_concentration=weight_concentration,
        power=power,
    )
    settings = {
        "prior": prior,
        "bounds": ends,
        "weight_concentration": chosen.weight_concentration,
        "alpha": power,
        "sampler": sampler,
    }
    return fit_column(column, names or (), chosen, power, run, settings)
