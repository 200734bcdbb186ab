"""The disk cache, on a copy of the package with one small compiled function."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import unmix
from unmix.numerics.compiling import _Notice, compiled
from unmix.numerics.vectormath import vexp, vlog

CALLEE = "from unmix.numerics.compiling import inner\n@inner\ndef number():\n    return {}\n"
CALLER = """
from unmix.numerics.compiling import callback, compiled
from unmix.callee import number
import numba

@compiled
def answer():
    return number()

@compiled
def third(values):
    return values[2]

def by_address():
    return number()
"""
BOTH_WAYS = "print(answer(), callback(by_address, numba.int64()).ctypes())"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "unmix"
    (copy / "numerics").mkdir(parents=True)
    for name in ("compiling.py", "disk_cache.py"):
        shutil.copy(Path(unmix.__file__).parent / "numerics" / name, copy / "numerics")
    for name, text in (("__init__", ""), ("callee", CALLEE.format(1)), ("caller", CALLER)):
        (copy / f"{name}.py").write_text(text)
    return copy


def start(package, code="print(answer())", **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", f"from unmix.caller import *\n{code}"],
        cwd=package.parent,
        env=environment | {"XDG_CACHE_HOME": str(package.parent / "cache")} | variables,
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


def test_broken_entries_are_compiled_again_and_mended(package):
    assert outcome(start(package, BOTH_WAYS)) == ("1 1", True)
    emptied, altered = sorted((package / "__pycache__").iterdir())
    emptied.write_bytes(b"")
    altered.write_bytes(altered.read_bytes().replace(b"\x7fELF", b"\0ELF")[:-1] + b"!")
    assert [outcome(start(package, BOTH_WAYS)) for _ in range(2)] == [("1 1", True), ("1 1", False)]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of a file")
def test_a_full_disk(package):
    quota = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    out, errors = start(package, quota + BOTH_WAYS).communicate()
    assert out.strip() == "1 1"
    assert errors.count("could not be kept") == 1
    assert not list((package / "__pycache__").iterdir())


def test_another_processor_never_runs_this_ones_code(package):
    outcome(start(package))
    (own,) = (package / "__pycache__").iterdir()
    assert outcome(start(package, NUMBA_CPU_NAME="generic")) == ("1", True)
    (other,) = set((package / "__pycache__").iterdir()) - {own}
    other.replace(own)
    assert outcome(start(package)) == ("1", True)


def test_bounds_checks_do_not_reuse_unchecked_code(package):
    overrun = "import numpy\nprint(third(numpy.ones(3)[:2]))"
    assert outcome(start(package, overrun)) == ("1.0", True)
    assert "IndexError" in start(package, overrun, NUMBA_BOUNDSCHECK="1").communicate()[1]


def test_a_numba_whose_private_parts_have_changed(package):
    for name, old in (("compiling", "_shared_module"), ("disk_cache", "FunctionCache")):
        path = package / "numerics" / f"{name}.py"
        path.write_text(path.read_text().replace(old, "Renamed"))
    assert outcome(start(package, BOTH_WAYS)) == ("1 1", True)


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


def test_the_notice_lets_other_programs_compile_functions_of_no_module():
    function, notice = (lambda: 1), _Notice()
    function.__module__ = None
    with event.install_listener("numba:compile", notice):
        assert numba.njit(function)() == 1
    assert not notice.said
