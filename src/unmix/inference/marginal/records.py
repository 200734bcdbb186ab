"""Everything that one chain holds, as a record."""

from typing import Any

from unmix.base.compiling import exact
from unmix.base.memory import record, record_at
from unmix.base.vectormath import vexp, vlog
from unmix.inference.scoring.geometry import GEOMETRY, SCALES
from unmix.inference.scoring.likelihood import SCORER
from unmix.model.k_priors import MAX_COMPONENTS
from unmix.model.prior import PRIOR
from unmix.model.state import STATE

MOVES = ("birth", "relocate", "window", "walk", "gibbs", "langevin")
BIRTH, RELOCATE, WINDOW, WALK, GIBBS, LANGEVIN = range(len(MOVES))
LANDMARKS = 64
WORK_FLOATS = 512

CHAIN = record(
    prior=PRIOR,
    scales=SCALES,
    scorer=SCORER,
    now=STATE,
    trial=STATE,
    best=STATE,  # of a search
    here=int,  # addresses of the GEOMETRY of `now` and of `trial`
    there=int,
    here_is_current=int,
    step=(float, 3 * MAX_COMPONENTS),
    step_share=float,  # of the way to the mode, in the Langevin step being tried
    step_size=float,  # its tuned centre
    damping=float,
    landmarks=(float, LANDMARKS + 1),  # births are equally likely between each pair
    birth_log_spread=float,
    window_bias=float,  # the higher, the more often windows are short
    repeats=(int, len(MOVES)),  # of each move in a sweep
    tried=(int, len(MOVES)),
    accepted=(int, len(MOVES)),
    ratio_error=float,  # added to the log ratio of every move; only tests of the tests set it
    cut_size=int,  # rows on the sheet when it was last cut afresh
    order=(int, MAX_COMPONENTS),
    work=int,  # the address of WORK_FLOATS floats
)

chain_at = record_at(CHAIN)
geometry_at = record_at(GEOMETRY)


@exact
def draw_logistic(rng: Any) -> float:
    u = rng.random()
    return vlog(u / (1 - u))


@exact
def log_logistic(value: float, scale: float) -> float:
    """The log density of `scale` times a standard logistic variable."""
    z = abs(value) / scale
    return -z - vlog((1 + vexp(-z)) ** 2 * scale)
