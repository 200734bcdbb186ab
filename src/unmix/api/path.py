"""`unmix.power_path`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from unmix.api.fit import fit
from unmix.numerics.arguments import number
from unmix.results.path import PowerPath
from unmix.samplers.driver import many_runs

_FEWEST_ROWS = 10
_MOST_POWERS = 100


@many_runs()
def power_path(x: Any, powers: Iterable[float] | None = None, **options: Any) -> PowerPath:
    """The posterior of k at each power on the likelihood, to show which components survive doubt.

    Parameters
    ----------
    x
        One column, as for `fit`.
    powers
        By default they run from one that is worth about ten rows up to 1, in equal ratios.
    **options
        Those of `fit`, but `kernel` is "normal" by default. Each step is the fit that `alpha` would give, and
        all share one seed.

    Returns
    -------
    PowerPath
        Its `p_k` is `powers` x `ks`. `k` and `fits` have the most probable k and the whole fit at each power.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> path = unmix.power_path(x, [0.5, 1], seed=1)
    >>> [fit.k for fit in path.fits]
    [2, 2]
    """
    for name in ("alpha", "coarsen", "k"):
        if options.pop(name, None) is not None:
            raise ValueError(f"{name} cannot be used in a path of k over the power. Leave it out.")
    options["kernel"] = options.get("kernel") or "normal"
    if powers is None:
        first = fit(x, coarsen=_FEWEST_ROWS, **options)
        lowest = first.settings["alpha"]
        rest = np.geomspace(lowest, 1, min(max(1 + round(-2 * math.log10(lowest)), 5), 9))[1:].tolist()
    else:
        given = np.ravel(list(powers) if isinstance(powers, Iterable) else powers).tolist()
        if not 1 <= len(given) <= _MOST_POWERS:
            raise ValueError(f"powers must have from 1 to {_MOST_POWERS} values, not {len(given):,}.")
        lowest, *rest = sorted({number("Each power", power, least=0, most=1) for power in given})
        first = fit(x, alpha=lowest, **options)
    options["seed"] = first.settings["seed"]
    return PowerPath((first, *(fit(x, alpha=power, **options) for power in rest)))
