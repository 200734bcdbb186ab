"""Runs the chains for several columns."""

from unmix.data.table import StandardTable
from unmix.priors.multinormal import KnownComponents, NormalWishartPrior
from unmix.priors.on_k import KPrior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.multivariate.chain import FIRST_CLUSTERS, ColumnsChain, move_wild_rows_forward

_WORK_CAP = 30.0  # nominal seconds for each chain
_WORK_CAP_PER_VALUE = 1e-5
_PATIENCE = 12.0


def sample_columns(
    table: StandardTable,
    prior: NormalWishartPrior,
    prior_k: KPrior,
    concentration: float,
    run: Run,
    known: KnownComponents | None = None,
) -> tuple[Block, Diagnostics]:
    """Draws on the standard scale, from chains that start by turns with one cluster and with many."""
    move_wild_rows_forward(table)
    return run_chains(
        lambda index, rng: ColumnsChain(
            table, prior, prior_k, concentration, FIRST_CLUSTERS[index % 2], rng, known
        ),
        ("k", "occupied", "log_likelihood"),
        run,
        _WORK_CAP + _WORK_CAP_PER_VALUE * table.values.size,
        patience=_PATIENCE,
    )
