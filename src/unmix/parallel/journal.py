"""The groups that a run has finished, kept on disk until its table is written."""

import contextlib
import json
from pathlib import Path
from typing import Any

_MARK = "unmix resume file, seed "


class Journal:
    """A line for each result, under a digest of all that decided it. Without a path nothing is kept.

    `seed` is that of the run which began the file, for a later run that names none.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.seed: int | None = None
        self.results: dict[str, dict[str, Any]] = {}
        if path is None or not path.exists() or not (lines := path.read_bytes().splitlines()):
            return
        if not lines[0].startswith(_MARK.encode()):
            raise ValueError(f"{path} is in the way of the file that lets a run resume. Move it.")
        self.seed = int(lines[0][len(_MARK) :])
        for line in lines[1:]:
            with contextlib.suppress(ValueError):  # the line that was being written when the run ended
                self.results |= json.loads(line)

    def add(self, digest: str, result: dict[str, Any], seed: int) -> None:
        if self.path is not None:
            with self.path.open("a") as file:
                file.write(("" if file.tell() else f"{_MARK}{seed}") + "\n" + json.dumps({digest: result}))

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
