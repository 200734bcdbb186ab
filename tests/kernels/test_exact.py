"""Each kernel and each kind of observation against its posterior by quadrature, for k up to 2.

The likelihoods are SciPy's. Two figures are compared: P(k = 2), and the predictive cdf at one point.
"""

import numpy as np
import pytest
from kernel_laws import LAWS, log_density
from montecarlo import Z_LIMIT, z_score
from scipy import special, stats

import unmix
from unmix.api.column import read_column
from unmix.priors.defaults import default_spreads

INF = np.inf
REAL = np.array([-1.9, -1.2, -0.8, -0.5, 0.1, 0.4, 1.3, 2.1, 2.4, 3.0])
POSITIVE = np.array([0.15, 0.4, 0.55, 0.7, 1.1, 1.6, 3.2, 4.4, 5.5, 8.0])
COUNTS = np.array([0, 0, 1, 1, 2, 2, 4, 5, 6, 7.0])
SIZES = np.array([6, 9, 8, 12, 7, 9, 10, 8, 11, 9.0])
ERRORS = np.array([0.3, 1.1, 0.5, 0.9, 1.4, 0.6, 0.8, 1.0, 0.7, 1.2])
CENSORED = unmix.Intervals(
    [-INF, 0.2, 0.55, 0.5, 1.1, 1, 3.2, 4, 5.5, 6], [0.3, 0.6, 0.55, 1, 1.1, 2, 3.2, INF, 5.5, INF]
)
BINNED = unmix.Intervals([0, 0, 1, 1, 2, 2, 3, 5, 6, 6], [0, 1, 1, 3, 2, 2, 5, 5, INF, 20])
ON_REAL, ON_POSITIVE = {"bounds": (-4, 5)}, {"bounds": (0, 10)}

CASES = {
    "student": (REAL, {"kernel": "student", **ON_REAL}),
    "laplace": (REAL, {"kernel": "laplace", "sd": "shared", **ON_REAL}),
    "lognormal": (POSITIVE, {"kernel": "lognormal", **ON_POSITIVE}),
    "exponential": (POSITIVE, {"kernel": "exponential", **ON_POSITIVE}),
    "gamma": (POSITIVE, {"kernel": "gamma", **ON_POSITIVE}),
    "weibull": (POSITIVE, {"kernel": "weibull", "sd": "shared", **ON_POSITIVE}),
    "poisson": (COUNTS, {"kernel": "poisson", **ON_POSITIVE}),
    "exposure": (COUNTS, {"kernel": "poisson", "exposure": ERRORS, "bounds": (0, 12)}),
    "binomial": (COUNTS, {"kernel": "binomial", "trials": SIZES, "bounds": (0, 1)}),
    "scale mixture": (REAL**3, {"mean": 0.3}),
    "errors alone": (REAL, {"errors": 2 * ERRORS, "sd": 0, **ON_REAL}),
    "errors and own spreads": (REAL, {"errors": ERRORS * (ERRORS > 0.4), **ON_REAL}),
    "errors on the log scale": (
        POSITIVE, {"kernel": "lognormal", "errors": ERRORS * POSITIVE / 2, "sd": "shared", **ON_POSITIVE}
    ),
    "rounded": (np.round(REAL), {"rounded": 1, **ON_REAL}),
    "intervals with errors": (CENSORED, {"errors": ERRORS, "sd": 1.5, **ON_POSITIVE}),
    "censored student": (CENSORED, {"kernel": "student", "sd": 2.5, **ON_POSITIVE}),
    "censored weibull": (CENSORED, {"kernel": "weibull", **ON_POSITIVE}),
    "censored gamma": (CENSORED, {"kernel": "gamma", "shape": 1.5, **ON_POSITIVE}),
    "binned poisson": (BINNED, {"kernel": "poisson", **ON_POSITIVE}),
    "binned binomial": (BINNED, {"kernel": "binomial", "trials": SIZES, "bounds": (0, 1)}),
    "known null": (REAL, {"known": {"mean": 0.3, "sd": 1.3}, **ON_REAL}),
    "known mean": (REAL, {"known": {"mean": 0.3}, "sd": "shared", **ON_REAL}),
    "point null": (REAL, {"known": {"mean": 0, "sd": 0}, "mean": 0, "errors": ERRORS * 2.2}),
    "extra zeros": (COUNTS[:7] // 2, {"kernel": "poisson", "known": {"mean": 0}, **ON_POSITIVE}),
    "truncated": (REAL, {"sd": 1.2, "truncated": (-2, 3.1), **ON_REAL}),
    "truncated with errors": (REAL, {"sd": 0.8, "errors": ERRORS, "truncated": (-2, INF), **ON_REAL}),
    "truncated and censored": (CENSORED, {"kernel": "exponential", "truncated": (0.1, 9), **ON_POSITIVE}),
    "zero-truncated": (COUNTS + 1, {"kernel": "poisson", "truncated": (1, INF), **ON_POSITIVE}),
}  # fmt: skip


class Quadrature:
    """Arrays over components have the axes mean x spread. Spreads are learned only without truncation."""

    def __init__(self, x, options, at, new_side):
        self.options, self.name = options, options.get("kernel", "normal")
        self.column = read_column(x, **{key: value for key, value in options.items() if key != "bounds"})
        lower, upper = (x.lower, x.upper) if isinstance(x, unmix.Intervals) else (x, x)
        half, self.window = options.get("rounded", 0) / 2, options.get("truncated", (-INF, INF))
        self.lower = np.maximum(np.append(np.subtract(lower, half), -INF), self.window[0])
        self.upper = np.minimum(np.append(np.add(upper, half), at), self.window[1])
        side = options.get("errors", options.get("exposure", options.get("trials")))
        side = np.full(len(lower), new_side) if side is None else side
        self.side = np.append(
            side / x if "errors" in options and self.name == "lognormal" else side, new_side
        )
        self.spreads, self.spread_pairs = self.spread_prior()

    def spread_prior(self):
        """Spreads, and the joint prior probability of two components' places among them."""
        problem = self.column.problem
        if self.column.spread is not None:
            return np.array([self.column.spread * problem.unit]), np.ones((1, 1))
        is_beside_null = self.options.get("known", {}).get("sd") == 0 and "mean" in self.options
        law, steps = default_spreads(problem, beside_null=is_beside_null), np.arange(-7, 4.5, 0.1)
        pairs = np.stack(np.meshgrid(steps, steps), axis=-1)
        joint = sum(
            chance * stats.multivariate_normal(cov=law.sd**2 + scatter**2 * np.eye(2)).pdf(pairs) * 0.01
            for scatter, chance in zip(law.scatters, law.chances, strict=True)
        )
        single = sum(
            chance * stats.norm.pdf(steps, scale=np.hypot(law.sd, scatter)) * 0.1
            for scatter, chance in zip(law.scatters, law.chances, strict=True)
        )
        joint = np.zeros_like(joint) if self.options.get("sd") == "shared" else joint
        # The mass beyond the grid belongs to an empty component, whose spread does not matter.
        return problem.unit * np.exp(law.centre + steps), joint + np.diag(single - joint.sum(axis=1))

    def components(self, fixed):
        """Each row's likelihood and chance of being seen, and the prior probability of each mean."""
        if "mean" in fixed:
            mean, chance = np.array([fixed["mean"]], float), np.ones(1)
        else:
            nodes, chance = special.roots_legendre(70 if "truncated" in self.options else 240)
            mean, chance = np.interp(nodes, [-1, 1], self.options["bounds"]), chance / 2
        spread = np.full_like(self.spreads, fixed["sd"]) if "sd" in fixed else self.spreads
        mean, spread = np.meshgrid(mean, spread, indexing="ij")
        parameters = self.column.problem.kernel.describe(0 * mean, spread) | {"mean": mean}
        if self.name == "lognormal":
            parameters["median"] = np.maximum(mean * np.exp(-(spread**2) / 2), 1e-300)
        if self.name == "weibull":
            parameters["scale"] = np.maximum(mean * parameters["scale"], 1e-300)
        step, likelihood, seen = self.name in ("poisson", "binomial"), [], []
        for lower, upper, side in zip(self.lower, self.upper, self.side, strict=True):
            law = LAWS[self.name](parameters, side)
            with np.errstate(all="ignore"):
                is_exact = lower == upper
                value = np.exp(log_density(law, lower)) if is_exact else law.sf(lower - step) - law.sf(upper)
                seen.append(law.sf(self.window[0] - step) - law.sf(self.window[1]))
            likelihood.append(np.nan_to_num(value))
        return np.array(likelihood), np.array(seen), chance

    def evidence(self):
        """k = 1, 2 x (without, with) the extra row, which lies below the point."""
        common = {key: self.options[key] for key in ("mean",) if key in self.options}
        first, second = self.components(self.options.get("known", common)), self.components(common)
        total = self.by_weights if "truncated" in self.options else self.by_subsets
        return np.transpose([total(first, second, rows) for rows in (len(self.side) - 1, len(self.side))])

    def by_subsets(self, first, second, rows):
        def subsets(likelihood, _, chance):
            products = np.ones((1, *likelihood.shape[1:]))
            for row in likelihood[: rows - 3]:
                products = np.concatenate([products, products * row])
            lasts = chance[np.newaxis, :, np.newaxis] * np.ones_like(products[:1])
            for row in likelihood[rows - 3 : rows]:
                lasts = np.concatenate([lasts, lasts * row])
            return np.einsum("ams,bms->abs", lasts, products).reshape(2**rows, -1)

        inside, outside, size = subsets(*first), subsets(*second)[::-1], np.bitwise_count(np.arange(2**rows))
        two = special.beta(size + 1, rows - size + 1) @ np.sum(inside @ self.spread_pairs * outside, axis=1)
        return inside[-1] @ self.spread_pairs.sum(axis=1), two

    def by_weights(self, first, _, rows):
        likelihood, seen, chance = first[0][:rows], first[1][:rows], first[2]
        nodes, widths = special.roots_legendre(60)
        weight = special.expit(3 * np.sinh(2.3 * nodes))  # crowded near 0 and 1
        widths = widths * weight * (1 - weight) * 6.9 * np.cosh(2.3 * nodes)

        def mixed(array):
            return array[:, :, np.newaxis] * weight + array[:, np.newaxis] * (1 - weight)

        two = np.einsum("abw,a,b,w", np.prod(mixed(likelihood) / mixed(seen), axis=0), chance, chance, widths)
        return np.prod(likelihood / seen, axis=0)[:, 0] @ chance, two


@pytest.mark.parametrize("case", CASES)
def test_posterior_is_exact(case):
    x, options = CASES[case]
    fit = unmix.fit(
        x, **{"kernel": "normal"} | options, prior_k="uniform:2", ess=2000, seed=1, effort=0.05, threads=1
    )
    assert fit.diagnostics.converged
    evidence = Quadrature(x, options, 1.0, fit.predictor.side).evidence()
    two, below = evidence[1, 0] / evidence[:, 0].sum(), evidence[:, 1].sum() / evidence[:, 0].sum()
    if evidence[0, 0] > 0:  # a component at 0 cannot be the only one
        assert 0.02 < two < 0.99
        assert abs(z_score(fit.draws.k == 2, two)) < Z_LIMIT
    drawn = fit.predictor.cdf(fit.predictor.seen(fit.mixtures), np.array([1.0]))
    assert abs(z_score(drawn.reshape(fit.draws.k.shape), below)) < Z_LIMIT
