"""The report on a fit whose weights differ between samples, or follow predictors."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.plots import pictures_of
from unmix.report import account_of
from unmix.report.account import Account, Blocks, Shown, listed
from unmix.report.markup import table
from unmix.results.text import counted, with_interval

_NEAREST_OF = 300  # samples, past which distances are left to the figure


def account(fit: Any) -> Account:
    pooled = account_of(fit.pooled)
    if fit.option == "weights_given":
        answer, methods = [*pooled.answer, *weight_blocks(fit)], weight_sentence(fit)
        if fit.settings.get("two_step"):
            methods += f" The logit was sampled after the {fit.noun}s, given each draw (Bakk and Kuha 2018)."
        return replace(pooled, answer=answer, methods=f"{pooled.methods} {methods}")
    rows, figures = fit.sample_rows(), [kind for kind in ("samples", "weights") if kind in pictures_of(fit)]
    sections: dict[str, Blocks] = {"The samples": [Shown(fit, kind) for kind in figures]}
    if 1 < len(fit.labels) <= _NEAREST_OF:
        sections["The samples"] += [Shown(fit, "distances"), *_nearest(fit)]
    if fit.settings.get("joint_samples"):
        source, kind = "with the sample as a predictor of their weights (Dayton and Macready 1988)", ""
    else:
        source, kind = "from all rows pooled", ", which is a cut posterior (Plummer 2015)"
    methods = (
        f"The rows came from {counted(len(fit.labels), 'sample')}. The {fit.noun}s were inferred {source}, "
        f"and each sample's weights were then sampled given each draw of them{kind}. The weights had a "
        f"hierarchical Dirichlet prior with a learned concentration, under which a {fit.noun} may be absent "
        "from a sample."
    )
    return replace(
        pooled,
        answer=[*pooled.answer, f"{fit.sample_caption}.", table(rows[0], rows[1:])],
        sections=sections | pooled.sections,
        methods=f"{pooled.methods} {methods}",
    )


def _nearest(fit: Any) -> Blocks:
    labels, median, lower, upper = fit.distances()
    nearest = (median + np.diag(np.full(len(labels), np.inf))).argmin(axis=1)
    rows = [
        [str(labels[s]), str(labels[t]), with_interval(median[s, t], (lower[s, t], upper[s, t]))]
        for s, t in enumerate(nearest)
    ]
    caption = f"Each sample's nearest neighbour, with a {100 * fit.level:g}% interval for their distance."
    return [caption, table([fit.sample_column, "nearest", "distance"], rows)]


def weight_blocks(result: Any) -> Blocks:
    blocks: Blocks = [Shown(result, "weights")] if result.weight_design.terms else []
    for caption, rows in result.weight_tables().items():
        blocks += [f"{caption}.", table(rows[0], rows[1:])]
    return blocks


def weight_sentence(result: Any) -> str:
    terms = result.weight_design.terms
    forms = [f"a natural cubic spline of {term.name}" if term.knots else term.name for term in terms]
    return (
        f"The weights followed a multinomial logit (Dayton and Macready 1988) in {listed(forms)}, and those "
        "reported for the components are averages over the rows."
    )
