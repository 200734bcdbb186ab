"""One chain of the marginal sampler, as the driver sees it.

It is a reversible-jump sampler (Green 1995) with the rows' labels summed out. Everything that adapts does so
in `warm_up`, so the kept draws come from one fixed Markov kernel.
"""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.problem import Problem
from unmix.data.sketch import Sketch
from unmix.numerics.arrays import Array
from unmix.numerics.memory import address_of
from unmix.priors.one_column import Prior
from unmix.samplers.diagnostics import Diagnostics
from unmix.samplers.driver import CHAINS, MEET, Block, Run, run_chains
from unmix.samplers.marginal.draws import block_of
from unmix.samplers.marginal.mode_search import Findings, LocalMode, is_same, search
from unmix.samplers.marginal.mode_table import LaplaceMode, ModeTable
from unmix.samplers.marginal.moves import MOVES
from unmix.samplers.marginal.optimise import PERTURBATIONS, perturb_and_optimise
from unmix.samplers.marginal.records import ChainRecord, MoveRecord
from unmix.samplers.marginal.starts import birth_edges, first_state, usual_log_spread
from unmix.samplers.marginal.sweep import run_sweeps
from unmix.samplers.marginal.tuning import birth_weight_law, move_context, split_share
from unmix.samplers.scoring.geometry import TRIANGLE_FLOATS, GeometryRecord
from unmix.samplers.scoring.likelihood import TOLERANCE, ScorerBuffers

WATCHED = ("k", "log_likelihood", "balance", "mean_location", "mean_spread")
_WORK_CAP = 12.0  # nominal seconds for each chain, so that four take under a minute
_PATIENT_FROM, _PATIENCE = 100_000, 3.0  # rows, from which a hopeful run may take this many times the cap
_PILOT_FROM = 200_000  # rows
_SKETCHED_GROUP = 50  # rows; smaller groups gain less from a sketch than from the Gibbs move that it bars

_SEARCH_FROM = 3000  # rows, from which sampling alone is slow to find the modes
_SEARCH_IF_OCCUPIED = 4.3  # components in a short run, which has the same effect unless rows are few
_BEFORE_SEARCH = -1  # the stage under which the states of that run are shared
_SHEDDING_SWEEPS = 10  # for each component of the start
_SEARCH_WORK = 3.0
_MOST_FAILURES, _MOST_FAILURES_WITH_GIBBS = 100, 15  # in a row; with Gibbs, sampling soon finds the rest
_SEARCH_TOLERANCE = 2.0  # a bound; errors are far smaller, and no state of the search is kept as a draw
_HOPELESS = 8.0  # a chain is moved to the best mode if its own has this much less log evidence

_TUNING_ROUNDS, _TUNING_SWEEPS = 8, 20
_MALA_ACCEPTANCE = 0.58  # near the optimum of Roberts & Rosenthal (1998)
_TUNING_GAIN = 6.0
_EASY_EXCESS, _EASY_ROUNDS = 0.1, 3  # so much more acceptance, in so many rounds running, ends the tuning
_LEAST_STEP_SHARES = 0.2, 0.7  # as a rule, and after that
_UNTRIED = 10  # added to the tries, since a few of them say little of an acceptance rate
_MOST_SWEEP_WORK = 5e-3  # dearer sweeps are cut down, so that the shortest run keeps within the cap


class MarginalChain:
    def __init__(
        self,
        problem: Problem,
        prior: Prior,
        power: float,
        index: int,
        rng: np.random.Generator,
        findings: Findings | None = None,
    ) -> None:
        """Odd chains start with many components. Chains that share their `findings` pool their modes."""
        self._problem, self._prior, self._rng = problem, prior, rng
        self._index, self._findings = index, {} if findings is None else findings
        self.record = chain = np.zeros((), ChainRecord.dtype)
        self.sketch = problem.sketch.fork()
        self._allocate()
        prior.pack(chain["prior"])
        self._set_proposals(max(power, 1e-300))
        self._context = move_context(problem, prior, power)
        self._schedule_moves()
        self.set_state(*first_state(prior, problem, index % 2 == 1, rng))

    def _allocate(self) -> None:
        """Make the buffers that the record refers to by address."""
        chain, problem = self.record, self._problem
        self._scorer_buffers = ScorerBuffers(chain["scorer"], self.sketch, problem.kernel, problem.floor)
        self._geometries = np.zeros(2, GeometryRecord.dtype)
        self._triangles = np.empty((2, 2, TRIANGLE_FLOATS))
        for geometry, triangles in zip(self._geometries, self._triangles, strict=True):
            geometry["metric"], geometry["factor"] = map(address_of, triangles)
        chain["here"], chain["there"] = address_of(self._geometries), address_of(self._geometries[1:])
        chain["address"] = address_of(chain)
        self.moves = np.zeros(len(MOVES), MoveRecord.dtype)
        chain["moves"], chain["move_count"] = address_of(self.moves), len(MOVES)
        chain["perturbations"] = [address_of(self.move(name)) for name in PERTURBATIONS]

    def _set_proposals(self, power: float) -> None:
        chain, prior, outline = self.record, self._prior, self._problem.outline
        rows = power * self._problem.n
        chain["scales"] = power, rows, outline.side
        chain["birth_edges"] = birth_edges(prior, outline)
        chain["birth_log_spread"] = chain["now"]["shared_log_spread"] = usual_log_spread(prior, outline)
        chain["birth_log_odds"], chain["birth_odds_scale"] = birth_weight_law(
            rows, prior.weight_concentration
        )
        chain["usual_damping"], chain["split_share"] = math.sqrt(rows), split_share(rows)
        chain["least_step_share"] = _LEAST_STEP_SHARES[0]

    def move(self, name: str) -> Any:
        """The `MoveRecord` of this name."""
        return self.moves[[move.name for move in MOVES].index(name), ...]

    def set_moves(self, repeats: dict[str, float]) -> None:
        for record, move in zip(self.moves, MOVES, strict=True):
            record["work"], record["is_always_kept"] = move.work, move.is_always_kept
            record["repeats"] = repeats.get(move.name, 0)
            record["address"] = move.address if record["repeats"] else 0

    def _schedule_moves(self, **changes: Any) -> None:
        self._context = context = replace(self._context, **changes)
        self.set_moves({move.name: context.pace * move.repeats(context) for move in MOVES})

    def set_state(self, weights: Array, locations: Array, log_spreads: Array) -> None:
        state, k = self.record["now"], len(weights)
        state["k"], state["weight"][:k], state["location"][:k] = k, weights, locations
        state["log_spread"][:k] = log_spreads
        if (is_free := self.record["prior"]["free_spread"][:k] > 0).any():
            state["shared_log_spread"] = log_spreads[is_free.argmax()]
        self.record["cut_size"] = 0

    @property
    def work(self) -> float:
        return float(self.record["scorer"]["work"]) * 1e-9

    def warm_up(self) -> Iterator[object]:
        if (yield from self._needs_search()):
            yield from self._search_for_modes()
        yield from self._tune_mala()

    def _tune_mala(self) -> Iterator[None]:
        """Robbins-Monro steps in the log of the damping. A posterior that needs none gets longer steps."""
        mala, easy_rounds = self.move("mala"), 0
        for done in range(_TUNING_ROUNDS):
            mala["tried"], mala["accepted"], before = 0, 0, self.work
            self.advance(1, _TUNING_SWEEPS)
            excess = (mala["accepted"] - _MALA_ACCEPTANCE * mala["tried"]) / (_UNTRIED + mala["tried"])
            self.record["usual_damping"] *= math.exp(-_TUNING_GAIN * excess / math.sqrt(1 + done))
            if (sweep_work := (self.work - before) / _TUNING_SWEEPS) > _MOST_SWEEP_WORK:
                self._schedule_moves(pace=self._context.pace * _MOST_SWEEP_WORK / sweep_work)
            yield None
            easy_rounds = easy_rounds + 1 if excess > _EASY_EXCESS else 0
            if easy_rounds == _EASY_ROUNDS:
                self.record["least_step_share"] = _LEAST_STEP_SHARES[1]
                return

    def _needs_search(self) -> Generator[object, None, bool]:
        rows, problem = self._context.rows, self._problem
        if rows >= _SEARCH_FROM or (problem.plain_groups and rows > 1):
            return True
        if not (problem.many_groups and rows > 1):
            return not self._context.has_few_rows and self._stays_crowded()
        # The groups may be chance clumps, which sampling sheds far sooner than the search does.
        self.advance(1, _SHEDDING_SWEEPS * int(self.record["now"]["k"]))
        kept = [LocalMode(0.0, self.record["now"].copy())] if self._stays_crowded() else []
        self._findings[_BEFORE_SEARCH, self._index] = kept
        yield MEET
        return any(self._findings.get((_BEFORE_SEARCH, index)) for index in range(CHAINS))

    def _stays_crowded(self) -> bool:
        return bool(self.advance(20, 5)["occupied"][10:].mean() >= _SEARCH_IF_OCCUPIED)

    def _search_for_modes(self) -> Iterator[object]:
        """Tabulate the modes that any chain finds, and start from this chain's own unless it is hopeless.

        Chains then agree only if sampling really moves between the modes that matter.
        """
        chain = self.record
        chain["scorer"]["tolerance"] = _SEARCH_TOLERANCE
        start = self._optimise(chain["now"].copy(), -math.inf, perturb=False)
        failures = _MOST_FAILURES_WITH_GIBBS if self._context.allows_gibbs else _MOST_FAILURES
        own, modes = yield from search(self._perturb_within_cap, start, self._findings, self._index, failures)
        chain["scorer"]["tolerance"] = TOLERANCE
        if own.evidence < modes[0].evidence - _HOPELESS:
            own = modes[0]
        if not any(is_same(own.state, mode.state) for mode in modes):
            modes = [*modes, own]
        if len(modes) > 1:
            self.set_mode_table([self.laplace_mode(mode) for mode in modes])
        chain["now"], chain["cut_size"] = own.state, 0
        self._schedule_moves(k=int(own.state["k"]), has_mode_table=len(modes) > 1)

    def _optimise(self, state: Any, needed: float, perturb: bool) -> LocalMode:
        self.record["best"] = state
        evidence = self._call(perturb_and_optimise, perturb, needed)
        return LocalMode(evidence if evidence > -math.inf else -1e300, self.record["now"].copy())

    def _perturb_within_cap(self, state: Any, needed: float) -> LocalMode | None:
        return self._optimise(state, needed, perturb=True) if self.work < _SEARCH_WORK else None

    def laplace_mode(self, mode: LocalMode) -> LaplaceMode:
        state, known = mode.state.copy(), len(self._prior.known)
        order = known + np.argsort(state["weight"][known : state["k"]])
        for name in ("weight", "location", "log_spread"):
            state[name][known : state["k"]] = state[name][order]
        evidence, state = self._optimise(state, -math.inf, perturb=False)
        here = int(self.record["here"] != address_of(self._geometries))
        size = self._geometries[here]["size"]
        lower = np.tril(self._triangles[here, 0, : size * size].reshape(size, size))
        damping = self._geometries[here]["damping"][:size].copy()
        return LaplaceMode(evidence, state, lower + np.tril(lower, -1).T, damping)

    def set_mode_table(self, modes: list[LaplaceMode]) -> None:
        self._mode_table = ModeTable(modes, float(self.record["scales"]["rows"]))
        self.record["modes"], self.record["mode_count"] = address_of(self._mode_table.records), len(modes)

    def advance(self, draws: int, thin: int) -> Block:
        return block_of(draws, lambda figures, parts: self._call(run_sweeps, thin, figures, parts))

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run compiled code, and run it again with larger buffers if it stopped because one was full."""
        while True:
            result = function(address_of(self.record), self._rng, *arguments)
            if not self.record["scorer"]["is_full"]:
                return result
            self._scorer_buffers.enlarge()
            self.record["cut_size"] = 0


def sample_marginal(
    problem: Problem, prior: Prior, power: float, run: Run, kind: type[MarginalChain] = MarginalChain
) -> tuple[Block, Diagnostics]:
    """Draws on the standard scale, from chains that start by turns with few components and with many."""
    if problem.sketch.rows <= _SKETCHED_GROUP * len(problem.many_groups):
        sketch = Sketch(problem.sketch.strata, exact=True)
        sketch.blurs = problem.sketch.blurs
        problem = replace(problem, sketch=sketch)
    if problem.sketch.rows > _PILOT_FROM:  # the large panels are made once, not by every chain
        pilot = kind(problem, prior, power, 1, np.random.default_rng(0))
        pilot.laplace_mode(LocalMode(0.0, pilot.record["now"].copy()))
        problem = replace(problem, sketch=pilot.sketch)
    findings: Findings = {}
    patience = _PATIENCE if problem.n >= _PATIENT_FROM else 1.0
    return run_chains(
        lambda index, rng: kind(problem, prior, power, index, rng, findings),
        WATCHED,
        run,
        _WORK_CAP,
        patience,
    )
