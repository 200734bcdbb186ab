"""Everything that one chain holds, as records."""

from typing import Annotated

from unmix.numerics.arrays import Array
from unmix.numerics.records import Integers, TypedRecord, reader_of
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import PriorRecord
from unmix.priors.state import StateRecord
from unmix.samplers.scoring.geometry import GeometryRecord, ScalesRecord
from unmix.samplers.scoring.likelihood import ScorerRecord

BIRTH_CELLS = 64
MOST_SPLIT = 5
"""The most components that one split takes. Past it, moments lose too many digits."""
_ROOM = 2 * (MOST_SPLIT + 1) + 1  # the moments of the larger side


class WindowRecord(TypedRecord):
    """Neighbouring components as a discrete measure, with the Jacobi matrix `a`, `b`."""

    size: int
    mass: float
    centre: float  # atoms are measured from their mean, which a jump keeps
    weight: Annotated[Array, _ROOM]
    atom: Annotated[Array, _ROOM]
    variance: Annotated[Array, _ROOM]
    a: Annotated[Array, _ROOM]
    b: Annotated[Array, _ROOM]
    series: Annotated[Array, _ROOM]  # of the variances
    moments: Annotated[Array, _ROOM]
    blurred: Annotated[Array, _ROOM]
    work: Annotated[Array, _ROOM]


class ModeRecord(TypedRecord):
    state: StateRecord
    chance: float  # of being chosen
    weak_count: int
    weak: Annotated[Integers, 3 * MAX_COMPONENTS]  # the weak coordinates' indices
    whitener: int  # the address of the matrix that whitens them,
    directions: int  # and of a square one, whose first columns are the steps for each whitened one
    log_constant: float  # of the chance times the whitener's determinant


class MoveRecord(TypedRecord):
    address: int  # 0 until the move is needed
    work: float
    is_always_kept: bool
    repeats: float  # in a sweep, on average
    due: float
    tried: int
    accepted: int
    is_shrinking: bool  # a jump keeps its direction until it is refused


class ChainRecord(TypedRecord):
    address: int  # its own
    prior: PriorRecord
    scales: ScalesRecord
    scorer: ScorerRecord
    now: StateRecord
    trial: StateRecord
    best: StateRecord  # of a search; mode jumps use it as scratch
    modes: int  # the address of `ModeRecord`s
    mode_count: int
    here: int  # addresses of the geometries of `now` and of `trial`
    there: int
    here_is_current: bool
    step: Annotated[Array, 3 * MAX_COMPONENTS]
    step_share: float  # of the way to the mode, in the Langevin step being tried
    least_step_share: float  # it is uniform from this to 1
    damping: float  # rows' worth of information added to the metric, which shortens steps along curved ridges
    usual_damping: float  # the tuned centre of its law
    birth_edges: Annotated[Array, BIRTH_CELLS + 1]  # births are equally likely between each pair
    birth_log_spread: float
    birth_log_odds: Annotated[Array, MAX_COMPONENTS + 1]  # their centre, by the number of others
    birth_odds_scale: float
    split_share: float  # of splits that take one component, whatever the rest draw
    moves: int  # the address of `MoveRecord`s
    move_count: int
    perturbations: Annotated[Integers, 3]  # addresses of those among them that the search for modes uses
    is_shrinking: bool  # these four belong to the move being tried; see `move`
    log_ratio: float
    deferred_bound: float
    has_returned: bool
    size: Annotated[Array, MAX_COMPONENTS]  # of the last allocation
    sum: Annotated[Array, MAX_COMPONENTS]
    squares: Annotated[Array, MAX_COMPONENTS]
    log_all_held: float  # 0 unless this is a Dirichlet process; see `dirichlet_process`
    cut_size: int  # rows on the grid when it was last cut afresh
    order: Annotated[Integers, MAX_COMPONENTS]
    small: WindowRecord  # the two sides of a split or merge
    large: WindowRecord
    weak: Annotated[Array, 3 * MAX_COMPONENTS]  # the whitened weak coordinates of a mode jump


chain_at = reader_of(ChainRecord)
move_at = reader_of(MoveRecord)
mode_at = reader_of(ModeRecord)
geometry_at = reader_of(GeometryRecord)
