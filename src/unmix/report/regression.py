"""The report on a mixture of regressions."""

from typing import Any

from unmix.plots import pictures_of
from unmix.report.account import Account, Blocks, Shown, diagnostics_blocks, listed, rows_used
from unmix.report.fits import influence, subject
from unmix.report.markup import table
from unmix.report.methods import model_sentences, sampler_of, sampler_sentences
from unmix.report.observations import kernel_phrase, observation_sentences
from unmix.report.varying import weight_blocks, weight_sentence
from unmix.results.regression.summary import reading
from unmix.results.text import counted, counted_rows
from unmix.results.wording import cautions, headline, table_caption


def account(result: Any) -> Account:
    rows, pictures, design = result.component_rows(), pictures_of(result), result.design
    figure: Blocks = [Shown(result, "regressions")] if design.terms else []
    rest: Blocks = [table(rows[0], rows[1:]), *reading(result), *weight_blocks(result)]
    rest.append(" ".join([rows_used(result), *result.notes]))
    title = f"Mixture of regressions for {subject(result)}"
    predictors = [f"Each component's location was linear in {listed(design.names)}."] if design.terms else []
    predictors += [weight_sentence(result)] if result.weight_design.terms else []
    if hasattr(result, "draws"):
        first, *model = model_sentences(result)
        return Account(
            title,
            result.diagnostics.warning,
            " ".join(headline(result)),
            [
                *figure,
                f"{table_caption(result)}. The probability is that each one exists.",
                *rest,
                *cautions(result),
            ],
            {
                "The prior's influence": [*[Shown(result, "k")] * ("k" in pictures), *influence(result)],
                "Diagnostics": [*diagnostics_blocks(result.diagnostics), Shown(result, "traces")],
            },
            " ".join([first, *predictors, *model, *sampler_sentences(result, sampler_of(result))]),
            {"prior_k": str(result.prior_k)} | result.settings,
        )
    found = counted(result.k, "component") + ", a number chosen by BIC" * bool(result.bic_by_k)
    sentences = [
        f"We modelled {counted_rows(result, 'observation')} as a mixture of {kernel_phrase(result)}.",
        *observation_sentences(result),
        *predictors,
        f"The mixture was estimated by maximum likelihood from several starts, and has {found}.",
    ]
    checks = f"The log-likelihood is {result.log_likelihood:.3f}, and BIC is {result.bic:.2f}."
    return Account(
        title,
        None if result.converged else "Do not rely on these figures yet. The search did not converge.",
        f"The estimate has {found}. It is one mixture, with no measure of doubt.",
        [*figure, *rest],
        {"Diagnostics": [checks, *[Shown(result, "bic")] * ("bic" in pictures)]},
        " ".join(sentences),
        result.settings,
    )
