"""Pieces of the summaries that are printed in a terminal."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from unmix.numerics.arrays import Array
from unmix.results.probabilities import mode_of
from unmix.samplers.diagnostics import Diagnostics

WIDTH = 100
PLOT_WIDTH = 64
_PLOT_HEIGHT = 5
_VISIBLE = 0.004  # a column that holds this share of the rows gets a mark, however tall the others are


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def counted_rows(result: Any, noun: str = "row") -> str:
    """The rows that were given. With row weights, `n` is only what they are worth."""
    weighted = result.settings.get("weighted_rows")
    return counted(result.n, noun) if weighted is None else counted(weighted, f"weighted {noun}")


def printable(text: str) -> str:
    """A column's name must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def labelled(result: Any) -> list[str]:
    """The name of each of a result's columns, with its unit. A lone column without a name is "value"."""
    names = [result.column] if hasattr(result, "column") else list(result.columns) or ["value"]
    unit = result.settings.get("unit")
    units = unit if isinstance(unit, list) else [unit] * len(names)
    return [
        f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]")) else name
        for name, unit in zip(names, units, strict=True)
    ]


def paragraphs(texts: Iterable[str]) -> list[str]:
    return [textwrap.fill(printable(text), WIDTH, break_on_hyphens=False) for text in texts]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose first column is set left and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def digits_for(value: float, interval: Sequence[float]) -> str:
    """The format that shows a value to the second digit of its interval's width."""
    low, high = interval
    if high - low <= 1e-14 * abs(high):  # the same but for rounding
        return ".6g"
    place = (
        math.floor(math.log10(min(high - low, 10 * abs(value) or math.inf) if low >= 0 else high - low)) - 1
    )
    size = math.floor(math.log10(max(abs(low), abs(high))))
    return f"z.{max(0, -place)}f" if -9 < place < 5 else f".{min(max(1, size - place), 15)}e"


def with_interval(value: float, interval: Sequence[float]) -> str:
    """The value alone, if it is the same in all the interval's draws."""
    (low, high), form = interval, digits_for(value, interval)
    return f"{value:{form}}" + f" [{low:{form}}, {high:{form}}]" * (f"{low:{form}}" != f"{high:{form}}")


def with_spread(value: float, spread: float, digits: int) -> tuple[str, str]:
    """A value and its sd or error, both to the place of that many digits of the latter."""
    place = math.floor(math.log10(spread)) + 1 - digits
    if -9 < place < 5:
        return f"{value:.{max(0, -place)}f}", f"{spread:.{max(0, -place)}f}"
    size = math.floor(math.log10(max(abs(value), spread)))
    return f"{value:.{min(size - place, 15)}e}", f"{spread:.{digits - 1}e}"


def framed(diagnostics: Diagnostics, lines: Sequence[str]) -> str:
    """A summary that ends by saying that its run converged, or else begins by saying that it did not."""
    verdict = paragraphs([diagnostics.warning or str(diagnostics)])
    return "\n".join([*lines, *verdict] if diagnostics.converged else [*verdict, "", *lines]).rstrip()


def probability(p: float, rough: bool = False) -> str:
    """No finite run shows that something is certain. A `rough` one is of a run that did not converge."""
    if rough:
        return "~0.9+" if p > 0.95 else "~0" if p < 0.05 else f"~{p:.1f}"
    return ">0.99" if p > 0.995 else "<0.01" if p < 0.005 else f"{p:.2f}"


def most_probable(probabilities: dict[int, float], noun: str, label: str = "", rough: bool = False) -> str:
    count = mode_of(probabilities)
    return f"{counted(count, noun)} ({label}{probability(probabilities[count], rough)})"


def curve(heights: Array, low: float, high: float, remark: str = "") -> list[str]:
    """A density from `low` to `high` with a column for each height, in characters that any terminal has."""
    if not 0 < heights.max() < math.inf:
        return []
    thirds = np.round(3 * _PLOT_HEIGHT * heights / heights.max()).astype(int)
    thirds = np.maximum(thirds, heights > _VISIBLE * heights.sum())
    lines = [
        "".join(" .:#"[level] for level in np.clip(thirds - 3 * row, 0, 3)) for row in range(_PLOT_HEIGHT)
    ]
    digits = int(np.clip(3 + np.log10(max(abs(low), abs(high)) / (high - low or 1)), 4, 15)) if high else 4
    left, right = (
        f"{end:.0f}" if 10**digits <= abs(end) < 1e9 else f"{end:.{digits}g}" for end in (low, high)
    )
    middle = remark.center(len(heights) - len(left) - len(right))
    return [*(f"  {line}".rstrip() for line in reversed(lines)), f"  {left}{middle}{right}", ""]


def left_out(rows_skipped: int) -> str:
    return f" ({rows_skipped:,} more had no value and were left out)" if rows_skipped else ""


def plausible_ks(laws: Iterable[dict[int, float]]) -> list[int]:
    """The values of k that earn a column in a table of these laws."""
    return sorted({k for law in laws for k, p in law.items() if p >= 0.02})


def probability_table(
    heading: str,
    laws: Sequence[tuple[str, dict[int, float]]],
    rough: bool,
    beside: dict[str, list[str]] | None = None,
) -> list[str]:
    """One named law of k on each line, followed by the columns of `beside`."""
    shown = plausible_ks(law for _, law in laws)
    columns = [
        [heading, *(printable(name) for name, _ in laws)],
        *([f"k={k}", *(probability(law.get(k, 0.0), rough) for _, law in laws)] for k in shown),
        *([name, *cells] for name, cells in (beside or {}).items()),
    ]
    return aligned(list(zip(*columns, strict=True)))
