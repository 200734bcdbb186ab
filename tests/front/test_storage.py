import json
import os
import stat
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray
from gallery import HOSTILE, MAKERS, result
from hypothesis import given
from hypothesis import strategies as st

import unmix


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    result("univariate_fit").save(path)
    return path


@pytest.mark.parametrize("name", MAKERS)
def test_a_result_comes_back_bit_for_bit_and_is_its_own_datatree(name, tmp_path):
    original = result(name)
    original.save(tmp_path / "a.nc")
    loaded = unmix.load(tmp_path / "a.nc")
    assert type(loaded) is type(original)
    assert loaded.to_dict() == original.to_dict()
    assert loaded.summary() == original.summary()
    xarray.testing.assert_identical(loaded.to_datatree(), original.to_datatree())
    with xarray.open_datatree(tmp_path / "a.nc") as opened:
        xarray.testing.assert_identical(opened, original.to_datatree())


def test_a_fresh_process_predicts_the_same(saved):
    code = "import sys, unmix; f = unmix.load(sys.argv[1]); print(f.pdf([3, 7.5]).tolist(), f.k, f.columns)"
    printed = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, text=True, check=True)
    fit = result("univariate_fit")
    assert printed.stdout.strip() == f"{fit.pdf([3, 7.5]).tolist()} {fit.k} {(HOSTILE,)}"


def test_arviz_opens_the_file_as_it_is(tmp_path):
    arviz = pytest.importorskip("arviz")
    fit = result("multivariate_fit")
    fit.save(tmp_path / "a.nc")
    opened = arviz.from_netcdf(tmp_path / "a.nc")
    assert opened.posterior["covariance"].dims == ("chain", "draw", "component", "column", "other_column")
    np.testing.assert_array_equal(opened.posterior["mean"].sel(column="y"), fit.draws.mean[..., 1])
    rhat = arviz.rhat(opened, var_names=["log_likelihood"])["log_likelihood"]
    assert float(rhat) == pytest.approx(fit.diagnostics.rhat_of["log_likelihood"], abs=0.01)


def test_changing_the_datatree_leaves_the_fit_alone():
    fit = result("univariate_fit")
    fit.to_datatree()["posterior"]["k"].values[:] = 0
    assert fit.draws.k.min() >= 1


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_an_error_or_changes_nothing(saved, place, cut):
    content = bytearray(saved.read_bytes())
    at = int(place * len(content))
    content[at : None if cut else at + 1] = b"" if cut else bytes([content[at] ^ 0x55])
    saved.with_name("hurt.nc").write_bytes(content)
    try:
        loaded = unmix.load(saved.with_name("hurt.nc"))
    except ValueError as error:
        assert "damaged" in str(error) or "not a result" in str(error)  # noqa: PT017
    else:
        xarray.testing.assert_identical(loaded.to_datatree(), unmix.load(saved).to_datatree())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("format_version", 2, "newer unmix"),
        ("kind", "os.system", "newer unmix"),
        ("settings", "{}", "damaged"),
        ("format", "other", "not a result"),
    ],
)
def test_a_file_that_is_not_ours_to_read_is_named_as_such(saved, tmp_path, name, value, message):
    (tmp_path / "a.nc").write_bytes(saved.read_bytes())
    with h5py.File(tmp_path / "a.nc", "r+") as file:
        file.attrs[name] = value
    with pytest.raises(ValueError, match=message):
        unmix.load(tmp_path / "a.nc")


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.nc").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"a\.nc.*No space left"):
        result("univariate_fit").save(tmp_path / "a.nc")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.nc", "old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_a_file_keeps_its_links_and_privacy(tmp_path):
    (tmp_path / "a.nc").touch(0o600)
    (tmp_path / "link.nc").symlink_to("a.nc")
    result("univariate_fit").save(tmp_path / "link.nc")
    assert (tmp_path / "link.nc").is_symlink()
    assert stat.S_IMODE((tmp_path / "a.nc").stat().st_mode) == 0o600
    assert unmix.load(tmp_path / "a.nc").n == 87


def test_the_command_saves_what_it_prints(command):
    status, out, _ = command("fit data.csv -c x --ess 20 --seed 1 --json --out a.nc")
    assert (status, json.loads(out)) == (0, unmix.load("a.nc").to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out nowhere/a.nc", "folder does not exist"),
        ("--out .", "a folder"),
        ("--out ./data.csv", "would overwrite the input"),
        ("--out a.nc --report ./a.nc", "would overwrite the file of --out"),
        ("--report nowhere/a.html", "folder does not exist"),
        ("--plot a.doc", "no format for a figure"),
        ("--plot a.png --figure pie", "no figure called 'pie'"),
        ("--figure k", "Add --plot"),
        ("--out -", "not standard output"),
    ],
)
def test_a_bad_path_is_refused_before_the_fit(command, monkeypatch, options, message):
    monkeypatch.setattr(unmix, "fit", lambda *_, **__: pytest.fail("The fit started."), raising=False)
    status, out, err = command(f"fit data.csv -c x {options}")
    assert (status, out, os.listdir()) == (2, "", ["data.csv"])
    assert message in err
