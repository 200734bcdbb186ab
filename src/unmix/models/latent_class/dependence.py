"""Whether a table of categories needs coarsening, since its columns depend on each other within the classes.

Classes are added one at a time by EM. One is doubtful if a direct effect between two columns would gain most
of what it does (Hagenaars 1988), or if it is weak and adds more to the entropy than it gains.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from unmix.data.categories import flags_of
from unmix.models.coarsening import LEAST_GAIN, WEAK_GAIN, Addition, coarsened_rows, entropy_of
from unmix.numerics.arrays import Array

_LEAST_ROWS = 300  # that a table counts as
_DIRECT_SHARE = 0.6  # of a class's gain
_MOST_ADDED = 11
_TRIAL_STEPS, _EM_STEPS = 12, 50  # for the split of each class, and then for the best
_UNEVEN = (0.5, 0.5)  # the beta law of the part of a pattern that goes to one half of a split


class Coarsening(NamedTuple):
    """The `rows` that the table counts as, and the places of the two `columns` that depend most directly."""

    rows: int
    columns: tuple[int, int]


def coarsening_for(codes: Array, counts: Array, levels: Sequence[int]) -> Coarsening | None:
    """None if all the rows should count. `codes` is patterns x columns, with NaN for a gap."""
    if counts.sum() <= _LEAST_ROWS:
        return None
    found = list(islice(_additions(_Patterns(codes, counts, levels)), _MOST_ADDED))
    if (rows := coarsened_rows([added for added, _ in found], counts.sum(), _LEAST_ROWS)) is None:
        return None
    direct = np.max([gains for added, gains in found if added.is_doubtful], axis=0)
    first, second = np.unravel_index(direct.argmax(), direct.shape)
    return Coarsening(rows, (int(first), int(second)))


def _additions(table: "_Patterns") -> Iterator[tuple[Addition, Array]]:
    """Each class that may be found, and the `direct_gains` in its place. It is the best of random splits."""
    rng, counts, chance = np.random.default_rng(0), table.counts, table.parameters / 2
    log_likelihood, membership = table.fitted(np.ones((1, len(counts))), 1)
    while True:
        splits = [
            np.vstack([np.delete(membership, j, axis=0), membership[j] * [part, 1 - part]])
            for j, part in enumerate(rng.beta(*_UNEVEN, membership.shape))
        ]
        _, best = max((table.fitted(split, _TRIAL_STEPS) for split in splits), key=lambda found: found[0])
        higher, finer = table.fitted(best, _EM_STEPS)
        if (gain := higher - log_likelihood) < LEAST_GAIN * chance:
            return
        direct, entropy = (
            table.direct_gains(membership),
            entropy_of(finer, counts) - entropy_of(membership, counts),
        )
        is_doubtful = direct.max() > _DIRECT_SHARE * gain or gain < min(WEAK_GAIN * chance, entropy)
        yield Addition(gain / chance, bool(is_doubtful)), direct
        log_likelihood, membership = higher, finer


class _Patterns:
    """A `membership` is classes x patterns."""

    def __init__(self, codes: Array, counts: Array, levels: Sequence[int]) -> None:
        self.counts, self.parameters = counts, 1 + sum(levels) - len(levels)  # of one class
        self._flags, self._levels = np.hstack(flags_of(codes, levels)), np.array(levels)
        self._columns = np.repeat(np.eye(len(levels)), levels, axis=0)  # categories x columns
        self._prior_row = self._shares(counts @ self._flags + 0.5)

    def _shares(self, totals: Array) -> Array:
        return totals / np.repeat(totals @ self._columns, self._levels, axis=-1)

    def fitted(self, membership: Array, steps: int) -> tuple[float, Array]:
        """The log-likelihood and the membership, after so many steps of EM."""
        for _ in range(steps):
            held = membership * self.counts
            logs = np.log(self._shares(held @ self._flags + self._prior_row)) @ self._flags.T
            logs += np.log(held.sum(axis=1, keepdims=True) / self.counts.sum() + 1e-12)
            top = logs.max(axis=0)
            total = (membership := np.exp(logs - top)).sum(axis=0)
            membership /= total
        return float(self.counts @ (top + np.log(total))), membership

    def direct_gains(self, membership: Array) -> Array:
        """Columns x columns: half the G-squared statistic within the classes, less its degrees of freedom."""
        columns, gains = self._columns, -len(membership) * np.outer(self._levels - 1, self._levels - 1) / 2
        for own in membership:
            joint = own * self.counts * self._flags.T @ self._flags
            margins = columns.T @ entr(joint @ columns)
            gains += (
                margins + margins.T - columns.T @ entr(joint) @ columns - entr(columns.T @ joint @ columns)
            )
        return np.where(np.tri(len(gains), dtype=bool), -np.inf, gains)
