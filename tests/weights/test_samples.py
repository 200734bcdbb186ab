"""Components that samples share, with weights of each one's own."""

import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from montecarlo import Z_LIMIT, standard_error, z_score

import unmix
from unmix.api import samples, second_stage
from unmix.api.column import read_column
from unmix.data.standard_rows import grouped_by, standard_rows
from unmix.models.column import response_of
from unmix.samplers.sample_weights import SampleRows, first_weights, sweep_weights

RUN = {"seed": 1, "progress": False, "ess": 200, "threads": 1}
DENSITY = np.array([[1.0, 0.5, 0.01], [0.4, 1.0, 0.05], [0.01, 0.1, 1.0]])


def prior_draws(size, samples, k, rng):
    """Draws x samples x components, and log c."""
    presence, c = rng.random((size, 1, k)), rng.random(size) ** -2 - 1
    alpha = 1 + c[:, None, None] * rng.dirichlet(np.ones(k), (size, 1))
    weights = rng.gamma(alpha, size=(size, samples, k)) * (rng.random((size, samples, k)) < presence)
    kept = weights.any(axis=2).all(axis=1)
    return weights[kept] / weights[kept].sum(axis=2, keepdims=True), np.log(c[kept])


@pytest.mark.parametrize("counts", [[[0, 0, 0], [0, 0, 0]], [[3, 1, 0], [0, 2, 4]], [[70, 40, 3], [1, 0, 0]]])
def test_the_weights_match_importance_sampling_from_the_prior(counts):
    """With no rows, this is recovery of the prior."""
    rng, counts = np.random.default_rng(0), np.array(counts)
    density = DENSITY / DENSITY.sum(axis=0)
    weights, log_c = prior_draws(300_000, 2, 3, rng)
    logs = (counts * np.log(weights @ density.T)).sum(axis=(1, 2))
    importance = np.exp(logs - logs.max())
    cells, state = (
        SampleRows(np.array([0, 3, 6]), np.tile(np.arange(3), 2), counts.ravel()),
        first_weights(2, np.ones(3)),
    )
    drawn = []
    for _ in range(4000):
        sweep_weights(cells, density, np.ones(3), state, 4, rng)
        drawn.append(
            [*state.weights.ravel(), *(state.weights > 0).ravel(), np.tanh(state.log_common[-1] / 3)]
        )
    exact = np.column_stack([weights.reshape(-1, 6), weights.reshape(-1, 6) > 0, np.tanh(log_c / 3)])
    for own, theirs in zip(np.transpose(drawn), exact.T, strict=True):
        mean = np.average(theirs, weights=importance)
        error = np.linalg.norm(importance * (theirs - mean)) / importance.sum()
        assert abs(own.mean() - mean) < Z_LIMIT * np.hypot(error, standard_error(own) if own.std() else 1e-3)


def test_moves_between_overlapping_components_keep_the_prior():
    """Rows that every component explains equally say nothing, but make the pairs move."""
    rng, state = np.random.default_rng(1), first_weights(1, np.ones(2))
    cells, drawn = SampleRows(np.array([0, 1]), np.array([0]), np.array([500])), []
    for _ in range(4000):
        sweep_weights(cells, np.ones((1, 2)), np.ones(2), state, 4, rng)
        drawn.append(state.weights.all())
    assert abs(z_score(drawn, 1 / 3)) < Z_LIMIT


@given(st.integers(0, 1000), st.sampled_from(["exact", "errors", "rounded", "censored", "counts"]))
def test_each_row_is_placed_in_the_group_that_holds_it(seed, kind):
    rng = np.random.default_rng(seed)
    x, options = rng.normal(10, 2, 400), {}
    if kind == "errors":
        options = {"errors": rng.uniform(0.1, 1, 400)}
    elif kind == "rounded":
        x = x.round()
    elif kind == "censored":
        x = unmix.Intervals.censored(x, right=rng.random(400) < 0.2, left=False)
    elif kind == "counts":
        x, options = rng.poisson(x), {"kernel": "poisson", "exposure": rng.integers(1, 4, 400)}
    column = read_column(x, **options)
    groups, rows = response_of(column.problem, 30).rows, standard_rows(column.rows, column.problem, None)
    row, place, counts = grouped_by(groups, rows, np.arange(len(rows.counts)))
    found, rows = groups.take(place), rows.take(row)
    assert np.bincount(place, counts) == pytest.approx(groups.counts)
    assert ((found.lower <= rows.middle + 1e-9) & (rows.middle <= found.upper + 1e-9)).all()
    assert found.side == pytest.approx(rows.side)


TRUTH = {"a": [0.7, 0.3, 0.0], "b": [0.2, 0.4, 0.4], "c": [0.0, 0.5, 0.5]}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    component = np.concatenate(
        [np.repeat(range(3), np.multiply(own, 300).round().astype(int)) for own in TRUTH.values()]
    )
    return rng.normal(7.0 * component), np.repeat(list(TRUTH), 300)


@pytest.fixture(scope="module")
def fit(rows):
    return unmix.fit(rows[0], kernel="auto", samples=rows[1], **RUN)


def test_each_sample_gets_its_own_weights(fit):
    assert isinstance(fit, unmix.Fit)
    assert fit.k == 3
    for label, truth in TRUTH.items():
        assert fit.weights_by_sample[label] == pytest.approx(truth, abs=0.02)
        assert fit.presence_by_sample[label] == pytest.approx(np.greater(truth, 0) * 1.0, abs=0.1)
    _, median, lower, upper = fit.distances(0.99)
    for s, t in itertools.combinations(range(3), 2):
        gap = np.abs(np.subtract(*np.array([*TRUTH.values()])[[s, t]])).sum() / 2
        assert lower[s, t] < gap < upper[t, s]
    assert not median.diagonal().any()


def test_memberships_follow_the_sample(fit, rows):
    between = fit.membership([3.5, 3.5, 3.5], samples=["a", "c", None])
    assert between[0, 0] > between[2, 0] > 0.05 > between[1, 0]
    assert between[2] == pytest.approx(fit.pooled.membership([3.5])[0], abs=1e-3)
    assert fit.membership(rows[0]) == pytest.approx(fit.membership(rows[0], samples=rows[1]))
    assert fit.per_row()["p_2"] == pytest.approx(fit.membership(rows[0])[:, 1])
    with pytest.raises(ValueError, match="'d', which the fitted rows did not have"):
        fit.membership([1.0], samples=["d"])


def test_it_is_saved_pickled_and_reported(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for copy in (unmix.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert (copy.to_dict(), copy.summary()) == (fit.to_dict(), fit.summary())
    assert fit.with_level(0.5).to_dict()["samples"] != fit.to_dict()["samples"]
    fit.report(tmp_path / "fit.html")
    assert "cut posterior" in (tmp_path / "fit.html").read_text()


def test_a_second_stage_that_falls_short_is_reported(rows, monkeypatch):
    """Chains that never move from their different starts must be caught."""
    monkeypatch.setattr(samples, "sweep_weights", lambda *_: None)
    monkeypatch.setattr(second_stage, "_WORK_CAP", 0.01)
    fit = unmix.fit(rows[0], kernel="normal", k=3, sd=1, samples=rows[1], **RUN)
    assert "DID NOT CONVERGE" in fit.summary().splitlines()[0]
    assert fit.diagnostics.rhat_of["sample_weights"] > 2


def test_missing_labels_and_a_sample_of_one_row(rows):
    labels = rows[1].astype(object)
    labels[:5], labels[5] = None, "lone"
    fit = unmix.fit(rows[0], kernel="normal", k=3, samples=labels, **RUN)
    table = {row.sample: row for row in fit.sample_table()}
    assert (fit.n, table["a"].n, table["lone"].n) == (900, 294, 1)
    assert "Rows with no sample: 5." in " ".join(fit.notes)
    assert table["lone"].present[0] == 1
    assert np.ptp(table["lone"].weight_intervals[0]) > 0.5


def test_labels_tell_apart_populations_that_the_pooled_rows_do_not():
    rng, truth = np.random.default_rng(0), np.array([0, 0, 0.3, 0.5, 1, 1])
    x = rng.normal(2.0 * (rng.random((6, 80)) < truth[:, np.newaxis])).ravel()
    fit = unmix.fit(x, samples=np.repeat(range(6), 80), **RUN | {"ess": 50, "effort": 0.02})
    assert (fit.k, fit.settings["joint_samples"]) == (2, True)
    assert [own[1] for own in fit.weights_by_sample.values()] == pytest.approx(truth, abs=0.15)


def test_truncation_is_allowed_for():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(6.0 * (rng.random(6000) < np.tile([0.2, 0.6], 3000))), np.tile([1, 2], 3000)
    fit = unmix.fit(
        x[x > -0.5], kernel="normal", k=2, sd=1, truncated=(-0.5, None), samples=labels[x > -0.5], **RUN
    )
    assert [own[1] for own in fit.weights_by_sample.values()] == pytest.approx([0.2, 0.6], abs=0.03)


def test_several_columns(rows):
    x = np.column_stack([rows[0], np.random.default_rng(1).normal(size=900)])[::3]
    fit = unmix.fit(x, kernel="normal", k=3, samples=rows[1][::3], **RUN)
    for label, truth in TRUTH.items():
        assert fit.weights_by_sample[label] == pytest.approx(truth, abs=0.04)
    assert np.bincount(fit.partition().labels) == pytest.approx([90, 120, 90], abs=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"samples": ["a", "b"]}, "2 labels"),
        ({"samples": [None] * 3}, "every row's label is missing"),
        ({"samples": "site"}, "not a column's name"),
        ({"samples": [1, 1, 2], "given": [1, 2, 3]}, "cannot be combined with given"),
    ],
)
def test_bad_samples_are_refused_by_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        unmix.fit([1.0, 2.5, 7.0], **options)


def test_sandstones_without_young_grains_get_none_of_the_youngest_peak(data_dir):
    grains = pl.read_excel(data_dir / "raw/ExampleDataset_1.xlsx", sheet_name="ZrUPb")
    options = {"errors": grains["BestAge_err"], "samples": grains["Sample_ID"], "effort": 0.01}
    fit = unmix.fit(grains["BestAge"], kernel="auto", **options, **RUN)
    youngest = dict(grains.group_by("Sample_ID").agg(pl.min("BestAge")).rows())
    without = [label for label in fit.labels if youngest[label] >= 60]
    assert (len(fit.labels), len(without)) == (12, 9)
    assert fit.components[0].mean < 60
    assert max(fit.weights_by_sample[label][0] for label in without) < 0.005
