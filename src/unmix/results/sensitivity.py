"""The posterior of k under other priors on k, by reweighting the draws."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arrays import Array
from unmix.priors.on_k import KPrior, PriorOnK, parse_k_prior
from unmix.results.fit import Fit
from unmix.results.probabilities import mode_of, text_keys
from unmix.results.text import framed, paragraphs, probability_table
from unmix.samplers.diagnostics import Diagnostics, effective_draws

LEAST_DRAWS = 100
"""With fewer effective draws after reweighting, a probability could be off by 0.1."""

MOST_UNSEEN = 0.05
"""The probability that may lie on values of k that no draw has."""

_WELL_MEASURED = 10  # effective draws of one k
_RULE_OF_THREE = 3.0  # what never shows in N draws has probability under 3 / N, with 95% confidence


@dataclass(frozen=True)
class Reweighted:
    """`p_k` under one prior. Where the draws do not support it, it is None and `refusal` says why."""

    name: str
    prior_k: KPrior
    p_k: dict[int, float] | None = None
    ess: float | None = None
    refusal: str | None = None

    @property
    def k(self) -> int | None:
        return None if self.p_k is None else mode_of(self.p_k)

    def to_dict(self) -> dict[str, Any]:
        p_k = self.p_k and text_keys(self.p_k)
        return vars(self) | {"prior_k": str(self.prior_k), "k": self.k, "p_k": p_k}


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """A row for the fit's own prior, then one for each other prior.

    `table["poisson:2"]` is that row's `p_k`, or raises a ValueError if it was refused.
    """

    n: int
    rows: tuple[Reweighted, ...]
    diagnostics: Diagnostics

    def __iter__(self) -> Iterator[Reweighted]:
        return iter(self.rows)

    def __getitem__(self, prior: PriorOnK) -> dict[int, float]:
        wanted = parse_k_prior(prior, self.n)
        for row in self.rows:
            if row.prior_k == wanted:
                if row.p_k is None:
                    raise ValueError(f"{row.name}: {row.refusal} Fit again with that prior.")
                return row.p_k
        raise KeyError(f"'{prior}' is not among {', '.join(row.name for row in self.rows)}.")

    def summary(self) -> str:
        laws = [(row.name, row.p_k) for row in self.rows if row.p_k is not None]
        laws[0] = (f"{laws[0][0]} (fitted)", laws[0][1])
        lines = [
            "The posterior of k under each prior:",
            *probability_table("prior", laws, not self.diagnostics.converged),
        ]
        if refused := [f"{row.name}: {row.refusal}" for row in self.rows if row.refusal]:
            lines += ["", "Each of these needs a fit of its own:", *paragraphs(refused)]
        return framed(self.diagnostics, [*lines, ""])

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "priors": [row.to_dict() for row in self.rows],
            "diagnostics": self.diagnostics.to_dict(),
        }

    def __repr__(self) -> str:
        return self.summary()


def sensitivity(fit: Fit, priors: Sequence[PriorOnK]) -> Sensitivity:
    ess = min(effective_draws(count.astype(float)) for count in (fit.draws.k, _counted_by_prior(fit)))
    rows = {fit.prior_k: Reweighted(fit.prior_k.label, fit.prior_k, fit.p_k, ess)}
    for given in priors or _standard_priors(fit.prior_k):
        prior = parse_k_prior(given, fit.n)
        name = prior.label if isinstance(given, KPrior) else str(given).strip().lower()
        if prior not in rows:
            rows[prior] = _reweight(fit, name, prior, ess)
    return Sensitivity(fit.n, tuple(rows.values()), fit.diagnostics)


def _counted_by_prior(fit: Fit) -> NDArray[np.int64]:
    """Chains x draws: the number of components, which may pass that of populations."""
    return vars(fit.draws).get("components", fit.draws.k)


def _standard_priors(own: KPrior) -> list[PriorOnK]:
    """Priors on either side of the fit's own, and the customary ones."""
    if own.family == "fixed":
        return []
    if own.is_dirichlet_process:
        return [*(KPrior("dp", (own.parameters[0] * times,)) for times in (0.5, 2)), "dp:1", "dp:ohn-lin"]
    rate = own.parameters[0] if own.family == "poisson" else 1.0
    near = (KPrior("poisson", (rate * times,)) for times in (0.25, 0.5, 2))
    return [*near, "poisson:1", "geometric:0.5", "uniform:10", "ohn-lin"]


def _reweight(fit: Fit, name: str, prior: KPrior, ess: float) -> Reweighted:
    def refused(reason: str) -> Reweighted:
        return Reweighted(name, prior, refusal=reason)

    if fit.fuses_components and "components" not in vars(fit.draws):
        return refused("the prior is on the components that populations are made of, which were not counted.")
    if prior.is_dirichlet_process != fit.prior_k.is_dirichlet_process:
        return refused("a Dirichlet process and a finite mixture also differ in their weights.")
    old, new = fit.prior_k.log_pmf(fit.n), prior.log_pmf(fit.n)
    new[: len(fit.settings.get("known", ()))] = -np.inf
    drawn = _counted_by_prior(fit).ravel()
    seen, place, hits = np.unique(drawn, return_inverse=True, return_counts=True)
    shares = hits / len(drawn)
    log_evidence = np.log(shares) - old[seen]
    log_total = np.logaddexp.reduce(log_evidence + new[seen])
    if log_total == -np.inf:
        return refused("it rules out every k that was drawn.")
    log_unseen = (
        np.where(
            np.isfinite(new), _most_log_evidence(fit, dict(zip(seen, shares, strict=True)), old, ess), 0.0
        )
        + new
    )
    log_unseen[seen] = -np.inf
    if np.logaddexp.reduce(log_unseen) - log_total > math.log(MOST_UNSEEN):
        side = "fewer" if log_unseen.argmax() < seen[shares.argmax()] else "more"
        return refused(f"it may favour {side} components than the draws reach.")
    p = np.exp(log_evidence + new[seen] - log_total)
    left = ess / float(np.sum(p * p / shares))  # Kish's share of draws that unequal weights leave
    if left < LEAST_DRAWS:
        return refused(f"it would rest on {left:.0f} effective draws, and {LEAST_DRAWS} are needed.")
    p_k = np.bincount(fit.draws.k.ravel(), (p / hits)[place])
    return Reweighted(name, prior, {k: float(q) for k, q in enumerate(p_k) if q > 0}, left)


def _most_log_evidence(fit: Fit, p_k: dict[int, float], log_prior: Array, ess: float) -> Array:
    """A ceiling on log(posterior / prior) at each k.

    How seldom a k was drawn gives one ceiling. Past the draws that soon says nothing, so the log evidence
    is also taken to be concave: it stays under the line from a k that is well measured through the
    ceiling at another. In a finite mixture that line may not fall towards large k, since empty
    components cost ever less.
    """
    steepest = -math.inf if fit.prior_k.is_dirichlet_process else 0.0
    k, shares = np.arange(len(log_prior)), np.zeros(len(log_prior))
    shares[list(p_k)] = list(p_k.values())
    direct = np.log(shares + 2 * np.sqrt(shares / ess) + _RULE_OF_THREE / ess) - log_prior
    ceilings, low, high = direct.copy(), min(p_k), max(p_k)
    near = [j for j in range(low - 1, high + 2) if j < len(k) and np.isfinite(direct[j])]
    for anchor in np.flatnonzero(shares * ess >= _WELL_MEASURED):
        for through in set(near) - {anchor}:
            rise = direct[through] - math.log(shares[anchor]) + log_prior[anchor]
            slope = rise / abs(through - anchor)
            slope, beyond = (max(slope, steepest), k > high) if through > anchor else (slope, k < low)
            ceilings[beyond] = np.minimum(ceilings, direct[through] + slope * np.abs(k - through))[beyond]
    return ceilings
