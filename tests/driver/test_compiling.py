"""The disk cache, on a copy of the package with one small compiled function."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import unmix
from unmix.numerics.compiling import compiled
from unmix.numerics.vectormath import vexp, vlog

CALLEE = "from unmix.numerics.compiling import inner\n@inner\ndef number():\n    return {}\n"
CALLER = (
    "from unmix.numerics.compiling import compiled\nfrom unmix.callee import number\n"
    "@compiled\ndef answer():\n    return number()\n"
)


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "unmix"
    (copy / "numerics").mkdir(parents=True)
    shutil.copy(Path(unmix.__file__).parent / "numerics" / "compiling.py", copy / "numerics")
    for name, text in (("__init__", ""), ("callee", CALLEE.format(1)), ("caller", CALLER)):
        (copy / f"{name}.py").write_text(text)
    return copy


def start(package):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", "from unmix.caller import answer; print(answer())"],
        cwd=package.parent,
        env=environment | {"XDG_CACHE_HOME": str(package.parent / "cache")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    out, errors = process.communicate()
    return out.strip(), "compiling" in errors


def test_two_first_runs_then_a_cached_one_then_an_upgrade(package):
    first = [outcome(process) for process in [start(package), start(package)]]
    assert [answer for answer, _ in first] == ["1", "1"]
    assert any(said for _, said in first)
    assert outcome(start(package)) == ("1", False)
    (package / "callee.py").write_text(CALLEE.format(22))
    assert outcome(start(package)) == ("22", True)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME names the user's cache only there")
def test_an_install_that_cannot_be_written_to(package):
    (package / "__pycache__").touch()  # unlike permissions, this stops root too
    assert [outcome(start(package)) for _ in range(2)] == [("1", True), ("1", False)]
    shutil.rmtree(package.parent / "cache")
    (package.parent / "cache").touch()
    assert outcome(start(package)) == ("1", True)


def test_vector_exp_and_log_match_numpy():
    @compiled
    def both(x, exps, logs):
        for i in range(len(x)):
            exps[i] = vexp(x[i])
            logs[i] = vlog(exps[i])

    x = np.append(np.random.default_rng(0).uniform(-700, 700, 5000), [0, 1e-9, -np.inf])
    exps, logs = np.empty((2, len(x)))
    both(x, exps, logs)
    assert exps == pytest.approx(np.exp(x), rel=2e-14, abs=0)
    assert logs[:-1] == pytest.approx(x[:-1], rel=1e-15, abs=2e-14)
