import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import unmix
from unmix.command import cli, options
from unmix.command.option_groups import with_groups
from unmix.command.output import show
from unmix.command.reading import FileOptions
from unmix.data.columns import as_vector


@with_groups
def total(
    file: options.File, reader: FileOptions, column: options.Column = None, as_json: options.Json = False
):
    with reader.open(file, column or ()) as table:
        value = as_vector(table.columns(column)).sum()
    show(SimpleNamespace(summary=lambda: f"[b]{value}", to_dict=lambda: {"total": value}), as_json)


def interrupted():
    raise KeyboardInterrupt


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(cli.app, "registered_commands", [])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.chdir(tmp_path)
    cli.app.command()(total)
    cli.app.command()(interrupted)

    def run(arguments, content=""):
        (tmp_path / "a.csv").write_text(content)
        with open("a.csv") as stdin, pytest.raises(SystemExit) as caught:  # noqa: PT012
            monkeypatch.setattr(sys, "stdin", stdin)
            cli.main(arguments.split())
        return caught.value.code, *capsys.readouterr()

    return run


def test_a_result_is_printed_as_a_summary_or_as_json_alone(run):
    assert run("total - --decimal comma", "x\n1,250\n") == (0, "[b]1.25\n", "")
    status, out, err = run("total a.csv --json -c x", "Title\n\nx,y\n1,5\n2,6\n")
    assert (status, json.loads(out)) == (0, {"total": 3})
    assert "line 4" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("total a.csv", "a.csv, line 4: column 'x' is infinite"),
        ("total b.csv", "Cannot read b.csv: No such file"),
        ("total a.csv --column y", "columns are 'id', 'x'"),
    ],
)
def test_bad_input_exits_2_with_one_line(run, arguments, message):
    status, out, err = run(arguments, "id,x\na,1\n\nb,inf\n")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_other_endings(run):
    assert run("--version") == (0, f"unmix {unmix.__version__}\n", "")
    assert run("total a.csv --colum x")[0] == 2
    assert run("interrupted") == (130, "", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "unmix", "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_the_command_starts_without_the_slow_libraries():
    code = (
        "import sys, unmix.command.cli; print(*{'numba', 'scipy', 'polars', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
