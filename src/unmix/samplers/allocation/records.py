"""Everything that one chain holds, as a record.

A cluster keeps one slot while it lives. Its rows carry that slot as their label, and the slot indexes
its size, its sums and its column of densities.
"""

from unmix.numerics.memory import record, record_at
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import STATE
from unmix.samplers.allocation.base_measure import BASE
from unmix.samplers.scoring.geometry import SCALES
from unmix.samplers.scoring.grid import GRID, KERNEL

CANDIDATES = 2
"""The empty components that a row may open: m in Algorithm 8 of Neal (2000)."""

SLOTS = MAX_COMPONENTS + CANDIDATES
NO_SLOT = -1

CHAIN = record(
    base=BASE,
    kernel=KERNEL,
    scales=SCALES,
    log_v=(float, MAX_COMPONENTS + 2),  # these two are as in PartitionPrior
    offset=float,
    opening=(float, MAX_COMPONENTS + 1),  # the odds of one candidate, by the number of other clusters
    rows=GRID,  # every row, one by one
    members=GRID,  # the rows of one cluster or two
    member_rows=int,  # the address of their places in `rows`
    gathered=int,  # the slot whose rows alone are in `members`, or NO_SLOT
    labels=int,  # an address
    now=STATE,  # the clusters; their weights are not used
    trial=STATE,
    candidates=STATE,
    free=(int, SLOTS),  # a stack of unused slots
    free_count=int,
    size=(float, SLOTS),
    has_sums=int,  # whether the next three are all that the likelihood needs of a cluster's rows
    origin=(float, SLOTS),
    total=(float, SLOTS),  # of distances from the origin
    squares=(float, SLOTS),
    running=(float, SLOTS),  # cumulative odds
    scans=int,  # how often each move comes in a sweep
    splits=int,
    walks=int,
    splits_kept=int,  # merges included
    ratio_error=float,  # added to the log ratio of a split; only tests of the tests set it
    work=float,  # nominal nanoseconds
)

chain_at = record_at(CHAIN)
