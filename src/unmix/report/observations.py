"""The sentences of a methods paragraph on the rows and the kernel, for fits and estimates alike."""

from typing import Any

from unmix.families.interface import Link
from unmix.results.multivariate.summary import known_sentences, limits_phrase


def kernel_phrase(result: Any) -> str:
    """Such as "normal components with a common, unknown sd"."""
    settings, kernel = result.settings, result.predictor.kernel
    traits = [f"{settings['df']:g} degrees of freedom"] if settings.get("df") else []
    for name in ("mean", "sd", "shape"):
        shown = "sd on the log scale" if name == "sd" and kernel.on_log_scale else name
        if settings.get(name) == "shared":
            traits.append(f"a common, unknown {shown}")
        elif settings.get(name) is not None:
            traits.append(f"a known {shown} of {settings[name]:g}")
    return f"{kernel.name} components" + f" with {' and '.join(traits)}" * bool(traits)


def observation_sentences(result: Any) -> list[str]:
    settings, rows, link = result.settings, result.data, result.predictor.kernel.link
    sentences = []
    for known in settings.get("known") or ():
        values = " and ".join(f"{name} {value:g}" for name, value in known.items())
        sentences.append(f"One component was fixed at {values}.")
    if settings.get("error_scale"):
        sentences.append("Each row's known error was added to its lognormal true value.")
    elif rows.side is not None and result.predictor.kernel.name == "auto":
        sentences.append(
            "Each row's known standard error, carried to the fitted scale by the delta method, was added in "
            "quadrature to its component's spread, and drew a learned shape towards the normal."
        )
    elif rows.side is not None and link == Link.SHIFT:
        sentences.append("Each row's known standard error was added in quadrature to its component's spread.")
    elif rows.side is not None:
        sentences.append(f"The likelihood used each row's own {link.side_name}.")
    if "row_weights" in settings:
        sentences.append(
            f"The likelihood weighted {settings['weighted_rows']:,} rows, with the weights scaled to an "
            f"effective sample size of {settings['effective_n']:,}."
        )
    if codes := settings.get("missing_codes"):
        sentences.append(
            f"Rows coded {' or '.join(f'{code:.10g}' for code in codes)} were left out as missing."
        )
    for name in ("floor", "ceiling"):
        if name in settings:
            sentences.append(f"Values at the {name} of {settings[name]:.10g} were treated as censored.")
    if limit := settings.get("detection_limit"):
        sentences.append(f"Those at the floor were taken to lie below {limit:.4g}.")
    if ratio := settings.get("dilution"):
        sentences.append(f"Each value stood for a {ratio:.3g}-fold range, with itself as the geometric mean.")
    if not rows.all_exact:
        sentences.append("Binned or censored rows entered as the probability of their interval.")
    if step := settings.get("rounded"):
        way = "down to a multiple of" if "rounded_down" in settings else "to the nearest"
        sentences.append(f"Values were treated as rounded {way} {step:.6g}.")
    if "background" in settings:
        sentences.append(
            "A further component was flat over the observed range, with a uniform prior on its share."
        )
    if result.predictor.truncated:
        low, high = result.predictor.truncated
        sentences.append(
            f"The likelihood allowed for truncation to the range from {low:g} to {high:g}, so the weights "
            "refer to the whole population."
        )
    return sentences


def table_observation_sentences(fit: Any) -> list[str]:
    sentences = known_sentences(fit)
    if fit.errors is not None:
        kind = "variances were" if fit.errors.ndim == 2 else "covariance was"
        sentences.append(f"Each row's known error {kind} added to its component's covariance.")
    if "truncated" in fit.settings:
        sentences.append(
            f"The likelihood allowed for truncation to {limits_phrase(fit)}, by drawing the rows that were "
            "not seen. So the weights refer to the whole population."
        )
    if "background" in fit.settings:
        sentences.append("A further component was flat within those limits, and its share was learned.")
    return sentences
