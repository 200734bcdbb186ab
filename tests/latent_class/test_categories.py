"""Latent classes of binary, nominal and ordinal columns, alone or beside continuous ones."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.api.indicators import read_indicators
from unmix.data.herding import herded
from unmix.models.latent_class.dependence import coarsening_for

RUN = {"ess": 100, "seed": 1, "progress": False}


def answers(size=300):
    """Two classes, and a column of each kind."""
    rng, truth = np.random.default_rng(0), np.arange(size) % 2

    def column(labels, first):
        chances = np.array([first, first[::-1]])[truth]
        return np.array(labels, object)[rng.multinomial(1, chances).argmax(axis=1)]

    table = {
        "smokes": column(["no", "yes"], [0.9, 0.1]),
        "runs": column([False, True], [0.15, 0.85]),
        "sex": column([1, 2], [0.8, 0.2]),
        "colour": column(["red", "green", "blue"], [0.7, 0.2, 0.1]),
        "mood": column([1, 2, 3, 4, 5], [0.45, 0.3, 0.15, 0.07, 0.03]),
    }
    for cells in table.values():
        cells[rng.random(size) < 0.05] = None
    return table, truth


def test_classes_are_found_in_columns_of_every_kind():
    table, truth = answers()
    fit = unmix.fit(table, ordinal="mood", level=0.999, **RUN)
    assert fit.k == 2
    assert adjusted_rand_score(truth, fit.partition(pd.DataFrame(table).iloc[:, ::-1]).labels) > 0.8
    first = fit.components[0]
    for column, label, p in [("smokes", "yes", 0.1), ("colour", "red", 0.7), ("mood", "2", 0.3)]:
        low, high = first.categories_interval[column][label]
        assert low < p < high
        assert sum(first.categories[column].values()) == pytest.approx(1)
    every = list(itertools.product(*(set(cells) - {None} for cells in table.values())))
    assert fit.pdf(every).sum() == pytest.approx(1)
    assert fit.pdf(["yes", None, None, None, None]) == pytest.approx(
        (fit.sample(4000, 1)[:, 0] == "yes").mean(), abs=0.03
    )
    with pytest.raises(ValueError, match="column 'colour' has 'pink'"):
        fit.membership(["yes", True, 1, "pink", 3])


def test_counts_stand_for_repeated_rows_in_any_order():
    x = np.random.default_rng(0).random((80, 4)) < np.resize([0.1, 0.9], (80, 1))
    patterns, counts = np.unique(x, axis=0, return_counts=True)
    assert unmix.fit(x, **RUN).p_k == unmix.fit(patterns[::-1], counts=counts[::-1], **RUN).p_k


def test_the_pathologists_form_three_classes_with_the_published_likelihood(data_dir):
    table = pl.read_csv(data_dir / "carcinoma.csv")
    assert unmix.fit(table, **RUN).k == 3
    found = unmix.estimate(table)
    assert found.log_likelihood == pytest.approx(-293.705, abs=2e-3)
    assert found.weights == pytest.approx([0.3736, 0.1817, 0.4447], abs=1e-3)
    assert [found.bic_by_k[k] for k in (2, 3)] == pytest.approx([706.1, 697.1], abs=0.06)
    assert found.bic < found.bic_by_k[4] < 727.5  # the published figure is a local maximum
    shuffled = np.random.default_rng(0).permuted(table.to_numpy(), axis=0)
    assert unmix.fit(shuffled, **RUN).k == 1


@pytest.mark.parametrize(("rows", "columns", "levels"), [(1000, 8, 2), (100, 20, 2), (40, 30, 5)])
def test_pure_noise_is_one_class(rows, columns, levels):
    x = np.random.default_rng(0).integers(levels, size=(rows, columns))
    assert unmix.fit(x, categorical=list(range(columns)), **RUN).k == 1


def chained(size, rng):
    """Two classes in six columns, and then a chain of six in which each mostly repeats the one before."""
    own = rng.random((size, 6)) < np.resize([0.1, 0.9], (size, 1))
    return np.hstack([own, np.logical_xor.accumulate(rng.random((size, 6)) < [0.5, *[0.35] * 5], axis=1)])


def test_columns_that_depend_on_each_other_do_not_add_ever_more_classes():
    x = chained(10_000, np.random.default_rng(0))
    fit = unmix.fit(x, **RUN)
    assert fit.k <= 3
    assert "depend directly on each other" in fit.summary()
    assert np.nansum(fit.draws.size, axis=2) == pytest.approx(10_000)
    is_upper = np.array([component.mean[0] > 0.5 for component in fit.components])
    assert np.mean(is_upper[fit.partition().labels] == np.arange(10_000) % 2) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_true_classes_are_not_coarsened(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((5000, 9)) < rng.choice(rng.uniform(0.05, 0.95, (6, 9)), 5000)
    assert coarsening_for(*np.unique(1.0 * x, axis=0, return_counts=True), [2] * 9) is None


def test_a_herded_table_keeps_the_joint_frequencies():
    """A random sample's errors would have a root mean square of 1."""
    x, counts = np.unique(chained(3000, np.random.default_rng(0)), axis=0, return_counts=True)
    flags = np.hstack([x, ~x]) * 1.0
    own = herded(flags, counts, 300)
    assert own.sum() == 300
    assert (np.abs(own - counts / 10) < 1).all()
    exact, found = (flags.T * each @ flags / each.sum() for each in (counts, own))
    assert np.sqrt(300 * np.square(found - exact).sum() / np.sum(exact * (1 - exact))) < 0.25


def test_the_search_stops_at_classes_too_small_to_learn():
    x = np.random.default_rng(0).integers(4, size=(50, 6))
    fit = unmix.fit(x, categorical=[0, 1, 2, 3, 4], ordinal=5, **RUN | {"ess": 20, "effort": 0.01})
    assert fit.draws.k.mean() < 5


def test_the_check_names_two_columns_that_are_dependent_within_the_classes(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((300, 12)) < np.resize([0.2, 0.8], (300, 1))
    assert unmix.fit(x, k=2, **RUN).check().p_value > 0.05
    x[:, 5] = x[:, 2]
    fit = unmix.fit(x, k=2, **RUN).with_checks()
    assert fit.checks["predictive"]["p_value"] < 0.01
    assert "'x3' and 'x6'" in " ".join(fit.notes)
    fit.save(tmp_path / "fit.nc")
    assert unmix.load(tmp_path / "fit.nc").to_dict() == fit.to_dict()


def test_the_leave_one_out_score_of_one_class_is_laplaces_rule():
    x = np.random.default_rng(0).random((60, 3)) < [0.2, 0.5, 0.7]
    alike = (x[:, np.newaxis] == x).sum(axis=1)
    loo = unmix.fit(x, k=1, **RUN | {"ess": 2000}).loo()
    assert loo.pointwise == pytest.approx(np.log(alike / 61).sum(axis=1), abs=0.03)


def test_a_coin_flip_beside_skewed_and_correlated_groups_changes_nothing():
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    skewed = rng.gamma(3, size=300)
    table = {"a": skewed + 16 * (truth == 1), "b": skewed + rng.normal(14 * (truth == 2), 0.5)}
    coin = rng.random(300) < 0.5
    fit = unmix.fit(table | {"coin": coin}, kernel="auto", **RUN)
    assert fit.k == 3
    assert fit.p_k == unmix.fit(table, kernel="auto", **RUN).p_k
    assert adjusted_rand_score(truth, fit.per_row()["component"]) > 0.98
    assert all(abs(component.categories["coin"]["1"] - 0.5) < 0.15 for component in fit.components)
    row = [3.0, 3.0]
    assert fit.pdf([[*row, 0], [*row, 1]]).sum() == pytest.approx(fit.populations.pdf([row])[0])
    assert fit.sample(5, seed=1).shape == (5, 3)


def test_categories_show_classes_that_a_measurement_alone_hides():
    table, truth = answers()
    height = np.random.default_rng(1).normal(170 + 8 * truth, 8)
    fit = unmix.fit(table | {"height": height}, kernel="auto", categorical=["mood"], **RUN)
    assert fit.k == 2
    assert [component.mean[-1] for component in fit.components] == pytest.approx([170, 178], abs=2)


def test_correlated_measurements_do_not_split_the_classes_that_categories_show():
    table, truth = answers(400)
    rng = np.random.default_rng(1)
    size = rng.normal(1.5 * truth)
    table |= {"length": size + rng.normal(0, 0.7, 400), "mass": size + rng.normal(0, 0.7, 400)}
    fit = unmix.fit(table, kernel="auto", ordinal="mood", **RUN | {"ess": 30, "effort": 0.05})
    assert fit.draws.components.min() > fit.k == 2
    assert adjusted_rand_score(truth, fit.per_row()["component"]) > 0.8
    assert [component.sd[-1] for component in fit.components] == pytest.approx([1.22, 1.22], abs=0.2)


def test_what_is_read_as_a_category():
    x, flag = np.arange(12.0), np.arange(12) % 2

    def kinds(table, **options):
        found = read_indicators(table, **options)
        return found and [getattr(each, "labels", None) for each in found.model.indicators]

    assert kinds({"x": x, "flag": np.append(flag[1:] + 1, -999)}) == [None, ("1", "2")]
    assert kinds({"x": x, "flag": flag}, categorical=[]) is None
    assert kinds({"x": x, "three": x % 3}) is None
    assert kinds(np.column_stack([x, x % 3]), categorical=1) == [None, ("0", "1", "2")]
    sizes = ["S", "M", "L"]
    for column in (
        pd.Series(pd.Categorical(sizes * 4, sizes, True)),
        pl.Series(sizes * 4, dtype=pl.Enum(sizes)),
    ):
        assert kinds({"size": column, "flag": flag}) == [tuple(sizes), ("0", "1")]
    for table, options, message in [
        ({"size": sizes * 4, "flag": flag}, {"ordinal": "size"}, "gives no order"),
        ({"id": [f"s{i}" for i in range(40)], "x": np.arange(40)}, {}, "Leave it out if it names the rows"),
        ({"x": [*x[1:], "1.2a"], "flag": flag}, {}, "the text '1.2a'"),
        ({"x": x, "flag": flag}, {"categorical": "flags"}, "There is no column 'flags'"),
    ]:
        with pytest.raises(ValueError, match=message):
            unmix.fit(table, **options)
