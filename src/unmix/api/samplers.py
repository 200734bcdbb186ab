"""Which sampler serves a one-column fit, and what each cannot do."""

import math

from unmix.api.column import Column
from unmix.families.interface import Link
from unmix.priors.on_k import MAX_COMPONENTS, KPrior
from unmix.priors.one_column import GammaPrecisions, Prior, UniformMeans

SAMPLERS = ("marginal", "allocation")
MOST_ALLOCATED_ROWS = 200_000
_FEW_ROWS = 500


def choose_sampler(sampler: str | None, column: Column, prior: Prior, power: float) -> str:
    n, is_process = column.problem.n, prior.k.is_dirichlet_process
    if column.problem.kernel.parameters:
        check_further_parameters(sampler, column, prior)
    if sampler is None:
        sampler = "allocation" if is_process and _suits_allocation(prior, n) else "marginal"
    if sampler not in SAMPLERS:
        raise ValueError(f"sampler must be 'marginal' or 'allocation', not {sampler!r}.")
    if is_process or sampler == "allocation":
        clashes = {
            "A power on the likelihood (alpha or coarsen)": power != 1,
            "truncated": column.predictor.truncated is not None,
            "known": bool(prior.known),
            "row_weights": "row_weights" in column.settings,
            "weight_concentration": is_process and prior.weight_concentration != 1,
        }
        what = "a Dirichlet process" if is_process else "sampler='allocation'"
        way_out = (
            "use a finite prior on k, such as prior_k='poisson:1'" if is_process else "leave sampler out"
        )
        for name, clash in clashes.items():
            if clash:
                raise ValueError(f"{name} cannot be combined with {what}. Leave it out, or {way_out}.")
    if is_process:
        check_concentration(prior.k, n)
    if sampler == "allocation" and n > MOST_ALLOCATED_ROWS:
        raise ValueError(
            f"sampler='allocation' visits every row, and takes at most {MOST_ALLOCATED_ROWS:,}, not {n:,}. "
            "Leave sampler out."
        )
    return sampler


def check_further_parameters(sampler: str | None, column: Column, prior: Prior, cause: str = "") -> None:
    """Refuse what the general sampler cannot do. `cause` is what calls for it, if the kernel does not."""
    kernel = column.problem.kernel
    cause = cause or f"a {kernel.name} kernel that learns its shape"
    clashes = {
        "A Dirichlet process": prior.k.is_dirichlet_process,
        "sampler='allocation'": sampler == "allocation",
        "known": bool(prior.known),
        "prior": isinstance(prior.spreads, GammaPrecisions),
        "bounds": isinstance(prior.locations, UniformMeans)
        and (kernel.on_log_scale or kernel.link != Link.SHIFT),
    }
    for name, clash in clashes.items():
        if clash:
            raise ValueError(f"{name} cannot be combined with {cause}. Leave it out.")


def _suits_allocation(prior: Prior, n: int) -> bool:
    """Allocation is quicker for few rows or many clusters.

    But its splits leave a shared spread as it is, so a wide one traps it under a low concentration.
    """
    [concentration] = prior.k.parameters
    return n <= _FEW_ROWS * max(1, concentration) and not (prior.shared_spread and concentration < 1)


def check_concentration(process: KPrior, n: int) -> None:
    [concentration] = process.parameters
    if (expected := concentration * math.log1p(n / concentration)) > MAX_COMPONENTS:
        raise ValueError(
            f"prior_k='dp:{concentration:g}' expects about {expected:,.0f} clusters among {n:,} rows, and "
            f"the limit is {MAX_COMPONENTS}. Give a smaller concentration."
        )
