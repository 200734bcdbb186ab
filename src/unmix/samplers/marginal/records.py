"""Everything that one chain holds, as a record."""

import math
from typing import Any

from unmix.numerics.compiling import inner
from unmix.numerics.memory import record, record_at
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import PRIOR
from unmix.priors.state import STATE
from unmix.samplers.scoring.geometry import GEOMETRY, SCALES
from unmix.samplers.scoring.likelihood import SCORER

BIRTH_CELLS = 64
WORK_FLOATS = 512

MODE = record(
    state=STATE,
    chance=float,  # of being chosen
    weak_count=int,
    weak=int,  # the address of the weak coordinates' indices,
    whitener=int,  # of the matrix that whitens them,
    directions=int,  # and of the step in all coordinates for each whitened one
    log_constant=float,  # of the chance times the whitener's determinant
)
MOVE = record(
    address=int,  # 0 until the move is needed
    work=float,
    is_always_kept=int,
    repeats=float,  # in a sweep, on average
    due=float,
    tried=int,
    accepted=int,
    is_shrinking=int,  # a jump keeps its direction until it is refused
)
CHAIN = record(
    address=int,  # its own
    prior=PRIOR,
    scales=SCALES,
    scorer=SCORER,
    now=STATE,
    trial=STATE,
    best=STATE,  # of a search; mode jumps use it as scratch
    modes=int,  # the address of MODE records
    mode_count=int,
    here=int,  # addresses of the GEOMETRY of `now` and of `trial`
    there=int,
    here_is_current=int,
    step=(float, 3 * MAX_COMPONENTS),
    step_share=float,  # of the way to the mode, in the Langevin step being tried
    least_step_share=float,  # it is uniform from this to 1
    damping=float,  # rows' worth of information added to the metric, which shortens steps along curved ridges
    usual_damping=float,  # the tuned centre of its law
    birth_edges=(float, BIRTH_CELLS + 1),  # births are equally likely between each pair
    bulk=(float, 2),  # the range of the rows that are not wild
    birth_log_spread=float,
    birth_log_odds=(float, MAX_COMPONENTS + 1),  # the centre of a newborn's weight, by the number of others
    birth_odds_scale=float,
    split_share=float,  # of splits that take one component, whatever the rest draw
    moves=int,  # the address of MOVE records
    move_count=int,
    perturbations=(int, 3),  # addresses of those among them that the search for modes uses
    is_shrinking=int,  # these four belong to the move being tried; see `move`
    log_ratio=float,
    deferred_bound=float,
    has_returned=int,
    size=(float, MAX_COMPONENTS),  # of the last allocation
    sum=(float, MAX_COMPONENTS),
    squares=(float, MAX_COMPONENTS),
    log_all_held=float,  # 0 unless this is a Dirichlet process; see `dirichlet_process`
    cut_size=int,  # rows on the grid when it was last cut afresh
    order=(int, MAX_COMPONENTS),
    work=int,  # the address of WORK_FLOATS floats
)

chain_at = record_at(CHAIN)
move_at = record_at(MOVE)
mode_at = record_at(MODE)
geometry_at = record_at(GEOMETRY)


@inner
def draw_logistic(rng: Any) -> float:
    u = rng.random()
    return math.log(u / (1 - u))


@inner
def logistic_density(value: float, scale: float) -> float:
    """The density of `scale` times a standard logistic variable."""
    odds = math.exp(-abs(value) / scale)
    return odds / ((1 + odds) ** 2 * scale)
