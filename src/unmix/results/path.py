"""The posterior of k at each of several powers on the likelihood."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.results.fit import Fit
from unmix.results.kinds import kind_of, opened
from unmix.results.probabilities import text_keys
from unmix.results.result import Parts, Result
from unmix.results.text import counted, most_probable, paragraphs, probability_table

_USUAL_KIND = "univariate_fit"  # of the fits, which a saved path need not name


@dataclass(frozen=True, repr=False, eq=False)
class PowerPath(Result):
    """One fit for each power, from the lowest power to the highest."""

    fits: tuple[Fit, ...]

    @property
    def powers(self) -> Array:
        return np.array([fit.settings["alpha"] for fit in self.fits])

    @property
    def ks(self) -> NDArray[np.int64]:
        """1, 2, ... up to the largest k that was drawn."""
        return np.arange(1, 1 + max(max(fit.p_k) for fit in self.fits))

    @property
    def p_k(self) -> Array:
        """`powers` x `ks`."""
        ks = self.ks.tolist()
        return np.array([[fit.p_k.get(k, 0.0) for k in ks] for fit in self.fits])

    @property
    def k(self) -> NDArray[np.int64]:
        """The most probable k at each power."""
        return np.array([fit.k for fit in self.fits])

    def summary(self) -> str:
        n = self.fits[0].n
        laws = [(f"{power:.3g}", fit.p_k) for power, fit in zip(self.powers, self.fits, strict=True)]
        beside = {
            "as if rows": [f"{power * n:,.0f}" for power in self.powers],
            "well separated": [
                most_probable(fit.p_groups, "group", rough=not fit.diagnostics.converged) for fit in self.fits
            ],
        }
        notes = [
            "A low power forgives a slightly wrong kernel. Components that appear only at high powers may be "
            "fitting the shape of a population, or may be too slight for fewer rows to show.",
            *self.fits[-1].notes,
        ]
        title = f"The posterior of k for {counted(n, 'row')}, at each power on the likelihood:"
        table = probability_table("power", laws, bool(self.warning), beside)
        return "\n".join([*[f"{self.warning}\n"] * bool(self.warning), title, *table, "", *paragraphs(notes)])

    @property
    def warning(self) -> str | None:
        """What must be said first, if any of the runs did not converge."""
        slow = [f"{fit.settings['alpha']:.3g}" for fit in self.fits if not fit.diagnostics.converged]
        return (
            f"DID NOT CONVERGE at power {', '.join(slow)}. Raise effort to let it run longer."
            if slow
            else None
        )

    def to_dict(self) -> dict[str, Any]:
        steps = [
            {
                "alpha": fit.settings["alpha"],
                "prior_k": str(fit.prior_k),
                "k": fit.k,
                "p_k": text_keys(fit.p_k),
                "p_groups": text_keys(fit.p_groups),
                "diagnostics": fit.diagnostics.to_dict(),
            }
            for fit in self.fits
        ]
        last = self.fits[-1]
        return {"n": last.n, "rows_skipped": last.rows_skipped, "seed": last.settings["seed"], "path": steps}

    def to_parts(self) -> Parts:
        kind = kind_of(self.fits[0])
        settings = {} if kind == _USUAL_KIND else {"member_kind": kind}
        return Parts(settings, members=tuple(fit.to_parts() for fit in self.fits))

    @classmethod
    def from_parts(cls, parts: Parts) -> Self:
        kind = parts.settings.get("member_kind", _USUAL_KIND)
        return cls(tuple(opened(kind, member) for member in parts.members))
