"""Answers for each row, the lowest component, error statistics and checks of fit."""

import csv
import json
import sys

import numpy as np
import pytest
from scipy import optimize, special, stats

import unmix
from unmix.command import cli
from unmix.results.leave_one_out import pareto_smoothed

RNG = np.random.default_rng(3)
ERRORS = RNG.uniform(0.3, 1.5, 150)
TRUTH = RNG.normal(6 * (np.arange(150) % 3 > 0), 1)
NOISY = RNG.normal(TRUTH, ERRORS)


def quick(x, **options):
    return unmix.fit(x, **{"kernel": "normal", "ess": 300, "seed": 1, "threads": 1, "effort": 0.05} | options)


@pytest.fixture(scope="module")
def fit():
    return quick(NOISY, errors=ERRORS)


def test_true_values_are_those_of_the_draws(fit):
    weight, mean, sd = (np.nan_to_num(array) for array in fit.mixtures.for_rows(150, 20, 2000)[:3])
    answers = fit.per_row(level=0.8)
    for i in (0, 1, 77):
        total = np.hypot(sd, ERRORS[i])
        chance = weight * stats.norm.pdf(NOISY[i], mean, total)
        chance /= chance.sum(axis=1, keepdims=True) * len(chance)
        law = stats.norm(mean + (sd / total) ** 2 * (NOISY[i] - mean), sd * ERRORS[i] / total + 1e-99)
        assert answers["true_mean"][i] == pytest.approx(np.sum(chance * law.mean()), abs=1e-4)
        assert np.sum(chance * law.cdf(answers["true_lower"][i])) == pytest.approx(0.1, abs=1e-4)
        assert np.sum(chance * law.cdf(answers["true_upper"][i])) == pytest.approx(0.9, abs=1e-4)
        negative = np.sum(chance * law.cdf(0))
        assert answers["lfsr"][i] == pytest.approx(min(negative, 1 - negative), abs=1e-4)
    assert np.std(answers["true_mean"] - TRUTH) < np.std(NOISY - TRUTH)
    np.testing.assert_array_equal(answers["p_1"], fit.membership(NOISY)[:, 0])
    np.testing.assert_array_equal(answers["p_1"], fit.membership(NOISY, errors=ERRORS)[:, 0])


def test_true_values_on_the_log_scale_and_without_error():
    known = {"median": 10, "sd": 0.3}
    fit = quick(
        [8, None, 20],
        kernel="lognormal",
        errors=[0, 1, 80],
        error_sigma=2,
        error_percent=True,
        known=known,
        k=1,
    )
    answers = fit.per_row()
    law = stats.lognorm(0.3 * 0.4 / 0.5, scale=10 * 2 ** (0.09 / 0.25))
    found = np.array([answers[f"true_{name}"] for name in ("mean", "lower", "upper")]).T
    np.testing.assert_allclose(found, [[8] * 3, [np.nan] * 3, [law.mean(), *law.interval(0.9)]], rtol=1e-5)


def test_a_point_null_gives_intervals_that_end_at_it():
    x = np.append(np.random.default_rng(0).normal(0, 1, 300), [-9, -7, 6, 8, 11, 3.6])
    answers = quick(x, errors=1, mean=0, k=2, known={"mean": 0, "sd": 0}).per_row()
    sure = answers["p_known_1"] > 0.96
    assert sure.sum() > 100
    assert not answers["true_lower"][sure].any()
    assert not answers["true_upper"][sure].any()
    assert answers["p_known_1"][-2] < 1e-9
    assert 9 < answers["true_mean"][-2] < 11


def test_local_false_sign_rates_are_calibrated():
    generator = np.random.default_rng(1)
    truth = generator.normal(0, 2, 3000) * (generator.random(3000) < 0.5)
    errors = generator.uniform(0.5, 1.5, 3000)
    effects = generator.normal(truth, errors)
    options = {"kernel": "normal", "mean": 0, "k": 2, "known": {"mean": 0, "sd": 0}, "ess": 50}
    answers = quick(effects, errors=errors, **options).per_row()
    is_wrong = np.sign(answers["true_mean"]) != np.sign(truth)
    assert np.all(answers["lfsr"] >= answers["p_known_1"] - 1e-6)
    for low, high in ((0, 0.05), (0.05, 0.3), (0.3, 0.7)):
        rates, wrong = (
            each[(low <= answers["lfsr"]) & (answers["lfsr"] < high)] for each in (answers["lfsr"], is_wrong)
        )
        assert abs(wrong.sum() - rates.sum()) < 4 * np.sqrt(rates @ (1 - rates))


def test_one_poisson_rate_has_its_gamma_posterior():
    fit = quick([3, 0, 9], kernel="poisson", exposure=[1, 0.5, 2.5], k=1, bounds=(0, 50), ess=2000)
    answers, law = fit.per_row(), stats.gamma(13, scale=1 / 4)
    assert answers["true_mean"] == pytest.approx(law.mean(), abs=4 * law.std() / np.sqrt(1000))
    assert law.cdf(answers["true_upper"]) == pytest.approx(0.95, abs=4 * np.sqrt(0.05 / 1000))


def test_the_lowest_component_is_an_occupied_one():
    fit = quick([20.1, 19.8, 20.2, 50, 50.3], errors=0.3, sd=0, bounds=(0, 60), prior_k="uniform:8")
    assert np.mean(np.nanmin(fit.draws.mean, axis=2) < 15) > 0.1
    lowest = fit.lowest()
    assert 19 < lowest.mean_interval[0] < 20.03 < lowest.mean_interval[1] < 21
    assert lowest.rows_interval[1] == 3
    with pytest.raises(ValueError, match="No component holds 4 rows"):
        fit.lowest(least_rows=4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("spread", [0.1, 1])
def test_error_statistics(unit, spread):
    x, errors = spread * NOISY, ERRORS
    fit = quick(unit * x, errors=2 * unit * errors, error_sigma=2, k=1, ess=10)
    figures, mean = fit.error_statistics, np.average(x, weights=errors**-2)
    assert figures["weighted_mean"] == pytest.approx(unit * mean)
    assert figures["mswd"] == pytest.approx(np.sum(((x - mean) / errors) ** 2) / 149)
    best = optimize.minimize(lambda p: -stats.norm.logpdf(x, p[0], np.hypot(p[1], errors)).sum(), [1, 1]).x
    found = figures["central_value"] / unit, figures["overdispersion"] / unit
    assert found == pytest.approx(np.abs(best), abs=1e-4)
    assert "Errors were read as 2 sigma" in fit.summary()


def test_leave_one_out_matches_its_closed_form():
    x = np.random.default_rng(0).normal(size=30)
    loo = quick(x, sd=1, k=1, bounds=(-20, 20), ess=3000).loo()
    expected = stats.norm.logpdf(x, (x.sum() - x) / 29, np.sqrt(30 / 29))
    assert np.abs(loo.pointwise - expected).max() < 4 * np.abs(x - x.mean()).max() / np.sqrt(30 * 2000)
    assert loo.score == pytest.approx(loo.pointwise.sum())
    assert loo.unreliable == 0


@pytest.mark.parametrize("shape", [0.4, 0.9])
def test_the_tail_of_importance_weights_is_measured(shape):
    weights = np.sort(stats.genpareto.rvs(shape, size=(40, 4000), random_state=1), axis=1)
    assert pareto_smoothed(weights)[1].mean() == pytest.approx(shape, abs=4 * (1 + shape) / np.sqrt(40 * 190))


def test_scores_are_in_the_users_units_and_pick_the_kernel():
    x = np.random.default_rng(0).gamma(2, 50, 1500)
    gamma, lognormal, normal = (quick(x, kernel=name, k=1).loo() for name in ("gamma", "lognormal", "normal"))
    assert gamma.score == pytest.approx(stats.gamma.logpdf(x, 2, scale=50).sum(), abs=6)
    for gain in (gamma - lognormal, gamma - normal):
        assert gain.score > 2 * gain.standard_error


LIVES, ENDS = RNG.weibull(2, 2000), RNG.uniform(0, 2, 2000)
RATES = special.expit(RNG.normal(0, 0.6, 2000))


@pytest.mark.parametrize(
    ("x", "options", "right", "wrong"),
    [
        (unmix.Intervals.censored(np.minimum(LIVES, ENDS), right=LIVES > ENDS), {}, "weibull", "exponential"),
        (LIVES[LIVES > 0.4], {"truncated": (0.4, None)}, "weibull", "exponential"),
        (np.round(5 * LIVES), {}, "weibull", "laplace"),
        (unmix.Intervals(np.floor(4 * LIVES), np.floor(4 * LIVES) + 1), {}, "weibull", "lognormal"),
    ],
)
def test_the_predictive_check_finds_only_the_wrong_kernel(x, options, right, wrong):
    assert quick(x, kernel=right, k=1, **options).check().p_value > 0.05
    check = quick(x, kernel=wrong, k=1, **options).check()
    assert check.p_value < 0.005
    assert "misses something" in str(check)


def test_the_predictive_check_sees_overdispersed_counts():
    rng = np.random.default_rng(0)
    even, mixed = (quick(rng.binomial(12, p, 2000), kernel="binomial", trials=12, k=1) for p in (0.4, RATES))
    assert mixed.check().p_value < 0.005 < 0.05 < even.check().p_value


def test_checks_and_statistics_survive_saving(fit, tmp_path):
    checked = fit.with_checks()
    checked.save(tmp_path / "fit.nc")
    loaded = unmix.load(tmp_path / "fit.nc")
    assert loaded.to_dict() == checked.to_dict()
    assert loaded.per_row()["true_mean"].tolist() == fit.per_row()["true_mean"].tolist()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def run(content, arguments):
        (tmp_path / "a.csv").write_text(content)
        kernel = [] if "--kernel" in arguments else ["--kernel", "normal"]
        with pytest.raises(SystemExit) as ended:
            cli.main(["fit", "a.csv", *kernel, "--ess", "100", "--seed", "1", *arguments.split()])
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_command_writes_answers_beside_the_rows(run, tmp_path):
    content = "grain,age,err,note\n007,10,4,a\n=A1,,5,b\nz3,11,6,c\nz4,30,5,d\n"
    options = (
        "-c age --errors err --error-percent --kernel lognormal --sd 0 --k 2 --rows b.csv --check --json"
    )
    code, out, _ = run(content, f"{options} --id grain")
    assert code == 0
    assert set(json.loads(out)["checks"]) == {"predictive", "loo"}
    rows = list(csv.DictReader((tmp_path / "b.csv").read_text().splitlines()))
    assert list(rows[0])[:4] == ["grain", "age", "err", "component"]
    assert [(row["grain"], row["component"]) for row in rows] == [
        ("007", "1"),
        ("'=A1", ""),
        ("z3", "1"),
        ("z4", "2"),
    ]
    assert float(rows[3]["true_lower"]) < 30 < float(rows[3]["true_upper"])
    run(content, options)
    assert (tmp_path / "b.csv").read_text().startswith("grain,age,err,note,component,")


def test_the_command_takes_flags_and_intervals_alike(run):
    content = "t,ok,gone,lo,hi\n3,1,no,3,3\n5,0,Yes,5,inf\n9,1,no,9,9\n"
    ways = ("-c t --failed ok", "-c t --censored gone", "--lower lo --upper hi")
    first, *others = found = [
        json.loads(run(content, f"--kernel exponential --json {way}")[1]) for way in ways
    ]
    assert [each.pop("columns") for each in found] == [["t"], ["t"], ["lo to hi"]]
    assert others == [first] * 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-c x --failed n", "line 2: column 'n' is '5'"),
        ("-c x --kernel binomial --trials n", "line 3: it has 7 successes in 6 trials"),
        ("--lower x --upper n", "line 3: its interval, from 7 to 6, is reversed"),
        ("--lower x", "go together"),
        ("-c x --known 0", "--known takes"),
        ("-c x --id n", "Give --rows"),
        ("-c x --rows a.csv", "would overwrite the input"),
        ("-c x -c n --check", "several columns"),
    ],
)
def test_the_command_refuses_by_line_or_by_name(run, arguments, words):
    code, out, error = run("x,n\n1,5\n7,6\n", arguments)
    assert (code, out) == (2, "")
    assert words in error


@pytest.mark.parametrize("kernel", ["negative-binomial", "beta-binomial"])
def test_an_overdispersed_count_has_a_true_rate_of_its_own(kernel):
    rng = np.random.default_rng(3)
    if kernel == "beta-binomial":
        true = rng.beta(2, 4, 600)
        x, side = rng.binomial(12, true), {"trials": 12}
    else:
        true = rng.gamma(2, 1.5, 600)
        x, side = rng.poisson(2 * true), {"exposure": 2}
    rows = unmix.fit(x, kernel=kernel, k=1, ess=50, seed=1, **side).per_row()
    covered = np.mean((rows["true_lower"] < true) & (true < rows["true_upper"]))
    assert covered == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 600))
    conjugate = (2 + x) / (18 if kernel == "beta-binomial" else 2 + 1 / 1.5)
    assert np.mean(np.abs(rows["true_mean"] / conjugate - 1)) < 0.05
