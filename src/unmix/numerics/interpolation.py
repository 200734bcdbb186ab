"""A smooth function at very many points, from its values at fewer."""

from collections.abc import Callable

import numpy as np

from unmix.numerics.arrays import Array

_KNOTS = 4096
_BEND = 1e-4  # where a function bends less than this between knots, a parabola errs by about 1e-7


def interpolated(
    function: Callable[[Array], Array], x: Array, peaks: tuple[Array, Array] | None = None
) -> Array:
    """`function(x)`, whose first axis follows x, without calling it on every one of very many points.

    Parabolas stand in for it between knots where it is nearly straight, and nowhere else. `peaks`
    are the centres and widths of its bumps, of which a narrow one could lie unseen between two knots.
    """
    if len(x) <= 4 * _KNOTS:
        return function(x)
    finite = x if np.isfinite(x).all() else np.append(x[np.isfinite(x)], 0.0)
    knots = np.unique(np.append(finite[:: 1 + len(finite) // _KNOTS], [finite.min(), finite.max()]))
    knots = knots.repeat(2) if len(knots) == 1 else knots
    at_knots, middles = function(knots), function((knots[:-1] + knots[1:]) / 2)
    place = np.minimum(np.searchsorted(knots, x, "right") - 1, len(middles) - 1)
    with np.errstate(all="ignore"):  # whatever is not finite is computed directly
        rise = np.diff(at_knots, axis=0)
        bend = middles - at_knots[:-1] - rise / 2
        share = (x - knots[place]) / np.diff(knots)[place]
        along = share.reshape(-1, *[1] * (rise.ndim - 1))
        values = at_knots[place] + along * (rise[place] + 4 * (1 - along) * bend[place])
    is_bent = ~(np.abs(bend).reshape(len(bend), -1).max(axis=1) < _BEND)
    if peaks is not None:
        centre, width = np.broadcast_arrays(*peaks)
        beside = np.searchsorted(knots[1:-1], centre)
        is_bent[beside[width < np.diff(knots)[beside]]] = True
    if len(direct := np.flatnonzero(is_bent[place] | ~np.isfinite(share))):
        distinct, which = np.unique(x[direct], return_inverse=True)
        values[direct] = function(distinct)[which]
    return values
