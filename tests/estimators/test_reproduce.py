import polars as pl
import pytest

from unmix.command import cli
from unmix.reproduce import component_counts, error_rates, measure_errors


def reproduce(name, folder):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["reproduce", name, "--out", str(folder / "new")])
    assert [path.read_bytes()[1:4] for path in folder.glob("new/*.png")] == [b"PNG"]
    return pl.read_csv(next(path for path in folder.glob("new/*.csv") if "runs" not in path.name))


@pytest.fixture(autouse=True)
def _one_repeat(monkeypatch):
    for design in (measure_errors, component_counts, error_rates):
        monkeypatch.setattr(design, "REPEATS", 1)


def test_every_estimator_lands_near_the_truth(monkeypatch, tmp_path):
    monkeypatch.setattr(measure_errors, "SIZES", (250,))
    errors = reproduce("1", tmp_path).drop("case", "n").to_numpy()
    assert errors.shape == (4, 8)
    assert 0 < errors.min() < errors.max() < 1.5  # one atom at the mean would miss by 1.6 to 3.4


def test_a_constant_concentration_makes_more_clusters(monkeypatch, tmp_path):
    monkeypatch.setattr(component_counts, "SIZES", (50,))
    table = reproduce("2", tmp_path)
    shares = table.drop("prior", "n").to_numpy()
    means = dict(zip(table["prior"], shares @ range(1, 9), strict=True))
    assert shares.sum(axis=1) == pytest.approx(1)
    assert means["DP const"] > means["DP vary"]
    assert means["MFM const"] > means["MFM vary"]


def test_separated_atoms_are_found_at_the_parametric_rate(monkeypatch, tmp_path):
    setting = error_rates.SETTINGS["3 separated"]._replace(sizes=(100, 1000, 10_000, 100_000, 1_000_000))
    monkeypatch.setattr(error_rates, "SETTINGS", {"3 separated": setting})
    row = reproduce("rates", tmp_path).row(0, named=True)
    assert row["theory"] == pytest.approx(-0.5)
    assert row["slope"] == pytest.approx(-0.5, abs=0.2)  # log errors scatter by 0.5, so this is 3 sd
