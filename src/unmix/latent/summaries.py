"""The figures of each draw that people read: noise, length scale, and distance from the centre."""

import numpy as np

from unmix.latent.cells import CellMixtures
from unmix.latent.conditional import typical_values
from unmix.latent.laws import ConditionalLaw
from unmix.latent.sampling import LatentModel
from unmix.numerics.arrays import Array
from unmix.samplers.driver import Block

_LATENT = (np.arange(50) + 0.5) / 50
_BATCH = 2000


def readable(model: LatentModel, draws: Block, rows: Array) -> Block:
    """Arrays of chains x draws. A regression's figures are averaged over `rows` of predictors."""
    shape = draws["level"].shape
    coefficients, levels = draws["coefficients"].reshape(draws["level"].size, -1), draws["level"].ravel()
    batches = np.array_split(np.arange(len(levels)), 1 + len(levels) // _BATCH)
    by_row = []
    for row in rows:
        parts = [_curves(model, coefficients[batch], levels[batch], row) for batch in batches]
        curves, noise = map(np.concatenate, zip(*parts, strict=True))
        parameters, departure = model.center.nearest(_LATENT, curves)
        if isinstance(model.law, ConditionalLaw):  # these two are regressions, not numbers
            parameters = {name: each for name, each in parameters.items() if name not in ("loc", "scale")}
        figures = {f"center_{name}": values for name, values in parameters.items()}
        by_row.append(figures | {"departure": departure, "noise": noise})
    found = {
        name: np.mean([figures[name] for figures in by_row], axis=0).reshape(shape) for name in by_row[0]
    }
    first = model.posterior.prior.power[:, _first_of_shape(model)].nonzero()[0]
    amplitude, length_scale = np.exp(np.moveaxis(draws["hyper"][..., first], -1, 0))
    return found | {"amplitude": amplitude, "length_scale": length_scale}


def _first_of_shape(model: LatentModel) -> int:
    """A coefficient of the process that bends the transfer function."""
    law = model.law
    if isinstance(law, ConditionalLaw):
        return len(law.predictors.location_mean) + len(law.predictors.scale_mean) + len(law.shape) - 1
    return len(law.basis) - 1


def _curves(model: LatentModel, coefficients: Array, levels: Array, row: Array) -> tuple[Array, Array]:
    """Transfer functions on the centre's scale, and the noise sd at the median latent value."""
    cells = model.law.cells(coefficients, levels, row)
    weights, _, sds = cells.mixing()
    noise = sds[np.arange(len(sds)), np.argmax(np.cumsum(weights, axis=1) >= 0.5, axis=1)]
    if not isinstance(model.law, ConditionalLaw):
        return cells.transfer(_LATENT), noise
    residuals = CellMixtures(cells.weights, model.law.atoms[np.newaxis], cells.sds, cells.extra).transfer(
        _LATENT
    )
    return typical_values(model.law.frame, residuals, model.center, cells.link)[0], noise
