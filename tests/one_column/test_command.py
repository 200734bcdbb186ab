"""`unmix fit`, as a process."""

import json
import signal
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

import unmix

COMMAND = [sys.executable, "-m", "unmix", "fit"]
PENGUINS = str(files("unmix") / "examples" / "penguins.csv")


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_json_is_what_python_gives(tmp_path):
    x = np.random.default_rng(0).normal([0, 5], 1, (40, 2)).ravel()
    (path := tmp_path / "x.csv").write_text("\n".join(["dose", *map(repr, x.tolist())]))
    done = run(path, "--json", "--seed", 1, "--sd", "shared", "--bounds", -5, 10, "--prior-k", "uniform:4")
    expected = unmix.fit({"dose": x}, seed=1, sd="shared", bounds=(-5, 10), prior_k="uniform:4")
    assert json.loads(done.stdout) == expected.to_dict()


def test_the_example_has_two_components():
    done = run(PENGUINS, "--column", "flipper_length_mm", "--kernel", "normal", "--seed", 1)
    assert "342 rows of flipper_length_mm (2 more had no value" in done.stdout
    assert "2 normal components" in done.stdout
    assert "Converged" in done.stdout


def test_bad_input_exits_with_one_message_that_names_the_line(tmp_path):
    (path := tmp_path / "x.csv").write_text("x,n\n1.5,1\n,1\n2.5,-3\n")
    done = run(path, "--counts", "n")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "line 4" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_returns_the_draws_so_far():
    script = (
        "import numpy as np, unmix; from unmix.samplers import driver; judge = driver._judge\n"
        "driver._judge = lambda *given: (print(flush=True), judge(*given))[1]\n"
        "x = np.random.default_rng(0).gamma(2, size=900)\n"
        "unmix.samplers.diagnostics.RHAT_LIMIT = 0.5  # which no run meets\n"
        "print(unmix.fit(x, kernel='normal', effort=1e6))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=60)[0].strip().startswith(b"DID NOT CONVERGE (interrupted)")
        finally:
            process.kill()
