"""One chain of the marginal sampler, as the driver sees it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Array
from unmix.data.panels import OutOfRoom
from unmix.data.problem import Problem
from unmix.numerics.memory import address_of
from unmix.priors.on_k import MAX_COMPONENTS
from unmix.priors.one_column import Prior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import Block, Run, run_chains
from unmix.samplers.marginal.climb import jump_and_climb
from unmix.samplers.marginal.modes import Atlas, Summit
from unmix.samplers.marginal.moves import MOVES
from unmix.samplers.marginal.patches.records import Patchwork
from unmix.samplers.marginal.patches.rivals import NO_RIVALS, find_rivals
from unmix.samplers.marginal.patches.table import make_table
from unmix.samplers.marginal.records import CHAIN, MOVE, WORK_FLOATS
from unmix.samplers.marginal.search import Board, Mode, is_same, search
from unmix.samplers.marginal.starts import first_state, landmarks, usual_log_spread
from unmix.samplers.marginal.sweep import OUTPUTS, PER_COMPONENT, PER_DRAW, run_sweeps
from unmix.samplers.marginal.tuning import allows_patches, birth_weight_law, setting_of, split_share
from unmix.samplers.scoring.geometry import GEOMETRY, TRIANGLE_FLOATS
from unmix.samplers.scoring.likelihood import TOLERANCE, Workspace

WATCHED = ("k", "log_likelihood", "balance", "mean_location", "mean_spread")
_SEARCH_WORK = 4.0
_SEARCH_TOLERANCE = 2.0  # a bound; errors are far smaller, and no state of the search is kept as a draw
_PILOT_FROM = 200_000
WORK_CAP = 12.0
_PATIENCE = 3.0
_SLOW = 0.15  # work, after which patches may take over
_DEAR_DRAW = 1e-3  # work for each effective draw, above which they do
_ACCEPTANCE = 0.58


class MarginalChain:
    def __init__(
        self,
        problem: Problem,
        prior: Prior,
        power: float,
        index: int,
        rng: np.random.Generator,
        board: Board | None = None,
    ) -> None:
        """Odd chains start with many components. Chains that share a `board` pool their modes."""
        self._problem, self._prior, self._power = problem, prior, power
        self._index, self._board = index, {} if board is None else board
        self.record = chain = np.zeros((), CHAIN)
        self._rng = rng
        self.sketch = problem.sketch.fork()
        self._workspace = Workspace(chain["scorer"], self.sketch, problem.kernel, problem.floor)
        self._geometries = np.zeros(2, GEOMETRY)
        self._triangles, self._scratch = np.empty((2, 2, TRIANGLE_FLOATS)), np.empty(WORK_FLOATS)
        for geometry, triangles in zip(self._geometries, self._triangles, strict=True):
            geometry["metric"], geometry["factor"] = map(address_of, triangles)
        chain["here"], chain["there"] = address_of(self._geometries), address_of(self._geometries[1:])
        chain["work"] = address_of(self._scratch)
        prior.pack(chain["prior"])
        power = max(power, 1e-300)
        rows = power * problem.n
        chain["scales"] = (power, rows, problem.outline.side)
        chain["bulk"] = problem.outline.low, problem.outline.high
        chain["landmarks"] = landmarks(prior, problem.outline)
        chain["birth_log_spread"] = chain["now"]["shared_log_spread"] = usual_log_spread(
            prior, problem.outline
        )
        chain["usual_damping"], chain["split_share"] = math.sqrt(rows), split_share(rows)
        chain["birth_log_odds"], chain["birth_odds_scale"] = birth_weight_law(
            rows, prior.weight_concentration
        )
        self.moves = np.zeros(len(MOVES), MOVE)
        chain["address"], chain["moves"], chain["move_count"] = (
            address_of(chain),
            address_of(self.moves),
            len(MOVES),
        )
        chain["kicks"] = [address_of(self.move(name)) for name in ("window", "birth", "relocate")]
        self._setting = setting_of(problem, prior, power)
        self._suit()
        self.allows_patches = allows_patches(problem, prior, power)
        self._search_work = _SLOW if self.allows_patches else _SEARCH_WORK
        self.set_state(*first_state(prior, problem.outline, problem.n, index % 2 == 1, rng))

    def move(self, name: str) -> Any:
        """The MOVE record of this name."""
        return self.moves[[move.name for move in MOVES].index(name), ...]

    def set_moves(self, repeats: dict[str, float]) -> None:
        for record, move in zip(self.moves, MOVES, strict=True):
            record["work"], record["is_always_kept"] = move.work, move.is_always_kept
            record["repeats"] = repeats.get(move.name, 0)
            record["address"] = move.address if record["repeats"] else 0

    def _suit(self, **changes: Any) -> None:
        self._setting = replace(self._setting, **changes)
        self.set_moves({move.name: move.repeats(self._setting) for move in MOVES})

    def set_state(self, weights: Array, locations: Array, log_spreads: Array) -> None:
        state, k = self.record["now"], len(weights)
        state["k"], state["weight"][:k], state["location"][:k] = k, weights, locations
        state["log_spread"][:k] = log_spreads
        self.record["cut_size"] = 0

    @property
    def work(self) -> float:
        return float(self.record["scorer"]["work"]) * 1e-9

    def warm_up(self) -> Iterator[object]:
        chain, summits = self.record, []
        if self._needs_search():
            chain["scorer"]["tolerance"] = _SEARCH_TOLERANCE
            start = self._climb(chain["now"].copy(), -math.inf, jump=False)
            own, modes = yield from search(self._climb_within_cap, start, self._board, self._index)
            chain["scorer"]["tolerance"] = TOLERANCE
            is_stray = not any(is_same(own.state, mode.state) for mode in modes)
            summits = [self.summit(mode) for mode in modes] if is_stray or len(modes) > 1 else []
            self.set_atlas([*summits, self.summit(own)] if is_stray else summits)
            chain["now"], chain["cut_size"] = own.state, 0
            self._suit(k=int(own.state["k"]), has_atlas=bool(summits))
        if self.allows_patches and self.work >= self._search_work:
            yield from self._search_by_patches()
        langevin = self.move("langevin")
        for rounds in range(8):
            langevin["tried"] = langevin["accepted"] = 0
            self.advance(1, 20)
            excess = langevin["accepted"] - _ACCEPTANCE * langevin["tried"]
            chain["usual_damping"] *= math.exp(-6 * excess / (10 + langevin["tried"]) / math.sqrt(1 + rounds))
            yield None
        if summits and is_stray and not is_same(own.state, chain["now"]):
            self.set_atlas(summits)

    def _search_by_patches(self) -> Iterator[None]:
        """Search on by refits, until the posterior stops rising."""
        best, stale = -math.inf, 0
        while stale < 4 and self.work < _SEARCH_WORK:
            self.lay_table()
            self._patchwork.record["is_searching"] = True
            block = self.advance(20, 5)
            height = float(np.mean(self._power * block["log_likelihood"] + block["log_prior"]))
            best, stale = (height, 0) if height > best + 2 else (best, stale + 1)
            yield
        self.lay_table()
        self.advance(1, 100)

    def lay_table(self, rivals: Any = NO_RIVALS) -> None:
        """Take up the moves of patches, on a table that suits the current state."""
        strata, state = self.sketch.strata, self.record["now"]
        k = int(state["k"])
        nodes, weights = make_table(strata, state["location"][:k], np.exp(state["log_spread"][:k]))
        self._patchwork = Patchwork(
            nodes, self._power * weights, strata[0].side[0], strata[0].width[0], rivals
        )
        self.record["patchwork"] = address_of(self._patchwork.record)
        self.record["scorer"]["work"] += 4 * self.sketch.rows
        self._suit(k=k, has_table=True, has_rivals=len(rivals) > 0)

    def _needs_search(self) -> bool:
        """Sampling finds its own way with few rows, and with a few thousand if components are few."""
        rows = float(self.record["scales"]["rows"])
        return rows >= 3000 or (rows >= 400 and self.advance(20, 5)["occupied"][10:].mean() >= 4.3)

    def _climb(self, state: Any, needed: float, jump: bool) -> Mode:
        self.record["best"] = state
        evidence = self._call(jump_and_climb, jump, needed)
        return Mode(evidence if evidence > -math.inf else -1e300, self.record["now"].copy())

    def _climb_within_cap(self, state: Any, needed: float) -> Mode | None:
        return self._climb(state, needed, jump=True) if self.work < self._search_work else None

    def summit(self, mode: Mode) -> Summit:
        state, known = mode.state.copy(), len(self._prior.known)
        order = known + np.argsort(state["weight"][known : state["k"]])
        for name in ("weight", "location", "log_spread"):
            state[name][known : state["k"]] = state[name][order]
        evidence, state = self._climb(state, -math.inf, jump=False)
        here = int(self.record["here"] != address_of(self._geometries))
        size = self._geometries[here]["size"]
        lower = np.tril(self._triangles[here, 0, : size * size].reshape(size, size))
        return Summit(
            evidence, state, lower + np.tril(lower, -1).T, self._geometries[here]["damping"][:size].copy()
        )

    def set_atlas(self, summits: list[Summit]) -> None:
        if summits:
            self._atlas = Atlas(summits, float(self.record["scales"]["rows"]))
            self.record["modes"], self.record["mode_count"] = address_of(self._atlas.records), len(summits)

    def advance(self, draws: int, thin: int) -> Block:
        out = np.empty((OUTPUTS, draws))
        self._call(run_sweeps, draws, thin, address_of(out))
        block = dict(zip(PER_DRAW, out[: len(PER_DRAW)].copy(), strict=True))
        k = block["k"]
        parts = out[len(PER_DRAW) :].reshape(MAX_COMPONENTS, len(PER_COMPONENT), draws)[: int(k.max())]
        is_held = np.arange(len(parts)) < k[:, np.newaxis]
        return block | {
            name: np.where(is_held, parts[:, at].T, np.nan) for at, name in enumerate(PER_COMPONENT)
        }

    def _call(self, function: Callable[..., Any], *arguments: float) -> Any:
        while True:
            try:
                return function(address_of(self.record), self._rng, *arguments)
            except OutOfRoom:
                self._workspace.enlarge()
                self.record["cut_size"] = 0


def sample_marginal(
    problem: Problem, prior: Prior, power: float, run: Run, kind: type[MarginalChain] = MarginalChain
) -> tuple[Block, Diagnostics]:
    """Draws on the standard scale, from chains that start by turns with few components and with many."""
    if problem.sketch.rows > _PILOT_FROM:  # the large panels are made once, not by every chain
        pilot = kind(problem, prior, power, 1, np.random.default_rng(0))
        pilot.summit(Mode(0.0, pilot.record["now"].copy()))
        problem = replace(problem, sketch=pilot.sketch)
    board: Board = {}
    return run_chains(
        lambda index, rng: kind(problem, prior, power, index, rng, board),
        WATCHED,
        run,
        WORK_CAP,
        _plan_patches,
        _PATIENCE,
    )


def _plan_patches(
    chains: Sequence[MarginalChain], draws: Callable[[], Block], diagnostics: Diagnostics
) -> None:
    """Patches are dear to compile and to try, so they wait until the other moves have proved slow."""
    work = sum(chain.work for chain in chains)
    if chains[0].allows_patches and work > max(_SLOW, _DEAR_DRAW * diagnostics.ess):
        rivals = find_rivals(draws(), np.random.default_rng(diagnostics.draws))
        for chain in chains:
            chain.lay_table(rivals)
