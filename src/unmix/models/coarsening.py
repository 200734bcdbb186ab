"""How many rows a large table should count as, if its components only patch a model that does not quite fit.

Enough rows pay for ever more such patches. A true component can look like one, but the gains of true
components end abruptly, and those of patches fade. So coarsening (Miller & Dunson 2019) ends a fading series
of doubtful components, and keeps the strong, clear ones that come before it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import entr

from unmix.numerics.arrays import Array

LEAST_GAIN, _SAFE_GAIN, WEAK_GAIN = 2.0, 4.0, 10.0
"""With which a component may be found, with which it will be, and under which it is weak."""

ENDLESS = 5
"""Doubtful components, which are too many to be true however their gains end."""

_MOST_DOUBTFUL = 2
_MOST_POWER = 2 / 3  # that is worth using


class Addition(NamedTuple):
    """What one more component gains in log-likelihood, in units of about what it would gain by chance."""

    gain: float
    is_doubtful: bool


def entropy_of(membership: Array, counts: Array) -> float:
    """Of the rows' components, from components x rows. A component that adds more to it than to the
    log-likelihood fails the integrated completed likelihood of Biernacki, Celeux & Govaert (2000)."""
    return float(entr(membership).sum(axis=0) @ counts)


def coarsened_rows(added: Sequence[Addition], n: float, least: int) -> int | None:
    """None if all the `n` rows should count. `added` starts at the second component.

    The rows are the `least`, or twice or four times as many and so on, so that a small change seldom matters.
    """
    places = [place for place, each in enumerate(added) if each.is_doubtful]
    if len(places) <= _MOST_DOUBTFUL or (len(places) < ENDLESS and added[-1].gain > WEAK_GAIN):
        return None
    unwanted = sorted(added[place].gain for place in places)[-1 - _MOST_DOUBTFUL]
    clear = [each.gain for each in added[: places[_MOST_DOUBTFUL]] if not each.is_doubtful]
    kept = [_SAFE_GAIN / gain for gain in clear if gain > WEAK_GAIN]
    wanted = max(n * max([1 / unwanted, *kept]), least)
    rows = least * 2 ** round(math.log2(wanted / least))
    return rows if rows <= _MOST_POWER * n else None
