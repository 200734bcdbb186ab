"""The figures that describe a latent density, as plain values."""

from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.numerics.arguments import interval_ends
from unmix.numerics.arrays import Array
from unmix.results.latent.modes import MODE_DRAWS, find_modes
from unmix.results.probabilities import shares, text_keys

if TYPE_CHECKING:
    from unmix.results.latent.density import Density

_SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def as_dict(density: "Density", with_curve: bool = True) -> dict[str, Any]:
    scalars = medians(density)
    figures: dict[str, Any] = {
        "n": density.n,
        "rows_skipped": density.rows_skipped,
        "column": density.column,
        "given": list(density.given_columns),
        "center": {"family": density.settings["center"], "parameters": medians(density, "center_")},
        **{name: scalars[name] for name in ("departure", "noise", "length_scale")},
    }
    if density.given_columns:
        figures["conditional"] = [
            {"given": dict(zip(density.given_columns, row.tolist(), strict=True))} | _law(density, row)
            for row in _typical_rows(density.given)
        ]
    else:
        figures |= _law(density, None) | ({"curve": _curve(density)} if with_curve else {})
    return figures | {
        "diagnostics": density.diagnostics.to_dict(),
        "settings": density.settings,
        "notes": list(density.notes),
    }


def medians(density: "Density", prefix: str = "") -> dict[str, dict[str, Any]]:
    """The median and interval of each scalar draw whose name has the prefix."""
    found = {}
    for name, values in vars(density.draws).items():
        if name.startswith(prefix) and values.ndim == 2:
            median, lower, upper = np.quantile(values, [0.5, *interval_ends(density.level)]).tolist()
            found[name.removeprefix(prefix)] = {"median": median, "interval": [lower, upper]}
    return found


def over_draws(values: Array, ends: list[float]) -> Array:
    return np.quantile(values, ends, axis=0, method="nearest")  # no interpolation, so infinities pass


def _typical_rows(given: Array) -> Array:
    """Each predictor at its 10%, 50% and 90% points in turn, with the others at their medians."""
    points = np.nanquantile(given, [0.1, 0.5, 0.9], axis=0, method="nearest")
    rows = [
        np.where(moved, point, points[1]) for moved in np.eye(points.shape[1], dtype=bool) for point in points
    ]
    return np.array(list(dict.fromkeys(map(tuple, rows))))


def _law(density: "Density", given: Array | None) -> dict[str, Any]:
    cells, ends = density.cells(given, 400 if given is None else 240), interval_ends(density.level)
    intervals = over_draws(cells.quantile(_SHARES), ends).T.tolist()
    quantiles = zip(_SHARES.tolist(), density.quantile(_SHARES, given).tolist(), intervals, strict=True)
    modes = find_modes(density.cells(given, MODE_DRAWS))
    return {
        "mean": density.mean(given).item(),
        "mean_interval": over_draws(cells.mean(), ends).tolist(),
        "quantiles": [{"p": p, "value": value, "interval": interval} for p, value, interval in quantiles],
        "p_modes": text_keys(shares(modes.counts)),
        "modes": modes.places.tolist(),
    }


def _curve(density: "Density") -> dict[str, list[float]]:
    """The density and its band, at evenly spaced values and at evenly spaced quantiles."""
    quantiles = density.quantile(np.linspace(0.001, 0.999, 100))
    y = np.unique([*quantiles, *np.linspace(quantiles[0], quantiles[-1], 100)])
    columns = {"y": y, "pdf": density.pdf(y)} | density.band(y)._asdict()
    return {name: values.tolist() for name, values in columns.items()}
