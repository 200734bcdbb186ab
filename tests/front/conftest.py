import sys

import numpy as np
import pytest
from gallery import ERRORS, X, Y

from unmix.command import cli


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `unmix` in an empty folder that holds data.csv, and returns its status, output and errors."""
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.column_stack([X, Y, ERRORS]), "%.5f", ",", header="x,y,se", comments="")

    def run(arguments):
        with pytest.raises(SystemExit) as caught:
            cli.main(arguments.split() if isinstance(arguments, str) else arguments)
        return caught.value.code, *capsys.readouterr()

    return run
