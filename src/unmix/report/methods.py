"""The methods paragraph for the posterior of a mixture."""

from typing import Any

from unmix.families.interface import Link
from unmix.priors.on_k import KPrior
from unmix.report.account import (
    listed,
    sampling_sentence,
)
from unmix.report.observations import kernel_phrase, observation_sentences, table_observation_sentences
from unmix.report.populations import column_prior_sentences, column_sentences, table_sentences
from unmix.results.fit import Fit
from unmix.results.text import counted_rows, with_spread

_COVARIANCES = {
    "adaptive": "covariances drawn towards a common shape by a learned amount",
    "full": "unrestricted covariances",
    "shared": "one covariance for all",
    "diagonal": "diagonal covariances",
}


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
        sentences.append("Each component's mean was uniform from {:g} to {:g}.".format(*settings["bounds"]))
    if "priors" in settings:
        return sentences + _law_sentences(fit)
    others = "Any other" if settings.get("bounds") else "The components'"
    default = f"{others} parameters had the software's default priors, whose scales are set from the data."
    return sentences + [default] * (not settings.get("prior"))


def _law_sentences(fit: Any) -> list[str]:
    kernel, sentences = fit.predictor.kernel, []
    scale = {Link.LOG_RATE: "log rates", Link.LOG_ODDS: "log odds"}.get(kernel.link)
    scale = scale or ("the natural logs" if kernel.on_log_scale else "the fitted scale")
    for name, law in fit.settings["priors"].items():
        if name == "log spread" and kernel.only_spread is not None:
            continue
        centre, sds = with_spread(law["centre"], min(law["sds"]), 2)[0], law["sds"]
        spread = f"sd {listed([f'{sd:.3g}' for sd in sds], 'or')}"
        if len(sds) > 1:
            spread += f" (with probabilities {listed([f'{p:g}' for p in law['chances']])})"
        if law["level_sd"]:
            about = (
                f"a common level with {spread}, and that level about {centre} with sd {law['level_sd']:.3g}"
            )
        else:
            about = f"{centre} with {spread}"
        if "tail" in law:
            about += f", but a tenth of that prior fell off as 1 / distance, out to {law['tail']:.3g}"
        subject = f"On {scale}, each" if name == "location" else "Each"
        sentences.append(f"{subject} component's {name} was normal about {about}.")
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


def _has_several(fit: Fit) -> bool:
    return len(fit.columns) > 1


def _is_auto(fit: Fit) -> bool:
    return fit.settings["kernel"] == "auto"
