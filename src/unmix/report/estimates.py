"""The report on a point estimate."""

from typing import TYPE_CHECKING, Any

from unmix.plots import pictures_of
from unmix.report.account import Account, Blocks, Shown, rows_used
from unmix.report.fits import subject
from unmix.report.markup import table
from unmix.report.observations import kernel_phrase, observation_sentences
from unmix.results.text import counted, counted_rows
from unmix.results.univariate.estimate import point_cells

if TYPE_CHECKING:
    from unmix.results.univariate.estimate import Estimate

_METHODS = {
    "em": "maximum likelihood from several starts",
    "dmm": "the denoised method of moments (Wu and Yang 2020)",
    "npmle": "nonparametric maximum likelihood",
}


def account(estimate: "Estimate") -> Account:
    (_, *names), *rows = point_cells(estimate.components)
    blocks: Blocks = [
        Shown(estimate),
        table(["component", *names], rows),
        " ".join([rows_used(estimate), *estimate.notes]),
    ]
    model = [
        f"We modelled {counted_rows(estimate, 'observation')} as a mixture of {kernel_phrase(estimate)}.",
        *observation_sentences(estimate),
    ]
    return point_account(
        estimate, f"{estimate.predictor.kernel.name} component", blocks, ["mixing", "radial"], model
    )


def point_account(estimate: Any, noun: str, answer: Blocks, further: list[str], model: list[str]) -> Account:
    """`further` names figures of the components, and `model` has the first sentences of the methods."""
    settings, pictures, found = estimate.settings, pictures_of(estimate), counted(estimate.k, noun)
    method = _METHODS[estimate.method]
    if settings.get("prior"):
        prior = (
            "the default prior"
            if settings["prior"] == "default"
            else "the prior of Richardson and Green (1997)"
        )
        method = f"the posterior mode under {prior}"
    chosen = ", a number chosen by BIC" if estimate.bic_by_k else ""
    seed = "" if settings.get("seed") is None else f" The seed was {settings['seed']}."
    checks: Blocks = [f"The log-likelihood is {estimate.log_likelihood:.3f}, and BIC is {estimate.bic:.2f}."]
    if estimate.gradient is not None:
        checks.append(f"The gradient function peaks at {estimate.gradient:.6f}; at the optimum it is 1.")
    sentences = [
        *model,
        f"The mixture was estimated by {method}, and has {counted(estimate.k, 'component')}{chosen}.{seed}",
    ]
    return Account(
        f"Mixture estimate for {subject(estimate)}",
        None if estimate.converged else "Do not rely on these figures yet. The search did not converge.",
        f"The estimate has {found}{chosen}. It is one mixture, with no measure of doubt; a Bayesian fit "
        "gives probabilities and intervals.",
        answer,
        {
            "The components": [Shown(estimate, kind) for kind in further if kind in pictures],
            "Diagnostics": [*checks, *[Shown(estimate, "bic")] * ("bic" in pictures)],
        },
        " ".join(sentences),
        {"method": estimate.method} | settings,
    )
