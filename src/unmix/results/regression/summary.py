"""The tables and sentences of a mixture of regressions, for the summary and the report."""

from typing import Any

from unmix.families.interface import Link
from unmix.results.text import printable, with_interval

_SCALES = {Link.LOG_RATE: "the log of the mean", Link.LOG_ODDS: "the log odds"}


def parameter_rows(result: Any) -> list[list[str]]:
    """A line for each coefficient and each further parameter, with a cell for each component."""
    components = result.components

    def cells(name: str, *place: int) -> list[str]:
        def entry(figures: Any) -> Any:
            return figures[place[0]] if place else figures

        if f"{name}_interval" not in components[0]:
            return [f"{entry(c[name]):.5g}" for c in components]
        return [with_interval(entry(c[name]), entry(c[f"{name}_interval"])) for c in components]

    rows = [[printable(name), *cells("coefficients", a)] for a, name in enumerate(result.coefficient_names)]
    return rows + [[name, *cells(name)] for name in result.parameter_names]


def reading(result: Any) -> list[str]:
    """What the coefficients and parameters mean."""
    kernel = result.predictor.kernel
    scale = _SCALES.get(kernel.link, "the log of the values" if kernel.on_log_scale else None)
    sentences = [f"The coefficients are those of {scale}."] * bool(scale)
    sentences.append("Each mean is at the average of the predictors.")
    sentences += ["Each weight is an average over the rows."] * bool(result.weight_design.terms)
    return [" ".join(sentences)]
