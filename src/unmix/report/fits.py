"""The report on the posterior of a mixture."""

from typing import Any
from xml.etree.ElementTree import Element

from unmix.plots import pictures_of
from unmix.plots.multivariate import leads_with_projection
from unmix.report.account import (
    Account,
    Blocks,
    Shown,
    diagnostics_blocks,
    listed,
    rows_used,
)
from unmix.report.markup import table
from unmix.report.methods import model_sentences, sampler_of, sampler_sentences
from unmix.results.fit import Fit
from unmix.results.multivariate.summary import reading as table_reading
from unmix.results.summary import component_columns, group_rows
from unmix.results.text import counted_rows, plausible_ks, probability, with_interval
from unmix.results.univariate.summary import component_rows, cutoff_rows, reading
from unmix.results.wording import cautions, chance, headline, other_counts, prior_on_components, table_caption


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


def _components(fit: Any) -> Blocks:
    if len(fit.columns) > 1:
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
        if len(fit.columns) > 1
        else cutoff_rows(fit),
    }
    blocks: Blocks = []
    for caption, rows in tables.items():
        blocks += [caption, table(rows[0], rows[1:])] if rows else []
    return [*blocks, *cautions(fit)]


def _reading(fit: Any) -> list[str]:
    lines = table_reading(fit) if len(fit.columns) > 1 else reading(fit)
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
