"""The report on latent classes or on angles, as a posterior or as a point estimate."""

from typing import Any

from unmix.models.latent_class.indicators import Angle, Category, Count, Measurement
from unmix.plots import pictures_of
from unmix.report import fits
from unmix.report.account import Account, Blocks, Shown, listed, rows_used
from unmix.report.estimates import point_account
from unmix.report.markup import table
from unmix.report.methods import sampler_sentences
from unmix.report.priors import class_prior_sentences
from unmix.results.fit import Fit
from unmix.results.latent_class.summary import component_heading, profile_rows, reading
from unmix.results.summary import group_rows
from unmix.results.text import counted_rows
from unmix.results.univariate.summary import component_rows
from unmix.results.wording import cautions, table_caption

_SAMPLER = "reversible-jump Markov chain Monte Carlo (Richardson and Green 1997), with allocations summed out"
_COLLAPSED = "a collapsed Gibbs sampler with splits and merges (Miller and Harrison 2018)"
_HERDED = "The power was applied by fitting a smaller table with like frequencies (Chen et al. 2010)."


def account(result: Any) -> Account:
    return _of_fit(result) if isinstance(result, Fit) else _of_estimate(result)


def _of_fit(fit: Any) -> Account:
    rows = component_rows(fit) if fit.angle else profile_rows(fit, component_heading(fit))
    blocks: Blocks = [
        f"{table_caption(fit)}. The probability is that each one exists.",
        table(rows[0], rows[1:]),
    ]
    if groups := group_rows(fit):
        blocks += ["The well-separated groups.", table(groups[0], groups[1:])]
    if populations := getattr(fit, "populations", None):
        methods = [
            fits.account(populations).methods,
            f"A permutation test (Besag and Clifford 1991) found no association of "
            f"{listed(fit.settings['categorical'])} with anything within those {fit.noun}s. So categories "
            "were taken as independent within each, and their probabilities had Jeffreys' prior.",
        ]
    else:
        sampler = _COLLAPSED if fit.settings.get("sampler") == "allocation" else _SAMPLER
        methods = [*class_sentences(fit), *sampler_sentences(fit, sampler)]
        methods += [_HERDED] * (sampler == _COLLAPSED and fit.settings["alpha"] < 1)
    return fits.account_with(fit, [*blocks, *cautions(fit), *reading(fit)], _further(fit), methods)


def class_sentences(fit: Any) -> list[str]:
    """The model and its priors."""
    return [*_model_sentences(fit), *class_prior_sentences(fit)]


def _of_estimate(estimate: Any) -> Account:
    heading, *rows = estimate.table()
    blocks: Blocks = [
        Shown(estimate),
        table(heading, rows),
        " ".join([rows_used(estimate), *reading(estimate), *estimate.notes]),
    ]
    return point_account(estimate, estimate.noun, blocks, _further(estimate), _model_sentences(estimate))


def _further(result: Any) -> list[str]:
    """The figures of the components, but for the one that opens the page."""
    return [kind for kind in pictures_of(result) if kind in ("rose", "density", "scatter", "profile")][1:]


def _model_sentences(result: Any) -> list[str]:
    laws: dict[str, list[str]] = {}
    for indicator in result.indicators:
        laws.setdefault(_law(indicator), []).append(indicator.name)
    rows = counted_rows(result, "observation")
    if result.angle:
        sentences = [f"We modelled {rows} as a mixture of components that were {next(iter(laws))}."]
    else:
        parts = [
            f"{listed(names)} {'was' if len(names) == 1 else 'were'} {law}" for law, names in laws.items()
        ]
        sentences = [
            f"We modelled {rows} by latent classes (Goodman 1974), within which columns were independent.",
            f"In each class, {'; '.join(parts)}.",
        ]
    if getattr(result, "is_fused", False):
        sentences.append(
            "In every draw, classes with like categories and no valley in density between them were fused. "
            "Hills of fewer than five rows counted as strays, as did a fixed broad class."
        )
    if step := result.settings.get("rounded"):
        sentences.append(f"Values were treated as rounded to the nearest {step:.6g}.")
    return sentences + ["All components had one spread."] * (result.settings["sd"] == "shared")


def _law(indicator: Any) -> str:
    if isinstance(indicator, Category):
        return "ordered categorical" if indicator.is_ordinal else "categorical"
    if isinstance(indicator, Angle):
        return f"von Mises with period {indicator.period:g}"
    assert isinstance(indicator, Count | Measurement)
    return indicator.kernel.name
