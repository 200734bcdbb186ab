"""Kernels with further parameters meet enumeration, through the public call."""

import numpy as np
import pytest
from enumeration import as_law, finite_evidence, normal_grid, subset_evidence
from montecarlo import Z_LIMIT, z_of_shares
from scipy import stats

import unmix
from unmix.api.column import read_column
from unmix.models.column import ColumnModel, response_of

RUN = {"seed": 1, "progress": False}


class Slanted(unmix.Kernel):
    """A split normal law, as a user would write it."""

    name = "slanted"
    parameters = (unmix.Parameter("log_ratio", sd=0.7),)

    @staticmethod
    def prepare(location, spread, shape):
        return location, spread * np.exp(-shape[0] / 2), spread * np.exp(shape[0] / 2)

    @staticmethod
    def log_density(x, side, component):
        location, left, right = component
        z = (x - location) / (left if x < location else right)
        return -z * z / 2 - np.log((left + right) * np.sqrt(np.pi / 2))

    def describe(self, location, spread, log_ratio):
        return {
            "mean": location + np.sqrt(8 / np.pi) * spread * np.sinh(log_ratio / 2),
            "log_ratio": log_ratio,
        }


def student(x, location, raw):
    df = 2 + np.exp(raw)
    return stats.t.pdf(x, df, location, np.sqrt(1 - 2 / df))


def negative_binomial(x, location, raw):
    return stats.nbinom.pmf(x, np.exp(-raw), 1 / (1 + np.exp(location + raw)))


def slanted(x, location, raw):
    sd = np.exp(np.where(x < location, -raw, raw) / 2)
    return stats.norm.pdf((x - location) / sd) / np.cosh(raw / 2)


VALUES = [-2.2, -1.7, -0.9, 0.3, 2.6, 3.1, 6.5]
CASES = {
    "student": (VALUES, {"kernel": "student", "df": "learned", "sd": 1.0}, student),
    "negative-binomial": ([0, 1, 1, 4, 9, 14, 30], {"kernel": "negative-binomial"}, negative_binomial),
    "own": (VALUES, {"kernel": Slanted(), "sd": 1.0}, slanted),
}


@pytest.mark.parametrize("case", CASES)
def test_p_k_matches_a_sum_over_partitions(case):
    x, options, density = CASES[case]
    problem = read_column(x, **options).problem
    [parameter], law = problem.kernel.parameters, ColumnModel(response_of(problem, 100)).priors()[0]
    assert len(law.scatters) == 1
    location, chance = normal_grid(
        problem.centre + problem.unit * law.centre, problem.unit * law.scatters[0], 300
    )
    levels, level_chances = normal_grid(parameter.centre, parameter.sd, 24)
    offsets, offset_chances = normal_grid(0, 1, 16)
    rows = np.reshape(x, (-1, 1, 1))
    evidence = [
        subset_evidence(
            density(rows, location[:, np.newaxis], level + parameter.scatter * offsets).reshape(len(x), -1),
            np.outer(chance, offset_chances).ravel(),
        )
        for level in levels
    ]
    joint = finite_evidence(np.transpose(evidence), dict.fromkeys(range(1, 5), 0.25), 1.0, level_chances)
    fit = unmix.fit(x, prior_k="uniform:4", ess=4000, **options, **RUN)
    assert z_of_shares(fit.draws.k, as_law(joint.sum(axis=1))) < Z_LIMIT


def test_overdispersed_counts_are_not_taken_for_more_components():
    rng = np.random.default_rng(0)
    x = rng.negative_binomial(5, 5 / (5 + np.tile([4, 60], 1500)))
    fit = unmix.fit(x, kernel="negative-binomial", ess=200, **RUN)
    assert fit.k == 2
    for component, mean in zip(fit.components_for(2, 0.999), (4, 60), strict=True):
        assert component.mean_interval[0] < mean < component.mean_interval[1]
        assert component.dispersion_interval[0] < 0.2 < component.dispersion_interval[1]
    assert fit.pdf(np.arange(1500)).sum() == pytest.approx(1, abs=1e-3)
    assert fit.cdf(30) == pytest.approx(fit.pdf(np.arange(31)).sum())
    assert stats.ks_2samp(fit.sample(3000, seed=1), x).pvalue > 0.001


def test_degrees_of_freedom_are_learned_from_many_rows(tmp_path):
    x = np.random.default_rng(0).standard_t(5, 50_000) + np.tile([0, 9], 25_000)
    fit = unmix.fit(x, kernel="student", df="learned", ess=200, level=0.999, **RUN)
    assert fit.k == 2
    assert all(4 < c.df_interval[0] < 5 < c.df_interval[1] < 6.5 for c in fit.components)
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


@pytest.mark.parametrize("options", [{"prior_k": "dp:1"}, {"known": {"mean": 0}}, {"sampler": "allocation"}])
def test_what_such_a_kernel_cannot_do_is_refused(options):
    with pytest.raises(ValueError, match="kernel that learns its shape"):
        unmix.fit([0, 1, 5, 9], kernel="negative-binomial", **options)
