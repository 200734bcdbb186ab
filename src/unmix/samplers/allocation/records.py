"""Everything that one chain holds, as a record.

A cluster keeps one slot while it lives. Its rows carry that slot as their label, and the slot indexes
its size, its sums and its column of densities.
"""

from typing import Annotated

from unmix.numerics.arrays import Array
from unmix.numerics.records import Integers, TypedRecord, reader_of
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.state import StateRecord
from unmix.samplers.allocation.base_measure import BaseRecord
from unmix.samplers.scoring.geometry import ScalesRecord
from unmix.samplers.scoring.grid import GridRecord, KernelRecord

CANDIDATES = 2
"""The empty components that a row may open: m in Algorithm 8 of Neal (2000)."""

SLOTS = MAX_COMPONENTS + CANDIDATES
NO_SLOT = -1


class AllocationRecord(TypedRecord):
    base: BaseRecord
    kernel: KernelRecord
    scales: ScalesRecord
    log_v: Annotated[Array, MAX_COMPONENTS + 2]  # these two are as in PartitionPrior
    offset: float
    opening: Annotated[Array, MAX_COMPONENTS + 1]  # one candidate's odds, by the number of other clusters
    rows: GridRecord  # every row, one by one
    members: GridRecord  # the rows of one cluster or two
    member_rows: int  # the address of their places in `rows`
    gathered: int  # the slot whose rows alone are in `members`, or NO_SLOT
    labels: int  # an address
    now: StateRecord  # the clusters; their weights are not used
    trial: StateRecord
    candidates: StateRecord
    free: Annotated[Integers, SLOTS]  # a stack of unused slots
    free_count: int
    size: Annotated[Array, SLOTS]
    has_sums: bool  # whether the next three are all that the likelihood needs of a cluster's rows
    origin: Annotated[Array, SLOTS]
    total: Annotated[Array, SLOTS]  # of distances from the origin
    squares: Annotated[Array, SLOTS]
    running: Annotated[Array, SLOTS]  # scratch for cumulative odds
    scans: int  # how often each move comes in a sweep
    splits: int
    walks: int
    work: float  # nominal nanoseconds


chain_at = reader_of(AllocationRecord)
