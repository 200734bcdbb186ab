"""Fission-track ages, against IsoplotR's answers for its own example and against simulated truths."""

import csv
import io
import json

import numpy as np
import pytest

import unmix
from unmix.command.cli import main

CALIBRATION = {"zeta": 350, "zeta_error": 10, "rho_d": 2.5e6, "rho_d_error": 1e4}
QUIET = {"threads": 1, "progress": False}


def test_isoplotrs_example_from_the_command(data_dir, capsys):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in CALIBRATION.items()]
    with pytest.raises(SystemExit, match="0"):
        main(["fission-tracks", str(data_dir / "raw" / "FT1.csv"), *options, "--json"])
    found = json.loads(capsys.readouterr().out)
    for age in (found["pooled"], found["central"], *found["peaks"]):
        assert (age["age"], age["error"]) == pytest.approx((103.459603, 4.8063891), abs=1e-4)
    assert found["chi_squared"] == pytest.approx(
        {"statistic": 24 * 0.721038388, "df": 24, "p_value": 0.835369013}
    )
    assert (len(found["peaks"]), found["central"]["dispersion"]) == (1, 0)
    assert found["minimum"]["estimate"] == pytest.approx(103.459603, abs=0.01)


def test_isoplotrs_minimum_is_that_of_normal_log_ages(data_dir):
    spontaneous, induced = np.loadtxt(data_dir / "raw" / "FT1.csv", delimiter=",", skiprows=5).T
    ages = np.log1p(1.55125e-4 * 350 * 2.5 / 2 * spontaneous / induced) / 1.55125e-4
    errors = ages * np.sqrt(1 / spontaneous + 1 / induced)
    assert unmix.minimum(ages, errors).estimate == pytest.approx(104.17, abs=0.005)


def test_isoplotrs_answers_once_ten_grains_are_made_older(data_dir):
    spontaneous, induced = np.loadtxt(data_dir / "raw" / "FT1.csv", delimiter=",", skiprows=5).T
    spontaneous[:10] *= 3
    found = unmix.fission_tracks(spontaneous, induced, **CALIBRATION, **QUIET)
    assert list(found.pooled.values()) == pytest.approx([189.47360933, 7.73896807])
    assert list(found.central.values()) == pytest.approx([177.594653, 22.043397, 0.579159493])
    peaks = [
        [104.42162546, 5.84320897, 0.5994420634, 0.0981157086],
        [263.4472736, 17.7520951, 0.1412282274, 0.0849128387],
        [356.8012282, 25.4065971, 0.259329709, 0.100099533],
    ]
    np.testing.assert_allclose([list(peak.values()) for peak in found.peaks], peaks, rtol=1e-3)
    grains = found.per_row()
    assert (grains["age"][0], grains["error"][0]) == pytest.approx((367.182308, 46.9472231))
    # IsoplotR finds its minimum age from the grains' ages and errors, and not from their counts.
    assert unmix.minimum(grains["age"], grains["error"]).estimate == pytest.approx(104.56889203, abs=0.01)
    assert found.minimum.estimate == pytest.approx(104.56889203, rel=0.01)


def test_a_young_minimum_is_found_among_grains_with_no_tracks():
    generator = np.random.default_rng(0)
    ratios = 0.02 * np.exp(np.abs(generator.normal(0, 1.5, 300)) * (generator.random(300) > 0.6))
    uranium = generator.uniform(10, 60, 300)
    spontaneous, induced = generator.poisson(ratios * uranium), generator.poisson(uranium)
    assert np.mean(spontaneous == 0) > 0.3
    found = unmix.fission_tracks(spontaneous, induced, zeta=350, rho_d=1e6, level=0.99, **QUIET)
    for low, high in (found.minimum.interval, found.minimum.profile_interval):
        assert low < 3.499 < high
    grains = found.per_row()  # taken as values with normal errors, such small counts give too old a minimum
    assert unmix.minimum(grains["age"], grains["error"]).profile_interval(0.99)[0] > 3.499
    assert found.chi_squared.p_value < 1e-6
    assert len(found.plot().axes[0].collections[0].get_offsets()) == 300


def test_each_sample_has_its_own_dosimeter(tmp_path, capsys):
    counts = [(20, 100), (25, 110), (9, 60), (0, 0)]
    lines = [f"{name},{ns},{ni},{rho},4000" for name, rho in (("a", 1e6), ("b", 2e6)) for ns, ni in counts]
    (path := tmp_path / "tracks.csv").write_text("\n".join(["sample,Ns,Ni,rhoD,Nd", *lines]))
    arguments = ["fission-tracks", str(path), "--zeta", "300", "--rho-d", "rhoD", "--dosimeter-tracks", "Nd"]
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--by", "sample"])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    ages = np.log1p(1.55125e-4 * np.array([30, 60])) / 1.55125e-4
    assert [float(row["pooled_age"]) for row in rows] == pytest.approx(ages)
    assert [float(row["pooled_error"]) for row in rows] == pytest.approx(
        ages * (1 / 54 + 1 / 270 + 1 / 4000) ** 0.5
    )
    assert [row["rows_skipped"] for row in rows] == ["1", "1"]
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "rho_d must be one number" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spontaneous", "options", "message"),
    [
        ([1, 2.5, 3], {}, "Row 2 .* whole counts"),
        ([0, 0, 0], {}, "No grain has any spontaneous"),
        ([1, 2, 3], {"rho_d": 1.2}, "such as 1.2e6"),
        ([1, 2, 3], {"zeta": -1}, "zeta must be a number above 0"),
        ([1, 2, 3], {"dosimeter_tracks": 500}, "say the same thing"),
    ],
)
def test_bad_input_names_its_cause(spontaneous, options, message):
    with pytest.raises(ValueError, match=message):
        unmix.fission_tracks(spontaneous, [9, 9, 9], **CALIBRATION | options)
