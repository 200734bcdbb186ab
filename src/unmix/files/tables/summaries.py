"""Finds the rows of a table that are not measurements but sum up others: totals, means and the like.

Each guess at which rows those are is weighed by the evidence of their numbers, their looks and their labels.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmix.files.tables.cells import is_text
from unmix.files.tables.looks import Looks, Mask, numbers_rows
from unmix.files.tables.statistics import Statistics
from unmix.numerics.arrays import Array

SHORT_TABLE = 2000
"""In a longer table, a footer must look unlike the data or have a far value."""
_LONGEST_FOOTER, _LONGEST_SUBTOTAL, _MOST_WEIGHED = 30, 10, 8  # rows, rows and blocks of rows
_MARGIN = 0.05  # the share of the data's range by which a far value lies outside it

# Log odds. The first is what a guess must reach, and the others are added to the evidence of its numbers.
_ENOUGH = 7.0
_NEW_LOOK = 4.0  # at most, if the guess opens with a look that no row of data has
_OLD_LOOK = -1.5  # for each row that looks like data
_HINTED = 3.0  # for each label that hints at a statistic, if its numbers agree
_CALLED = 20.0  # for each closing row that alone bears the name of a statistic
_SCATTERED = -2.0  # if the guess is more than a footer; or the log of one in all rows, if nothing marks it


Rows = NDArray[np.integer]


class Found(NamedTuple):
    """The rows that are not data, and those that look like summaries but could not be shown to be."""

    summaries: list[int]
    doubtful: list[int]


@np.errstate(all="ignore")
def find_summaries(numbers: Array, looks: Looks, is_long: bool) -> Found:
    """`numbers` is rows x columns."""
    measured = [not numbers_rows(column) for column in numbers.T]
    numbers = numbers[:, measured] if any(measured) else numbers
    return _SummaryFinder(np.where(np.isfinite(numbers), numbers, np.nan), looks, is_long).run()


@np.errstate(all="ignore")
def ends_plainly(numbers: Array, looks: Looks) -> bool:
    """Whether a long table's last rows, which `looks` describes, show no sign of a summary."""
    closing, earlier = slice(-_LONGEST_FOOTER, None), slice(-_LONGEST_FOOTER)
    return not (
        _is_far(numbers[closing], numbers[earlier]).any()
        or looks.has_name[closing].any()
        or any(set(code[closing].tolist()) - set(code[earlier].tolist()) for code in looks.codes)
        or find_summaries(numbers[-len(looks.labels) :], looks, True).summaries
    )


class _SummaryFinder:
    def __init__(self, numbers: Array, looks: Looks, is_long: bool) -> None:
        self.numbers, self.looks, self.is_long = numbers, looks, is_long
        self.has_numbers, self.rows = np.isfinite(numbers).sum(axis=1) > 0, np.arange(len(numbers))
        self.labels = looks.labels.rank("dense").to_numpy()
        self.is_unique = np.bincount(self.labels)[self.labels] == 1
        self.is_hinted = looks.is_name | looks.has_name | looks.is_symbol
        self.is_far = _is_far(numbers, numbers[: max(len(numbers) - _LONGEST_FOOTER, len(numbers) // 2, 1)])
        self.end = self._above_remarks(len(numbers))

    def run(self) -> Found:
        is_remark = self.rows >= self.end
        guesses = {
            (guess | is_remark).tobytes(): guess | is_remark for guess in self._guesses() if guess.any()
        }
        scored = ((self._score(guess), guess) for guess in guesses.values() if not guess.all())
        _, best = max([(_ENOUGH, is_remark), *scored], key=lambda pair: pair[0])
        best[self._above_remarks(self.rows[~best][-1] + 1) :] = True
        return Found(self.rows[best].tolist(), self._doubtful(best))

    def _above_remarks(self, end: int) -> int:
        while end > 1 and self.looks.is_remark[end - 1] and is_text(self.looks.labels[int(end) - 1]):
            end -= 1
        return end

    def _guesses(self) -> Iterator[Mask]:
        """A footer; the rows that look like the last few; those with names; or those that are sums."""
        for start in range(self.end - 1, max(self.end - _LONGEST_FOOTER - 1, 0), -1):
            yield self.rows >= start
        for code in [self.labels, *self.looks.codes]:
            guess = np.zeros(len(code), bool)
            for closing in code[: self.end][: -_LONGEST_SUBTOTAL - 1 : -1]:
                if (guess := guess | (code == closing)).mean() > 0.6:
                    break
                yield guess
        yield from (self.is_hinted, self.looks.is_name | self.looks.has_name)
        yield from map(_sums, np.nan_to_num(self.numbers).T)

    def _score(self, guess: Mask) -> float:
        """The log odds that these rows are the summaries, to judge by their last few blocks.

        Blocks of subtotals are short, and all as long.
        """
        edges = np.flatnonzero(np.diff(np.r_[False, guess[: self.end], False]))
        starts, stops, others = edges[::2], edges[1::2], np.count_nonzero(~guess)
        *subtotals, closing = (stops - starts).tolist() or [math.inf]
        if (
            closing > _LONGEST_FOOTER
            or len(set(subtotals)) > 1
            or max(subtotals, default=0) > _LONGEST_SUBTOTAL
        ):
            return -math.inf
        novelty, is_footer = self._novelty(guess), starts[0] == others
        is_plain = not (novelty[starts[0]] or self.is_hinted[starts[0]])
        if is_plain and (others < 3 or (self.is_long and is_footer and not self.is_far[guess].any())):
            return -math.inf
        score = novelty[starts].min() + (0 if is_footer else -math.log(others) if is_plain else _SCATTERED)
        hints = set()
        for row, evidence in self._evidence(starts, stops, self.numbers[~guess]):
            is_new, is_hinted = novelty[row] > 0, self.is_hinted[row]
            is_vouched = is_new and (self.looks.has_name[row] or (is_hinted and self.is_far[row]))
            if (self.looks.is_name[row] or is_vouched) and self.is_unique[row] and guess[row:].all():
                score += _CALLED
            elif is_hinted and evidence > 0:
                hints.add(self.labels[row])
            elif self.has_numbers[row] and not (is_new or is_hinted):
                score += _OLD_LOOK if evidence + _OLD_LOOK * is_plain > 0 else -math.inf
            if (score := score + evidence) < -_ENOUGH:
                return -math.inf
        return float(score + _HINTED * len(hints))

    def _evidence(self, starts: Rows, stops: Rows, data: Array) -> Iterator[tuple[int, float]]:
        """A summary is of the rows since the last one. One that opens or closes the table may be of all."""
        for start, stop, run in list(zip(starts, stops, [0, *stops], strict=False))[::-1][:_MOST_WEIGHED]:
            statistics = [Statistics(self.numbers[run:start])] if start else []
            if not start or (run and stop == self.end):
                statistics.append(Statistics(data))
            for row in range(start, stop):
                yield row, max(each.evidence(self.numbers, row) for each in statistics)

    def _novelty(self, guess: Mask) -> Array:
        """For each row, the surprise of a look that the other rows lack. It is slight if they have many."""
        novelty = np.zeros(len(guess))
        for code in self.looks.codes:
            uses = np.bincount(code, ~guess)
            surprise = min(math.log(uses.sum() / (np.count_nonzero(uses) - 0.5)), _NEW_LOOK)
            novelty[guess] = np.maximum(novelty[guess], surprise * (uses[code[guess]] == 0))
        return novelty

    def _doubtful(self, is_out: Mask) -> list[int]:
        """The rows of data that alone bear a statistic's name, or that close the table with new labels."""
        is_odd, end = self.looks.is_name & self.is_unique, self.rows[~is_out][-1] + 1
        for start in range(end - 1, max(end - _LONGEST_FOOTER, 3 * end // 4, _LONGEST_SUBTOTAL) - 1, -1):
            if not (self.is_unique[start] and is_text(self.looks.labels[start])):
                break
            is_odd[start:end] |= self._novelty(is_out | (self.rows >= start))[start:end].min() > 2
        return self.rows[is_odd & ~is_out & self.has_numbers].tolist()


def _is_far(values: Array, data: Array) -> Mask:
    """Whether each row has a value well outside the range of the data."""
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    return (np.maximum(low - values, values - high) > _MARGIN * (high - low)).sum(axis=1) > 0


def _sums(values: Array) -> Mask:
    """The rows that equal the sum of three or more since the last such row, or of all the others above."""
    is_sum, total, earlier, count = np.zeros(len(values), bool), 0.0, 0.0, 0
    for row, value in enumerate(values.tolist()):
        if value and math.isclose(value, total if count > 2 else earlier * (count == 0)):
            is_sum[row], earlier, total, count = True, earlier + total, 0.0, 0
        else:
            total, count = total + value, count + 1
    return is_sum
