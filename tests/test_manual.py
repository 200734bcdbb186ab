"""The manual's examples run, and its links lead somewhere.

A page's `python` blocks share one namespace, and the `unmix` lines of its `sh` and `console` blocks run
between them, all in one folder. An example that is long or needs a cluster belongs in a `text` block.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from unmix.command import cli
from unmix.samplers.driver import Run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PENGUINS = "src/unmix/examples/penguins.csv"
REFERENCE_FILES = {"osl_ca1.csv", "pike_binned.csv"}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = {
    "sh": re.compile(r"^unmix (.*)", re.MULTILINE),
    "console": re.compile(r"^\$ unmix (.*)", re.MULTILINE),
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def short_runs(monkeypatch):
    check = Run.__post_init__

    def check_and_cap(run):
        check(run)
        object.__setattr__(run, "ess", min(run.ess, 400))
        object.__setattr__(run, "effort", min(run.effort, 0.02))

    monkeypatch.setattr(Run, "__post_init__", check_and_cap)


@pytest.fixture
def folder(monkeypatch, tmp_path):
    """Work in an empty folder that has the penguins, both by their name and by their path in a checkout."""
    monkeypatch.chdir(tmp_path)
    Path(PENGUINS).parent.mkdir(parents=True)
    shutil.copy(ROOT / PENGUINS, PENGUINS)
    shutil.copy(ROOT / PENGUINS, ".")


def run_command(line):
    arguments = shlex.split(line, comments=True)
    for name in REFERENCE_FILES.intersection(arguments):
        if not os.environ.get("UNMIX_DATA"):
            return
        shutil.copy(Path(os.environ["UNMIX_DATA"], name), name)
    with pytest.raises(SystemExit) as caught:
        cli.main(arguments)
    assert caught.value.code == 0, f"unmix {line}"


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
@pytest.mark.usefixtures("short_runs", "folder")
@pytest.mark.filterwarnings("ignore:.*converge")
def test_examples_run(page, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        language, body = block.groups()
        assert language in ("python", "text", *COMMAND), f"Mark this block as python, sh or text:\n{body}"
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback shows the page
            exec(compile(lines_above + body, str(page), "exec"), namespace)
        elif language in COMMAND:
            for line in COMMAND[language].findall(body.replace("\\\n", "")):
                run_command(line)


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
