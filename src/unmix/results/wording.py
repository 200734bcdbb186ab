"""What is said of a fit in words. The summary, the figure and the report all take it from here."""

from itertools import accumulate

import numpy as np

from unmix.results.fit import Fit
from unmix.results.probabilities import mode_of
from unmix.results.text import counted, most_probable, probability

_PLAUSIBLE = 0.9  # of the posterior of k
_NOTABLE_STRAYS = 3  # rows
_CLEAR_OF_ZERO = 0.1  # the 5% point over the mean, which is 0.05 with no stray row and 0.18 with one
_DOUBTFUL = 0.9


def chance(fit: Fit, p: float) -> str:
    """A probability, which is shown as rough unless the run converged."""
    return probability(p, rough=not fit.diagnostics.converged)


def answer(fit: Fit) -> str:
    """The one answer, in a sentence."""
    family = fit.settings.get("kernel")
    noun = f"{family} component" if fit.noun == "component" else fit.noun
    if fit.prior_k.family == "fixed":
        return f"Fixed at {counted(fit.k, noun)}."
    return f"Most probably {counted(fit.k, noun)} (probability {chance(fit, fit.p_k[fit.k])})."


def headline(fit: Fit) -> list[str]:
    """The answer, followed by how far off it could be and by any rows that it leaves out."""
    sentences = [answer(fit)]
    ranked = sorted(fit.p_k, key=fit.p_k.__getitem__, reverse=True)
    plausible = ranked[: 1 + sum(held < _PLAUSIBLE for held in accumulate(fit.p_k[k] for k in ranked))]
    if len(plausible) > 1:
        low, high = min(plausible), max(plausible)
        inside = sum(p for k, p in fit.p_k.items() if low <= k <= high)
        span = f"{low} or {high}" if high == low + 1 else f"from {low} to {high}"
        sentences.append(f"With probability {chance(fit, inside)} there are {span}.")
    if _has_strays(fit):
        share = f"{100 * fit.strays:.2g}%"
        sentences.append(f"About {share} of the rows are strays, which belong to no {fit.noun}.")
    if "background" in fit.settings:
        sentences.append(f"A flat background holds {fit.background:.0%} of the rows.")
    return sentences


def _has_strays(fit: Fit) -> bool:
    """Whether the rows show any. The prior alone leaves a share of about one row."""
    if not fit.strays:
        return False
    is_many = fit.strays * fit.n * (fit.settings.get("alpha") or 1.0) >= _NOTABLE_STRAYS
    return is_many or bool(np.quantile(fit.draws.strays, 0.05) > _CLEAR_OF_ZERO * fit.strays)


def prior_on_components(fit: Fit) -> str:
    return f"The prior, {fit.prior_k.label}, is on the components that populations are made of."


def table_caption(fit: Fit) -> str:
    return f"The {fit.noun}{'s' * (fit.k > 1)}, with {100 * fit.level:g}% intervals"


def shows_groups(fit: Fit) -> bool:
    """Whether groups say something that the components do not."""
    return fit.noun != "population" and 1 < len(fit.groups) < fit.k


def cautions(fit: Fit) -> list[str]:
    """What a reader of the table of components must be told."""
    components, lines = fit.components, []
    if fit.noun != "population" and fit.k > len(fit.groups):
        nouns = f"{fit.noun.capitalize()}s"
        lines.append(f"{nouns} in one group overlap: they may be populations, or only the shape of one.")
    for is_meant, problem in (
        (lambda c: c.probability < _DOUBTFUL, "may not exist"),
        (lambda c: c.ambiguous and c.probability >= _DOUBTFUL, "cannot be told apart well from the others"),
    ):
        if numbers := [str(j) for j, component in enumerate(components, 1) if is_meant(component)]:
            several = len(numbers) > 1
            which = " and ".join(filter(None, [", ".join(numbers[:-1]), numbers[-1]]))
            subject = f"{fit.noun.capitalize()}{'s' * several} {which}"
            lines.append(f"{subject} {problem}, so read {'their' if several else 'its'} figures loosely.")
    return lines


def other_counts(fit: Fit) -> list[str]:
    """The groups and the modes, which are details beside k."""
    sentences, rough = [], not fit.diagnostics.converged
    if fit.noun != "population":
        count = sum(not group.is_stray for group in fit.groups)
        strays = len(fit.groups) - count
        sentences.append(
            f"The {fit.noun}{'s form' if fit.k > 1 else ' forms'} {counted(count, 'well-separated group')} "
            f"(probability {chance(fit, fit.p_groups.get(count, 0.0))})"
            + f", and {strays} more of only a stray row or two" * bool(strays)
            + "."
        )
        if count != mode_of(fit.p_groups):
            sentences.append("The draws with other components divide the rows differently.")
    if modes := getattr(fit, "p_modes", None):
        sentences.append(f"The density has {most_probable(modes, 'mode', 'probability ', rough)}.")
    return [" ".join(sentences)] if sentences else []


def limit_note(most: int) -> str:
    return f"Some draws reached the limit of {most} components, so there may be more."
