"""The methods paragraph for the posterior of a mixture."""

from unmix.report.account import (
    listed,
    sampling_sentence,
)
from unmix.report.observations import kernel_phrase, observation_sentences, table_observation_sentences
from unmix.report.populations import column_sentences, table_sentences
from unmix.report.priors import COVARIANCE_PHRASES, prior_sentences
from unmix.results.fit import Fit
from unmix.results.text import counted_rows


def model_sentences(fit: Fit) -> list[str]:
    settings = fit.settings
    if _is_auto(fit):
        parts = "populations" if "background" in settings else "populations and strays"
    elif _has_several(fit):
        parts = f"multivariate normal components with {COVARIANCE_PHRASES[settings['covariance']]}"
    else:
        parts = kernel_phrase(fit)
    of = f" of {listed(fit.columns)}" if fit.columns else ""
    sentences = [f"We modelled {counted_rows(fit, 'observation')}{of} as a mixture of {parts}."]
    if _is_auto(fit):
        sentences += table_sentences(fit) if _has_several(fit) else column_sentences(fit)
    sentences += table_observation_sentences(fit) if _has_several(fit) else observation_sentences(fit)
    return sentences + prior_sentences(fit)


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
