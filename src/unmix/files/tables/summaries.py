"""Finds the rows of a table that are not measurements but sum up others: totals, means and the like.

A row's numbers may equal statistics of the rows above it, it may look unlike those rows, and its label may
name a statistic. The less a row stands out, the less likely its match must be by chance.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from unmix.files.tables.cells import is_text
from unmix.files.tables.looks import Looks, numbers_rows
from unmix.files.tables.statistics import Statistics
from unmix.numerics.arrays import Array

# The chance of a match below which a row is taken for a summary, by how much it stands out.
_CHANCE_IF_NAMED, _CHANCE_IF_ODD, _CHANCE_IF_ORDINARY = 0.05, 0.005, 1e-4
_CHANCE_OF_A_HINT = 0.15  # which the first row of a footer, and half of all its rows, must stay below
_CHANCE_IN_THE_MIDDLE = 0.01  # shared among all the rows there that look odd
_LONGEST_BLOCK = 30
_FEWEST_ROWS = 3  # of which a statistic is taken, unless a label names it
_SHORT_TABLE = 2000  # rows, past which a footer that does not stand out must have a stray number
_MOST_FALSE_ALARMS = 200  # after which only the end of the table is examined


class Found(NamedTuple):
    """The rows that are not data, and those that look like summaries but could not be shown to be."""

    summaries: list[int]
    doubtful: list[int]


def find_summaries(numbers: Array, looks: Looks) -> Found:
    """`numbers` is rows x columns. If `looks` describes only the last rows, only a footer is looked for."""
    measured = [not numbers_rows(column) for column in numbers.T]
    with np.errstate(over="ignore", invalid="ignore"):
        return _Search(numbers[:, measured] if any(measured) else numbers, looks).run()


class _Search:
    def __init__(self, numbers: Array, looks: Looks) -> None:
        self.labels, self.is_name, self.has_name, self.is_symbol, self.since, is_odd, self.is_apart = looks
        self.size = len(self.labels)
        self.earlier, self.numbers = numbers[: -self.size], numbers[-self.size :]
        self.has_numbers = (~np.isnan(self.numbers)).sum(axis=1) > 0
        self.is_named = self.is_name | self.has_name | self.is_symbol
        self.is_odd = is_odd | self.is_named
        self.is_short = len(numbers) <= _SHORT_TABLE
        bulk = numbers[: max(len(numbers) - _LONGEST_BLOCK, len(numbers) // 2, 1)]
        is_beyond = (self.numbers < np.fmin.reduce(bulk)) | (self.numbers > np.fmax.reduce(bulk))
        self.is_stray = is_beyond.sum(axis=1) > 0
        self.is_data = np.ones(self.size, bool)
        self.start = 0  # of the rows since the last subtotal

    def run(self) -> Found:
        is_whole, end, alarms = not len(self.earlier), self.size, 0
        is_last = np.arange(self.size) >= self.size - _LONGEST_BLOCK
        sizes = np.abs(np.nan_to_num(self.numbers, posinf=0, neginf=0))
        before = np.vstack([np.zeros((2, sizes.shape[1])), sizes])
        is_spike = (sizes > 2 * np.maximum(before[1:-1], before[:-2])).any(axis=1)
        sums = np.vstack([np.zeros(self.numbers.shape[1]), np.where(sizes, self.numbers, 0).cumsum(axis=0)])
        if is_whole:
            self.start = self._opening_summaries()
            self.is_data[: self.start] = False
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

    def _opening_summaries(self) -> int:
        """How many of the first rows are named as statistics, and are those of the rows below."""
        count = int(np.argmin(self.is_named[:_LONGEST_BLOCK]))
        below = self.numbers[count:][~self.is_named[count:]]
        if (
            not count
            or len(below) < _FEWEST_ROWS
            or any(self.labels.count(own) > 1 for own in self.labels[:count])
        ):
            return 0
        chances = list(map(Statistics(below).chance, self.numbers[:count]))
        return count if max(chances) < 1 and math.prod(chances) < _CHANCE_IF_NAMED else 0

    def _opens_footer(self, row: int) -> bool:
        block = range(row, self.size)
        is_marked = ((self.since >= row) & self.is_odd) | self.is_named
        is_loose = is_marked | ~self.has_numbers
        if not (is_marked[row] or self.is_short or self.is_stray[row:].any()):
            return False
        is_hinted = self.has_name[row] or (self.is_symbol[row] and self.is_stray[row])
        is_called = self.is_name[row] or (is_hinted and self.since[row] >= row)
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
            limit = _CHANCE_IF_NAMED if self.is_named[row] else _CHANCE_IF_ODD
            if is_marked[row] and chances[0] < _CHANCE_OF_A_HINT and math.prod(chances) < limit:
                return True
            plain = [chance for at, chance in zip(block, chances, strict=True) if not is_marked[at]] or [1.0]
            is_telling = min(plain) < 10 * _CHANCE_IF_ORDINARY and math.prod(plain) < _CHANCE_IF_ORDINARY
            if is_telling and chances[0] < _CHANCE_IF_NAMED:
                return True
        return False

    def _subtotals(self, row: int) -> list[int]:
        """The odd rows from this one on that sum up those before it."""
        is_named = self.is_named[row]
        limit = _CHANCE_IF_NAMED if is_named else _CHANCE_IN_THE_MIDDLE / self.is_odd.sum()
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
