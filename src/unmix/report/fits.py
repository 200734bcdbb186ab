"""The report on the posterior of a mixture."""

from typing import Any
from xml.etree.ElementTree import Element

from unmix.plots import pictures_of
from unmix.plots.multivariate import leads_with_projection
from unmix.priors.on_k import KPrior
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
from unmix.report.observations import kernel_phrase, observation_sentences, table_observation_sentences
from unmix.report.populations import column_prior_sentences, column_sentences, table_sentences
from unmix.results.fit import Fit
from unmix.results.multivariate.summary import reading as table_reading
from unmix.results.summary import component_columns, group_rows
from unmix.results.text import counted_rows, plausible_ks, probability, with_interval
from unmix.results.univariate.summary import component_rows, cutoff_rows, reading
from unmix.results.wording import cautions, chance, headline, other_counts, prior_on_components, table_caption

_COVARIANCES = {
    "adaptive": "covariances drawn towards a common shape by a learned amount",
    "full": "unrestricted covariances",
    "shared": "one covariance for all",
    "diagonal": "diagonal covariances",
}


def account(fit: Fit) -> Account:
    further = ["pairs"] * leads_with_projection(fit) + ["mixing", "radial"]
    methods = [*model_sentences(fit), *sampler_sentences(fit, sampler_of(fit))]
    return account_with(fit, [*_components(fit), *_reading(fit)], further, methods)


def account_with(fit: Fit, components: Blocks, further: list[str], methods: list[str]) -> Account:
    """`further` names figures of the components, which are shown if the fit has them."""
    pictures = pictures_of(fit)
    sections: dict[str, Blocks] = {
        f"How well the {fit.noun}s are known": [
            *other_counts(fit),
            *(Shown(fit, kind) for kind in further if kind in pictures),
        ],
        "The prior's influence": influence(fit),
        "Diagnostics": [*diagnostics_blocks(fit.diagnostics), Shown(fit, "traces")],
    }
    return Account(
        f"Mixture analysis of {subject(fit)}",
        fit.diagnostics.warning,
        " ".join(headline(fit)),
        [Shown(fit), *components, " ".join([rows_used(fit), *fit.notes])],
        sections,
        " ".join(methods),
        {"prior_k": str(fit.prior_k)} | fit.settings,
    )


def subject(result: Any) -> str:
    count = len(result.columns)
    return f"{count} columns" if count > 5 else listed(result.columns or [counted_rows(result, "value")])


def _has_several(fit: Fit) -> bool:
    return len(fit.columns) > 1


def _is_auto(fit: Fit) -> bool:
    return fit.settings["kernel"] == "auto"


def _components(fit: Any) -> Blocks:
    if _has_several(fit):
        rows, components = [[name, *cells] for name, cells in component_columns(fit).items()], fit.components
        for a, column in enumerate(fit.columns):
            for name in ("mean", "sd"):
                cells = (with_interval(c[name][a], c[f"{name}_interval"][a]) for c in components)
                rows.append([f"{column}: {name}", *cells])
    else:
        rows = component_rows(fit)
    tables = {
        f"{table_caption(fit)}. The probability is that each one exists.": rows,
        "The well-separated groups.": group_rows(fit),
        "Cut-offs between neighbours. Sensitivity is the share of the upper one that lies above the cut-off, "
        "and specificity the share of the lower one that does not.": []
        if _has_several(fit)
        else cutoff_rows(fit),
    }
    blocks: Blocks = []
    for caption, rows in tables.items():
        blocks += [caption, table(rows[0], rows[1:])] if rows else []
    return [*blocks, *cautions(fit)]


def _reading(fit: Any) -> list[str]:
    lines = table_reading(fit) if _has_several(fit) else reading(fit)
    return [" ".join(lines).replace("+-", "±")] if lines else []


def influence(fit: Fit) -> Blocks:
    if fit.prior_k.family == "fixed":
        return ["The number of components was fixed, so no prior on it played a part."]
    if fit.fuses_components:
        return [prior_on_components(fit), *_other_priors(fit)]
    shown = [k for k, p in fit.p_k.items() if p >= 0.01]
    rows = [
        ["prior", *(f"{fit.prior_p_k[k]:.2g}" for k in shown)],
        ["posterior", *(chance(fit, fit.p_k[k]) for k in shown)],
    ]
    return [
        f"Before the data, k = {fit.k} had probability {fit.prior_p_k[fit.k]:.2g} under "
        f"the prior {fit.prior_k.label}. After them, it has {chance(fit, fit.p_k[fit.k])}.",
        table(["", *(f"k = {k}" for k in shown)], rows),
        *_other_priors(fit),
    ]


def _other_priors(fit: Fit) -> Blocks:
    own, *others = fit.sensitivity()
    laws = {row.name: row.p_k for row in others if row.p_k is not None}
    blocks: Blocks = []
    if laws:
        changes = [f"{row.name} favours {row.k}" for row in others if row.k not in (None, fit.k)]
        verdict = f"The answer depends on the prior: {listed(changes)}." if changes else ""
        blocks += [
            "Reweighting the draws gives the posterior under other priors on k. "
            + (verdict or f"Each of those below also favours {fit.k}."),
            laws_table("prior", {f"{own.name} (used)": fit.p_k} | laws, not fit.diagnostics.converged),
        ]
    if refused := [f"{row.name}: {row.refusal}" for row in others if row.refusal]:
        blocks.append(
            " ".join(["These priors would need fits of their own, and may give other answers.", *refused])
        )
    return [
        *blocks,
        "The priors on the components' places and spreads also bear on k. They are not varied here.",
    ]


def laws_table(heading: str, laws: dict[str, dict[int, float]], rough: bool = False) -> Element:
    shown = plausible_ks(laws.values())
    rows = [[name, *(probability(law.get(k, 0.0), rough) for k in shown)] for name, law in laws.items()]
    return table([heading, *(f"k = {k}" for k in shown)], rows)


def model_sentences(fit: Fit) -> list[str]:
    settings = fit.settings
    if _is_auto(fit):
        parts = "populations" if "background" in settings else "populations and strays"
    elif _has_several(fit):
        parts = f"multivariate normal components with {_COVARIANCES[settings['covariance']]}"
    else:
        parts = kernel_phrase(fit)
    of = f" of {listed(fit.columns)}" if fit.columns else ""
    sentences = [f"We modelled {counted_rows(fit, 'observation')}{of} as a mixture of {parts}."]
    if _is_auto(fit):
        sentences += table_sentences(fit) if _has_several(fit) else column_sentences(fit)
    sentences += table_observation_sentences(fit) if _has_several(fit) else observation_sentences(fit)
    return sentences + prior_sentences(fit)


def prior_sentences(fit: Fit) -> list[str]:
    settings = fit.settings
    sentences = [_k_sentence(fit.prior_k, settings.get("weight_concentration") or 1)]
    if fit.fuses_components:
        sentences.append("That k counts components; the reported number is that of the populations.")
    if _is_auto(fit) and not _has_several(fit):
        sentences += column_prior_sentences(fit)
    elif settings.get("prior"):
        sentences.append("Means and variances had the priors of Richardson and Green (1997).")
    elif settings.get("bounds"):
        low, high = settings["bounds"]
        sentences.append(
            f"Each component's mean was uniform from {low:g} to {high:g}; any other parameters had the "
            "software's default priors, whose scales are set from the data."
        )
    else:
        sentences.append(
            "The components' parameters had the software's default priors, whose scales are set from "
            "the data."
        )
    return sentences


def _k_sentence(prior: KPrior, concentration: float) -> str:
    weights = f"the weights had a symmetric Dirichlet prior with concentration {concentration:g}"
    first, last = prior.parameters[0], prior.parameters[-1]
    if prior.is_dirichlet_process:
        return (
            "The mixing measure had a Dirichlet process prior (Ferguson 1973) with concentration "
            f"{first:.4g}."
        )
    if prior.family == "fixed":
        return f"The number of components was fixed at {first:g}, and {weights}."
    laws = {
        "poisson": f"k - 1 Poisson with mean {first:.4g}"
        + "".join(f" but geometric with ratio {ratio:.4g} from k = 7" for ratio in prior.parameters[1:2])
        + "".join(f" to {end:g}" for end in prior.parameters[2:]),
        "geometric": f"a geometric prior with success probability {first:.4g}",
        "binomial": f"k - 1 binomial with {first - 1:g} trials and probability {last:.4g}",
        "uniform": f"a uniform prior on 1 to {first:g}",
    }
    law = laws.get(prior.family, f"the prior {prior.label}")
    return f"The number of components k was unknown (Ohn and Lin 2023), with {law}, and {weights}."


def _power_sentence(fit: Fit) -> list[str]:
    power = fit.settings.get("alpha", 1)
    sources = "Bhattacharya et al. 2019; Miller and Dunson 2019"
    why = ", to allow for detail that no smooth shapes follow" * (_is_auto(fit) and not _has_several(fit))
    return [f"The likelihood was raised to the power {power:.4g}{why} ({sources})."] * bool(power != 1)


def sampler_of(fit: Fit) -> str:
    if _has_several(fit):
        how = "Gibbs steps on the rows' allocations, with split and merge moves"
    elif fit.settings.get("sampler") == "allocation":
        how = "Algorithm 8 of Neal (2000), with split and merge moves"
    elif fit.prior_k.family == "fixed":
        how = "Markov chain Monte Carlo"
    elif _is_auto(fit):
        how = "reversible-jump Markov chain Monte Carlo (Green 1995), with the rows' allocations summed out"
    else:
        how = (
            "reversible-jump Markov chain Monte Carlo (Richardson and Green 1997), with allocations "
            "summed out in the jumps"
        )
    return how


def sampler_sentences(fit: Fit, how: str) -> list[str]:
    return [
        *_power_sentence(fit),
        f"The posterior was sampled by {how}.",
        sampling_sentence(fit.diagnostics, fit.settings["seed"]),
        f"The {fit.noun}s were matched across all draws by the overlap of their densities, after Roodaki et "
        "al. (2014). Each one's probability is the share of draws that hold it, and its estimates, with "
        f"central {100 * fit.level:g}% credible intervals, are from draws in which it is neither split nor "
        "merged with another.",
    ]
