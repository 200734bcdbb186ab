"""The posterior of k against a sum over the partitions of a few rows, with densities from SciPy."""

import numpy as np
import pytest
from enumeration import as_law, finite_evidence, grid, normal_grid, subset_evidence
from montecarlo import Z_LIMIT, z_of_shares
from scipy import special, stats

import unmix
from unmix.api.indicators import read_indicators
from unmix.models.latent_class import conjugate
from unmix.models.populations.model import STRAY_SHARE
from unmix.samplers import categories
from unmix.samplers.categories import STRENGTHS

RUN = {"prior_k": "uniform:4", "weight_concentration": 1, "ess": 1500, "seed": 1, "progress": False}
P_K = dict.fromkeys(range(1, 5), 0.25)


def laws(x, **options):
    """The prior on each parameter after the weight, whose scales come from the rows."""
    model = read_indicators(x, **options).model
    return [
        law
        for indicator, response in zip(model.indicators, model.responses, strict=True)
        for law in indicator.priors(
            response._replace(rows=response.rows.take(np.isfinite(response.rows.lower)))
        )
    ]


def hierarchy(law, levels, points):
    """Nodes for a component's value; nodes x hyperparameters of weights; and the latter's own weights."""
    scatters = np.array(law.scatters)
    centres, chances = normal_grid(law.centre, law.sd, levels, 4) if law.sd else ([law.centre], [1])
    nodes = law.centre + np.linspace(-1, 1, points) * (4 * law.sd + 5 * scatters.max())
    weights = stats.norm.pdf(nodes[:, None, None], np.reshape(centres, (-1, 1)), scatters).reshape(points, -1)
    hyper = np.outer(chances, law.chances)
    return nodes, weights / weights.sum(axis=0), hyper.ravel()


def exact_p_k(columns, as_stray=None):
    """Each column has its evidence as subsets x hyperparameters, and the weights of the latter.

    `as_stray` is each row's density as a stray, if there may be any.
    """
    evidence, hyper = columns[0]
    for own, weights in columns[1:]:
        evidence = (evidence[:, :, None] * own[:, None]).reshape(len(own), -1)
        hyper = np.outer(hyper, weights).ravel()
    masks, total = np.arange(len(evidence)), 0
    for kept in masks[-1:] if as_stray is None else masks[1:]:
        joint = finite_evidence(evidence[masks & kept == masks], P_K, 1.0, hyper).sum(axis=1)
        if as_stray is not None:
            is_stray = (kept >> np.arange(len(as_stray))) % 2 == 0
            joint *= (
                special.beta(*np.add(STRAY_SHARE, [is_stray.sum(), (~is_stray).sum()]))
                * as_stray[is_stray].prod()
            )
        total += joint
    return as_law(total)  # it is negligibly likely that every row is a stray


def test_angles_that_were_rounded():
    x, options = np.array([350.0, 0, 10, 20, 140, 170, 250]), {"kernel": "von-mises", "rounded": 10}
    log_spread, weights, hyper = hierarchy(laws(x, **options)[1], 16, 140)
    kappa = 1 / (np.exp(2 * log_spread) + np.radians(10 / 4) ** 2)
    means, (offsets, shares) = np.radians(np.arange(0, 360, 2.5)), grid(-5, 5, 6)
    gaps = np.radians(x[:, None] + offsets)[..., None, None] - means[:, None]
    density = np.tensordot(shares, stats.vonmises.pdf(gaps, kappa), (0, 1)).reshape(len(x), -1)
    evidence = subset_evidence(density, np.tile(weights, (len(means), 1)) / len(means))
    assert z_of_shares(unmix.fit(x, **options, **RUN).draws.k, exact_p_k([(evidence, hyper)])) < Z_LIMIT


def test_beta_binomial_counts_in_two_columns_with_a_gap():
    x = np.array([[0, 9], [1, 12], [7, np.nan], [9, 3], [14, 0], [5, 5]])
    options, columns = {"kernel": "beta-binomial", "failures": 20 - x}, []
    for column, (of_odds, _, of_dispersion) in zip(x.T, np.reshape(laws(x, **options), (2, 3)), strict=True):
        odds, odds_weights, odds_hyper = hierarchy(of_odds, 1, 120)
        raw, weights, hyper = hierarchy(of_dispersion, 16, 70)
        a, b = (np.outer(special.expit(sign * odds), np.exp(-raw)).ravel() for sign in (1, -1))
        density = np.where(np.isnan(column[:, None]), 1, stats.betabinom.pmf(column[:, None], 20, a, b))
        columns.append((subset_evidence(density, np.kron(odds_weights, weights)), np.kron(odds_hyper, hyper)))
    draws = unmix.fit(x, **options, **RUN).draws
    assert z_of_shares(draws.components, exact_p_k(columns, 21.0 ** -np.isfinite(x).sum(axis=1))) < Z_LIMIT


ANSWERS = {"yes": [0, 0, 0, 1, 1, 1, None], "kind": list("aaabbcc")}


@pytest.mark.parametrize("scans", [True, False])
def test_the_collapsed_sampler(scans, monkeypatch):
    """Without its scans, the splits and merges must do all the work."""
    monkeypatch.setattr(categories, "_SCANS", int(scans))
    (middles, chances), is_member = grid(0, 1, 24), (np.arange(128)[:, None] >> np.arange(7)) % 2
    u, v = (each.ravel() for each in np.meshgrid(middles, middles))
    simplices = [
        (np.column_stack([middles, 1 - middles]), chances),
        (np.column_stack([1 - u, u * v, u * (1 - v)]), 2 * u * np.outer(chances, chances).ravel()),
    ]
    columns, lone = [], 1.0
    for codes, (common, weights) in zip(
        [[0, 0, 0, 1, 1, 1, -1], [0, 0, 0, 1, 1, 2, 2]], simplices, strict=True
    ):
        totals = is_member @ (np.array(codes)[:, None] == np.arange(m := common.shape[1]))
        alpha = np.multiply.outer(STRENGTHS, m * common).reshape(-1, m)
        rising = special.poch(alpha, totals[:, None]).prod(axis=2)
        columns.append(rising / special.poch(alpha.sum(axis=1), totals.sum(axis=1)[:, None]))
        lone *= weights @ (common ** totals[-1]).prod(axis=1)
    strengths = (1 + np.eye(3)) / 12  # Pólya's urn
    hyper = np.einsum("st,i,j->sitj", strengths, simplices[0][1], simplices[1][1]).ravel()
    joint = np.zeros(5)
    for own, weights in zip(columns[0].T, hyper.reshape(len(columns[0].T), -1), strict=True):
        joint[: 1 + len(P_K)] += finite_evidence(own[:, None] * columns[1], P_K, 1.0, weights).sum(axis=1)
    joint[1] = P_K[1] * lone
    assert z_of_shares(unmix.fit(ANSWERS, **RUN | {"ess": 6000}).draws.k, as_law(joint)) < Z_LIMIT


def test_a_binary_and_a_nominal_column_with_a_gap(monkeypatch):
    monkeypatch.setattr(conjugate, "_ROWS_FOR_PARAMETER", 0)
    x = ANSWERS
    trend, _, _, first, _, second = laws(x)
    nodes, weights, hyper = hierarchy(trend, 12, 200)
    p = special.expit(np.sqrt(2) * nodes)
    binary = subset_evidence(np.array([1 - p] * 3 + [p] * 3 + [p**0]), weights), hyper
    (a, a_weights, a_hyper), (b, b_weights, b_hyper) = (hierarchy(law, 10, 50) for law in (first, second))
    logs = np.multiply.outer([-1, 0, 1], a)[..., None] / 2**0.5 + np.outer([1, -2, 1], b)[:, None] / 6**0.5
    density = special.softmax(logs, axis=0).reshape(3, -1)[[0, 0, 0, 1, 1, 2, 2]]
    nominal = subset_evidence(density, np.kron(a_weights, b_weights)), np.kron(a_hyper, b_hyper)
    assert z_of_shares(unmix.fit(x, **RUN).draws.k, exact_p_k([binary, nominal])) < Z_LIMIT
