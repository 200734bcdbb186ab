"""Runs the manual's examples, and renews the figures and the output that its pages show.

    python docs/examples.py [PAGE ...]

A page's `python` blocks share one namespace, and the `unmix` lines of its `sh` blocks run between them, all
in one folder. A `text` block straight after an example holds what it prints. Any other block is not run.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from unmix.command import cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_PENGUINS = Path("src/unmix/examples/penguins.csv")
_DPI, _COLOURS = 110, 128


def run_page(page: Path) -> str:
    """Run a page in the current folder, and return its text with the output brought up to date."""
    _PENGUINS.parent.mkdir(parents=True)  # by their path in a clone, and by their name
    shutil.copy(ROOT / _PENGUINS, _PENGUINS)
    shutil.copy(ROOT / _PENGUINS, ".")
    text, namespace, output_at = page.read_text("utf-8"), {"__name__": "__main__"}, {}

    def run(block: re.Match[str]) -> str:
        language, body = block.groups()
        if language == "text" and block.start() in output_at:
            return f"```text\n{output_at[block.start()]}```"
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if language == "python":
                lines_above = "\n" * text.count("\n", 0, block.start(2))  # so a traceback shows the page
                exec(compile(lines_above + body, str(page), "exec"), namespace)
            elif language == "sh":
                for line in re.findall(r"^unmix (.*)", body.replace("\\\n", ""), re.MULTILINE):
                    _run_command(line)
        if output.getvalue():
            output_at[block.end() + len("\n\n")] = output.getvalue()
        return block.group()

    return FENCE.sub(run, text)


def _run_command(line: str) -> None:
    try:
        cli.main(shlex.split(line, comments=True))
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"unmix {line} exited with status {stop.code}") from None


def renew(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = run_page(page)
        for figure in Path().glob("*.png"):
            if f"images/{figure.name})" in text:
                small = Image.open(figure).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
                small.save(ROOT / "docs" / "images" / figure.name, optimize=True)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    matplotlib.rcParams["savefig.dpi"] = _DPI
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(page.relative_to(ROOT), flush=True)
        renew(page)
