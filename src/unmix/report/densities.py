"""The report on a latent density, of one response or several."""

from typing import Any

from unmix.report.account import (
    Account,
    Blocks,
    Shown,
    diagnostics_blocks,
    listed,
    rows_used,
    sampling_sentence,
)
from unmix.report.markup import table
from unmix.results.latent.density import Density
from unmix.results.latent.figures import as_dict
from unmix.results.latent.joint import JointDensity
from unmix.results.probabilities import mode_of
from unmix.results.text import counted, most_probable, probability, with_interval

_TRANSFER = (
    "a transfer function of a uniform latent variable, plus normal noise (Pati et al. 2011). The transfer "
    "function had a Gaussian-process prior with a learned length scale"
)


def account(result: Density | JointDensity) -> Account:
    return _joint(result) if isinstance(result, JointDensity) else _single(result)


def _subject(names: Any, given: tuple[str, ...]) -> str:
    return listed(names) + (f" given {listed(given)}" if given else "")


def _single(density: Density) -> Account:
    figures, subject = as_dict(density, with_curve=False), _subject([density.column], density.given_columns)
    if density.given_columns:
        name = density.given_columns[0]
        medians = {each["given"][name]: _quantile(each, 0.5) for each in figures["conditional"][2::-1]}
        places = [f"{median} where {name} is {value:.6g}" for value, median in sorted(medians.items())]
        others = ", with the other predictors at their medians" * (len(density.given_columns) > 1)
        headline = f"The median of {density.column} is {listed(places)}{others}."
    else:
        modes = most_probable(density.p_modes, "mode", "probability ", not density.diagnostics.converged)
        headline = (
            f"The density has {modes}. The median is {_quantile(figures, 0.5)}, and nine values in ten lie "
            f"between {_quantile(figures, 0.05)} and {_quantile(figures, 0.95)}."
        )
    further = [
        Shown(
            density,
            "quantiles",
            {"against": place},
            f"The same against {name}, with the others at their medians.",
        )
        for place, name in enumerate(density.given_columns)
    ][1:]
    sentences = [
        f"We modelled {counted(density.n, 'observation')} of {subject} as {_TRANSFER}, centred on the "
        f"{density.settings['center']} family's quantile function.",
        *_variant(density),
        sampling_sentence(density.diagnostics, density.settings["seed"]),
    ]
    return Account(
        f"Density of {subject}",
        density.diagnostics.warning,
        f"{headline} Brackets hold {100 * density.level:g}% credible intervals.",
        [Shown(density), *further, _table(figures), " ".join([rows_used(density), *density.notes])],
        {
            "The prior's influence": [_departure(figures), Shown(density, "transfer")],
            "Diagnostics": [*diagnostics_blocks(density.diagnostics), Shown(density, "traces")],
        },
        " ".join(sentences),
        density.settings,
    )


def _joint(joint: JointDensity) -> Account:
    subject = _subject(joint.columns, joint.given_columns)
    names = [_subject([factor.column], factor.given_columns) for factor in joint.factors]
    product = " times ".join(f"the density of {name}" for name in names)
    sections: dict[str, Blocks] = {}
    checks: Blocks = []
    for name, factor in zip(names, joint.factors, strict=True):
        figures = as_dict(factor, with_curve=False)
        sections[f"Density of {name}"] = [Shown(factor), _table(figures), _departure(figures), *factor.notes]
        checks.append(f"{name}. {factor.diagnostics}")
    worst = next(factor for factor in joint.factors if factor.diagnostics is joint.diagnostics)
    traces = Shown(
        worst, "traces", None, f"The draws for {worst.column}, the slowest, with a colour for each chain."
    )
    sentences = [
        f"We modelled the density of {counted(joint.n, 'observation')} of {subject} as {product}.",
        f"In each, the response was {_TRANSFER}, centred on the quantile function of a parametric family.",
        *_variant(joint.factors[-1]),
        "The following figures are for the slowest factor.",
        sampling_sentence(joint.diagnostics, joint.settings["seed"]),
    ]
    return Account(
        f"Joint density of {subject}",
        joint.diagnostics.warning,
        f"The joint density is {product}. Brackets hold {100 * joint.level:g}% credible intervals.",
        [Shown(joint), " ".join([rows_used(joint), *joint.notes])],
        sections | {"Diagnostics": [*checks, traces]},
        " ".join(sentences),
        joint.settings,
    )


def _variant(density: Density) -> list[str]:
    sentences = []
    if density.settings["model"] != "paper":
        sentences.append(
            "Unlike in that paper, the transfer function was kept increasing and the noise could vary with "
            "the latent variable."
        )
    if density.given_columns:
        sentences.append("The location, scale and shape all varied smoothly with the predictors.")
    if density.errors.size:
        sentences.append(
            "Each row's known standard error was taken out, so the density is of the true values."
        )
    return [*sentences, "The posterior was sampled by Markov chain Monte Carlo."]


def _quantile(description: dict[str, Any], p: float) -> str:
    return next(with_interval(q["value"], q["interval"]) for q in description["quantiles"] if q["p"] == p)


def _table(figures: dict[str, Any]) -> Any:
    rough = not figures["diagnostics"]["converged"]
    rows = []
    for each in figures.get("conditional") or [figures]:
        modes = mode_of(each["p_modes"])
        where = [f"{value:.6g}" for value in each["given"].values()] if figures["given"] else []
        mean = with_interval(each["mean"], each["mean_interval"])
        quantiles = [_quantile(each, p) for p in (0.05, 0.5, 0.95)]
        rows.append([*where, mean, *quantiles, f"{modes} ({probability(each['p_modes'][modes], rough)})"])
    return table([*figures["given"], "mean", "5% point", "median", "95% point", "modes"], rows)


def _departure(figures: dict[str, Any]) -> str:
    departure = with_interval(figures["departure"]["median"], figures["departure"]["interval"])
    return (
        f"The prior is centred on the {figures['center']['family']} family. The data pull the transfer "
        f"function {departure} standard deviations away from that family's nearest member, in root mean "
        "square. Near 0, the family alone would do. Where rows are few, as in the far tails, the centre "
        "shapes the answer."
    )
