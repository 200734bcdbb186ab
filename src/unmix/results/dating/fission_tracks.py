"""The result of `unmix.fission_tracks`."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from unmix.dating import fission_tracks as tracks
from unmix.numerics.arrays import Array
from unmix.results.dating.limit import AgeLimit, limit_rows
from unmix.results.probabilities import text_keys, whole_keys
from unmix.results.result import Component, IntervalResult, Parts
from unmix.results.text import aligned, counted, left_out, paragraphs, probability, with_spread
from unmix.samplers.diagnostics import Diagnostics

_ARRAYS = ("spontaneous", "induced", "peak_weights", "peak_shares")
_OLDEST = 4600.0  # Ma; a peak of grains without induced tracks has no upper limit
_SIGNIFICANT = 0.05  # the usual level of the chi-squared test


@dataclass(frozen=True, repr=False, eq=False)
class FissionTrackAges(IntervalResult):
    """A sample's ages in millions of years. Each `error` is 1 sigma, and includes the calibration's.

    `peak_shares` are the peaks' chances that a track is spontaneous, and `p_peaks` is the posterior of
    their number. `diagnostics` are those of that posterior.
    """

    rows_skipped: int
    spontaneous: Array
    induced: Array
    peak_weights: Array
    peak_shares: Array
    p_peaks: dict[int, float]
    limit: AgeLimit
    diagnostics: Diagnostics
    settings: dict[str, Any]

    @property
    def n(self) -> int:
        return len(self.spontaneous)

    @property
    def calibration(self) -> tracks.Calibration:
        return tracks.Calibration(*(self.settings[name] for name in tracks.Calibration._fields))

    @property
    def pooled(self) -> Component:
        """The `age` of the total counts, and its `error`."""
        return Component(self.calibration.age_with_error(*tracks.pooled(self.spontaneous, self.induced)))

    @cached_property
    def central(self) -> Component:
        """The central `age`, its `error`, and the relative `dispersion` of the grains' true ages."""
        ratio, log_variance, dispersion = tracks.central(self.spontaneous, self.induced)
        return Component(self.calibration.age_with_error(ratio, log_variance), dispersion=float(dispersion))

    @property
    def chi_squared(self) -> Component:
        """The test that all grains have one age: its `statistic`, `df` and `p_value`."""
        return Component(tracks.homogeneity(self.spontaneous, self.induced))

    @property
    def peaks(self) -> list[Component]:
        """The most likely binomial mixture, youngest first: `age`, `error`, `weight` and `weight_error`."""
        weights, shares = self.peak_weights, self.peak_shares
        variances = tracks.peak_variances(self.spontaneous, self.induced, weights, shares)
        return [
            Component(
                self.calibration.age_with_error(share / (1 - share), of_ratio),
                weight=float(weight),
                weight_error=None if math.isnan(of_weight) else math.sqrt(of_weight),
            )
            for weight, share, of_weight, of_ratio in zip(weights, shares, *variances, strict=True)
        ]

    @property
    def minimum(self) -> Component:
        """Its `estimate` with `profile_interval`, and the posterior's `median` with `interval`."""
        limit, error = self.limit, self.calibration.relative_error
        working = {
            "estimate": limit.best.minimum,
            "profile_interval": limit.profile_interval(self.level, error),
            "median": limit.median,
            "interval": limit.interval(self.level, error),
        }
        ages = {name: self.from_working(value).tolist() for name, value in working.items()}
        return Component(ages, share=limit.best.share)

    def per_row(self) -> dict[str, Array]:
        """For each grain that was used: its `age`, its `error` from counting alone, and its `peak`.

        A grain with no tracks of one kind gets half a track more of each.
        """
        halves = 0.5 * (self.spontaneous * self.induced == 0)
        spontaneous, induced = self.spontaneous + halves, self.induced + halves
        ages = self.calibration.age(spontaneous / induced)
        members = tracks.peak_membership(self.spontaneous, self.induced, self.peak_weights, self.peak_shares)
        errors = ages * np.sqrt(1 / spontaneous + 1 / induced)
        return {"age": ages, "error": errors, "peak": members.argmax(axis=1) + 1}

    def from_working(self, log_ratio: Any) -> Any:
        return self.calibration.age(np.exp(log_ratio))

    def age_rows(self) -> list[list[str]]:
        rows = [
            ["pooled age", _with_error(self.pooled), ""],
            ["central age", _with_error(self.central), f"dispersion {self.central.dispersion:.1%}"],
        ]
        for number, peak in enumerate(peaks := self.peaks, 1):
            error = f" +- {peak.weight_error:.2f}" if peak.weight_error and len(peaks) > 1 else ""
            rows.append([f"peak {number}", _with_error(peak), f"weight {peak.weight:.2f}{error}"])
        return rows

    def verdict(self) -> str:
        test = self.chi_squared
        meaning = (
            "The grains differ by more than counting explains, so the pooled age describes none of them."
            if test.p_value < _SIGNIFICANT
            else "The grains are consistent with one age."
        )
        return (
            f"Chi-squared is {test.statistic:.2f} on {counted(test.df, 'degree')} of freedom "
            f"(p {probability(test.p_value)}). {meaning}"
        )

    def reading(self) -> list[str]:
        zeta, zeta_error, rho_d, rho_d_error = self.calibration
        rough = not self.diagnostics.converged
        chances = ", ".join(f"{k} ({probability(p, rough)})" for k, p in self.p_peaks.items() if p >= 0.02)
        chosen = "was given" if self.settings["k"] else "was chosen by BIC"
        return [
            f"The number of peaks {chosen}. Its posterior probabilities are: {chances}.",
            f"Ages use a zeta of {zeta:g} +- {zeta_error:g} yr cm2 and a dosimeter's density of "
            f"{rho_d:,.0f} +- {rho_d_error:,.0f} tracks per cm2. Their errors include any in these.",
        ]

    def summary(self) -> str:
        opening = (
            f"{counted(self.n, 'grain')}{left_out(self.rows_skipped)}, with {self.spontaneous.sum():,.0f} "
            f"spontaneous and {self.induced.sum():,.0f} induced tracks."
        )
        return "\n".join(
            [
                *paragraphs(filter(None, [self.diagnostics.warning, opening, self.verdict()])),
                "",
                "Ages in Ma, +- 1 sigma:",
                *(line.rstrip() for line in aligned(self.age_rows())),
                "",
                f"The minimum age in Ma, by the model with {self.settings['parameters']} parameters:",
                *aligned(limit_rows(self.minimum, self.level)),
                "",
                *paragraphs(self.reading()),
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "rows_skipped": self.rows_skipped,
            "spontaneous": int(self.spontaneous.sum()),
            "induced": int(self.induced.sum()),
            "level": self.level,
            **{name: dict(getattr(self, name)) for name in ("chi_squared", "pooled", "central", "minimum")},
            "peaks": [dict(peak) for peak in self.peaks],
            "p_peaks": text_keys(self.p_peaks),
            "diagnostics": self.diagnostics.to_dict(),
            "settings": self.settings,
        }

    def to_parts(self) -> Parts:
        saved = {
            "rows_skipped": self.rows_skipped,
            "p_peaks": text_keys(self.p_peaks),
            "diagnostics": asdict(self.diagnostics),
            "settings": self.settings,
        }
        return Parts(saved, {}, {name: getattr(self, name) for name in _ARRAYS} | self.limit.arrays())

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        saved = parts.settings
        return cls(
            rows_skipped=saved["rows_skipped"],
            p_peaks=whole_keys(saved["p_peaks"]),
            limit=AgeLimit.from_arrays(parts.data),
            diagnostics=Diagnostics(**saved["diagnostics"]),
            settings=saved["settings"],
            **{name: parts.data[name] for name in _ARRAYS},
        )


def _with_error(figures: Component) -> str:
    if figures.age > _OLDEST:
        return "too old to date"
    if not figures.error or figures.error > 100 * figures.age:  # a peak at an age of 0, or a repeated one
        return f"{figures.age:.1f}"
    return " +- ".join(with_spread(figures.age, figures.error, 2))
