import sys

import pytest

from unmix.api import chunked
from unmix.command import cli
from unmix.parallel import files


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in a temporary folder, and gives its status, output and messages."""
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        with pytest.raises(SystemExit) as caught:
            cli.main(arguments.split())
        return caught.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def small_chunks(monkeypatch):
    """Sends a few thousand rows down the path that is meant for millions."""
    monkeypatch.setattr(chunked, "FEW_ROWS", 100)
    monkeypatch.setattr(files, "CHUNK_ROWS", 7000)
