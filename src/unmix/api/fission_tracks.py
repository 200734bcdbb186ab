"""`unmix.fission_tracks`."""

import math
from typing import Any

import numpy as np

from unmix.api.estimate import estimate
from unmix.api.fit import fit
from unmix.api.minimum import check_size, find_minimum
from unmix.data.columns import as_vector, per_row
from unmix.dating.fission_tracks import Calibration
from unmix.dating.grains import CountedGrains
from unmix.numerics.arguments import interval_ends, number, whole_number
from unmix.numerics.arrays import Array
from unmix.numerics.errors import RowError
from unmix.results.dating.fission_tracks import FissionTrackAges
from unmix.results.dating.limit import LEVEL

_LEAST_DENSITY = 1000.0  # tracks per cm^2; a smaller number must have been quoted in millions or the like
_EFFECTIVE_DRAWS = 400  # for the posterior of the number of peaks
_OLDEST_SHARE = 1 - 1e-9  # of spontaneous tracks, which keeps a peak's age finite


def fission_tracks(
    spontaneous: Any,
    induced: Any,
    *,
    zeta: Any,
    rho_d: Any,
    zeta_error: Any = 0.0,
    rho_d_error: Any = None,
    dosimeter_tracks: Any = None,
    k: int | None = None,
    parameters: int = 3,
    level: float = LEVEL,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> FissionTrackAges:
    """The pooled, central, peak and minimum ages of one sample, by the external detector method.

    Each number of the calibration may also be given for every row, if it is the same in all.

    Parameters
    ----------
    spontaneous
        Each grain's count of spontaneous tracks, Ns.
    induced
        Each grain's count of induced tracks, Ni.
    zeta
        The calibration factor in years x cm^2, such as 350.
    zeta_error
        Its standard error.
    rho_d
        The dosimeter's density in tracks per cm^2, such as 1.2e6.
    rho_d_error
        Its standard error.
    dosimeter_tracks
        Nd, the tracks that were counted for `rho_d`. It may stand for `rho_d_error`.
    k
        The number of peaks. By default it is chosen by BIC.
    parameters
        Of the minimum age model, 3 or 4.
    level
        Of the minimum age's intervals.
    seed
        For the posterior of the number of peaks. The default is 0.
    threads
        As for `fit`.
    progress
        As for `fit`.

    Returns
    -------
    FissionTrackAges
        The `pooled`, `central` and `minimum` ages and the `peaks`, in millions of years.

    Examples
    --------
    >>> ages = unmix.fission_tracks([20, 31, 12, 45], [41, 60, 25, 90], zeta=350, rho_d=1.2e6)
    >>> round(ages.pooled.age)
    104
    """
    parameters = whole_number("parameters", parameters, 3, 4)
    interval_ends(level)
    spontaneous = as_vector(spontaneous, "spontaneous")
    induced = per_row(induced, len(spontaneous), "induced")
    is_used = _check_counts(spontaneous, induced)
    calibration = _calibration(is_used, zeta, zeta_error, rho_d, rho_d_error, dosimeter_tracks)
    spontaneous, induced = spontaneous[is_used], induced[is_used]

    seed = 0 if seed is None else seed
    binomial: dict[str, Any] = {
        "kernel": "binomial",
        "trials": spontaneous + induced,
        "literal": True,
        "seed": seed,
    }
    peaks = estimate(spontaneous, k=k, **binomial)
    posterior = fit(spontaneous, ess=_EFFECTIVE_DRAWS, threads=threads, progress=progress, **binomial)
    settings = {
        "k": None if k is None else int(k),
        "parameters": parameters,
        "level": float(level),
        "seed": int(seed),
    }
    return FissionTrackAges(
        int(np.sum(~is_used)),
        spontaneous,
        induced,
        np.array(peaks.weights),
        np.minimum(peaks.atoms, _OLDEST_SHARE),
        posterior.p_k,
        find_minimum(CountedGrains(spontaneous, induced), parameters),
        posterior.diagnostics,
        calibration._asdict() | settings,
    )


def _check_counts(spontaneous: Array, induced: Array) -> Any:
    """Which rows to use: those with both counts, and at least one track."""
    named = {"spontaneous": spontaneous, "induced": induced}
    is_used = ~np.isnan(spontaneous) & ~np.isnan(induced)
    for name, counts in named.items():
        if (bad := is_used & ((counts < 0) | (counts != np.round(counts)))).any():
            problem = f"it has {counts[bad][0]:g} {name} tracks. Give whole counts, not densities."
            raise RowError(int(bad.argmax()), problem)
    is_used &= spontaneous + induced > 0
    check_size(int(is_used.sum()))
    for name, counts in named.items():
        if not counts[is_used].any():
            raise ValueError(f"No grain has any {name} tracks, so there is no age. Check the columns.")
    return is_used


def _calibration(
    is_used: Any, zeta: Any, zeta_error: Any, rho_d: Any, rho_d_error: Any, dosimeter_tracks: Any
) -> Calibration:
    def constant(name: str, given: Any, **limits: float) -> float:
        values = per_row(given, len(is_used), name)[is_used]
        values = np.unique(values[~np.isnan(values)])  # a sheet may give it in a sample's first row alone
        if len(values) != 1:
            raise ValueError(
                f"{name} must be one number for the whole sample, but it has {len(values)}. Date each "
                "sample by itself, as --by and by_group do."
            )
        return number(name, float(values[0]), **limits)

    density = constant("rho_d", rho_d, above=0)
    if density < _LEAST_DENSITY:
        raise ValueError(
            f"rho_d is in tracks per cm^2, such as 1.2e6, so {density:g} is too small. Give it in full."
        )
    if rho_d_error is not None and dosimeter_tracks is not None:
        raise ValueError("rho_d_error and dosimeter_tracks say the same thing. Give one of them.")
    if dosimeter_tracks is not None:
        error = density / math.sqrt(constant("dosimeter_tracks", dosimeter_tracks, least=1))
    else:
        error = 0.0 if rho_d_error is None else constant("rho_d_error", rho_d_error, least=0)
    return Calibration(
        constant("zeta", zeta, above=0), constant("zeta_error", zeta_error, least=0), density, error
    )
