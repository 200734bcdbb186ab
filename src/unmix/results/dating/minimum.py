"""The result of `unmix.minimum`."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.dating.limit import AgeLimit, limit_rows
from unmix.results.result import IntervalResult, Parts, finite_or_none
from unmix.results.text import aligned, counted, left_out, paragraphs

_SAVED = ("rows_skipped", "column", "settings", "notes")


@dataclass(frozen=True, repr=False, eq=False)
class MinimumAge(IntervalResult):
    """The minimum of the grains' true values, or with `maximum=True` their maximum.

    `values` and `errors` are those of the rows that were used. Errors are at 1 sigma, and leave out `sd`.
    """

    rows_skipped: int
    column: str
    values: Array
    errors: Array
    limit: AgeLimit
    settings: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else ()

    @property
    def noun(self) -> str:
        return "maximum" if self.settings["maximum"] else "minimum"

    @property
    def estimate(self) -> float:
        """By maximum likelihood."""
        return float(self.from_working(self.limit.best.minimum))

    @property
    def median(self) -> float:
        """Of the posterior."""
        return float(self.from_working(self.limit.median))

    def interval(self, level: float | None = None) -> tuple[float, float]:
        """The posterior's central interval."""
        return self._in_units(self.limit.interval(self.level if level is None else level))

    def profile_interval(self, level: float | None = None) -> tuple[float, float]:
        """The profile likelihood's confidence interval. An end that the data leave open is 0 or infinite."""
        return self._in_units(self.limit.profile_interval(self.level if level is None else level))

    @property
    def parameters(self) -> dict[str, float]:
        """The most likely `share` of grains at the limit, and the `mode` and `sigma` of the others.

        Those two describe the normal distribution before it is truncated. `sigma` is that of the logs if
        the model is logged.
        """
        best = self.limit.best
        return {"share": best.share, "mode": float(self.from_working(best.mode)), "sigma": best.sigma}

    @property
    def log_likelihood(self) -> float:
        """At the maximum. If the model is logged it is that of the logs, as other programs report it."""
        return self.limit.best.log_likelihood

    @property
    def bic(self) -> float:
        return self.settings["parameters"] * math.log(self.n) - 2 * self.log_likelihood

    def from_working(self, working: Any) -> Any:
        return (
            np.exp(np.minimum(working, np.where(np.isinf(working), np.inf, 700)))
            if self.settings["log"]
            else working
        )

    @property
    def title(self) -> str:
        scale = "logged" if self.settings["log"] else "unlogged"
        words = {3: "three", 4: "four"}[self.settings["parameters"]]
        return f"{words}-parameter {self.noun} age model, {scale}"

    def reading(self) -> list[str]:
        """What the model assumed, what else it found, and the notes."""
        settings, found = self.settings, self.parameters
        extra = (
            f"a relative sd of {100 * settings['sd']:g}%"
            if settings["log"]
            else f"an sd of {settings['sd']:g}"
        )
        scatter = (
            f"Grains of one true value were taken to scatter by {extra} (sigma-b) on top of their errors."
            if settings["sd"]
            else "Grains of one true value were taken to differ by their errors alone. If they scatter more, "
            f"give that as sd (sigma-b), or the {self.noun} will be too extreme."
        )
        others = f"mode {found['mode']:.4g} and " * (settings["parameters"] == 4)
        form = "in percent" if settings["error_percent"] else "absolute"
        return [
            f"At the likelihood's maximum, {found['share']:.1%} of the grains lie at the {self.noun}. The "
            f"others follow a truncated normal with {others}sigma {found['sigma']:.3g}. The log-likelihood "
            f"is {self.log_likelihood:.3f}, and BIC is {self.bic:.2f}.",
            f"Errors were read as {settings['error_sigma']:g} sigma, {form}. {scatter}",
            *self.notes,
        ]

    def summary(self) -> str:
        name = f" of {self.column}" if self.column else ""
        unit = f", in {self.settings['unit']}" if self.settings.get("unit") else ""
        opening = f"{counted(self.n, 'row')}{name}{left_out(self.rows_skipped)}{unit}."
        return "\n".join(
            [
                *paragraphs([opening, f"The {self.noun}, by the {self.title}:"]),
                "",
                *aligned(limit_rows(self.to_dict(), self.level)),
                "",
                *paragraphs(self.reading()),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "column": self.column,
            "level": self.level,
            "estimate": self.estimate,
            "profile_interval": finite_or_none(self.profile_interval()),
            "median": self.median,
            "interval": list(self.interval()),
            "parameters": self.parameters,
            "log_likelihood": self.log_likelihood,
            "bic": self.bic,
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def to_parts(self) -> Parts:
        data = {"values": self.values, "errors": self.errors, **self.limit.arrays()}
        return Parts({name: getattr(self, name) for name in _SAVED}, {}, data)

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        saved = {name: parts.settings[name] for name in _SAVED}
        saved["notes"] = tuple(saved["notes"])
        data = parts.data
        return cls(values=data["values"], errors=data["errors"], limit=AgeLimit.from_arrays(data), **saved)

    def _in_units(self, working: Array) -> tuple[float, float]:
        low, high = self.from_working(working).tolist()
        return low, high
