"""The sentences of a methods paragraph on populations, which `kernel="auto"` fits."""

import math
from typing import Any

from unmix.report.account import listed


def column_sentences(fit: Any) -> list[str]:
    """The components of one column, their scale, and how they make populations."""
    kernel, is_shared = fit.predictor.kernel, fit.settings.get("sd") == "shared"
    has_background = "background" in fit.settings
    sentences = [
        "Each component was a normal variable passed through a smooth, rising function (Pati et al. 2011), "
        f"with a location, {'a spread common to all' if is_shared else 'a spread'}, and three parameters of "
        "shape: skew, tail weight and the asymmetry of the tails."
    ]
    if kernel.unit:
        shift = f"{'-' if kernel.origin >= 0 else '+'} {abs(kernel.origin):.4g}"
        sentences.append(
            f"The components were fitted to asinh((x {shift}) / {kernel.unit:.4g}), a log scale that was "
            "chosen from the data before sampling. Means and sds are reported on the original scale."
        )
    elif not has_background:
        sentences.append(
            "The components were fitted on the original scale, since the data did not favour a log scale."
        )
    if not fit.fuses_components:
        strays = ["Strays had a fixed, broad density."] * (not has_background)
        return [*sentences, "Each component was one population.", *strays]
    others = "held only a row or two, was a thin scatter, or copied a population with the decimal point moved"
    return [
        *sentences,
        "In every draw, components were fused into one population unless a valley lay between them or their "
        "rows could be told apart (Hennig 2010).",
        f"The background took the rows of any component that was too faint to stand out of it, {others}."
        if has_background
        else f"Strays were the rows of a fixed, broad density, and of any component that {others}.",
    ]


def table_sentences(fit: Any) -> list[str]:
    """The same for several columns."""
    is_truncated = "truncated" in fit.settings
    sentences = [
        "The components were multivariate Student, with learned degrees of freedom."
        if math.isfinite(fit.draws.df.max())
        else "The components were multivariate normal, since a pilot run found no heavy tails."
    ]
    if "piles" in fit.settings:
        sentences.append("Values at a floor or ceiling were imputed once from beyond it, by stochastic EM.")
    sentences += [] if is_truncated else [_transform_sentence(fit)]
    if sampled := fit.settings.get("sampled_rows"):
        sentences.append(
            f"The components were fitted to a sample of {sampled:,} rows that kept rare clusters, which acts "
            "as a power on the likelihood (Miller and Dunson 2019)."
        )
    if not fit.fuses_components:
        sentences.append("Each component was one population.")
        sentences += ["Strays had a fixed, broad density."] * ("background" not in fit.settings)
    else:
        sentences += [
            "In every draw, components were fused into one population where the density had no dip between "
            "them (Hennig 2010).",
            "The background took any group of components that was too faint to stand out of it."
            if "background" in fit.settings
            else "Strays were the rows of a fixed, broad density, and of any group of components that held "
            "too few rows, or was small and far wider than the populations.",
        ]
    return [
        *sentences,
        "Each population's share, means and covariances are those of its components."
        if is_truncated
        else "Each population's share, means and covariances are those of its rows on the original scale, "
        "under a Bayesian bootstrap (Rubin 1981), with intervals widened where populations overlap.",
    ]


def _transform_sentence(fit: Any) -> str:
    logs = [
        f"log({origin:.4g} - {name})"
        if bend < 0
        else f"log({name} {'-' if origin >= 0 else '+'} {abs(origin):.4g})"
        for name, bend, origin in zip(
            fit.columns, fit.working.bend, fit.working.transform.origin, strict=True
        )
        if bend
    ]
    if not logs:
        return "Pilot runs found that no column needed a shifted logarithm."
    return f"Pilot runs chose to fit {listed(logs)}, each continued as a straight line past the rows' bulk."
