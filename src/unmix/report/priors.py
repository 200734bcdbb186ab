"""The sentences of a methods paragraph that state the priors."""

from typing import Any

from unmix.families.interface import Link
from unmix.models.populations.model import SHAPES, STRAY_SHARE, TRUNCATED_STRAY_SHARE
from unmix.priors.components import FIXED, OWN, SHARED
from unmix.priors.on_k import KPrior
from unmix.report.account import listed
from unmix.results.fit import Fit
from unmix.results.text import with_spread
from unmix.samplers.categories import STRENGTHS

COVARIANCE_PHRASES = {
    "adaptive": "covariances drawn towards a common shape by a learned amount",
    "full": "unrestricted covariances",
    "shared": "one covariance for all",
    "diagonal": "diagonal covariances",
}
_SHAPE_NAMES = {FIXED: "all normal", SHARED: "all of one shape", OWN: "each of its own shape"}


def _count_sentences(fit: Fit) -> list[str]:
    """The priors on the number of components, and on their weights."""
    fused = "That k counts components; the reported number is that of the populations."
    return [
        _k_sentence(fit.prior_k, fit.settings.get("weight_concentration") or 1),
        *[fused] * fit.fuses_components,
    ]


def prior_sentences(fit: Fit) -> list[str]:
    settings, sentences = fit.settings, _count_sentences(fit)
    if "pooling" in settings.get("priors", ()):
        return sentences + _table_sentences(fit)
    if settings["kernel"] == "auto" and len(fit.columns) <= 1:
        sentences += _shape_sentences(fit)
    elif settings.get("prior"):
        sentences.append("Means and variances had the priors of Richardson and Green (1997).")
    elif settings.get("bounds"):
        sentences.append("Each component's mean was uniform from {:g} to {:g}.".format(*settings["bounds"]))
    if "priors" in settings:
        return sentences + _law_sentences(fit)
    others = "Any other" if settings.get("bounds") else "The components'"
    default = f"{others} parameters had the software's default priors, whose scales are set from the data."
    return sentences + [default] * (not settings.get("prior"))


def class_prior_sentences(fit: Any) -> list[str]:
    if fit.settings.get("sampler") != "allocation":
        return prior_sentences(fit)
    strengths = listed([f"{strength:g}" for strength in STRENGTHS], "or")
    return [
        *_count_sentences(fit),
        "In a column of m categories, each class's probabilities were Dirichlet with the parameters m c b. "
        f"The common shares b were uniform, and the strength c was {strengths}, with chances that were "
        "uniform too. A lone class had the probabilities b.",
    ]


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
        if name == "slope":
            sentences.append("Predictors were centred, made uncorrelated and given an sd of 1.")
            name += ", less that of one regression through all the rows,"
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


def _shape_sentences(fit: Any) -> list[str]:
    shapes = ", ".join(f"{_SHAPE_NAMES[kind]} {chance:g}" for kind, chance in SHAPES.items())
    sentences = [f"The prior probabilities of the components' shapes were: {shapes}."]
    if "background" in fit.settings:
        return [*sentences, "Locations were uniform over the observed range."]
    a, b = TRUNCATED_STRAY_SHARE if fit.predictor.truncated else STRAY_SHARE
    return [*sentences, f"The share of the strays' fixed density had a Beta({a:g}, {b:g}) prior."]


def _table_sentences(fit: Any) -> list[str]:
    laws, (least, most) = fit.settings["priors"], fit.settings["priors"]["pooling"]
    subject = "The components' one" if laws["covariance"] == "shared" else "Each"
    degrees = f"{least:g} degrees of freedom"
    if least < most:
        degrees = f"degrees of freedom between {least:g} and {most:g}, whose excess over "
        degrees += f"{laws['block'] - 1} was log-uniform"
    sentences = [
        "Let C be the covariance of the fitted columns without their wild values. Each component's mean was "
        f"normal about the centre of the rows with covariance {laws['mean_variance']:.3g} C, but "
        f"{laws['wild_share']:.0%} of that prior was a wide Cauchy law.",
        f"{subject} precision matrix was Wishart about the inverse of a matrix S, with {degrees}.",
        f"That matrix was Wishart about C, with {laws['shape_df']:g} degrees of freedom.",
    ]
    if laws["covariance"] == "diagonal":
        sentences.append("Those two laws held for each column alone, since the covariances were diagonal.")
    if "df" in laws:
        sentences.append(
            "The Student degrees of freedom were log-uniform from {:g} to {:g}.".format(*laws["df"])
        )
    if "strays" in laws:
        rest = "background" if "background" in fit.settings else "strays' fixed density"
        sentences.append(f"In the Dirichlet prior, the {rest} had the parameter {laws['strays']:g}.")
    return sentences
