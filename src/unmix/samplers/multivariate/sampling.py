"""Runs the chains for several columns, and plans their bridges together."""

from collections.abc import Sequence

import numpy as np

from unmix.data.table import Table
from unmix.priors.multinormal import ComponentPrior
from unmix.priors.on_k import KPrior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.multivariate import kernel, tuning
from unmix.samplers.multivariate.bridge.builder import can_bridge
from unmix.samplers.multivariate.chain import ColumnsChain

_WORK_CAP = 30.0  # nominal seconds for each chain
_WORK_CAP_PER_VALUE = 1e-5
_PATIENCE = 12.0
_SLOW = 2.0  # nominal seconds that each chain looks set to need


def sample_columns(
    table: Table, prior: ComponentPrior, prior_k: KPrior, concentration: float, run: Run
) -> tuple[Block, Diagnostics]:
    """Draws on the standard scale, from chains that start by turns with one cluster and with many."""
    return run_chains(
        lambda index, rng: ColumnsChain(table, prior, prior_k, concentration, index % 2 == 1, rng),
        ("k", "occupied", "log_likelihood"),
        run,
        _WORK_CAP + _WORK_CAP_PER_VALUE * table.values.size,
        confer=lambda chains, _, diagnostics: _plan_bridges(chains, diagnostics),
        patience=_PATIENCE,
    )


def _plan_bridges(chains: Sequence[ColumnsChain], diagnostics: Diagnostics) -> None:
    """Give every chain the same time for bridges, and the sites that any has found.

    Bridges take long to compile, so they start only once a run has shown itself to be slow.
    """
    sampled = sum(chain.work - chain.warm_work for chain in chains)
    plan = max((chain.plan for chain in chains), key=lambda plan: plan.passes)
    if chains[0].builder is None:
        needed = sampled / len(chains) * diagnostics.target_ess / diagnostics.ess
        overlapping = plan.passes > 1
        if not (sampled > _SLOW / 2 and needed > _SLOW and overlapping and can_bridge(chains[0].clusters)):
            return
    builders = [chain.builder or chain.start_bridges() for chain in chains]
    entries = [entry for builder in builders for entry in builder.findings()]
    bridging = sum(builder.work for builder in builders)
    bridged = sum(builder.jumps for builder in builders)
    split, sweeps = np.sum([chain.tally for chain in chains], axis=0)[[kernel.JUMPS, kernel.SWEEPS]]
    share = tuning.bridge_share(plan, bridged, bridging, split, sampled - bridging)
    for chain, builder in zip(chains, builders, strict=True):
        builder.adopt(entries)
        chain.bridge_seconds = (sampled - bridging) / sweeps * share / (1 - share)
