"""The posterior of latent classes, by the reversible-jump sampler."""

import numpy as np

from unmix.models.latent_class.fusing import can_fuse, fused, hills
from unmix.models.latent_class.model import ClassModel
from unmix.models.populations.model import STRAY_SHARE
from unmix.numerics.arrays import Array
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run
from unmix.samplers.reversible_jump.chain import sample_mixture
from unmix.samplers.reversible_jump.modes import Mode, component_likelihoods
from unmix.samplers.reversible_jump.search import Search
from unmix.samplers.reversible_jump.state import Model, workspace

WATCHED = ("k", "log_likelihood", "largest_weight")


def sample_classes(
    table: ClassModel, log_p_k: Array, concentration: float, power: float, run: Run
) -> tuple[Block, Diagnostics]:
    """The draws have each component's `weight`, its `size` in rows, and its indicators' `theta`.

    Components that `can_fuse` are fused into populations and joined by strays, unless their number is fixed.
    """
    are_fused = can_fuse(table.indicators) and np.isfinite(log_p_k).sum() > 1
    model, rng = table.model(log_p_k, concentration), np.random.default_rng(run.seed)
    if are_fused:
        [background] = component_likelihoods(model, workspace(model), table.strays()[np.newaxis])
        model = Model(
            model.likelihood._replace(background=background), model.prior._replace(background=STRAY_SHARE)
        )

    def summarise(block: Block) -> Block:
        weight, size = np.exp(block["theta"][:, 1:, 0]), block["size"][:, 1:]
        weight /= np.nansum(weight, axis=1, keepdims=True)
        if not are_fused:
            return {"k": block["components"], "weight": weight, "largest_weight": np.nanmax(weight, axis=1)}
        labels = hills(table.indicators, weight, size, block["theta"][:, 1:, 1:])
        totals = (labels[:, np.newaxis] == labels[..., np.newaxis]) @ np.nan_to_num(weight)[..., np.newaxis]
        return {"k": labels.max(axis=1) + 1, "largest_weight": totals.max(axis=(1, 2)), "hill": labels * 1.0}

    def surplus(mode: Mode) -> int:
        """Laplace's approximation flatters a class that has fewer rows than probabilities to learn."""
        return int(np.sum(power * table.rows.n * mode.shares < table.free_probabilities))

    search = Search(model.with_power(power), table.seeds(rng), rng, surplus, run.deadline)
    search.explore([table.start()])
    found, diagnostics = sample_mixture(search, summarise, WATCHED, run)
    draws = {name: found[name] for name in ("k", "log_prior")}
    draws["log_likelihood"] = found["log_likelihood"] + table.log_jacobian
    if are_fused:
        draws |= fused(table.indicators, found, table.strays())
    else:
        draws |= {
            "weight": found["weight"],
            "size": found["size"][:, :, 1:],
            "theta": found["theta"][:, :, 1:, 1:],
        }
    return draws | {"occupied": np.count_nonzero(draws["size"] > 0, axis=2)}, diagnostics
