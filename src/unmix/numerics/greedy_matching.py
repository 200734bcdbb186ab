"""The matching of labels that a move can afford: each place in turn takes the nearest label that is left."""

import math
from collections.abc import Callable
from typing import Any

from unmix.numerics.compiling import inner


def greedy_matcher(distance: Callable[[Any, int, int], float]) -> Callable[..., tuple[float, int]]:
    """A compiled matcher for a compiled `distance(context, place, label)`."""

    @inner
    def match(context: Any, order: Any, places: range, end: int) -> tuple[float, int]:
        """Fill these `places` of `order` by swaps with those still to come, which run on until `end`.

        Returns the total distance, and the number of swaps.
        """
        total, swaps = 0.0, 0
        for place in places:
            nearest, least = place, math.inf
            for other in range(place, end, places.step):
                gap = distance(context, place, order[other])
                if gap < least:
                    nearest, least = other, gap
            order[place], order[nearest] = order[nearest], order[place]
            total, swaps = total + least, swaps + (nearest != place)
        return total, swaps

    return match
