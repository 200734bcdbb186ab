"""Finds the rows of a table that are not measurements but sum up others: totals, means and the like.

A row's numbers may equal statistics of the rows above it, it may look unlike those rows, and its label may
name a statistic. The less a row stands out, the less likely its match must be by chance.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from unmix.files.tables.cells import is_text
from unmix.files.tables.statistics import Statistics
from unmix.numerics.arrays import Array

_NAMES = r"(?:(?:grand |sub-? ?)?totals?|sum|means?|average|avg|median|count|std|st\.? ?dev\w*|variance)"
_IS_NAME = rf"(?i)^\W*{_NAMES}\W*$"
_HAS_NAME = rf"(?i)(?:^|\s){_NAMES}(?:$|[\s:=])"
# These may as well be a person, a site or a state, so they are never enough by themselves.
_IS_SYMBOL = r"(?i)^\W*\d? ?(?:n|r?s\.?d|s\.?e\.?m?|cv|min(?:imum)?|max(?:imum)?)\W*(?:[:=].*)?$"
_IS_ID = r"^\p{L}+[\W_]?\d"  # such as S14b or site 7

# The chance of a match below which a row is taken for a summary, if it stands out and if it does not.
_CHANCE_IF_MARKED, _CHANCE_IF_ORDINARY = 0.05, 1e-4
_CHANCE_OF_A_HINT = 0.15  # which the first row of a footer, and half of all its rows, must stay below
_CHANCE_IN_THE_MIDDLE = 0.01  # shared among all the rows there that look odd
_RARE = 0.25  # the share of the rows up to which a look is odd
_LONGEST_BLOCK = 30
_FEWEST_ROWS = 3  # of which a statistic is taken, unless a label names it
_MOST_FALSE_ALARMS = 200  # after which only the end of the table is examined


class Found(NamedTuple):
    """The rows that are not data, and those that look like summaries but could not be shown to be."""

    summaries: list[int]
    doubtful: list[int]


def find_summaries(numbers: Array, labels: pl.Series, looks: pl.DataFrame, is_apart: Array) -> Found:
    """`numbers` is rows x columns, and `labels` has each row's first cell that is not empty.

    `looks` has a column for each trait that rows of data share. `is_apart` marks the rows that would be
    remarks if they held no numbers. All but `numbers` may describe only the last rows, and then only
    a footer is looked for.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        return _Search(numbers, labels, looks, is_apart).run()


def look_of(cells: pl.Series) -> pl.Series:
    """What rows of data share in a column of text: a category if values repeat, or else a form, as a-9."""
    cells = cells.fill_null("")
    if cells.n_unique() <= len(cells) / 2:
        return cells
    return "#" + cells.str.replace_all(r"\p{L}+", "a").str.replace_all(r"\d+", "9")


class _Search:
    def __init__(self, numbers: Array, labels: pl.Series, looks: pl.DataFrame, is_apart: Array) -> None:
        self.size = len(labels)
        self.earlier, self.numbers = numbers[: -self.size], numbers[-self.size :]
        self.has_numbers = (~np.isnan(self.numbers)).sum(axis=1) > 0
        self.labels, self.is_apart = labels.fill_null("").to_list(), is_apart
        self.is_name, self.has_name, self.is_symbol = (
            labels.str.contains(pattern).fill_null(False).to_numpy()
            for pattern in (_IS_NAME, _HAS_NAME, _IS_SYMBOL)
        )
        self.is_named = self.is_name | self.has_name | self.is_symbol
        place, own = pl.col("place"), [pl.col(name) for name in looks.columns]
        marks = looks.with_row_index("place").select(
            since=pl.max_horizontal(place.min().over(look) for look in own),
            odd=pl.any_horizontal(_is_odd(look, self.size) for look in own),
        )
        self.since = marks["since"].to_numpy()  # the first row that has this row's newest look
        self.is_odd = (
            marks["odd"] & ~labels.str.contains(_IS_ID).fill_null(False)
        ).to_numpy() | self.is_named
        self.is_data = np.ones(self.size, bool)
        self.start = 0  # of the rows since the last subtotal

    def run(self) -> Found:
        is_whole, end, alarms = not len(self.earlier), self.size, 0
        is_last = np.arange(self.size) >= self.size - _LONGEST_BLOCK
        sizes = np.abs(np.nan_to_num(self.numbers, posinf=0, neginf=0))
        is_spike = np.r_[False, (sizes[1:] > 1.5 * sizes[:-1]).any(axis=1)]
        sums = np.vstack([np.zeros(self.numbers.shape[1]), np.where(sizes, self.numbers, 0).cumsum(axis=0)])
        for row in np.flatnonzero(is_last | is_whole & (self.is_odd | is_spike)).tolist():
            if row < max(self.start, 1):
                continue
            if is_last[row] and self._opens_footer(row):
                end = row
                break
            found = []
            if is_whole and self.is_odd[row] and alarms < _MOST_FALSE_ALARMS:
                found = self._subtotals(row)
                alarms += not found
            is_sum = np.abs(sums[row] - sums[self.start] - self.numbers[row]) < 1e-9 * sizes[row]
            if not found and is_whole and is_sum.any() and self._is_bare_sum(row):
                found = [row]
            if found:
                self.is_data[found], self.start = False, found[-1] + 1
        while end > 1 and self._is_remark(end - 1):
            end -= 1
        self._follow_labels(end)
        self.is_data[end:] = False
        return Found(np.flatnonzero(~self.is_data).tolist(), self._doubtful(end))

    def _references(self, row: int, fewest: int) -> list[Statistics]:
        """A summary is of the rows since the last one, or of all."""
        choices = [np.vstack([self.earlier, self.numbers[:row][self.is_data[:row]]])]
        choices += [self.numbers[self.start : row]] if self.start else []
        return [Statistics(rows) for rows in choices if len(rows) >= fewest]

    def _opens_footer(self, row: int) -> bool:
        block = range(row, self.size)
        is_marked = ((self.since >= row) & self.is_odd) | self.is_named
        is_loose = is_marked | ~self.has_numbers
        is_called = self.is_name[row] or (self.has_name[row] and self.since[row] >= row)
        if is_called:  # a label that repeats names a group
            is_called = self.is_data[np.array(self.labels, object) == self.labels[row]].sum() == 1
        if is_called and is_loose[row:].all():
            return True
        for statistics in self._references(row, _FEWEST_ROWS):
            chances = [statistics.chance(self.numbers[row], strictly=not is_marked[row])]
            if chances[0] == 1 and not is_called:
                continue
            chances += [statistics.chance(self.numbers[at]) for at in block[1:]]
            if any(chance == 1 and not is_loose[at] for at, chance in zip(block, chances, strict=True)):
                continue
            if is_called:
                return True
            if 2 * sum(chance < _CHANCE_OF_A_HINT for chance in chances) < self.has_numbers[row:].sum():
                continue
            if is_marked[row] and chances[0] < _CHANCE_OF_A_HINT and math.prod(chances) < _CHANCE_IF_MARKED:
                return True
            plain = math.prod(chance for at, chance in zip(block, chances, strict=True) if not is_marked[at])
            if chances[0] < _CHANCE_IF_MARKED and plain < _CHANCE_IF_ORDINARY:
                return True
        return False

    def _subtotals(self, row: int) -> list[int]:
        """The odd rows from this one on that sum up those before it."""
        is_named = self.is_named[row]
        limit = _CHANCE_IF_MARKED if is_named else _CHANCE_IN_THE_MIDDLE / self.is_odd.sum()
        for statistics in reversed(self._references(row, 2 if is_named else _FEWEST_ROWS)):
            found, joint = list[int](), 1.0
            for at in range(row, min(row + _LONGEST_BLOCK, self.size)):
                chance = statistics.chance(self.numbers[at], strictly=not (found or is_named))
                if not self.is_odd[at] or (chance == 1 and not (found and self.is_named[at])):
                    break
                found, joint = [*found, at], joint * chance
            if joint < limit:
                return found
        return []

    def _is_bare_sum(self, row: int) -> bool:
        """Values of both signs often add up to the next one, but not to one beyond them all."""
        run = self.numbers[self.start : row]
        if (
            len(run) < _FEWEST_ROWS
            or not (np.abs(self.numbers[row]) > 2 * np.nan_to_num(np.abs(run)).max(axis=0)).any()
        ):
            return False
        return Statistics(run).chance(self.numbers[row], strictly=True) < _CHANCE_IF_ORDINARY

    def _is_remark(self, row: int) -> bool:
        is_worded = not self.has_numbers[row] and is_text(self.labels[row])
        return bool(is_worded and (self.is_apart[row] or self.is_name[row]))

    def _follow_labels(self, end: int) -> None:
        """Rows with one label go the way of most of them: "total" may name a group, or every subtotal."""
        dropped = Counter(
            self.labels[row] for row in np.flatnonzero(~self.is_data[:end] & self.is_named[:end])
        )
        uses = Counter(self.labels[:end]) if dropped else {}
        for row in np.flatnonzero(self.is_named[:end]):
            if label := self.labels[row] if self.labels[row] in dropped else None:
                self.is_data[row] = 2 * dropped[label] < uses[label]

    def _doubtful(self, end: int) -> list[int]:
        uses = Counter(self.labels[row] for row in np.flatnonzero(self.is_name))
        rows = {row for row in np.flatnonzero(self.is_name).tolist() if uses[self.labels[row]] == 1}
        for start in range(max(end - _LONGEST_BLOCK, 3 * end // 4, _LONGEST_BLOCK // 3), end):
            labels = self.labels[start:end]
            if ((self.since >= start) & self.is_odd)[start:end].all() and all(map(is_text, labels)):
                rows |= set(range(start, end)) if len(set(labels)) == len(labels) else set()
                break
        return sorted(row for row in rows if self.is_data[row] and self.has_numbers[row])


def _is_odd(look: pl.Expr, size: int) -> pl.Expr:
    """A rare look. The rows of a small group are not odd, since they lie together."""
    is_alone = look.ne_missing(look.shift(1)) & look.ne_missing(look.shift(-1))
    return (pl.len().over(look) <= max(1, _RARE * size)) & (
        is_alone | look.str.starts_with("#") | (look == "")
    )
