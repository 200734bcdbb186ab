"""The reports on a minimum age and on fission-track ages."""

from typing import TYPE_CHECKING, Any

from unmix.dating.minimum_age import SHAPE_PRIOR_SD
from unmix.report.account import Account, Shown, diagnostics_blocks, rows_used, sampling_sentence
from unmix.report.markup import table
from unmix.results.dating.limit import limit_rows
from unmix.results.kinds import kind_of
from unmix.results.text import counted

if TYPE_CHECKING:
    from unmix.results.dating.fission_tracks import FissionTrackAges
    from unmix.results.dating.minimum import MinimumAge


def account(result: Any) -> Account:
    return _minimum(result) if kind_of(result) == "minimum_age" else _fission_tracks(result)


def _minimum(result: "MinimumAge") -> Account:
    rows, settings = limit_rows(result.to_dict(), result.level), result.settings
    unit = f" {settings['unit']}" if settings.get("unit") else ""
    methods = (
        f"We fitted the {result.title} (Galbraith et al. 1999), to {counted(result.n, 'grain')}, with a "
        f"sigma-b of {settings['sd']:g}. {_inference(result.noun, settings['parameters'])}"
    )
    return Account(
        f"{result.noun.capitalize()} age model for {result.column or 'the values'}",
        None,
        f"The {result.noun} is {rows[0][1]}{unit}, by {rows[0][0]}.",
        [Shown(result, "radial"), table(["method", result.noun], rows), rows_used(result), *result.notes],
        {"Diagnostics": [Shown(result, "profile"), *result.reading()[:2]]},
        methods,
        settings,
    )


def _fission_tracks(ages: "FissionTrackAges") -> Account:
    settings, rows = ages.settings, ages.age_rows()
    chosen = "fixed beforehand" if settings["k"] else "chosen by BIC"
    methods = (
        f"We dated {counted(ages.n, 'grain')} by the external detector method with a zeta calibration. The "
        "central age and the minimum age follow Galbraith and Laslett (1993), the latter with "
        f"{settings['parameters']} parameters and the binomial likelihood of the counts. "
        f"{_inference('minimum', settings['parameters'])} The peaks are the most likely binomial mixture "
        f"(Galbraith and Green 1990), with their number {chosen}. The posterior of that number was sampled. "
        f"{sampling_sentence(ages.diagnostics, settings['seed'])}"
    )
    return Account(
        "Fission-track ages",
        ages.diagnostics.warning,
        f"The central age is {rows[1][1]} Ma (1 sigma). {ages.verdict()}",
        [
            Shown(ages, "radial"),
            table(["", "age in Ma, +- 1 sigma", ""], rows),
            rows_used(ages),
            *ages.reading(),
        ],
        {
            "The minimum age": [
                table(["method", "age in Ma"], limit_rows(ages.minimum, ages.level)),
                Shown(ages, "profile"),
            ],
            "Diagnostics": diagnostics_blocks(ages.diagnostics),
        },
        methods,
        settings,
    )


def _inference(noun: str, parameters: int) -> str:
    shape = f", and normal with sd {SHAPE_PRIOR_SD:g} for asinh((mode - {noun}) / sigma)" * (parameters == 4)
    return (
        f"The confidence interval is that of the profile likelihood. The posterior was found by quadrature. "
        f"Its prior was flat for the {noun} on the model's scale, Beta(1/2, 1/2) for the share there, "
        f"half-Cauchy for the others' mean distance from it, with the grains' spread as its scale{shape}."
    )
