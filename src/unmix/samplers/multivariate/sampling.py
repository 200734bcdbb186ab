"""Runs the chains for several columns."""

from collections.abc import Callable, Sequence
from functools import partial

from unmix.data.table import StandardTable
from unmix.priors.multinormal import KnownComponents, NormalWishartPrior
from unmix.priors.on_k import KPrior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.multivariate.chain import FIRST_CLUSTERS, ColumnsChain, move_wild_rows_forward

_WORK_CAP = 2.5  # nominal seconds for each chain
_PATIENCE = 4.0  # times that, for a run that looks likely to converge
_CAPPED_ROWS = 100_000  # past which the cap grows with the rows


def run_within_cap(
    chain: Callable[..., ColumnsChain], watched: Sequence[str], rows: int, run: Run
) -> tuple[Block, Diagnostics]:
    """Run chains that start by turns with one cluster and with many."""
    cap = _WORK_CAP * max(1, rows / _CAPPED_ROWS)
    most_work = _PATIENCE * cap * max(run.work_scale, 1)
    return run_chains(
        lambda index, rng: chain(FIRST_CLUSTERS[index % 2], rng, most_work=most_work),
        watched,
        run,
        cap,
        patience=_PATIENCE,
    )


def sample_columns(
    table: StandardTable,
    prior: NormalWishartPrior,
    prior_k: KPrior,
    concentration: float,
    run: Run,
    known: KnownComponents | None = None,
) -> tuple[Block, Diagnostics]:
    """Draws of normal components, on the standard scale."""
    move_wild_rows_forward(table)
    chain = partial(ColumnsChain, table, prior, prior_k, concentration, known=known)
    return run_within_cap(chain, ("k", "occupied", "log_likelihood"), len(table.values), run)
